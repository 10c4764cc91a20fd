import shutil
import struct
import tracemalloc
from dataclasses import replace

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from dicom_series import assert_same, compress, merge_into_enhanced, write_series

from innerear import InputError
from innerear.core.geometry import affine_of, rotation
from innerear.scan import images
from innerear.scan.read import read_scan
from innerear.scan.volume import Slices, Volume


@pytest.fixture(scope="module")
def small(case):
    return Volume(case.scan.voxels[::6, ::4, ::3].copy(), case.scan.affine @ np.diag([3, 4, 6, 1]))


@pytest.mark.parametrize("name", ["ct.nrrd", "ct.nhdr", "ct.nii", "ct.nii.gz", "ct.mha", "ct.mhd", "Ohr ü 耳.nrrd"])
def test_image_files(small, tmp_path, name):
    turned = replace(small, affine=affine_of(rotation((10, 20, 30))) @ small.affine)
    sitk.WriteImage(turned.to_image(), str(tmp_path / name))
    assert_same(read_scan(tmp_path / name), turned)


@pytest.mark.parametrize("seed", range(8))
def test_any_axis_order_and_direction_keeps_each_voxel_in_place(small, tmp_path, seed):
    rng = np.random.default_rng(seed)
    turned = replace(small, affine=affine_of(rotation(rng.normal(0, 20, 3)), rng.normal(0, 200, 3)) @ small.affine)
    image = sitk.PermuteAxes(sitk.Flip(turned.to_image(), (rng.random(3) < 0.5).tolist()), rng.permutation(3).tolist())
    path = tmp_path / ("ct.nrrd", "ct.nii.gz", "ct.mha", "dicom")[seed % 4]
    write_series(path, Volume.from_image(image)) if path.name == "dicom" else sitk.WriteImage(image, str(path))
    assert np.abs(read_scan(path).resample(turned.affine, small.voxels.shape).voxels - small.voxels).max() < 2


def write_nifti(path, volume, sform, qform_code):
    sitk.WriteImage(volume.to_image(), str(path))
    nifti = bytearray(path.read_bytes())
    nifti[252:256] = struct.pack("<2h", qform_code, 2)
    nifti[280:328] = struct.pack("<12f", *(np.diag([-1, -1, 1, 1]) @ sform)[:3].ravel())
    path.write_bytes(nifti)
    return path


@pytest.mark.parametrize("qform_code", [0, 1])
@pytest.mark.parametrize("skew", [0.0005, 0.01, 0.3])
def test_a_skewed_nifti_matrix_is_read_exactly(small, tmp_path, capfd, skew, qform_code):
    skewed = replace(small, affine=small.affine @ affine_of([[1, 0, 0], [0, 1, skew], [0, 0, 1]]))
    assert_same(read_scan(write_nifti(tmp_path / "ct.nii", small, skewed.affine, qform_code)), skewed)
    assert not capfd.readouterr().err


@pytest.mark.parametrize("frames", [None, 1])
def test_a_rescaled_nifti_file_stays_16_bit(small, tmp_path, frames):
    image = replace(small, voxels=(small.voxels + 1024) * 2).to_image()
    sitk.WriteImage(sitk.JoinSeries([image]) if frames else image, str(tmp_path / "ct.nii"))
    with (tmp_path / "ct.nii").open("r+b") as file:
        file.seek(112)
        file.write(struct.pack("<2f", 0.5, -1024))  # slope and intercept
    read = images.read_image(tmp_path / "ct.nii")
    assert_same(read, small)
    assert read.voxels.dtype == np.int16


def test_a_nifti_file_whose_matrices_mirror_each_other_is_refused(small, tmp_path):
    with pytest.raises(InputError, match="disagree on which side"):
        read_scan(write_nifti(tmp_path / "ct.nii", small, np.diag([-1, 1, 1, 1]) @ small.affine, qform_code=1))


def test_a_single_frame_in_four_dimensions(small):
    assert_same(read_scan(sitk.JoinSeries([small.to_image()])), small)


def test_a_volume_in_memory_keeps_its_slices(small):
    heights = small.positions()[:, 0, 0, 2]
    read = read_scan(replace(small, slices=Slices(np.array([0, 0, 1]), heights, np.full(len(heights), 8.0))))
    assert_same(read, small)
    assert read.resolution_near(np.zeros(3), 3) == 8


