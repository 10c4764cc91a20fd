"""DICOM as scanners, archives and anonymisers really write it."""

import shutil
import tempfile
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from dicom_series import assert_same, compress, merge_into_enhanced, moved, noise, write_series
from pydicom import uid
from pydicom.fileset import FileSet
from pydicom.uid import generate_uid

from innerear import InputError
from innerear.scan import archives
from innerear.scan.files import files_under
from innerear.scan.read import open_scan, read_scan
from innerear.scan.studies import find_studies, is_archive
from innerear.scan.volume import Volume

SCAN, OTHER = noise(0), noise(1)
ONE_SERIES = {"SeriesInstanceUID": "1.2.3"}
ANONYMOUS = {"PatientID": "ANON", "PatientName": "Anonymous"}


def new_uid(plane):
    return generate_uid()


def stacks_in(source):
    return [read() for read in open_scan(source)]


def resolution(volume):
    return volume.resolution_near(np.zeros(3), 1000)


@pytest.mark.parametrize(
    "tags",
    [
        {"AcquisitionNumber": lambda plane: plane},
        {"AcquisitionNumber": lambda plane: plane // 4},
        {"AcquisitionNumber": lambda plane: plane // 4, "SliceThickness": 1.4},
        {"AcquisitionNumber": lambda plane: plane % 2},
        {"AcquisitionNumber": lambda plane: plane // 2 + 1, "SliceThickness": 1.4},
        {"AcquisitionTime": lambda plane: f"1200{plane // 3:02}", "SliceThickness": 1.4},
        {"InstanceNumber": lambda plane: plane * 7 % 24},
        {"InstanceNumber": lambda plane: plane % 8 + 1},
        {"InstanceNumber": lambda plane: (plane + 9) % 24 + 1},
        {"SeriesInstanceUID": new_uid},
        {"SeriesInstanceUID": new_uid, "SeriesNumber": lambda plane: plane},
        {"SeriesInstanceUID": lambda plane: f"1.2.{plane // 6}"},
        {"SeriesInstanceUID": ""},
        {"SeriesInstanceUID": new_uid, "StudyInstanceUID": new_uid, "FrameOfReferenceUID": new_uid, **ANONYMOUS},
        {"SliceThickness": lambda plane: 0.625 if 6 <= plane < 18 else 1.25},
        {"PixelSpacing": lambda plane: [0.4 + (-1) ** plane * 1e-5, 0.5]},
        {"ImageType": lambda plane: ["DERIVED" if plane == 9 else "ORIGINAL", "PRIMARY"]},
        {"PatientName": lambda plane: ("Secret^Name", "SECRET^NAME^^^", "Secret^^Name=")[plane % 3]},
        {"SpacingBetweenSlices": 0},
        {"SOPClassUID": uid.XRay3DCraniofacialImageStorage, "Modality": "DX"},
        {"SOPClassUID": uid.XRay3DAngiographicImageStorage, "Modality": "XA"},
    ],
)
def test_an_ordinary_stack_stays_one(tmp_path, tags):
    paths = write_series(tmp_path, SCAN, **tags)
    for source in (tmp_path, paths[3]):
        (read,) = stacks_in(source)
        assert_same(read, SCAN)
    assert list(find_studies(paths).values()) == [paths]


@pytest.mark.parametrize("offset", [(0, 0, 0), (0, 0, 0.31), (30, 0.4, 0.31)])
@pytest.mark.parametrize(
    "tags",
    [
        lambda turn: {"AcquisitionNumber": turn},
        lambda turn: {"AcquisitionTime": f"120{turn}00"},
        lambda turn: {"AcquisitionTime": lambda plane: f"120{turn}{plane:02}"},
        lambda turn: {"AcquisitionNumber": lambda plane: plane // 4, "ConvolutionKernel": f"H{turn}0s"},
        lambda turn: {"AcquisitionNumber": lambda plane: plane // 4, "InstanceNumber": lambda plane: plane + 1},
        lambda turn: {"AcquisitionNumber": lambda plane: 9 * turn + plane // 4},
        lambda turn: {"AcquisitionNumber": lambda plane: 99 * turn + plane + 1},
        lambda turn: {"InstanceNumber": lambda plane: 99 * turn + plane + 1},
        lambda turn: {"InstanceNumber": lambda plane: 99 - plane if turn else plane + 1},
        lambda turn: {"InstanceNumber": lambda plane: plane + 1},
        lambda turn: {"ConvolutionKernel": f"H{turn}0s", "SeriesInstanceUID": new_uid},
        lambda turn: {"ImageType": ["ORIGINAL", "PRIMARY", "AXIAL", f"ENERGY{turn}"]},
    ],
)
def test_two_stacks_in_one_series_are_never_mixed(tmp_path, tags, offset):
    volumes = [SCAN, moved(OTHER, offset)]
    for turn, volume in enumerate(volumes):
        write_series(tmp_path / str(turn), volume, **ONE_SERIES | tags(turn))
    found = sorted(stacks_in(tmp_path), key=lambda read: read.voxels[0, 0, 0] != SCAN.voxels[0, 0, 0])
    for read, volume in zip(found, volumes, strict=True):
        assert_same(read, volume)


def test_ears_side_by_side_need_no_tag_to_tell_them_apart(tmp_path):
    for volume in (SCAN, moved(OTHER, (30, 0, 0))):
        write_series(tmp_path, volume, **ONE_SERIES)
    assert sorted(round(read.affine[0, 3]) for read in stacks_in(tmp_path)) == [-3, 27]


def test_a_gap_in_one_pass_is_not_filled_from_another(tmp_path):
    write_series(tmp_path, SCAN, [*range(10), *range(11, 24)], AcquisitionNumber=1, **ONE_SERIES)
    write_series(tmp_path, OTHER, AcquisitionNumber=2, **ONE_SERIES)
    assert [resolution(read) for read in stacks_in(tmp_path)] == pytest.approx([0.625, 1.25])


@pytest.mark.parametrize(
    "tags",
    [
        *({"ImageType": ["DERIVED", "SECONDARY", "AXIAL", kind]} for kind in ("MIP", "MIN_IP", "CSA MIP THIN", "VRT")),
        {"ImageType": ["DERIVED", "SECONDARY"], "SeriesDescription": "Ax MinIP 3mm"},
    ],
)
def test_a_projection_never_stands_in_for_the_slices(tmp_path, tags):
    write_series(tmp_path, noise(1, spacing=(0.2, 0.2, 0.2)), SeriesNumber=602, **tags)
    with pytest.raises(InputError, match="projection"):
        read_scan(tmp_path)
    write_series(tmp_path, SCAN, ImageType=["ORIGINAL", "PRIMARY"], SeriesDescription="Head with MIP")
    assert [read.series for read in stacks_in(tmp_path)] == [2]


def test_a_reformat_comes_after_its_original(tmp_path):
    write_series(tmp_path, noise(1, spacing=(0.4, 0.4, 0.4)), SeriesNumber=3, ImageType=["DERIVED", "SECONDARY", "MPR"])
    write_series(tmp_path, SCAN)
    assert [read.series for read in stacks_in(tmp_path)] == [2, 3]


@pytest.mark.parametrize("step", [0.15, 0.25, 0.335, 0.625, 1.25])
@pytest.mark.parametrize("missing", [(), (20, 21)])
def test_rounded_positions_give_the_true_spacing(tmp_path, step, missing):
    def round_position(file):
        file.ImagePositionPatient = [round(float(value), 1) for value in file.ImagePositionPatient]

    scan = moved(noise(shape=(60, 8, 8), spacing=(0.1, 0.1, step)), (0, 0, 0.03))
    kept = [plane for plane in range(60) if plane not in missing]
    write_series(tmp_path, scan, kept, round_position)
    read = read_scan(tmp_path)
    assert np.array_equal(read.voxels[kept], scan.voxels[kept])
    assert resolution(read) == pytest.approx(step * (len(missing) + 1), abs=0.002)


def test_jittered_cosines_are_one_orientation(tmp_path):
    def cosines(plane):
        sine = round(0.005 + (-1) ** plane * 1e-6, 8)
        return [1, sine, 0, -sine, 1, 0]

    write_series(tmp_path, SCAN, ImageOrientationPatient=cosines)
    assert np.array_equal(read_scan(tmp_path).voxels, SCAN.voxels)


NOT_NEEDED = (
    "SliceThickness SpacingBetweenSlices AcquisitionNumber InstanceNumber SeriesNumber WindowWidth WindowCenter KVP "
    "ImageType NumberOfFrames GantryDetectorTilt PatientBirthDate Modality HighBit BitsStored "
    "PhotometricInterpretation FrameAcquisitionNumber"
)


def put_raw(file, keyword, value):
    """Any text, where a number belongs."""
    file.add_new(keyword, "LO", value)


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
@pytest.mark.parametrize("junk", ["ANON", "", "1\\x", "1e999", "-1"])
def test_junk_in_tags_that_the_geometry_does_not_need(tmp_path, junk, syntax):
    def spoil(file):
        file.file_meta.TransferSyntaxUID = syntax
        for keyword in [
            "SliceThickness",
            "SpacingBetweenSlices",
            "AcquisitionNumber",
            "InstanceNumber",
            "SeriesNumber",
            "WindowWidth",
            "KVP",
            "WindowCenter",
            "ImageType",
            "NumberOfFrames",
            "GantryDetectorTilt",
            "PatientBirthDate",
            "Modality",
            "HighBit",
            "BitsStored",
            "PhotometricInterpretation",
            "FrameAcquisitionNumber",
        ]:
            put_raw(file, keyword, junk)

    write_series(tmp_path, SCAN, edit=spoil)
    assert_same(read_scan(tmp_path), SCAN)


def test_junk_that_keeps_its_value_type(tmp_path):
    tags = {"SpecificCharacterSet": "ISO_IR 100", "NumberOfFrames": "0001", "SliceThickness": "0.6250"}
    for path in write_series(tmp_path, SCAN, **tags):
        data = path.read_bytes().replace(b"ISO_IR 100", b"ANONYMISED").replace(b"0.6250", b"0,6250")
        path.write_bytes(data.replace(b"IS\x04\x000001", b"IS\x04\x00ANON"))
    read = read_scan(tmp_path)
    assert_same(read, SCAN)
    assert read.slices.thicknesses == pytest.approx(0.625)


def test_decimal_commas_in_the_geometry(tmp_path):
    def localise(file):
        for keyword in ("ImagePositionPatient", "PixelSpacing"):
            put_raw(file, keyword, "\\".join(map(str, file[keyword].value)).replace(".", ","))

    write_series(tmp_path, SCAN, edit=localise)
    assert_same(read_scan(tmp_path), SCAN)


@pytest.mark.parametrize("compressor", [None, "JPEG", "JPEG2000"])
@pytest.mark.parametrize("start", ["preamble", "marker", "file meta", "dataset"])
def test_files_that_start_late_and_display_inverted(tmp_path, start, compressor):
    def invert(file):
        file.PhotometricInterpretation = "MONOCHROME1"

    scan = noise(shape=(8, 40, 40))
    for path in write_series(tmp_path, scan, edit=invert, SpacingBetweenSlices=0):
        if compressor:
            compress(path, compressor)
        data = path.read_bytes()
        offsets = {
            "preamble": 0,
            "marker": 128,
            "file meta": 132,
            "dataset": 144 + int.from_bytes(data[140:144], "little"),
        }
        path.write_bytes(data[offsets[start] :])
    assert_same(read_scan(tmp_path), scan)


@pytest.mark.parametrize("syntax", [uid.DeflatedExplicitVRLittleEndian, uid.RLELossless, uid.ExplicitVRBigEndian])
def test_other_transfer_syntaxes(tmp_path, syntax):
    def encode(file):
        if syntax.is_compressed:
            file.compress(syntax)
        elif not syntax.is_little_endian:
            file.PixelData = file.pixel_array.byteswap().tobytes()
        file.file_meta.TransferSyntaxUID = syntax

    write_series(tmp_path, SCAN, edit=encode)
    assert_same(read_scan(tmp_path), SCAN)


@pytest.mark.parametrize("compressor", [None, "JPEG", "JPEG2000"])
def test_signed_pixels_of_twelve_bits(tmp_path, compressor):
    def signed(file):
        file.set_pixel_data(file.pixel_array.astype("i2") - 1024, "MONOCHROME2", 12)
        file.RescaleIntercept = 0
        if not compressor:
            file.PixelData = (file.pixel_array & 0x0FFF).tobytes()

    scan = noise(shape=(8, 40, 40))
    for path in write_series(tmp_path, scan, edit=signed):
        if compressor:
            compress(path, compressor)
    assert_same(read_scan(tmp_path), scan)


def test_an_unknown_codec_is_not_called_damaged(tmp_path):
    for path in write_series(tmp_path, SCAN):
        compress(path, "JPEG")
        path.write_bytes(path.read_bytes().replace(uid.JPEGLosslessSV1.encode(), b"1.2.840.10008.1.2.4.92"))
    with pytest.raises(InputError, match="compression that is not supported"):
        read_scan(tmp_path)


@pytest.mark.parametrize(
    ("stored", "declared", "bits"),
    [(63536, [63536], 16), (63536, [-2000], 16), (63536, [63536], 12), (5000, [6000, 4000], 16), (1024, [1024], 16)],
)
def test_declared_padding_is_darkest(tmp_path, stored, declared, bits):
    scan = replace(SCAN, voxels=np.where(SCAN.voxels == 0, 1, SCAN.voxels))
    scan.voxels[:, 5, 5] = 0  # water, which the last case's padding equals

    def pad(file):
        pixels = file.pixel_array.copy()
        pixels[:, :2] = stored
        file.PixelData, file.BitsStored = pixels.tobytes(), bits
        for keyword, value in zip(("PixelPaddingValue", "PixelPaddingRangeLimit"), declared, strict=False):
            file.add_new(keyword, "SS" if value < 0 else "US", value)

    write_series(tmp_path, scan, edit=pad)
    voxels = read_scan(tmp_path).voxels
    assert np.array_equal(voxels[:, :, 2:], scan.voxels[:, :, 2:])
    assert (voxels[:, :, :2] == -1024).all()


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"StudyInstanceUID": "1.1", **ANONYMOUS, **ONE_SERIES}, {"StudyInstanceUID": "1.2"}),
        ({"StudyInstanceUID": "1.1", "FrameOfReferenceUID": "2.1", **ANONYMOUS}, {"FrameOfReferenceUID": "2.2"}),
        ({"StudyInstanceUID": "1.1", "PatientID": "000000", "StudyDate": "20000101"}, {"StudyInstanceUID": "1.2"}),
        ({"StudyInstanceUID": "1.1", "PatientID": "S17", "PatientName": "S17"}, {"StudyInstanceUID": "1.2"}),
        ({"StudyInstanceUID": new_uid, "SeriesInstanceUID": new_uid, **ANONYMOUS}, {}),
    ],
)
def test_anonymised_people_are_told_apart(tmp_path, first, second):
    files = [write_series(tmp_path / "a", SCAN, **first), write_series(tmp_path / "b", OTHER, **first | second)]
    assert list(find_studies(files[0] + files[1]).values()) == files
    for source in (tmp_path, shutil.make_archive(str(tmp_path.with_name(f"{tmp_path.name}.")), "zip", tmp_path)):
        with pytest.raises(InputError, match="several CT studies"):
            read_scan(source)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"StudyDate": "20240101"}, {"StudyInstanceUID": "1.2", "FrameOfReferenceUID": "2.2"}),
        (ANONYMOUS, {"FrameOfReferenceUID": ""}),
        (ANONYMOUS, {"FrameOfReferenceUID": "2.2", "ImageType": ["DERIVED", "SECONDARY"]}),
    ],
)
def test_one_visit_may_have_several_uids(tmp_path, first, second):
    first = {"StudyInstanceUID": "1.1", "FrameOfReferenceUID": "2.1"} | first
    files = write_series(tmp_path, SCAN, **first) + write_series(tmp_path, OTHER, SeriesNumber=3, **first | second)
    assert list(find_studies(files).values()) == [files]
    assert len(open_scan(tmp_path)) == 2


