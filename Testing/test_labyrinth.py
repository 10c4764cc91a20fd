from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from ears import fine_ear, shipped, true_survey
from innerear_training.evaluation.overlap import dice
from innerear_training.evaluation.simulated import true_labyrinth

from innerear.anatomy.axes import find_axes
from innerear.anatomy.planes import through_calipers
from innerear.anatomy.segmentation import Segmentation
from innerear.bundle.accuracy import Accuracy
from innerear.catalogue.landmarks import SIDES
from innerear.catalogue.malformations import MALFORMATION_CLASSES, MALFORMATIONS
from innerear.catalogue.measurements import QUANTITIES
from innerear.catalogue.structures import INNER_EAR
from innerear.core.geometry import affine_of, distances, unit
from innerear.findings.verdict import asymmetries, interpreted
from innerear.records.result import Ear
from innerear.scan.volume import Volume
from innerear.simulate.cases import posed_head


def test_calipers_give_the_published_means_on_normal_ears():
    surveys = [true_survey(seed, SIDES[seed % 2]) for seed in range(8)]
    assert not any(survey.missing for survey in surveys)
    published = {"cochlear_a": 9.2, "cochlear_b": 6.5, "cochlear_height": 5.2, "cochlear_turns": 2.6, "duct_length": 34}
    for name, mean in (published | {"bone_island": 3.9, "nerve_canal_width": 2.1}).items():
        assert np.mean([survey.value(name) for survey in surveys]) == pytest.approx(mean, rel=0.12), name


@pytest.mark.parametrize(
    ("malformation", "severity", "name", "drawn"),
    [("narrow_aperture", 0.2, "nerve_canal_width", 1.0), ("enlarged_aqueduct", 0.5, "aqueduct_midpoint", 3.1)],
)
def test_calipers_read_the_width_that_was_drawn(malformation, severity, name, drawn):
    widths = [true_survey(seed, "left", malformation, severity).value(name) for seed in range(4)]
    assert np.mean(widths) == pytest.approx(drawn, rel=0.25)


@pytest.mark.parametrize("side", SIDES)
def test_planes_follow_the_anatomy_and_are_never_mirrored(side):
    planes, head = true_survey(5, side).planes, posed_head(5)
    normals = {name: np.cross(plane["right"], plane["up"]) for name, plane in planes.items()}
    assert all(plane["right"][0] > 0 and plane["substitute"] is None for plane in planes.values())
    assert planes["axial"]["up"][1] < -0.7 and planes["coronal"]["up"][2] > 0.7
    for one, other in [("axial", "coronal"), ("stenvers", "poschl"), ("cochlear_view", "mid_modiolar")]:
        assert abs(normals[one] @ normals[other]) < 0.02
    holds = {"axial": "lateral_canal", "poschl": "superior_canal_peak", "cochlear_view": "basal_turn_medial"}
    for name, landmark in (holds | {"mid_modiolar": "apical_turn"}).items():
        assert abs((head.landmarks[f"{side}_{landmark}"] - planes[name]["centre"]) @ normals[name]) < 1, name
    ends = np.array([(1.0, 2, 3), (4, 3, 5)])
    tilted = through_calipers(planes["axial"], ends)
    assert (ends - tilted["centre"]) @ np.cross(tilted["right"], tilted["up"]) == pytest.approx([0, 0], abs=1e-4)


def test_a_missing_canal_is_a_finding_only_where_the_scan_would_show_it():
    survey = true_survey(2, malformation="absent_canals", severity=0)
    assert (survey.absent(0.6), survey.absent(1.5)) == (["lateral_canal"], [])
    assert "lateral canal" in survey.planes["axial"]["substitute"]
    coarse = survey.measurements(1.5)["nerve_canal_width"]
    assert (coarse["value"], coarse["ends"]) == (None, None) and "0.6 mm or finer" in coarse["reason"]


@pytest.mark.parametrize(
    ("name", "value", "decisive"),
    [
        ("aqueduct_midpoint", 0.9, []),
        ("aqueduct_midpoint", 1.25, [False]),
        ("aqueduct_midpoint", 1.35, [True]),
        ("nerve_canal_width", 1.05, [False]),
        ("nerve_canal_width", 0.95, [True]),
        ("nerve_canal_width", 4.0, []),
    ],
)
def test_a_value_decides_only_beyond_twice_its_error(name, value, decisive):
    measurement = {"value": value, "error": 0.2, "normal": [QUANTITIES[name].low, QUANTITIES[name].high]}
    ear = interpreted(Ear("scored", score=0.5, threshold=1, measurements={name: measurement}))
    assert [finding["decisive"] for finding in ear.findings] == decisive
    assert (ear.verdict, ear.decided_by, ear.score) == (
        ("atypical", ["findings"], 0.5) if any(decisive) else ("typical", [], 0.5)
    )


