"""Image files: what their headers must state, which files are read, and under which paths."""

import gzip
import os
import re
import struct
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from dicom_series import assert_same, compress, noise, write_series

from innerear import InputError
from innerear.core.geometry import affine_of, rotation
from innerear.scan import images, itk
from innerear.scan.images import load_image, source_files, write_image
from innerear.scan.read import read_scan

SCAN = noise()
MIRRORED = replace(SCAN, voxels=SCAN.voxels[:, :, ::-1])
LEFT = "side is the patient's left"


def saved(path, volume=SCAN, compressed=False):
    sitk.WriteImage(volume.to_image(), str(path), compressed)
    return path


def with_fields(path, separator, fields):
    """Replaces, adds or (for None) removes lines of a detached header."""
    *lines, data_file = [line for line in path.read_text().splitlines() if separator in line or "NRRD0" in line]
    stated = dict(line.partition(separator)[::2] for line in lines) | fields
    lines = [f"{name}{separator}{value}" if value else name for name, value in stated.items() if value is not None]
    path.write_text("\n".join([*lines, data_file, ""]))
    return path


def patched(path, *patches):
    data = bytearray(path.read_bytes())
    for offset, form, *values in patches:
        struct.pack_into(form, data, offset, *values)
    path.write_bytes(data)
    return path


def nrrd_geometry(scale):
    def vector(values):
        return "(" + ",".join(map(str, values * scale)) + ")"

    *axes, origin = map(vector, SCAN.affine[:3].T)
    return {"space directions": " ".join(axes), "space origin": origin}


@pytest.mark.parametrize(
    ("fields", "scale"),
    [
        ({"space": "RAS"}, (-1, -1, 1)),
        ({"space": "left-anterior-superior"}, (1, -1, 1)),
        ({"space units": '"um" "um" "um"'}, 1000),
        ({"space units": '"microns" "cm" "m"'}, (1000, 0.1, 0.001)),
    ],
)
def test_nrrd_spaces_and_units(tmp_path, fields, scale):
    path = with_fields(saved(tmp_path / "ct.nhdr"), ": ", nrrd_geometry(np.array(scale)) | fields)
    assert_same(read_scan(path), SCAN)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        *(({"space": space}, LEFT) for space in ("3D-left-handed", "3D-right-handed", "scanner-xyz")),
        ({"space": None, "space dimension": 3}, LEFT),
        ({"space directions": None, "spacings": "1 1 1"}, LEFT),
        ({"space directions": "none (0,1,0) (0,0,1)"}, LEFT),
        ({"space directions": "(0,0,0) (0,1,0) (0,0,1)"}, "no usable voxel size"),
        ({"space units": '"px" "px" "px"'}, "unknown unit"),
        ({"encoding": "bzip2"}, "not supported"),
        ({"encoding": "gzip"}, "whether it is compressed"),
    ],
)
def test_nrrd_headers_that_are_refused(tmp_path, fields, cause):
    with pytest.raises(InputError, match=cause):
        read_scan(with_fields(saved(tmp_path / "ct.nhdr"), ": ", fields))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"TransformMatrix": None}, LEFT),
        ({"TransformMatrix": None, "AnatomicalOrientation": None}, LEFT),
        ({"AnatomicalOrientation": "???"}, LEFT),
        ({"AnatomicalOrientation": "LAI"}, LEFT),
        ({"AnatomicalOrientation": "RAS"}, LEFT),
        ({"Orientation": "-1 0 0 0 1 0 0 0 1"}, LEFT),
        ({"ElementSpacing": "-0.5 0.4 0.625"}, LEFT),
        ({"ElementSpacing": None}, "no usable voxel size"),
        ({"CompressedData": "True"}, "whether it is compressed"),
    ],
)
def test_metaimage_headers_that_are_refused(tmp_path, fields, cause):
    with pytest.raises(InputError, match=cause):
        read_scan(with_fields(saved(tmp_path / "ct.mhd"), " = ", fields))


def test_metaimage_units_and_synonyms(tmp_path):
    fields = {"TransformMatrix": None, "Rotation": "1 0 0 0 1 0 0 0 1", "AnatomicalOrientation": None}
    fields |= {"DistanceUnits": "um", "ElementSpacing": "500 400 625", "Offset": "-3000 7000 20000"}
    assert_same(read_scan(with_fields(saved(tmp_path / "ct.mhd"), " = ", fields)), SCAN)


