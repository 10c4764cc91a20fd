import numpy as np
import pytest
from innerear_training.evaluate import REAL_HEADS, peak_distance
from innerear_training.real_heads import APLASIA_MARGIN, load_head, with_artificial_aplasia

import innerear
from innerear.geometry import distances
from innerear.landmarks import HEAD, SIDES, from_named


@pytest.mark.parametrize("name", REAL_HEADS)
def test_real_ears_are_found_and_typical(data, name):
    case = load_head(data, name).case
    result = innerear.analyze(case.scan.to_image())
    labelled = ~np.isnan(case.head[:, 0])
    assert distances(from_named(HEAD, result.head.landmarks), case.head)[labelled].mean() <= 1.07
    assert [ear.verdict for ear in result.ears.values()] == ["typical", "typical"]


@pytest.mark.parametrize("name", REAL_HEADS)
def test_artificial_aplasia_is_atypical_and_hottest_in_the_cochlea(data, name):
    head = load_head(data, name)
    scan = head.case.scan
    for side in SIDES:
        scan = with_artificial_aplasia(scan, head.labyrinths[side], np.random.default_rng(1))
    for side, ear in innerear.analyze(scan.to_image()).ears.items():
        assert ear.verdict == "atypical"
        # Whole voxels are filled, so the aplasia reaches half a voxel beyond its margin.
        assert peak_distance(ear, head.labyrinths[side]) <= APLASIA_MARGIN + scan.spacing.min() / 2


def test_thick_tilted_slices_are_not_scored(data):
    for ear in innerear.analyze(data / "awkward" / "tilted_thick_dicom").ears.values():
        assert ear.status == "not_assessable" and "slice thickness" in ear.reason


def test_an_mri_is_refused(data):
    with pytest.raises(innerear.InputError, match="MRI"):
        innerear.analyze(data / "awkward" / "head_mri.nii.gz")