def test_what_is_not_ruled_out_follows_the_measured_sensitivities():
    def not_excluded(resolution, **sensitivities):
        perfect = dict.fromkeys(MALFORMATIONS, (1, 1, 1))
        return Accuracy({}, (0.6, 1.0, 1.5), {}, perfect | sensitivities).not_excluded(resolution)

    measured = {"common_cavity": [1, 1, 0.95], "narrow_aperture": [1, 0.5, 0.4], "hypoplasia_4": [0.8, 1, 1]}
    assert not_excluded(0.625, **measured) == ["cochlear hypoplasia IV"]
    assert not_excluded(0.6, common_cavity=[1, 0.4, 0]) == ["common cavity"]
    assert not_excluded(1.5, **measured) == ["cochlear hypoplasia IV", "narrow cochlear nerve canal"]


def test_a_fine_normal_ear_is_outlined_and_measured():
    ear, head = fine_ear(None)
    truth = true_survey(12, "left")
    assert dice(Volume.from_image(ear.images["labyrinth.seg"]), true_labyrinth(head, "left")) > 0.88
    drawn = distances(*head.points(["left_nerve_canal_anterior", "left_nerve_canal_posterior"]))
    assert ear.measurements["nerve_canal_width"]["value"] == pytest.approx(drawn, abs=0.4)
    assert ear.patterns == [] and ear.verdict == "typical" and set(ear.measurements) == set(QUANTITIES)
    for name in ("cochlear_a", "cochlear_b", "cochlear_height", "bone_island"):
        measurement = ear.measurements[name]
        assert measurement["value"] == pytest.approx(truth.value(name), abs=0.4), name
        assert distances(*np.array(measurement["ends"])) == pytest.approx(measurement["value"], abs=0.01)


@pytest.mark.parametrize(
    ("malformation", "about"),
    [
        ("enlarged_aqueduct", "aqueduct_midpoint"),
        ("narrow_aperture", "nerve_canal_width"),
        ("incomplete_partition_1", "cyst"),
        ("incomplete_partition_2", "fused_turns"),
        ("ossified_cochlea", "new_bone"),
        ("hypoplasia_2", "cochlear_height"),
        ("common_cavity", "cavity"),
        ("dysplastic_canals", "bone_island"),
    ],
)
def test_malformations_give_their_finding(malformation, about):
    # A nerve canal thinner than a voxel can be read as a normal one; a closed one is found.
    ear, _ = fine_ear(malformation, 1) if malformation == "narrow_aperture" else fine_ear(malformation)
    assert ear.verdict == "atypical" and about in [each["about"] for each in ear.findings if each["decisive"]]


@pytest.mark.parametrize(
    "malformation",
    [
        "enlarged_aqueduct",
        "incomplete_partition_1",
        "incomplete_partition_2",
        "ossified_cochlea",
        "hypoplasia_2",
        "common_cavity",
        "dysplastic_canals",
    ],
)
def test_malformations_are_named_first(malformation):
    ear, _ = fine_ear(malformation)
    assert ear.patterns[0]["name"] == malformation
    assert {*ear.patterns[0]["evidence"]} <= {each["about"] for each in ear.findings}
    assert MALFORMATION_CLASSES[malformation].title not in ear.not_excluded


def test_a_canal_is_sought_where_its_agent_found_it_but_not_at_the_vestibule():
    def missing(lumen, agent):
        usual = dict(zip(shipped().ear.names, shipped().ear.mean_points, strict=True))
        outwards = unit(usual["posterior_canal"] - usual["vestibule"])
        grid = Volume(np.zeros((100, 100, 100)), affine_of(np.eye(3) * 0.3, usual["vestibule"] - 15))
        ball = distances(grid.positions(), usual["posterior_canal"] + lumen * outwards) < 0.8
        segmentation = Segmentation.of_labels(replace(grid, voxels=2 * ball.astype(np.uint8)), INNER_EAR)
        found = usual | {"posterior_canal": usual["posterior_canal"] + agent * outwards}
        return "posterior_canal" in find_axes(segmentation, found, usual, shipped().segmenter.least).absent

    assert (missing(0, 0), missing(3, 3), missing(3, 0), missing(-3, -3)) == (False, False, True, True)


def test_new_bone_is_no_small_cochlea():
    ear, _ = fine_ear("ossified_cochlea")
    assert [ear.measurements[name]["value"] for name in ("cochlear_a", "duct_length", "nerve_canal_width")] == [
        None
    ] * 3
    assert len(ear.decisive_findings) == 1 and ear.decisive_findings[0].startswith("New bone fills")


def test_no_cochlea_is_drawn_into_solid_bone(out, result):
    left, right = (sitk.ReadImage(str(out / side / "labyrinth.seg.nrrd")) for side in ("left", "right"))
    assert (np.unique(sitk.GetArrayFromImage(left)).tolist(), right.GetMetaData("Segment0_Name")) == ([0, 2], "Cochlea")
    assert result.ears["left"].findings[0]["text"] == "No cochlea found"
    assert "cochlear_volume" in asymmetries(result)
    for side, image, landmark, label in [("right", right, "basal_turn_medial", 1), ("left", left, "vestibule", 2)]:
        assert image[image.TransformPhysicalPointToIndex(result.ears[side].landmarks[landmark])] == label