def test_dicom_among_stray_files_and_a_scout(small, tmp_path):
    paths = write_series(tmp_path / "a" / "b", small)
    write_series(tmp_path / "a" / "b", small, planes=[0], SeriesNumber=1, SliceThickness=0.1)
    shutil.copy(paths[3], paths[3].with_name("duplicate"))
    (paths[0].parent / "notes.txt").write_text("not an image")
    (paths[0].parent / "empty").touch()
    (paths[0].parent / "random.dcm").write_bytes(np.random.default_rng(0).bytes(5000))
    assert_same(read_scan(tmp_path), small)
    assert_same(read_scan(paths[5]), small)


@pytest.mark.parametrize("compressor", ["JPEG", "JPEG2000"])
def test_compressed_dicom(small, tmp_path, compressor):
    for path in write_series(tmp_path, small):
        compress(path, compressor)
    assert_same(read_scan(tmp_path), small)


@pytest.mark.parametrize("seed", range(3))
def test_gantry_tilt_is_read_exactly(small, tmp_path, seed):
    affine = affine_of(rotation((np.random.default_rng(seed).uniform(-25, 25), 0, 0))) @ small.affine
    affine[:3, 2] = small.affine[:3, 2]  # the table still moves along z
    write_series(tmp_path, replace(small, affine=affine))
    assert_same(read_scan(tmp_path), replace(small, affine=affine))


@pytest.mark.parametrize("compressor", [None, "JPEG", "JPEG2000"])
def test_enhanced_frames_in_any_order_each_with_its_own_rescale(small, tmp_path, compressor):
    shifted, half = replace(small, voxels=small.voxels + 24), len(small.voxels) // 2
    paths = write_series(tmp_path, small, range(half))
    paths += write_series(tmp_path, shifted, range(half, len(small.voxels)), RescaleIntercept=-1048)
    path = merge_into_enhanced(np.random.default_rng(0).permutation(paths).tolist())
    if compressor:
        compress(path, compressor)
    assert_same(read_scan(path), small)
    path.write_bytes(path.read_bytes()[:-5000])
    with pytest.raises(InputError, match="cut short"):
        read_scan(path)


def test_frames_without_positions_are_refused(small, tmp_path):
    path = merge_into_enhanced(write_series(tmp_path, small))
    file = pydicom.dcmread(path)
    file.ImagePositionPatient = [0, 0, 0]
    del file.PerFrameFunctionalGroupsSequence
    file.save_as(path)
    with pytest.raises(InputError, match="where their slices lie"):
        read_scan(path)


def test_missing_slices_are_filled_in_and_remembered(small, tmp_path):
    kept = [plane for plane in range(len(small.voxels)) if plane not in (10, 11)]
    write_series(tmp_path, small, kept)
    read = read_scan(tmp_path)
    assert read.affine == pytest.approx(small.affine, abs=1e-3)
    assert np.abs(read.voxels[kept] - small.voxels[kept]).max() <= 1
    at_gap, far_away = small.positions()[[10, 20], 0, 0]
    assert (read.resolution_near(at_gap, 3), read.resolution_near(far_away, 3)) == pytest.approx((16.2, 5.4))


def test_thick_slices_count_only_where_they_are(small, tmp_path):
    write_series(tmp_path, small, range(12), SeriesInstanceUID="1.2.3")
    write_series(tmp_path, small, range(12, 24), SeriesInstanceUID="1.2.3", SliceThickness=9)
    read = read_scan(tmp_path)
    assert [read.resolution_near(point, 3) for point in small.positions()[[4, 18], 0, 0]] == pytest.approx([5.4, 9])


def test_the_thinnest_series_is_taken_unless_another_is_chosen(small, tmp_path):
    write_series(tmp_path, small, SeriesNumber=2, SliceThickness=9)
    write_series(tmp_path, small, range(12), SeriesNumber=7, SliceThickness=1)
    assert (read_scan(tmp_path).series, read_scan(tmp_path, series=2).series) == (7, 2)
    with pytest.raises(InputError, match="Choose from: 2, 7"):
        read_scan(tmp_path, series=3)


