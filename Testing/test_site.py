"""A site makes the models its own."""

import shutil
from dataclasses import replace
from pathlib import Path
from shlex import split

import numpy as np
import pytest
from innerear_training.bundles import seen_by
from innerear_training.calibration import site as site_calibration
from innerear_training.cases.labelled import patient_key
from innerear_training.cli import main
from innerear_training.evaluation.simulated import true_labyrinth
from innerear_training.trainers import checkpoints

import innerear
from innerear.bundle.files import load_bundle, save_bundle
from innerear.catalogue.landmarks import EAR, HEAD, SIDES, to_named
from innerear.core.geometry import distances
from innerear.records.review import GROUPS, Mark
from innerear.scan.images import write_image
from innerear.simulate.cases import posed_head, simulate_head
from innerear.simulate.scanner import Scanner
from innerear.storage.markups import read_points, write_points
from innerear.storage.training_case import Labels, write_training_case

SEEDS = range(60, 65)
HIGHER = np.array([0, 0, 4])  # where this site's annotators want the nasion
CONFIG = """
limits.simulated = 0
[head]
training = {simulated = 2, real = 3}
validation.simulated = 1
dqn.replay = 200
schedule = {updates = 160, batch = 8, learning_rate = 1e-3, validate_every = 80}

[landmark_sets.ossicles]
frame = "ear"
landmarks = ["incus", "stapes"]
team.spacings = [1, 0.5]
schedule = {updates = 300, batch = 24, validate_every = 300}
"""


def ossicles(case):
    rows = [EAR.index("incus_short_process"), EAR.index("stapes_anterior_crus")]
    named = (to_named([f"{side}_incus", f"{side}_stapes"], case.ears[side][rows]) for side in SIDES)
    return {label: point for each in named for label, point in each.items()}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Five patients as Slicer's button saves them, and models that do only what these tests need, in half the time."""
    folder, whole = tmp_path_factory.mktemp("site"), load_bundle()
    save_bundle(replace(whole, ear=whole.ear.quick(), cochlea=None, middle_ear=None, surroundings=None), folder / "old")
    for seed in SEEDS:
        case = simulate_head(seed, scanner=Scanner(pixel=0.8, slice=0.9, blur=0.4))
        found = {"head": to_named(HEAD, case.head)} | {side: to_named(EAR, case.ears[side]) for side in SIDES}
        reviews = {
            group: {n: Mark().predicted(found[group][n], None) for n in names} for group, names in GROUPS.items()
        }
        head = {name: mark.confirmed() if "cochlear" in name else mark for name, mark in reviews["head"].items()}
        head["nasion"] = head["nasion"].placed(tuple(case.head[HEAD.index("nasion")] + HIGHER))
        head["left_condyle"] = head["left_condyle"].not_visible()
        labels, out = Labels(f"p{seed}", "model", dict.fromkeys(SIDES, "normal")), folder / "cases" / str(seed)
        write_training_case(out, case.scan, reviews | {"head": head}, labels)
        write_points(out / "ossicles.mrk.json", ossicles(case))
        write_image(out / "left_labyrinth.seg.nrrd", true_labyrinth(posed_head(seed), "left").to_image())
    (folder / "site.toml").write_text(CONFIG)
    return folder


@pytest.fixture
def train(site, monkeypatch):
    monkeypatch.chdir(site)
    return lambda words: main([*words.split(), "--model", "old", "--config", "site.toml", "--jobs", "1"])


def figures(title):
    (row,) = [line for line in Path("work/comparison.md").read_text().splitlines() if title in line]
    return [float(cell) for cell in row.split("|")[2:4] if cell.strip() != "-"]


def test_corrections_lower_the_error_on_a_new_patient_even_after_a_kill(train, case, monkeypatch, capsys):
    def save_and_die(run, checkpoint, save=checkpoints._save):
        save(run, checkpoint)
        if run["done"] == 80:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "_save", save_and_die)
        assert train("head --data cases -o tuned --work work") == 130
    assert not Path("tuned").exists()
    assert train("head --data cases -o tuned --work work") == 0
    printed = capsys.readouterr().out
    assert "resuming after 80 updates" in printed and "Held out: 1 cases of 1 patients" in printed
    assert Path("work/curves.png").stat().st_size > 10_000
    old, new = figures("Head landmarks: mean error")
    assert new < 0.75 * old

    wanted = case.head[HEAD.index("nasion")] + HIGHER
    before = innerear.extract_rois(case.scan, progress=None)
    after = innerear.analyze(case.scan, model="tuned", progress=None)
    assert distances(after.head.landmarks["nasion"], wanted) < 2 < distances(before.head.landmarks["nasion"], wanted)
    assert [ear.verdict for ear in after.ears.values()] == ["typical", "atypical"]
    assert len(seen_by(load_bundle(Path("tuned")), "head") - seen_by(load_bundle())) == 4


