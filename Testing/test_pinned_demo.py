"""Under 0.1.0's weights, the demo head gives the numbers that 0.1.0 gave."""

import json
from pathlib import Path

import pytest

import innerear
from innerear.simulate.cases import simulate_head

STORED = Path(__file__).parent / "format_1"
PINNED = json.loads((STORED / "demo_result.json").read_bytes())
# Their calipers are placed in another way than in 0.1.0.
PLACED_ANEW = {
    "aqueduct_operculum",
    "cochlear_turns",
    "nerve_canal_width",
    "bulb_to_round_window",
    "carotid_to_cochlea",
}


@pytest.fixture(scope="module")
def demo():
    return innerear.analyze(
        simulate_head(0, {"left": "cochlear_aplasia"}).scan, model=STORED / "shipped", device="cpu", progress=None
    )


def assert_same_points(points, pinned):
    assert {name: points[name] for name in pinned} == {
        name: point and pytest.approx(tuple(point), abs=0.01) for name, point in pinned.items()
    }


def test_the_head_landmarks(demo):
    assert_same_points(demo.head.landmarks, PINNED["head"])


@pytest.mark.parametrize("side", ["right", "left"])
def test_each_ear(demo, side):
    ear, pinned = demo.ears[side], PINNED[side]
    assert_same_points(ear.landmarks, pinned["landmarks"])
    for key in ("verdict", "absent", "not_excluded"):
        assert getattr(ear, key) == pinned[key]
    for key in ("score", "threshold", "resolution", "shares"):
        assert getattr(ear, key) == pytest.approx(pinned[key], abs=0.002)
    for name, score in pinned["scores"].items():
        assert ear.scores[name] == pytest.approx(score, rel=0.02)
    for name in pinned["measurements"].keys() - PLACED_ANEW:
        measurement, expected = ear.measurements[name], pinned["measurements"][name]
        assert [measurement["value"], measurement["error"]] == pytest.approx(
            expected, abs=0.1 if "volume" in name else 0.011
        )
