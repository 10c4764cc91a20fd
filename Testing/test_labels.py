"""The label check, the split by patient and the config file."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from innerear_training.cases.label_check import check_labels
from innerear_training.cases.labelled import LabelledCase, read_case
from innerear_training.cases.patients import split_patients
from innerear_training.cases.predictions import Prediction
from innerear_training.settings.config import choose_recipe
from innerear_training.settings.recipe import Augmentation

from innerear import InputError
from innerear.bundle.files import load_bundle
from innerear.catalogue.landmarks import HEAD, SIDES, mirrored_rows


@pytest.fixture
def labelled(case):
    def make(name, patient=None, head=case.head, ears=case.ears, **changes):
        findings = dict.fromkeys(SIDES, "unknown")
        made = LabelledCase(
            Path(name), patient or name, False, findings, {}, head, ears, {}, head, ears, test_only=False
        )
        return replace(made, **changes)

    return make


def remarks_on(cases, case, labelled, same_scan=False):
    true = Prediction(points=labelled("true").points, shape=case.scan.voxels.shape, affine=case.scan.affine.tolist())
    usable, remarks = check_labels(cases, [replace(true, voxel_digest="" if same_scan else c.name) for c in cases], {})
    return [each.name for each in usable], list(map(str, remarks))


def moved(head, name, offset):
    return head + np.outer(np.array(HEAD) == name, offset)


def test_impossible_labels_leave_a_case_out(case, labelled):
    cases = [
        labelled("good"),
        labelled("ears", ears={"right": case.ears["left"], "left": case.ears["right"]}),
        labelled("head", head=case.head[mirrored_rows(HEAD)]),
        labelled("outside", head=moved(case.head, "nasion", (0, -200, 0))),
    ]
    usable, remarks = remarks_on(cases, case, labelled)
    assert usable == ["good"] and all("Left out" in remark for remark in remarks)
    assert "lies at the left ear" in remarks[0] and "right_cochlear_apex" in remarks[1] and "nasion" in remarks[2]


def test_a_stray_point_is_named_and_a_habit_of_all_annotators_is_not(case, labelled):
    habit = moved(case.head, "nasion", (0, 0, 5))
    cases = [labelled(name, head=habit) for name in "abc"] + [
        labelled("d", head=moved(habit, "left_condyle", (6, 0, 0)))
    ]
    assert remarks_on(cases, case, labelled) == (list("abcd"), ["d: left_condyle is 6.0 mm from InnerEar's."])


def test_one_scan_cannot_pass_for_two_patients(case, labelled):
    usable, remarks = remarks_on([labelled("a"), labelled("b"), labelled("c", "A")], case, labelled, same_scan=True)
    assert usable == ["a", "c"] and "the scan of a" in remarks[0]


@pytest.mark.parametrize("seed", range(5))
def test_no_patient_is_on_two_sides_and_none_that_the_old_bundle_met_is_held_out(labelled, seed):
    cases = [labelled(str(n), f"p{each}") for n, each in enumerate(np.random.default_rng(seed).integers(20, size=50))]
    seen = {case.key for case in cases[:8]}
    split = split_patients(cases, seen, validating=0.15)
    training, validation, held_out = ({case.key for case in group} for group in vars(split).values())
    assert sum(map(len, vars(split).values())) == 50 and training and validation and held_out
    assert not (training & validation or held_out & (training | validation | seen))


def test_cases_marked_for_testing_are_the_ones_held_out(labelled):
    cases = [*map(labelled, "abcdefgh"), labelled("z", test_only=True)]
    assert split_patients(cases, (), validating=0).held_out == cases[-1:]
    with pytest.raises(InputError, match="Label more patients"):
        split_patients(cases[:2], (), validating=0.15)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[head", "not valid TOML"),
        ("head.schedule.updats = 3", "head.schedule.updats is not a setting"),
        ("head.schedule.updates = 2.5", "updates = 2.5: input should be a valid integer"),
        ("head.schedule.batch = 1", "batch = 1: .* equal to 2"),
        ("real_share = 1", "real_share = 1: .* less than 1"),
        ("head.schedule.updates = true", "valid integer"),
        ("head.schedule.learning_rate = inf", "finite"),
        ("head.variety.turn = [1, 2]", "head.variety.turn"),
        ("head.team.landmarks = []", "is not a setting"),
        ("fine_tunes = false", "is not a setting"),
        ("autoencoder_design.size = 96", "64 or 128"),
        ("head = 3", "must be a table"),
        ("head.team.patch = 20", "fine-tuning cannot"),
        ("head.team.spacings = [1, 2, 3, 4]", "coarse to fine"),
        ('[landmark_sets.a]\nlandmarks = ["x"]', "landmark_sets.a.frame: field required"),
        ('[landmark_sets."../a"]\nframe = "ear"\nlandmarks = ["x"]', "should match pattern"),
        ('[landmark_sets.head]\nframe = "ear"\nlandmarks = ["x"]', "InnerEar uses"),
        ('[landmark_sets.a]\nframe = "ear"\nlandmarks = ["x", "x"]', "each given once"),
    ],
)
def test_a_faulty_config_is_refused_by_name(tmp_path, text, words):
    (tmp_path / "config.toml").write_text(text)
    with pytest.raises(InputError, match=words):
        choose_recipe("fine-tune", tmp_path / "config.toml", load_bundle())


def test_a_case_description_is_read_in_any_letter_case_and_a_misspelling_is_named(tmp_path):
    (tmp_path / "case.json").write_text('{"split": " Test", "ears": {"left": "NORMAL"}}')
    assert read_case(tmp_path).test_only and read_case(tmp_path).ear_labels["left"] == "normal"
    (tmp_path / "case.json").write_text('{"points": {"head": {"nasion": "predictd"}}}')
    with pytest.raises(InputError, match=r"points\.head\.nasion = 'predictd': input should be"):
        read_case(tmp_path)


def test_a_synonym_in_a_config_sets_the_same_field(tmp_path):
    (tmp_path / "config.toml").write_text("""
        real_share = 0.5
        limits.simulated = 3
        autoencoder_design.latent = 7
        head.team.convolutions = [[4, 3, 2, 0, 1]]
        head.variety = {strays = 0.1, upended = 0.2, turn = [1, 2.5, 3]}
        head.augmentation.start = 4
    """)
    recipe = choose_recipe("quick", tmp_path / "config.toml", load_bundle())
    assert (recipe.real_fraction, recipe.accuracy.simulated, recipe.autoencoder_architecture.latent) == (0.5, 3, 7)
    assert recipe.head.architecture.convolutions[0].padding == 0
    assert recipe.head.augmentation == Augmentation((1, 2.5, 3), (0.88, 1.15), 4, True, 0.1, 0.2)