def test_a_bone_kernel_is_preferred(small, tmp_path):
    write_series(tmp_path, small, SeriesNumber=2, WindowWidth=80)
    write_series(tmp_path, small, range(20), SeriesNumber=3, WindowWidth=[4000, 80], SliceThickness=6)
    assert read_scan(tmp_path).series == 3


@pytest.mark.parametrize(
    "studies",
    [
        [{"StudyDate": "20240101"}, {"StudyDate": "20250101"}],
        [{"PatientID": "", "PatientName": "", "StudyInstanceUID": uid} for uid in ("1.2.3", "1.2.4")],
    ],
)
def test_two_studies_are_not_mixed(small, tmp_path, studies):
    paths = [write_series(tmp_path, small, **tags)[0] for tags in studies]
    with pytest.raises(InputError, match="several CT studies"):
        read_scan(tmp_path)
    assert_same(read_scan(paths[1]), small)


def test_two_passes_in_one_series_are_not_mixed(small, tmp_path):
    write_series(tmp_path, small, SeriesInstanceUID="1.2.3", AcquisitionNumber=1)
    write_series(tmp_path, replace(small, voxels=small.voxels[::-1]), SeriesInstanceUID="1.2.3", AcquisitionNumber=2)
    assert_same(read_scan(tmp_path), small)


def test_slices_that_shift_sideways_are_refused(small, tmp_path):
    write_series(tmp_path, small, range(10), SeriesInstanceUID="1.2.3")
    shifted = replace(small, affine=affine_of(np.eye(3), (4, 0, 0)) @ small.affine)
    write_series(tmp_path, shifted, range(10, 20), SeriesInstanceUID="1.2.3")
    with pytest.raises(InputError, match="one straight stack"):
        read_scan(tmp_path)


def test_two_patients_are_refused(small, tmp_path):
    write_series(tmp_path, small)
    write_series(tmp_path, small, PatientID="other")
    with pytest.raises(InputError, match="several patients"):
        read_scan(tmp_path)


def test_mri_is_refused(small, tmp_path):
    write_series(tmp_path, small, Modality="MR")
    with pytest.raises(InputError, match="'MR', not CT"):
        read_scan(tmp_path)


def test_a_truncated_slice_is_named(small, tmp_path):
    path = write_series(tmp_path, small)[4]
    path.write_bytes(path.read_bytes()[:-3000])
    with pytest.raises(InputError, match=path.name):
        read_scan(tmp_path)


@pytest.mark.parametrize("name", ["ct.nrrd", "ct.nii", "ct.nii.gz", "ct.mha"])
def test_a_truncated_file_is_refused(small, tmp_path, name):
    path = tmp_path / name
    sitk.WriteImage(small.to_image(), str(path))
    path.write_bytes(path.read_bytes()[:-20000])
    with pytest.raises(InputError, match="damaged"):
        read_scan(path)


def test_a_file_without_orientation_is_refused(small, tmp_path):
    size = " ".join(map(str, small.size))
    header = f"NRRD0004\ntype: short\ndimension: 3\nsizes: {size}\nspacings: 1 1 1\nendian: little\nencoding: raw\n\n"
    (tmp_path / "ct.nrrd").write_bytes(header.encode() + small.voxels.tobytes())
    sitk.WriteImage(small.to_image(), str(tmp_path / "ct.nii"))
    nifti = bytearray((tmp_path / "ct.nii").read_bytes())
    nifti[252:256] = bytes(4)  # qform_code and sform_code
    (tmp_path / "ct.nii").write_bytes(nifti)
    for name in ("ct.nrrd", "ct.nii"):
        with pytest.raises(InputError, match="patient's left"):
            read_scan(tmp_path / name)


def test_a_huge_scan_is_refused_from_its_header(tmp_path):
    path = tmp_path / "huge.nrrd"
    path.write_text("NRRD0004\ntype: short\ndimension: 3\nsizes: 2048 2048 2048\nendian: little\nencoding: raw\n\n")
    with pytest.raises(InputError, match="the limit is"):
        read_scan(path)


def test_reading_dicom_takes_twice_the_scans_memory(case, tmp_path):
    write_series(tmp_path, case.scan)
    tracemalloc.start()
    read_scan(tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * case.scan.voxels.nbytes + 10e6