@pytest.fixture
def temp(tmp_path, monkeypatch):
    """A temporary folder that must be empty afterwards."""
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))
    yield
    assert not list((tmp_path / "temp").iterdir())


def zipped(path, files, prefix="Secret Name/scan/"):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("__MACOSX/._ct.nii", "resource fork")
        for file in files:
            archive.writestr(prefix + file.name, file.read_bytes())
    return path


@pytest.mark.parametrize("prefix", ["", "a/b/", "../../"])
@pytest.mark.parametrize("form", ["classic", "enhanced", "ct.nii.gz", "ct.mhd", "ct.hdr"])
def test_a_zipped_scan(tmp_path, temp, form, prefix):
    folder = tmp_path / "scan"
    folder.mkdir()
    if "." in form:
        sitk.WriteImage(SCAN.to_image(), str(folder / form))
    else:
        paths = write_series(folder, SCAN)
        if form == "enhanced":
            merge_into_enhanced(paths)
    path = zipped(tmp_path / "scan.zip", folder.iterdir(), prefix)
    shutil.rmtree(folder)
    assert is_archive(path)
    assert_same(read_scan(path), SCAN)
    assert sorted(files_under(tmp_path)) == [path]


def test_a_zipped_header_cannot_name_a_file_outside(tmp_path, temp):
    header = tmp_path / "ct.mhd"
    sitk.WriteImage(SCAN.to_image(), str(header))
    header.write_text(header.read_text().replace("ct.raw", str(tmp_path / "ct.raw")))
    with pytest.raises(InputError, match="missing from the archive"):
        read_scan(zipped(tmp_path / "scan.zip", [header]))


