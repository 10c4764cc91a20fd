from functools import cache
from itertools import product

import numpy as np
import pytest
from innerear_training.cases.labelled import find_cases
from innerear_training.synthesis.grafts import APLASIA_MARGIN, cochlea_distance, with_artificial_aplasia, with_graft

import innerear
from innerear.catalogue.landmarks import HEAD, SIDES, from_named
from innerear.core.geometry import distances
from innerear.roi.boxes import ear_frame
from innerear.roi.pose import head_pose
from innerear.scan.volume import Volume
from innerear.simulate.malformations import draw_plan

REAL_HEADS = ("vh_harvard", "vh_male", "vh_female", "invesalius")


@pytest.mark.parametrize("name", REAL_HEADS)
def test_real_ears_are_found_and_typical(data, name):
    case = find_cases(data)[name].load()
    result = innerear.analyze(case.scan)
    labelled = ~np.isnan(case.head[:, 0])
    assert distances(from_named(HEAD, result.head.landmarks), case.head)[labelled].mean() <= 1.07
    assert [ear.verdict for ear in result.ears.values()] == ["typical", "typical"]


@cache
def without_cochleas(data, name):
    head = find_cases(data)[name]
    scan = head.load().scan
    for side in SIDES:
        scan = with_artificial_aplasia(scan, head.labyrinth(side), np.random.default_rng(1))
    return head, innerear.analyze(scan)


@pytest.mark.parametrize("name", REAL_HEADS)
def test_artificial_aplasia_is_atypical(data, name):
    assert [ear.verdict for ear in without_cochleas(data, name)[1].ears.values()] == ["atypical", "atypical"]


@pytest.mark.parametrize(("name", "side"), list(product(REAL_HEADS, SIDES)))
def test_artificial_aplasia_is_hottest_in_the_cochlea(data, name, side):
    head, result = without_cochleas(data, name)
    heatmap = Volume.from_image(result.ears[side].images["heatmap"])
    peak = cochlea_distance(head.labyrinth(side), heatmap).flat[heatmap.voxels.argmax()]
    # Whole voxels are filled, so the aplasia reaches half a voxel beyond its margin.
    assert peak <= APLASIA_MARGIN + min(result.scan.spacing) / 2


def test_a_real_bone_without_a_labyrinth_is_atypical_and_the_other_ear_is_not(data):
    head = find_cases(data)["invesalius"]
    plan = draw_plan(np.random.default_rng(0), "labyrinthine_aplasia", severity=1)
    frame = ear_frame(head.head, head_pose(head.head), "left")
    ears = innerear.analyze(with_graft(head.load().scan, head.labyrinth("left"), frame, plan, seed=0)).ears
    assert [ear.verdict for ear in ears.values()] == ["typical", "atypical"]
    assert {"cochlea", "vestibule"} <= set(ears["left"].absent)


@pytest.mark.parametrize("side", SIDES)
def test_a_field_around_one_real_ear_names_its_side(data, side):
    case = find_cases(data)["invesalius"].load()
    result = innerear.analyze(case.scan.crop(case.head[HEAD.index(f"{side}_cochlear_base")] + (0, 4, 2), 22))
    assert {each: ear.verdict for each, ear in result.ears.items() if ear.verdict} == {side: "typical"}


def test_thick_tilted_slices_are_not_scored(data):
    for ear in innerear.analyze(data / "awkward" / "tilted_thick_dicom").ears.values():
        assert ear.status == "not_assessable" and "slice thickness" in ear.reason


def test_an_mri_is_refused(data):
    with pytest.raises(innerear.InputError, match="MRI"):
        innerear.analyze(data / "awkward" / "head_mri.nii.gz")
