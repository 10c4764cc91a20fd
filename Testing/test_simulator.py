import numpy as np
import pytest
from innerear_training.synthesis.alterations import rescan

from innerear.catalogue.landmarks import EAR, EAR_SETS, HEAD, SIDES
from innerear.catalogue.malformations import MALFORMATIONS
from innerear.catalogue.structures import Structure
from innerear.core.geometry import affine_of, distances, present, rotation, transform
from innerear.roi.pose import head_pose
from innerear.scan.volume import Volume
from innerear.simulate.anatomy import Anatomy, TissueLayer
from innerear.simulate.head import draw_head
from innerear.simulate.scanner import Scanner, reconstruct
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
    anatomy = Anatomy([TissueLayer([solid], [(0, 0)])], {}).warped(lambda points: transform(turn, points))
    filled = anatomy.paint(np.full(3, -6.0), np.full(3, 0.15), np.full(3, 80)) / 1000 + 1
    assert filled.sum() * 0.15**3 == pytest.approx(volume, rel=0.02)


@pytest.mark.parametrize("seed", range(6))
def test_landmarks_lie_in_the_tissue_that_they_name(seed):
    head = draw_head(seed)
    assert present(head.points([*HEAD, *(f"{side}_{name}" for side in SIDES for name in EAR)])).all()
    for side in SIDES:
        assert density(head, head.landmarks[f"{side}_modiolus"]) > 350
        hollow = [name for name in EAR_SETS["labyrinth"] if name not in ("modiolus", "aqueduct_midpoint")]
        for name in (*hollow, "auditory_canal", "superior_canal_peak", "geniculate_ganglion"):
            assert -10 < density(head, head.landmarks[f"{side}_{name}"]) < 210, name
        above, below = head.landmarks[f"{side}_condyle"] + np.outer([1, -1], (0, 0, 0.4))
        assert density(head, above) < 100 < 450 < density(head, below)
    before, behind = head.landmarks["nasion"] + np.outer([-1, 1], (0, 1, 0))
    assert density(head, before) < -900 and density(head, behind) > -150


def test_heads_have_the_published_sizes():
    heads = np.array([draw_head(seed, age="adult").points(HEAD) for seed in range(40)])
    for other, published in {1: 3.3, 2: 11.6, 3: 12.7, 4: 17.6, 5: 66.8, 10: 100.4}.items():
        assert np.median(distances(heads[:, 0], heads[:, other])) == pytest.approx(published, rel=0.1)
    assert abs(np.mean([head_pose(head).pitch for head in heads])) < 2


def test_aplasia_turns_one_cochlea_to_bone_and_changes_nothing_else():
    normal, aplastic = draw_head(1), draw_head(1, {"right": "cochlear_aplasia"})
    assert density(aplastic, normal.landmarks["right_basal_turn_medial"]) > 1200
    assert density(aplastic, normal.landmarks["left_basal_turn_medial"]) < 210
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


def volumes(malformation, severity=0.5, seed=2):
    """Of each structure of the right ear, in mm³."""
    head = draw_head(seed, {"right": malformation}, age="adult", severity=severity)
    labels = head.label(head.landmarks["right_cochlear_base"] - (14, 8, 11), np.full(3, 0.25), np.array([112, 112, 88]))
    return dict(zip(Structure, np.bincount(labels.ravel(), minlength=len(Structure)) * 0.25**3, strict=True))


def test_labyrinths_have_the_volume_of_real_ones():
    """54 real ones hold 189 ± 25 mm³."""
    ears = [volumes(None, seed=seed) for seed in range(12)]
    totals = [ear[Structure.COCHLEA] + ear[Structure.VESTIBULE] for ear in ears]
    assert np.mean(totals) == pytest.approx(189, rel=0.1)
    assert 12 < np.std(totals) < 40


CHANGES = {  # the range of each structure's volume, as a multiple of the normal one
    "labyrinthine_aplasia": {"COCHLEA": (0, 0), "VESTIBULE": (0, 0), "AQUEDUCT": (0, 0), "AUDITORY_CANAL": (0, 0.2)},
    "rudimentary_otocyst": {"COCHLEA": (0, 0), "VESTIBULE": (0.05, 0.5), "AUDITORY_CANAL": (0, 0)},
    "cochlear_aplasia": {"COCHLEA": (0, 0), "NERVE_CANAL": (0, 0), "VESTIBULE": (1, 2)},
    "common_cavity": {"COCHLEA": (0, 0), "VESTIBULE": (1.2, 4)},
    "hypoplasia_1": {"COCHLEA": (0.02, 0.15)},
    "hypoplasia_2": {"COCHLEA": (0.3, 0.7)},
    "hypoplasia_3": {"COCHLEA": (0.3, 0.7)},
    "hypoplasia_4": {"COCHLEA": (0.5, 0.85)},
    "incomplete_partition_1": {"COCHLEA": (1.15, 1.9), "VESTIBULE": (1.4, 3)},
    "incomplete_partition_2": {"COCHLEA": (1.01, 1.3), "AQUEDUCT": (4, 99)},
    "incomplete_partition_3": {"COCHLEA": (0.8, 1.2), "AUDITORY_CANAL": (1.1, 3)},
    "enlarged_aqueduct": {"COCHLEA": (1, 1), "AQUEDUCT": (4, 99)},
    "narrow_aperture": {"VESTIBULE": (1, 1), "NERVE_CANAL": (0, 0.3)},
    "absent_canals": {"VESTIBULE": (0.3, 0.8)},
    "dysplastic_canals": {"VESTIBULE": (1.05, 2)},
    "ossified_cochlea": {"COCHLEA": (0.1, 0.6), "VESTIBULE": (0.95, 1)},
}


@pytest.mark.parametrize("malformation", MALFORMATIONS)
def test_each_malformation_changes_what_defines_it(malformation):
    normal, malformed = volumes(None), volumes(malformation)
    for name, (least, most) in CHANGES[malformation].items():
        assert least <= malformed[Structure[name]] / normal[Structure[name]] <= most, name
    assert volumes(malformation, severity=0) != volumes(malformation, severity=1)


def test_an_infants_head_is_small_and_its_labyrinth_is_not():
    infants, adults = ([draw_head(seed, age=age) for seed in range(8)] for age in ("infant", "adult"))

    def span(heads, *names):
        return np.mean([distances(*head.points(names)) for head in heads])

    across, labyrinth = ("right_cochlear_apex", "left_cochlear_apex"), ("left_apical_turn", "left_posterior_canal")
    assert 0.6 < span(infants, *across) / span(adults, *across) < 0.8
    assert span(infants, *labyrinth) == pytest.approx(span(adults, *labyrinth), rel=0.02)


def test_a_scanner_gives_the_noise_and_grey_values_that_it_states():
    water = Volume(np.zeros((20, 64, 64), dtype=np.float32), np.diag([0.3, 0.3, 0.3, 1]))
    scanner = Scanner(0.3, 0.3, noise=100, gain=0.8, offset=300, round_field=True)
    voxels = reconstruct(water, scanner, np.random.default_rng(0)).voxels
    middle = voxels[:, 16:48, 16:48]
    assert (middle.mean(), middle.std()) == pytest.approx((100, 80), abs=8)
    assert (voxels[:, 0, 0] == -1024).all()
