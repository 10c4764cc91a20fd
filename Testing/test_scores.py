from functools import partial

import numpy as np
import pytest
from innerear_training.calibration.normal_range import newcomer_scores

from innerear.anomaly import published
from innerear.anomaly.calibration import SIGNALS, NormalRange, ScoreSettings
from innerear.anomaly.shape_model import ShapeModel, procrustes
from innerear.bundle.format_1 import SCORE_SETTINGS
from innerear.catalogue.landmarks import EAR_SETS
from innerear.core.geometry import MIRROR, rotation
from innerear.export.scores import score_rows

SETTINGS, SCORED = ScoreSettings(**SCORE_SETTINGS), tuple("abcdefghijklmnopq")
SHAPE = len(SIGNALS), len(SCORED)
learn = partial(NormalRange.learn, SETTINGS, SCORED)
CROSS = np.array([(2, 0, 0), (-2, 0, 0), (0, 1, 0), (0, -1, 0)], dtype=float)


def test_procrustes_removes_position_rotation_and_size():
    shape = np.random.default_rng(0).normal(size=(6, 3))
    assert procrustes([3 * shape @ rotation((40, -70, 15)) + 9], shape)[0] == pytest.approx(shape)


def test_procrustes_scales_by_least_squares():
    # Arms of 1 and 1 onto arms of 2 and 1: the best factor is (2 + 1) / (1 + 1).
    square = np.sign(CROSS)
    assert procrustes([square], CROSS)[0] == pytest.approx(1.5 * square)


def test_procrustes_does_not_mirror():
    shape = np.random.default_rng(0).normal(size=(6, 3))
    assert procrustes([shape @ MIRROR], shape)[0] != pytest.approx(shape, abs=0.1)


def test_shapes_that_vary_in_one_way_have_one_mode():
    # Square to the mean (arms 2, 1) and as long: arms 1, -2. So b is the amount of it.
    change = np.array([(1, 0, 0), (-1, 0, 0), (0, -2, 0), (0, 2, 0)])
    amounts = np.array([-0.02, -0.01, 0, 0.01, 0.02])
    shapes = np.array([(CROSS + amount * change) @ rotation((900 * amount, 5, 0)) * 7 for amount in amounts])
    model = ShapeModel.learn(tuple("abcd"), shapes)
    assert len(model.modes) == 1
    assert np.abs(model.coefficients(shapes)[:, 0]) == pytest.approx(np.abs(amounts), abs=1e-4)


def test_d_is_the_deviation_of_the_distances_between_runs():
    # The distances are 3, 4 and 5, and the deviation divides by n.
    assert published.shape_disagreement(np.array([(0, 0), (3, 0), (0, 4)])) == pytest.approx((2 / 3) ** 0.5)


def test_u_takes_the_last_ten_states_over_the_largest_q_of_the_run():
    q_values = np.full((14, 2, 2, 6), np.nan)
    q_values[0] = np.array([8, 16])[:, None, None]  # the largest, too early to count itself
    q_values[1:11, 0, 0], q_values[4:, 1, 0] = 2, 12  # 1/4 and 3/4, so u = 1/4; each rests at other times
    q_values[4:, :, 1] = np.array([8, 16])[:, None] * [1, 1, 1, 0, 0, 0]  # ones and zeros, so u = 1/2
    assert published.hesitation(q_values) == pytest.approx(np.hypot(1 / 4, 1 / 2))


def test_c_weighs_u_by_the_ratio_of_the_medians():
    weight = published.hesitation_weight(np.array([1, 2, 90]), np.array([0.1, 0.5, 0.6]))
    assert weight == pytest.approx(4)
    assert published.combined(3, 1, weight) == pytest.approx(5)


def test_a_is_the_mean_of_the_worst_patch():
    error = np.zeros((16, 16, 16))
    error[0, 0, 0] = 256  # a patch mean of 0.5
    error[8:, 8:, 8:12] = 4  # of 2
    assert published.worst_patch_error(error, patch=8) == 2


def score_of(deviations):
    normal = NormalRange(SETTINGS, SCORED, np.zeros(SHAPE), np.ones(SHAPE), np.full(SHAPE, 0.5))
    return normal.score(np.exp(1 + 0.5 * deviations), resolution=1)


def test_our_score_takes_each_landmarks_mean_excess_up_to_a_cap():
    deviations = np.zeros(SHAPE)
    deviations[:, :3] = [[2, 9, -9], [3, 9, -9], [4, 20, -9]]
    score, shares = score_of(deviations)
    assert score == pytest.approx(5 / len(SCORED) ** 0.5)  # √(3² + 4²)
    assert [shares[name] for name in "abc"] == pytest.approx([9 / 25, 16 / 25, 0], abs=1e-9)


def test_a_little_excess_at_every_landmark_is_put_down_to_the_scan():
    assert score_of(np.full(SHAPE, 2.0))[0] == pytest.approx(0, abs=1e-5)
    assert score_of(np.full(SHAPE, 6.0))[0] == pytest.approx(3.5)


def test_the_normal_range_follows_resolution():
    resolutions = np.array([0.5, 0.5, 1.5, 1.5])
    normal = learn(np.exp(2 + 3 * resolutions + [0.1, -0.1, 0.1, -0.1])[:, None, None], resolutions)
    assert (normal.intercepts.item(), normal.slopes.item(), normal.deviations.item()) == pytest.approx((2, 3, 0.1))


def test_a_real_person_is_scored_against_a_range_without_them():
    # The others have log signals of 0 ± 1, so 4 is four deviations up. Among all six it would be under two.
    signals = np.ones((6, *SHAPE))
    signals[:, :, 0] = np.exp([1, -1, 1, -1, 4, 4])[:, None]
    real, simulated = newcomer_scores(signals, np.array([0.5, 0.5, 1, 1, 0.5, 1]), [None] * 4 + ["real"] * 2, learn)
    assert real == pytest.approx([4 / len(SCORED) ** 0.5] * 2)
    assert simulated == pytest.approx([0] * 4, abs=1e-5)


def test_a_may_take_only_the_patches_around_given_centres():
    error, centres = np.zeros((16, 16, 16)), np.zeros((16, 16, 16), dtype=bool)
    error[:4], error[10, 10, 10], centres[9, 9, 9] = 50, 54, True
    assert published.worst_patch_error(error, 3, centres) == pytest.approx(54 / 27)


def test_the_published_scores_put_an_aplasia_above_normal_ears_and_a_normal_ear_among_them(result, out):
    rows = {row.title: row for row in score_rows(result)}
    assert result.ears["left"].scores["A"] > 3 * result.ears["right"].scores["A"]
    for title in ("D, set A", "C, set A"):
        assert (rows[title].is_above("right"), rows[title].is_above("left")) == (False, True), title
    left = result.ears["left"]
    assert np.linalg.norm([left.hesitations[name] for name in EAR_SETS["set_a"]]) == pytest.approx(
        left.scores["U"]["set_a"], abs=0.002
    )
    page = (out / "report.html").read_text(encoding="utf-8")
    assert rows["A"].text("left") in page and rows["A"].normal_text in page and "Hesitation" in page