def test_archives_that_are_refused(tmp_path, temp, monkeypatch):
    def refusal(path):
        with pytest.raises(InputError) as error:
            read_scan(path)
        assert "Secret" not in str(error.value)
        return str(error.value)

    paths, path = write_series(tmp_path / "scan", SCAN), tmp_path / "scan.zip"
    assert "holds no DICOM" in refusal(zipped(path, []))
    assert not is_archive(path)
    path.write_bytes(zipped(path, paths).read_bytes()[:-3000])
    assert "damaged" in refusal(path)
    assert is_archive(path)
    data = bytearray(zipped(path, paths).read_bytes())
    data[data.rindex(b"PK\x01\x02") + 8] |= 1
    path.write_bytes(data)
    assert "password" in refusal(path)
    paths[3].write_bytes(paths[3].read_bytes()[:-20])
    assert "damaged" in refusal(zipped(path, paths))
    monkeypatch.setattr(archives, "MAX_UNPACKED", 500)
    assert "unpacks to more" in refusal(path)


def test_a_dicomdir_gives_the_files_that_it_lists(tmp_path):
    disc = FileSet()
    tags = {"StudyDate": "20200101", "StudyTime": "1200", "StudyID": "1", "StudyInstanceUID": "1.1"}
    for path in write_series(tmp_path / "scan", SCAN, InstanceNumber=lambda plane: plane + 1, **tags):
        disc.add(path)
    disc.write(tmp_path / "disc")
    write_series(tmp_path / "disc" / "stray", OTHER, PatientID="other")
    assert_same(read_scan(tmp_path / "disc" / "DICOMDIR"), SCAN)


