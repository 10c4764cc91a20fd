import json
from dataclasses import replace
from pathlib import Path
from shlex import split

import numpy as np
from innerear_training.bundles import seen_by
from innerear_training.cases.labelled import OWN_LABELS, patient_key, read_case
from innerear_training.cli import main
from innerear_training.evaluation.simulated import FIRST_TEST_SEED
from innerear_training.settings.presets import FROM_SCRATCH, SEGMENTERS, fine_tuning
from innerear_training.settings.recipe import ScanSet
from innerear_training.stages import AUTOENCODER, EAR_AGENTS
from innerear_training.synthesis.requests import ear_requests

import innerear
from innerear.bundle.files import load_bundle, save_bundle
from innerear.catalogue.landmarks import HEAD, to_named
from innerear.catalogue.malformations import MALFORMATIONS
from innerear.core.geometry import present
from innerear.simulate.cases import write_case
from innerear.storage.markups import write_points

BRIEF = "{updates = 2, batch = 2}"
AGENTS = f"""
team = {{patch = 16, convolutions = [[4, 3, 2, 1, 2]], widths = [8, 8]}}
training = {{simulated = 1, real = 2}}
validation.simulated = 1
dqn = {{replay = 20, episode_steps = [2, 2]}}
schedule = {BRIEF}
"""
SEGMENTER = f"training.simulated = 1\nvalidation.simulated = 1\nschedule = {BRIEF}"
TINY = f"""
ear_tuning = {BRIEF}
autoencoder = {{updates = 0}}
autoencoder_tuning = {{updates = 1, batch = 2}}
calibration = {{simulated = 2, real = 1}}
limits.simulated = 0
middle_ear_tuning.schedule.updates = 0
surroundings.schedule.updates = 0
surroundings_tuning.schedule.updates = 0
[head]{AGENTS}
[ear]{AGENTS}
[labyrinth]\n{SEGMENTER}
[labyrinth_tuning]\n{SEGMENTER}
[cochlea]\n{SEGMENTER}
[middle_ear]\n{SEGMENTER}
"""


def test_a_shrunken_reference_preset_builds_a_bundle_that_analyze_takes(case, scan_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    old = load_bundle()
    two_steps = replace(old.ear.search, runs=2, max_steps=2)  # untrained agents would wander for all their steps
    head = replace(old.head, rough=two_steps, fine=two_steps)
    save_bundle(replace(old, head=head, ear=replace(old.ear, search=two_steps)), Path("old"))
    for seed in (30, 31):
        write_case(tmp_path / "data" / str(seed), seed, {"left": "common_cavity"}, overwrite=False, field="right")
    (tmp_path / "tiny.toml").write_text(TINY)
    assert main(split("all --preset reference --model old --data data --config tiny.toml -o tiny --jobs 1")) == 0
    whole, fold = (load_bundle(tmp_path / folder) for folder in ("tiny", "tiny-work/fold_1"))
    (trained_on,) = seen_by(whole, "ear")
    assert trained_on in {patient_key("simulated-30"), patient_key("simulated-31")}, "the other one is held out"
    assert not seen_by(fold, "ear", "autoencoder", "calibration") and fold.training["left_out"] == [trained_on]
    assert (whole.head.network.spec.frames, whole.autoencoder.network.spec.size) == (4, 128)
    assert whole.head.confidence != old.head.confidence
    assert "simulated-3" not in (tmp_path / "tiny" / "manifest.json").read_text()

    write_points(tmp_path / "head.mrk.json", to_named(HEAD, case.head))
    result = innerear.analyze(scan_file, model="tiny", landmarks="head.mrk.json", side="right")
    assert result.model["name"] == "tiny"
    assert np.isfinite(result.ears["right"].score)
    ear = result.ears["right"]
    named = [each for each in ear.patterns if each["name"] in MALFORMATIONS]
    assert len(ear.not_excluded) + len(named) == len(MALFORMATIONS), "nothing was measured, so nothing is ruled out"


def test_no_model_meets_its_test_data():
    shipped = load_bundle()
    for recipe in (*FROM_SCRATCH.values(), fine_tuning(shipped)):
        stages = recipe.head, recipe.ear, *(step for name in SEGMENTERS for step in recipe.segmenter_steps(name))
        splits = [
            recipe.calibration,
            recipe.accuracy,
            *(s for stage in stages for s in (stage.training, stage.validation)),
        ]
        seeds = [seed for split in splits for seed in split.seeds]
        assert len(set(seeds)) == len(seeds) and min(seeds) > FIRST_TEST_SEED + 200_000
    specimens = [f"specimen-{folder.name}" for folder in (OWN_LABELS / "specimens").iterdir()]
    assert seen_by(shipped) == set(map(patient_key, ["vh_harvard", "vh_male", "vh_female", *specimens]))


def test_predicted_points_and_ears_not_marked_normal_do_not_train(case, tmp_path):
    write_points(tmp_path / "head.mrk.json", to_named(HEAD, case.head))
    states = dict.fromkeys(HEAD, "predicted") | {"nasion": "moved", "left_condyle": "confirmed"}
    (tmp_path / "case.json").write_text(json.dumps({"ears": {"left": "normal"}, "points": {"head": states}}))
    labelled = read_case(tmp_path)
    assert np.array(HEAD)[present(labelled.head)].tolist() == ["left_condyle", "nasion"]
    assert [request.side for request in ear_requests(ScanSet(0, 0, 2), [labelled], AUTOENCODER.learns_from)] == [
        "left",
        "left",
    ]
    assert not ear_requests(ScanSet(0, 0, 2), [labelled], EAR_AGENTS.learns_from)
