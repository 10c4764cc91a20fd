"""The anatomy on the way in, the checklist, and how far an electrode goes."""

from dataclasses import replace

import numpy as np
import pytest
from ears import fine_ear, true_survey

from innerear.anatomy.label_images import segments_of
from innerear.catalogue.hazards import HAZARDS
from innerear.catalogue.structures import COARSEST_OUTLINES, MIDDLE_EAR, SURROUNDINGS
from innerear.core.geometry import affine_of
from innerear.findings.insertion import describe_reach
from innerear.findings.surgical import checklist
from innerear.scan.volume import Volume
from innerear.simulate.cases import posed_head


@pytest.mark.parametrize("side", ["right", "left"])
def test_the_outlines_lie_on_the_anatomy_with_or_without_a_cochlea(result, side):
    found = Volume.from_image(result.ears[side].images["anatomy.seg"])
    origin, spacing = found.corners().min(axis=0), np.full(3, 0.4)
    size = (np.ptp(found.corners(), axis=0) / spacing).astype(int)
    labels = posed_head(3, {"left": "cochlear_aplasia"}).label(origin, spacing, size, MIDDLE_EAR + SURROUNDINGS)
    own = found.labels_on(Volume(labels, affine_of(np.diag(spacing), origin))).voxels
    for each in MIDDLE_EAR + SURROUNDINGS:
        if each.id in result.ears[side].not_assessed:  # an infant's vein can be as small as a stray speck
            assert (labels == each).sum() * spacing.prod() < 80, each
            continue
        assert 2 * ((own == each) & (labels == each)).sum() / ((own == each).sum() + (labels == each).sum()) > 0.6, each


def test_each_structure_is_outlined_or_has_its_reason(result):
    for ear in result.ears.values():
        outlined = segments_of(ear.images["anatomy.seg"])
        assert all((each.id in outlined) != (each.id in ear.not_assessed) for each in COARSEST_OUTLINES)
    assert "nerve_canal" in result.ears["left"].not_assessed


def test_the_checklist_is_whole_and_each_view_holds_its_calipers(result):
    for ear in (result.ears["right"], fine_ear("common_cavity")[0]):
        assert list(ear.surgical) == list(HAZARDS)
        for item in ear.surgical.values():
            assert item["reason"] and (item["state"] == "not_assessed" or item["measurement"]["value"] is not None)
            if ends := item["measurement"]["ends"]:
                normal = np.cross(item["view"]["right"], item["view"]["up"])
                assert (np.array(ends) - item["view"]["centre"]) @ normal == pytest.approx([0, 0], abs=0.01)
        assert {ear.surgical[name]["state"] for name in ("facial_canal_near_round_window", "carotid_near_cochlea")} == {
            "measured"
        }


@pytest.mark.parametrize(
    ("name", "value", "resolution", "state"),
    [
        ("high_jugular_bulb", 0.5, 1.0, "present"),
        ("high_jugular_bulb", -0.5, 1.0, "absent"),
        ("uncovered_superior_canal", 0.0, 0.5, "present"),
        ("uncovered_superior_canal", 0.0, 0.9, "not_assessed"),
        ("uncovered_superior_canal", 1.0, 0.9, "absent"),
    ],
)
def test_a_sign_is_present_only_where_the_scan_can_show_it(result, name, value, resolution, state):
    ear, about = result.ears["right"], HAZARDS[name].measurement
    measurements = ear.measurements | {about: ear.measurements[about] | {"value": value}}
    assert checklist(replace(ear, measurements=measurements, resolution=resolution))[name]["state"] == state


def test_grey_values_show_a_closed_window_a_bare_canal_and_fluid():
    def read(change):
        survey = true_survey(4, greys=change)
        return [survey.value(name) for name in ("round_window_bone", "superior_canal_cover", "mastoid_air")]

    def diseased(scan, landmarks):
        points, greys = scan.positions(), np.maximum(scan.voxels, 30)
        window = (landmarks["right_round_window_anterior"] + landmarks["right_round_window_posterior"]) / 2
        greys[np.linalg.norm(points - window, axis=-1) < 2] = 1900
        greys[points[..., 2] > landmarks["right_superior_canal_peak"][2] - 0.3] = 30
        return greys

    (window, cover, air), (closed, bare, fluid) = read(lambda scan, _: scan.voxels), read(diseased)
    assert window < 0.5 < closed and bare < 0.1 < 0.5 < cover and fluid < 25 < air


@pytest.mark.parametrize("seed", range(4))
def test_the_first_turn_agrees_with_schurzigs_formula(seed):
    survey = true_survey(seed, ("right", "left")[seed % 2])
    a, b = survey.value("cochlear_a"), survey.value("cochlear_b")
    assert survey.basis.wall[24] == pytest.approx(1.18 * a + 2.69 * b - np.sqrt(0.72 * a * b), rel=0.1)


def test_frequency_falls_along_a_normal_duct():
    path = fine_ear(None)[0].insertion
    assert path["limit"] is None and path["angle"][-1] > 720 and (np.diff(path["wall_length"]) > 0).all()
    assert (np.diff(path["frequency"]) <= 0).all() and 600 < path["frequency"][path["angle"].index(360)] < 1400
    assert describe_reach(path, path["wall_length"][24]).split(" mm ")[1].startswith("would reach 360°")
    assert describe_reach(path, 60).startswith(f"Only {path['open_length']:.1f} mm are open")


@pytest.mark.parametrize(
    ("malformation", "most"), [("common_cavity", 0), ("ossified_cochlea", 0), ("incomplete_partition_2", 540)]
)
def test_no_more_is_given_than_is_open(malformation, most):
    path = fine_ear(malformation)[0].insertion
    assert path["limit"] and max(path["angle"], default=0) <= most and path["open_length"] is not None
    assert not any(path["frequency"])
