"""The same head gives the same landmarks and verdicts, however it is stored."""

import struct
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from dicom_series import compress, merge_into_enhanced, write_series
from scipy import ndimage

import innerear
from innerear.catalogue.landmarks import HEAD, SIDES, from_named
from innerear.core.geometry import affine_of, distances, rotation
from innerear.export.summary import summarise
from innerear.records.review import GROUPS, from_plain
from innerear.scan.read import read_scan
from innerear.scan.volume import Volume
from innerear.storage.training_case import Labels, write_training_case


def resampled(scan, affine):
    """Cubic, so that the copy is as sharp as a second scan would be."""
    to_own = np.linalg.inv(scan.affine) @ affine
    voxels = ndimage.affine_transform(scan.voxels, to_own[2::-1, 2::-1], to_own[2::-1, 3], mode="nearest")
    return Volume(voxels.clip(-1024, 3071), affine)


def padded_floats_in_four_dimensions(scan, folder):
    voxels = np.pad(scan.voxels + np.float32(1024), [(0, 0), (9, 9), (9, 9)], constant_values=-2000)
    image = Volume(voxels, scan.affine @ affine_of(np.eye(3), (-9, -9, 0))).to_image()
    path = folder / "Ohr ü 耳.nii"
    sitk.WriteImage(sitk.JoinSeries([sitk.DICOMOrient(image, "SRA")]), str(path))
    return path


def skewed_nifti(scan, folder):
    skew = affine_of([[1, 0.002, 0], [0, 1, 0.002], [0, 0, 1]])
    path = folder / "ct.nii"
    sitk.WriteImage(scan.to_image(), str(path))
    with path.open("r+b") as file:
        file.seek(252)
        file.write(struct.pack("<2h", 0, 2))  # no qform, as nibabel saves it
        file.seek(280)
        file.write(struct.pack("<12f", *(np.diag([-1, -1, 1, 1]) @ skew @ scan.affine)[:3].ravel()))
    return path


def tilted_enhanced_dicom(scan, folder):
    affine = affine_of(rotation((12, 0, 0))) @ scan.affine
    affine[:3, 2] = scan.affine[:3, 2]
    affine[:3, 3] += (scan.affine - affine)[:3, :3] @ (scan.size / 2)
    return merge_into_enhanced(write_series(folder, resampled(scan, affine))[::-1])


def untidy_dicom(scan, folder):
    count = len(scan.voxels)
    planes = [3, *range(10), *range(11, count - 30), *range(count - 30, count, 3)]
    for path in write_series(folder / "a b" / "c", scan, planes)[60:64]:
        compress(path, "JPEG2000")
    write_series(folder, scan, [0], SeriesNumber=1)
    (folder / "DICOMDIR.txt").write_text("stray")
    return folder


def assert_same_ears(stored, result):
    for side in SIDES:
        ear, expected = stored.ears[side], result.ears[side]
        assert (ear.status, ear.verdict) == ("scored", expected.verdict)
        assert distances(np.array(ear.boxes["small"].centre), np.array(expected.boxes["small"].centre)) < 0.5


@pytest.mark.parametrize("store", [padded_floats_in_four_dimensions, skewed_nifti, tilted_enhanced_dicom, untidy_dicom])
def test_storage_changes_nothing(case, result, tmp_path, store):
    stored = innerear.analyze(store(case.scan, tmp_path))
    assert_same_ears(stored, result)
    assert distances(*(from_named(HEAD, each.head.landmarks) for each in (stored, result))).max() < 0.5


def spoiled_beyond(scan, side):
    """The other ear's half of the head is blank."""
    voxels = scan.voxels.copy()
    x = scan.affine[0, 3] + scan.spacing[0] * np.arange(scan.size[0])
    voxels[:, :, x > 12 if side == "right" else x < -12] = -1000
    return replace(scan, voxels=voxels)


def test_each_ear_comes_from_the_best_series_that_shows_it(case, result, tmp_path):
    write_series(tmp_path, case.scan, range(0, len(case.scan.voxels), 5), SeriesNumber=2)
    write_series(tmp_path, spoiled_beyond(case.scan, "left"), SeriesNumber=4, WindowWidth=4000)
    write_series(tmp_path, spoiled_beyond(case.scan, "right"), SeriesNumber=5, WindowWidth=4000)
    write_series(tmp_path, case.scan, SeriesNumber=3, WindowWidth=80, SliceThickness=1.2)
    stored = innerear.analyze(tmp_path)
    chosen = {side: ear.series for side, ear in stored.ears.items()}
    assert chosen == {"right": 5, "left": 4}
    assert "Right ear (series 5)" in summarise(stored)
    assert innerear.extract_rois(tmp_path, series=3).ears["left"].series == 3


def test_a_training_case_remembers_that_its_slices_were_thick(case, tmp_path):
    write_series(tmp_path / "dicom", case.scan, SliceThickness=3)
    reviews, labels = (
        {group: from_plain({}, group) for group in GROUPS},
        Labels("a", "b", dict.fromkeys(SIDES, "normal")),
    )
    write_training_case(tmp_path / "case", read_scan(tmp_path / "dicom"), reviews, labels)
    assert read_scan(tmp_path / "case" / "ct.nrrd").resolution_near(case.head[0], 5) == 3