@pytest.mark.parametrize("name", ["ct.mha", "ct.nrrd", "ct.nii", "ct.hdr"])
def test_any_rotation_and_handedness_is_read_as_itk_wrote_it(tmp_path, name):
    rng = np.random.default_rng(0)
    for _ in range(20):
        turn = affine_of(rotation(rng.uniform(-180, 180, 3)) * rng.choice([-1, 1], 3), rng.normal(0, 99, 3))
        turned = replace(SCAN, affine=turn @ SCAN.affine)
        path = saved(tmp_path / name, turned, compressed=True)
        if name == "ct.nii":
            patched(path, (254, "<h", 0))  # the qform alone
        assert_same(read_scan(path), turned)


@pytest.mark.parametrize(
    ("patches", "cause"),
    [
        ([(280, "<f", 0.5)], LEFT),  # the sform mirrors x
        ([(320, "<f", -0.625)], LEFT),  # or z
        ([(280, "<f", 0.5), (300, "<f", 0.4)], LEFT),  # or is turned half round
        ([(76, "<f", -1)], LEFT),  # the qform's handedness
        ([(252, "<2h", -1, 99)], LEFT),
        ([(254, "<h", 0), (80, "<f", -0.5)], LEFT),
        ([(344, "4s", b"")], LEFT),  # Analyze
        ([(80, "<3f", 1, 1, 1)], "disagree on the voxel size"),
        ([(252, "<h", 0), (280, "<12f", *[0] * 12)], "no usable voxel size"),
    ],
)
def test_nifti_headers_that_are_refused(tmp_path, patches, cause):
    with pytest.raises(InputError, match=cause):
        read_scan(patched(saved(tmp_path / "ct.nii"), *patches))


@pytest.mark.parametrize(("code", "scale"), [(1, 0.001), (3, 1000)])
def test_nifti_units(tmp_path, code, scale):
    path = saved(tmp_path / "ct.nii", replace(SCAN, affine=np.diag([scale, scale, scale, 1]) @ SCAN.affine))
    assert_same(read_scan(patched(path, (123, "B", code))), SCAN)


@pytest.mark.parametrize("order", "<>")
def test_nifti_2_in_either_byte_order(tmp_path, order):
    path = tmp_path / "ct.nii"
    path.write_bytes(bytes(544) + SCAN.voxels.astype(f"{order}i2").tobytes())
    sform = (np.diag([-1, -1, 1, 1]) @ SCAN.affine)[:3].ravel()
    start = (0, f"{order}i8s2h4q", 540, b"n+2\0\r\n\x1a\n", 4, 16, 3, *SCAN.size)
    patched(path, start, (168, f"{order}q", 544), (348, f"{order}i", 1), (400, f"{order}12d", *sform))
    assert_same(read_scan(path), SCAN)


@pytest.mark.parametrize(("own", "other"), [("ct.nii.gz", "ct.nii"), ("ct.nii", "ct.nii.gz"), ("ct.img.gz", "ct.img")])
def test_a_file_of_a_similar_name_is_not_read(tmp_path, own, other):
    saved(tmp_path / other, MIRRORED)
    assert_same(read_scan(saved(tmp_path / own)), SCAN)


@pytest.mark.parametrize(("name", "data"), [("ct.mhd", "ct.raw"), ("ct.nhdr", "ct.raw"), ("ct.hdr", "ct.img")])
def test_a_missing_data_file_is_called_missing(tmp_path, name, data):
    path = saved(tmp_path / name)
    assert source_files(path) == [path, tmp_path / data]
    (tmp_path / data).unlink()
    (tmp_path / "ct.raw.gz").write_bytes(gzip.compress(MIRRORED.voxels.tobytes()))
    with pytest.raises(InputError, match=r"data file .* is missing"):
        read_scan(path)


@pytest.mark.parametrize("ending", ["", ".txt"])
@pytest.mark.parametrize(
    ("name", "field"),
    [
        ("ct.mhd", "ElementDataFile = LIST"),
        ("ct.mhd", "ElementDataFile = s%02d 0 23 1"),
        ("ct.nhdr", "data file: LIST"),
        ("ct.nhdr", "data file: s%02d 0 23 1"),
    ],
)
def test_one_data_file_for_each_slice(tmp_path, name, field, ending):
    slices = [tmp_path / f"s{index:02}" for index in range(len(SCAN.voxels))]
    for path, plane in zip(slices, SCAN.voxels, strict=True):
        path.write_bytes(plane.tobytes())
    listed = [path.name for path in slices if "LIST" in field]
    header = tmp_path / (name + ending)
    header.write_text("\n".join([*saved(tmp_path / name).read_text().splitlines()[:-1], field, *listed, ""]))
    assert source_files(header) == [header, *slices]
    assert_same(read_scan(header), SCAN)


@pytest.mark.parametrize(
    ("real", "given"), [("a.nii", "b.nii.gz"), ("a.nii.gz", "b.nii"), ("a.nrrd", "b.nii"), ("a.mha", "B.MHA")]
)
def test_the_contents_decide_the_format(tmp_path, real, given):
    assert_same(read_scan(saved(tmp_path / real).rename(tmp_path / given)), SCAN)


