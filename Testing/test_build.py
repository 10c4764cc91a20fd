from dataclasses import replace

import numpy as np
import torch
from innerear_training.build import Build
from innerear_training.checkpoints import Schedule
from innerear_training.datasets import Split
from innerear_training.evaluate import FIRST_TEST_SEED
from innerear_training.recipe import SHIPPED

import innerear
from innerear.landmarks import HEAD, to_named
from innerear.models.bundle import SHIPPED as SHIPPED_BUNDLE
from innerear.models.bundle import load_bundle, save_bundle
from innerear.results.markups import write_points
from innerear.tensors import CPU


def test_a_tiny_recipe_builds_a_bundle_that_analyze_takes(case, scan_file, tmp_path):
    brief = Schedule(updates=2, learning_rate=1e-3, validate_every=2)

    def tiny(agents, heads):
        team = replace(agents.team, channels=(4, 4, 4), widths=(8, 8))
        return replace(agents, team=team, training=Split(1, heads), validation=Split(9, 1), schedule=brief)

    recipe = replace(
        SHIPPED,
        name="tiny",
        head=tiny(SHIPPED.head, 1),
        ear=tiny(SHIPPED.ear, 2),
        autoencoder=brief,
        calibration=Split(20, 2),
    )
    build = Build(recipe, tmp_path, tmp_path / "work", CPU)
    build.head(), build.ear(), build.autoencoder(), build.calibrate(tmp_path / "bundle")
    write_points(tmp_path / "head.mrk.json", to_named(HEAD, case.head))
    result = innerear.analyze(scan_file, model=tmp_path / "bundle", landmarks=tmp_path / "head.mrk.json", side="right")
    assert result.model["name"] == "tiny"
    assert np.isfinite(result.ears["right"].score)


def test_a_bundle_survives_saving(tmp_path):
    shipped = load_bundle()
    save_bundle(shipped, tmp_path)
    again = load_bundle(tmp_path)
    assert (tmp_path / "manifest.json").read_bytes() == (SHIPPED_BUNDLE / "manifest.json").read_bytes()
    assert torch.equal(again.head.features.weight, shipped.head.features.weight)


def test_the_shipped_bundle_is_small():
    assert sum(path.stat().st_size for path in SHIPPED_BUNDLE.iterdir()) < 15e6


def test_no_model_meets_its_test_or_calibration_data():
    recipe = load_bundle().training["recipe"]
    splits = [recipe[team][use] for team in ("head", "ear") for use in ("training", "validation")]
    splits = [Split(**split) for split in (*splits, recipe["calibration"])]
    seeds = [seed for split in splits for seed in split.seeds]
    assert len(set(seeds)) == len(seeds) and min(seeds) > FIRST_TEST_SEED + 100_000
    assert not any("invesalius" in split.real for split in splits)
    assert not set(recipe["calibration"]["real"]) & set(recipe["ear"]["training"]["real"])