def blanked(planes, value, axis=0):
    voxels = SCAN.voxels.astype(np.float32 if np.isnan(value) else np.int16)
    np.moveaxis(voxels, axis, 0)[planes] = value
    return replace(SCAN, voxels=voxels)


@pytest.mark.parametrize("value", [-1024, 0])
@pytest.mark.parametrize("absent", [(), (3,)])
def test_a_blank_dicom_slice_is_read_as_a_missing_one(tmp_path, value, absent):
    planes = [plane for plane in range(24) if plane not in absent]
    write_series(tmp_path / "blank", blanked([12, 13], value), planes)
    write_series(tmp_path / "missing", SCAN, [plane for plane in planes if plane not in (12, 13)])
    blank, missing = read_scan(tmp_path / "blank"), read_scan(tmp_path / "missing")
    assert_same(blank, missing)
    assert blank.slices.positions == pytest.approx(missing.slices.positions)


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("value", [-1024, 0, np.nan])
@pytest.mark.parametrize("name", [None, "ct.nii", "ct.nrrd"])
def test_blank_planes_along_any_axis_are_a_gap(tmp_path, name, value, axis):
    scan = blanked([2, 3], value, axis)
    given = scan.voxels.copy()
    if name:
        sitk.WriteImage(scan.to_image(), str(tmp_path / name))
    read = read_scan(tmp_path / name if name else scan)
    at_gap, far_away = np.moveaxis(SCAN.positions(), axis, 0)[[2, 8], 0, 0]
    assert read.resolution_near(at_gap, 0.1) == pytest.approx(3 * SCAN.spacing[2 - axis])
    assert read.resolution_near(far_away, 0.1) == pytest.approx(0.625)
    assert np.isfinite(read.voxels).all()
    assert np.array_equal(scan.voxels, given, equal_nan=True)


@pytest.mark.parametrize(("value", "expected"), [(-1000, 0.625), (-3024, 0.625), (0, 2.5), (np.nan, 2.5)])
def test_blank_ends_are_harmless_only_as_air(value, expected):
    assert resolution(read_scan(blanked(slice(4), value))) == pytest.approx(expected)


def test_stray_nan_voxels_are_darkest():
    voxels = SCAN.voxels.astype(np.float32)
    voxels[3, 4, 5:7] = np.nan, np.inf
    read = read_scan(Volume(voxels, SCAN.affine))
    assert read.voxels[3, 4, 5:7].tolist() == [-1024, -1024]
    assert read.slices is None