@pytest.mark.parametrize("name", ["ct.mha", "ct.nrrd", "ct.nii.gz"])
@pytest.mark.parametrize("harm", [lambda data: data[:-900], lambda data: data[:-900] + bytes(99) + data[-801:]])
def test_harmed_compressed_data_is_called_damaged(tmp_path, capfd, name, harm):
    path = saved(tmp_path / name, compressed=True)
    path.write_bytes(harm(path.read_bytes()))
    with pytest.raises(InputError, match="damaged"):
        read_scan(path)
    assert not capfd.readouterr().err


@pytest.mark.parametrize("name", ["ct.mha", "ct.nrrd", "ct.nii"])
def test_a_header_cut_anywhere_is_refused_in_one_line(tmp_path, name):
    data = saved(tmp_path / name).read_bytes()
    for length in range(0, 400, 7):
        (tmp_path / name).write_bytes(data[:length])
        with pytest.raises(InputError, match=r"^.*(damaged|not DICOM).*$"):
            read_scan(tmp_path / name)


def test_another_kind_of_file_is_not_called_damaged(tmp_path):
    (tmp_path / "ct.nrrd").write_text("a letter")
    with pytest.raises(InputError, match="it is not DICOM"):
        read_scan(tmp_path / "ct.nrrd")


@pytest.mark.parametrize("name", ["ct.nrrd", "dicom"])
def test_a_file_without_permission_is_not_called_damaged(tmp_path, monkeypatch, name):
    def refuse(*arguments, **options):
        raise PermissionError(13, "Permission denied")

    write_series(tmp_path / name, SCAN) if name == "dicom" else saved(tmp_path / name)
    monkeypatch.setattr(Path, "open", refuse)
    with pytest.raises(InputError, match="no permission"):
        read_scan(tmp_path / name)


def test_itk_running_out_of_memory_is_a_memory_error(tmp_path, monkeypatch):
    monkeypatch.setattr(sitk.ImageFileReader, "Execute", lambda self: sitk.Image([2**17] * 3, sitk.sitkInt16))
    with pytest.raises(MemoryError):
        read_scan(saved(tmp_path / "ct.nrrd"))


@pytest.fixture(params=["Windows", "Latin-1"])
def awkward_folder(request, tmp_path, monkeypatch):
    """A folder whose name ITK cannot open, with the temporary folder inside it."""
    if request.param == "Latin-1" and sys.platform != "linux":
        pytest.skip("Only Linux has file names that are not Unicode.")
    folder = tmp_path / ("Müller" if request.param == "Windows" else os.fsdecode(b"M\xfcller"))
    (folder / "temp").mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(folder / "temp"))
    if request.param == "Windows":

        def no_links(*arguments):
            raise OSError

        def only_ascii(function):
            def call(*arguments, **options):
                assert all(argument.isascii() for argument in arguments if isinstance(argument, str))
                return function(*arguments, **options)

            return call

        monkeypatch.setattr(os, "symlink", no_links)
        for module in (itk, images):
            monkeypatch.setattr(module, "itk_can_open", lambda path: str(path).isascii())
        for owner, name in ((sitk, "ReadImage"), (sitk, "WriteImage"), (sitk.ImageFileReader, "SetFileName")):
            monkeypatch.setattr(owner, name, only_ascii(getattr(owner, name)))
    start = Path.cwd()
    yield folder
    assert (Path.cwd(), list((folder / "temp").iterdir())) == (start, [])


@pytest.mark.parametrize("ending", [".seg.nrrd", ".nii.gz", ".mha"])
def test_images_are_written_and_read_under_any_path(awkward_folder, ending):
    path = awkward_folder / (awkward_folder.name + ending)
    write_image(path, SCAN.to_image())
    assert_same(images.from_image(load_image(path)), SCAN)
    assert_same(read_scan(path), SCAN)


@pytest.mark.parametrize("name", ["ct.mhd", "ct.nhdr"])
def test_a_data_file_is_read_under_any_path(awkward_folder, tmp_path, name):
    data = (saved(tmp_path / name).parent / "ct.raw").rename(awkward_folder / f"{awkward_folder.name}.raw")
    (awkward_folder / name).write_bytes(re.sub(rb"ct\.raw", os.fsencode(data.name), (tmp_path / name).read_bytes()))
    assert_same(read_scan(awkward_folder / name), SCAN)


def test_compressed_dicom_is_read_under_any_path(awkward_folder, tmp_path):
    for path in write_series(tmp_path / "dicom", SCAN):
        compress(path, "JPEG")
    assert_same(read_scan((tmp_path / "dicom").rename(awkward_folder / "dicom")), SCAN)
