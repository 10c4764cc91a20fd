import numpy as np
import pytest
from innerear_training.real_heads import rescan

from innerear.geometry import affine_of, distances, present, rotation, transform
from innerear.landmarks import EAR, EAR_SETS, HEAD, SIDES
from innerear.roi.pose import head_pose
from innerear.scan.volume import Volume
from innerear.simulate.anatomy import Anatomy, Layer
from innerear.simulate.head import draw_head
from innerear.simulate.scanner import Scanner
from innerear.simulate.shapes import ellipsoid, hull, ripple, tube


def density(anatomy, point):
    return anatomy.paint(point, np.full(3, 0.1), np.ones(3, dtype=int)).item()


@pytest.mark.parametrize(
    ("solid", "volume"),
    [
        (ellipsoid((0, 0, 0), (2, 3, 4)), 32 * np.pi),
        (tube((-2, 0, 0, 1.5), (2, 0, 0, 1.5)), np.pi * 1.5**2 * (4 + 2)),
        (hull((0, 0, 0), (4, 0, 0), (0, 3, 0), (0, 0, 5)), 10),
    ],
)
def test_solids_keep_their_volume_when_turned(solid, volume):
    turn = affine_of(rotation((20, 40, -30)))
    anatomy = Anatomy([Layer([solid], [(0, 0)])], {}).warped(lambda points: transform(turn, points))
    filled = anatomy.paint(np.full(3, -6.0), np.full(3, 0.15), np.full(3, 80)) / 1000 + 1
    assert filled.sum() * 0.15**3 == pytest.approx(volume, rel=0.02)


@pytest.mark.parametrize("seed", range(6))
def test_landmarks_lie_in_the_tissue_that_they_name(seed):
    head = draw_head(seed)
    assert present(head.points([*HEAD, *(f"{side}_{name}" for side in SIDES for name in EAR)])).all()
    for side in SIDES:
        for name in (*EAR_SETS["labyrinth"], "auditory_canal", "superior_canal_peak", "geniculate_ganglion"):
            assert -10 < density(head, head.landmarks[f"{side}_{name}"]) < 130, name
        above, below = head.landmarks[f"{side}_condyle"] + np.outer([1, -1], (0, 0, 0.4))
        assert density(head, above) < 100 < 800 < density(head, below)
    before, behind = head.landmarks["nasion"] + np.outer([-1, 1], (0, 1, 0))
    assert density(head, before) < -900 and density(head, behind) > -150


def test_heads_have_the_published_sizes():
    heads = np.array([draw_head(seed).points(HEAD) for seed in range(40)])
    for other, published in {1: 3.3, 2: 11.6, 3: 12.7, 4: 17.6, 5: 66.8, 10: 100.4}.items():
        assert np.median(distances(heads[:, 0], heads[:, other])) == pytest.approx(published, rel=0.1)
    assert abs(np.mean([head_pose(head).pitch for head in heads])) < 2


def test_aplasia_turns_one_cochlea_to_bone_and_changes_nothing_else():
    normal, aplastic = draw_head(1), draw_head(1, {"right": "cochlear_aplasia"})
    assert density(aplastic, normal.landmarks["right_basal_turn_medial"]) > 1200
    assert density(aplastic, normal.landmarks["left_basal_turn_medial"]) < 130
    assert "right_apical_turn" not in aplastic.landmarks
    assert aplastic.points(HEAD) == pytest.approx(normal.points(HEAD))


def test_a_warped_rescan_keeps_its_labels_on_the_anatomy(case):
    """In a scan whose grey value is a linear function of position, each label keeps its value."""
    near = case.scan.crop(case.head[:4], margin=15)
    slope, rng = np.array([11, -17, 23]), np.random.default_rng(0)
    ramp = type(case)(Volume(near.positions() @ slope + 1000, near.affine), case.head[:4], {})
    bend, field = ripple(rng, 60), case.head[0] + np.outer([-1, 1], (18, 18, 16))
    copy = rescan(ramp, lambda p: p + bend(p) + 1.5, Scanner(0.8, 1.4, blur=0, sharpening=0, noise=0), field, rng)
    values = [copy.scan.resample(affine_of(np.eye(3), point), (1, 1, 1)).voxels.item() for point in copy.head]
    assert values == pytest.approx(case.head[:4] @ slope + 1000, abs=3)