def test_a_landmark_set_from_a_config_file_is_learned_and_written(train, case, tmp_path):
    assert train("landmarks --data cases -o with_ossicles --work work") == 0
    assert figures("ossicles: mean error")[0] < 1
    result, truth = innerear.extract_rois(case.scan, tmp_path, model="with_ossicles"), ossicles(case)
    written = read_points(tmp_path / "landmark_sets.mrk.json", list(truth))
    errors = distances(written, np.array(list(truth.values())))
    assert np.isnan(errors).sum() <= 1 and np.nanmax(errors) < 1.5, "a point is right, or else undefined"
    assert innerear.load_result(tmp_path).landmark_sets == result.landmark_sets


def test_fine_tuning_all_keeps_what_the_cases_cannot_teach(train, site, capsys):
    brief = "{updates = 2, batch = 2}"
    (site / "brief.toml").write_text(f"""
        folds = 2
        autoencoder_tuning = {brief}
        calibration = {{simulated = 2, real = 1}}
        limits.simulated = 0
        head = {{training = {{simulated = 0, real = 1}}, validation.simulated = 0, schedule.updates = 0}}
        ear.training = {{simulated = 1, real = 1}}
        labyrinth_tuning = {{training = {{simulated = 0, real = 1}}, schedule = {brief}}}
        landmark_sets.ossicles = {{frame = "ear", landmarks = ["incus", "stapes"], schedule.updates = 0}}
    """)
    assert main(split("all --data cases -o all --work work --model old --config brief.toml --jobs 1")) == 0
    assert "so the ear model stays as it is" in capsys.readouterr().out
    old, new = load_bundle(), load_bundle(Path("all"))
    assert (new.ear.network.features.weight == old.ear.network.features.weight).all()
    assert new.calibration.threshold >= old.calibration.threshold, "three people cannot lower it"
    assert len(seen_by(new, "calibration")) == 3 and figures("Labyrinth: mean Dice")[1] > 0.8
    assert train("ear --data cases -o none --work work") == 2


def test_calibration_takes_unlabelled_scans_and_says_when_they_are_too_few(train, site, scan_file, monkeypatch, capsys):
    (site / "scans").mkdir()
    for seed in SEEDS:
        shutil.copy(site / "cases" / str(seed) / "ct.nrrd", site / "scans" / f"{seed}.nrrd")
    shutil.copy(scan_file, site / "scans" / "malformed.nrrd")
    assert train("calibrate --data scans -o local") == 2
    assert "Too few normal scans: 12 usable ears of 6 people" in capsys.readouterr().err

    monkeypatch.setattr(site_calibration, "ENOUGH_PEOPLE", 5)
    monkeypatch.setattr(site_calibration, "ENOUGH_EARS", 10)
    assert train("calibrate --data scans -o local") == 0
    printed = capsys.readouterr().out
    assert "malformed.nrrd, left ear: Left out" in printed and "11 ears of 6 people" in printed
    old, new = load_bundle().calibration, load_bundle(Path("local")).site_calibration
    assert new.threshold != old.threshold and (new.normal.intercepts != old.normal.intercepts).all()
    left = innerear.analyze(scan_file, model="local", side="left").ears["left"]
    assert left.score > left.threshold
    own = innerear.analyze(site / "scans" / f"{SEEDS[0]}.nrrd", model="local", side="left")
    assert (own.ears["left"].threshold, own.normal_scores) == (new.threshold, new.normal_scores)
    other = simulate_head(70, scanner=Scanner(1.2, 1.4, blur=0.6, noise=20)).scan
    local, general = (innerear.analyze(other, model=model, side="left").ears["left"] for model in ("local", "old"))
    assert (local.score, local.threshold) == (general.score, old.threshold), "another scanner keeps the general range"


def test_calibration_leaves_out_whom_the_models_learned_from():
    bundle = replace(
        load_bundle(), training={"patients": {"autoencoder": [patient_key("a")], "head": [patient_key("b")]}}
    )
    scans = [
        site_calibration._NormalScan(site_calibration.CohortScan(Path(n), ()), patient_key(n), SIDES) for n in "ab"
    ]
    assert site_calibration._without_training_patients(scans, bundle) == scans[1:]
