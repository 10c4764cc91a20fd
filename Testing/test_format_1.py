"""What 0.1.0 wrote opens, whole, in every later release."""

import json
import math
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch

import innerear
from innerear.bundle.files import load_bundle, save_bundle
from innerear.catalogue.landmarks import EAR
from innerear.core.codec import encode
from innerear.export.report import report_html
from innerear.storage.markups import read_points

STORED = Path(__file__).parent / "format_1"


def test_the_result_opens():
    result = innerear.load_result(STORED / "result")
    assert result.ears["left"].landmarks["vestibule"] == (40, 5, 2), "it follows the corrections beside it"
    ear = result.ears["left"].automatic
    assert (result.label, result.head.yaw) == ("Fixture", pytest.approx(-1.0026, abs=1e-4))
    assert (ear.verdict, ear.score) == ("atypical", pytest.approx(1.8878, abs=1e-4))
    assert ear.landmarks["vestibule"] == (35.38, 4.707, 6.937) and ear.measurements["cochlear_a"]["value"] == 6.6
    assert result.landmark_sets == {"mastoid": {"right_tip": None, "left_tip": (50, 20, -20)}}
    assert {name: image.GetWidth() for name, image in ear.images.items()} == {
        "roi": 128,
        "heatmap": 64,
        "labyrinth.seg": 88,
    }
    stored = json.loads((STORED / "result" / "result.json").read_bytes())
    assert all(hasattr(ear, key) for key in stored["ears"]["left"])
    assert all(getattr(ear, name) is None and ear.not_assessed[name] for name in ("patterns", "surgical", "insertion"))
    assert "No modiolus found" in report_html(result)


def test_the_corrected_landmarks_open():
    points = read_points(STORED / "result" / "left" / "landmarks.corrected.mrk.json", EAR)
    assert points[EAR.index("vestibule")].tolist() == [40, 5, 2]
    assert math.isnan(points[EAR.index("stapes_anterior_crus"), 0])


@torch.no_grad()
def test_the_bundle_opens_and_its_networks_compute_what_they_did(tmp_path):
    def ramp(*shape):
        return torch.linspace(0, 3, math.prod(shape)).reshape(shape)

    def q_values(network):
        agents = len(network.spec.landmarks)
        features = network.encode(ramp(agents, 1, 8, 8, 8), torch.zeros(agents, dtype=torch.long))
        return network.q_values(*network.rate(features[None]))

    shutil.unpack_archive(STORED / "bundle.zip", tmp_path)
    bundle = load_bundle(tmp_path)
    outputs = [*map(q_values, (each.network for each in (bundle.head, bundle.ear, bundle.landmark_sets["mastoid"])))]
    outputs += [bundle.autoencoder.network(ramp(1, 64, 64, 64)), bundle.segmenter.network(ramp(1, 16, 16, 16))]
    assert [float(each.std()) for each in outputs] == pytest.approx([1.0912, 3.2531, 2.0231, 0.0161, 0.2776], abs=1e-4)
    assert bundle.calibration.threshold == pytest.approx(1.2058, abs=1e-4)
    assert len(bundle.accuracy.not_excluded(0.5)) == 7
    assert bundle.training == json.loads((tmp_path / "manifest.json").read_bytes())["training"]

    save_bundle(bundle, tmp_path)
    again = load_bundle(tmp_path)
    assert encode(replace(again, checksum="")) == encode(replace(bundle, checksum="")) and again.calibration
    assert not (tmp_path / "tensors.npz").exists()
