"""A bundle describes itself: the code can grow without changing what a stored one gives."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from innerear_training.calibration.confidence import matched_confidence

import innerear
from innerear import assessment
from innerear.agents.head import HeadSearch
from innerear.anatomy import calipers
from innerear.bundle.files import MANIFEST, SHIPPED_BUNDLE, load_bundle, save_bundle
from innerear.catalogue.landmarks import EAR, HEAD, to_named
from innerear.catalogue.malformations import MALFORMATION_CLASSES, MalformationClass
from innerear.catalogue.measurements import QUANTITIES, Quantity
from innerear.core.codec import encode
from innerear.core.geometry import affine_of
from innerear.networks.sampler import build_pyramid
from innerear.scan.volume import Volume
from innerear.storage.markups import write_points


@pytest.fixture(scope="module")
def analyse(case, tmp_path_factory):
    """The normal right ear, from its true head landmarks."""
    write_points(landmarks := tmp_path_factory.mktemp("given") / "head.mrk.json", to_named(HEAD[:4], case.head[:4]))
    field = case.scan.crop(case.head[1], 30)

    def analyse(model, out=None, **options):
        options = {"landmarks": landmarks, "side": "right", "progress": None, **options}
        return innerear.analyze(field, out, model=model, **options).ears["right"]

    return analyse


@pytest.fixture(scope="module")
def shipped():
    return load_bundle()


@pytest.fixture(scope="module")
def whole(analyse, shipped):
    return analyse(shipped)


def edited(folder, edit):
    shutil.copytree(SHIPPED_BUNDLE, folder)
    manifest = json.loads((folder / MANIFEST).read_bytes())
    edit(manifest)
    (folder / MANIFEST).write_text(json.dumps(manifest))
    return folder


def test_saving_changes_nothing_and_each_network_has_its_own_file(shipped, tmp_path):
    save_bundle(shipped, tmp_path)
    assert (tmp_path / MANIFEST).read_bytes() == (SHIPPED_BUNDLE / MANIFEST).read_bytes()
    assert {path.stem for path in tmp_path.glob("*.npz")} == {*shipped.models, "calibration"}
    save_bundle(replace(shipped, segmenter=None), tmp_path)
    assert not (tmp_path / "segmenter.npz").exists()


def test_the_shipped_bundle_is_small():
    assert sum(path.stat().st_size for path in SHIPPED_BUNDLE.iterdir()) < 25e6


def test_the_grid_comes_from_the_manifest(analyse, whole, tmp_path):
    folder = edited(tmp_path / "m", lambda m: m["networks"]["segmenter"]["spec"]["block"].update(spacing=0.33))
    ear = analyse(folder)
    assert ear.score == whole.score and ear.measurements != whole.measurements


def test_the_search_comes_from_the_manifest(analyse, tmp_path):
    ear = analyse(
        edited(tmp_path / "m", lambda m: m["networks"]["ear"]["search"].update(runs=3, max_steps=2, refinements=0))
    )
    assert ear.examination.search.q_values.shape[:2] == (2 * 3, 3)


def test_without_a_segmenter_the_ear_is_scored_and_nothing_is_ruled_out(analyse, whole, tmp_path):
    def remove(manifest):
        del manifest["networks"]["segmenter"], manifest["checksums"]["segmenter"]

    ear = analyse(edited(tmp_path / "m", remove), tmp_path / "out")
    assert (ear.score, len(ear.not_excluded)) == (whole.score, len(MALFORMATION_CLASSES))
    assert {(each["value"], each["reason"]) for each in ear.measurements.values()} == {(None, assessment.NO_SEGMENTER)}


def test_without_an_autoencoder_the_ear_is_measured_but_not_scored(analyse, shipped, whole, tmp_path):
    save_bundle(replace(shipped, autoencoder=None), tmp_path / "m")
    ear = analyse(tmp_path / "m", tmp_path / "out")
    assert (ear.status, ear.verdict, ear.score, ear.scores["A"]) == ("measured", None, None, None)
    assert ear.reason == ear.not_assessed["score"] == assessment.NO_AUTOENCODER and ear.scores["D"] == whole.scores["D"]
    assert ear.planes == whole.planes and ear.reason in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert innerear.load_result(tmp_path / "out").ears["right"] == ear


def test_without_agents_the_ear_gets_a_reason(analyse, shipped, whole):
    assert "no ear agents" in analyse(replace(shipped, ear=None)).reason
    assert "no head agents" in analyse(replace(shipped, head=None), landmarks=None).reason
    assert analyse(replace(shipped, head=None)).score == whole.score


def test_a_calibration_does_not_outlive_its_networks(analyse, tmp_path):
    bundle = load_bundle()
    bundle.ear.network.scale_embedding.weight.data += 0.01
    save_bundle(bundle, tmp_path)
    ear = analyse(tmp_path)
    assert (ear.status, ear.reason) == ("measured", assessment.NO_CALIBRATION)


def test_new_rows_in_the_tables_break_no_stored_bundle(analyse, shipped, whole, monkeypatch):
    monkeypatch.setitem(QUANTITIES, "untested", Quantity("Untested", ""))
    monkeypatch.setitem(calipers.CALIPERS, "untested", lambda ear: 1.0)
    monkeypatch.setitem(QUANTITIES, "to_malleus", Quantity("To the malleus", "", landmarks=("malleus_head",)))
    monkeypatch.setitem(MALFORMATION_CLASSES, "new", MalformationClass("a new class", ""))
    monkeypatch.setattr(assessment, "EAR", ("malleus_head", *EAR))
    ear = analyse(shipped)
    assert (ear.score, ear.verdict, ear.not_excluded) == (whole.score, "typical", [*whole.not_excluded, "a new class"])
    assert "not been measured" in ear.measurements["untested"]["reason"]
    assert ear.measurements["to_malleus"]["reason"] == "These models do not find the malleus head."
    assert ear.landmarks == {"malleus_head": None, **whole.landmarks} and "no agent" in ear.not_assessed["malleus_head"]


def test_outputs_count_by_name(analyse, whole, tmp_path):
    def rename(manifest):
        manifest["networks"]["segmenter"]["spec"]["outputs"][4] = "from_a_later_version"

    measurements = analyse(edited(tmp_path / "m", rename)).measurements
    assert measurements["auditory_canal_width"]["reason"] == "These models do not find the auditory canal."
    assert measurements["cochlear_a"] == whole.measurements["cochlear_a"]


def test_each_measurement_has_its_code():
    assert set(calipers.CALIPERS) == set(QUANTITIES)


@pytest.mark.parametrize("seed", range(6))
def test_a_pyramid_level_does_not_depend_on_the_others(seed):
    rng, spacings = np.random.default_rng(seed), [0.3, 0.375, 0.6, 1.2, 2, 4, 8]
    voxel = rng.uniform(0.15, 0.7, 3) if seed else [0.2] * 3
    scan = Volume(rng.integers(-1000, 2000, (50, 53, 57), dtype=np.int16), affine_of(np.diag(voxel)))
    for spacing, level in build_pyramid(scan, rng.permutation(spacings).tolist()).items():
        alone = build_pyramid(scan, [spacing])[spacing]
        assert alone.picture.equal(level.picture) and alone.to_index.equal(level.to_index)


def test_confidence_limits_follow_a_new_networks_doubts(shipped):
    rng, limits = np.random.default_rng(0), shipped.head.confidence
    old = [HeadSearch(np.zeros((11, 3)), rng.uniform(0, 2, 11), rng.uniform(0.2, 1, 11)) for _ in range(8)]
    assert encode(matched_confidence(limits, old, old)) == encode(limits)
    new = matched_confidence(limits, old, [replace(s, doubts=s.doubts / 2 + 0.1, spreads=2 * s.spreads) for s in old])
    assert (new.mean_doubt, new.doubts["nasion"]) == pytest.approx((limits.mean_doubt / 2 + 0.1,) * 2, abs=0.001)
    assert new.spreads["nasion"] == pytest.approx(2 * limits.spreads["nasion"])
