import numpy as np
import pytest

from innerear.catalogue.landmarks import HEAD
from innerear.core.geometry import MIRROR, affine_of, fit, robust_fit, rotation, transform
from innerear.roi.boxes import crop_box, ear_boxes, ear_frame
from innerear.roi.pose import Pose, head_pose
from innerear.scan.volume import Volume

RIGHT = np.array([(-34, 0, 0), (-32, 4, 0), (-24, 6, 2), (-38, 9, 8), (-50, -10, -6)], dtype=float)
LEVEL = np.array([*RIGHT, *RIGHT @ MIRROR, (0, -90, -6 + 80 * np.tan(np.radians(20)))])


def angles(pose):
    return pose.yaw, pose.roll, pose.pitch


@pytest.mark.parametrize(
    ("turn", "expected"),
    [((0, 0, 0), (0, 0, 0)), ((0, 0, 10), (10, 0, 0)), ((0, -7, 0), (0, 7, 0)), ((-25, 0, 0), (0, 0, 25))],
)
def test_a_turn_about_one_axis_is_one_angle(turn, expected):
    assert angles(head_pose(LEVEL @ rotation(turn).T + (5, 6, 7))) == pytest.approx(expected, abs=1e-9)


def test_yaw_and_roll_are_medians_of_four_projected_lines():
    points = LEVEL.copy()
    points[5] += (0, 68 * np.tan(np.radians(2)), 0)
    points[6] += (0, 64 * np.tan(np.radians(4)), 64)
    points[7] += (0, 48, 48 * np.tan(np.radians(6)))
    points[8] += 30  # the canal peaks take no part
    assert angles(head_pose(points))[:2] == pytest.approx((3, 3))  # of 0, 2, 4, 45 and of 0, 0, 6, 45


@pytest.mark.parametrize("seed", range(20))
def test_the_pose_undoes_any_rotation(seed):
    turn = rotation(np.random.default_rng(seed).uniform(-30, 30, 3))
    assert head_pose(LEVEL @ turn.T).axes == pytest.approx(turn)


def test_without_a_nasion_the_pose_is_fitted_and_says_so():
    points = LEVEL @ rotation((0, 0, 12)).T
    points[HEAD.index("nasion")] = np.nan
    pose = head_pose(points)
    assert pose.method == "rigid_fit"
    assert angles(pose) == pytest.approx((12, 0, 0), abs=3)
    assert pose.yaw == pytest.approx(12)


def test_box_sizes_and_centres():
    # From the centre (-33, 2, 0), the farthest points are 9 mm in x, 7 in y and 8 in z.
    turn = rotation((10, -5, 20))
    points = LEVEL @ turn.T
    for side, centre in {"right": (-33, 2, 0), "left": (33, 2, 0)}.items():
        boxes = ear_boxes(points, head_pose(points), side)
        assert boxes["tight"].size == pytest.approx((18, 18, 16))
        assert (boxes["small"].size, boxes["large"].size) == ((32.1,) * 3, (80,) * 3)
        for box in boxes.values():
            assert box.centre == pytest.approx(turn @ centre)
            assert box.orientation == pytest.approx(turn.ravel())


def test_both_ears_read_alike_in_their_own_frames():
    right, left = (np.linalg.inv(ear_frame(LEVEL, Pose(0, 0, 0), side)) for side in ("right", "left"))
    assert transform(left, LEVEL[5:10]) == pytest.approx(transform(right, LEVEL[:5]))
    assert transform(right, LEVEL[2]) == pytest.approx((9, 4, 2))


@pytest.mark.parametrize("seed", range(5))
def test_a_crop_of_a_sheared_scan_overlays_it(seed):
    rng = np.random.default_rng(seed)
    linear = rotation(rng.uniform(-90, 90, 3)) @ (np.diag([2, -2.5, 3]) + np.triu(rng.uniform(-0.4, 0.4, (3, 3)), 1))
    grid = Volume(np.empty((70, 80, 90)), affine_of(linear, -linear @ (45, 40, 35)))
    slope = rng.uniform(-9, 9, 3)
    crop = crop_box(
        ear_boxes(LEVEL, Pose(5, -8, 12), "left")["small"], Volume(grid.positions() @ slope, grid.affine), 2
    )
    assert crop.voxels == pytest.approx(crop.positions() @ slope, abs=0.51)


def test_a_robust_fit_ignores_a_stray_point():
    moved = affine_of(rotation((5, 20, -10)), (1, 2, 3))
    target = transform(moved, LEVEL)
    target[3] += 40
    assert robust_fit(LEVEL, target, keep=9) == pytest.approx(moved)
    assert fit(LEVEL, target) != pytest.approx(moved, abs=0.5)
