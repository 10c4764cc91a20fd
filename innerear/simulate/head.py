"""A whole head in the aligned pose, with its origin midway between the cochlear apexes."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from ..catalogue.landmarks import SIDES, Side
from ..catalogue.malformations import Malformation
from ..core.geometry import MIRROR, affine_of, transform
from ..scan.volume import AIR
from . import Age
from .anatomy import Anatomy, Shell, TissueLayer, draw_noise
from .malformations import draw_plan
from .person import Person, draw_air_cells, draw_person
from .shapes import Solid, ellipsoid, hull, ripple, tube
from .temporal_bone import draw_temporal_bone, opened_jaw

RIGHT_APEX = np.array([-34.0, 0.0, 0.0])


def draw_head(
    seed: int,
    malformations: Mapping[Side, Malformation] | None = None,
    *,
    age: Age | None = None,
    severity: float | None = None,
) -> Anatomy:
    """A random head. Each ear's landmarks are named with their side, as in `right_vestibule`.

    Args:
        seed: Decides all that is not given.
        malformations: The malformation of each side that has one.
        age: "infant", "child" or "adult".
        severity: From 0, the mildest ear of its class, to 1.
    """
    rng = np.random.default_rng([seed, 0])
    person = draw_person(rng, age)
    proportions, bend = person.size * rng.normal(1, 0.035, 3), ripple(rng, 160)

    def individual(points: np.ndarray) -> np.ndarray:
        short_face = (points[..., 2:] + 20).clip(max=0) * (0, 0, person.by_age(-0.3, 0))
        return (points + short_face) * proportions + 1.2 * bend(points)

    head = (_holder(rng) + _skull_and_face(rng, person)).warped(individual)
    for side, flip in zip(SIDES, (np.eye(3), MIRROR), strict=True):
        bone = draw_temporal_bone(rng, person, draw_plan(rng, (malformations or {}).get(side), severity))
        bone = bone.warped(partial(transform, affine_of(flip, individual(flip @ RIGHT_APEX))))
        head += Anatomy(bone.layers, {f"{side}_{name}": point for name, point in bone.landmarks.items()})
    return head


def _holder(rng: np.random.Generator) -> Anatomy:
    """A plastic head holder, which half of all heads get."""
    radius, rim, density = rng.uniform(86, 100), rng.uniform(-10, 60), rng.uniform(-300, 500)
    trough = tube((0, 104 - radius, -60, radius), (0, 104 - radius, 140, radius), smooth=1)
    behind = hull(*((x, y, z) for x in (-120, 120) for y in (rim, 130) for z in (-60, 140)))
    layers = [
        TissueLayer([trough], [(density, 0)], inside=[behind]),
        TissueLayer([trough], [(AIR, -rng.uniform(2, 5))]),
    ]
    return Anatomy(layers if rng.random() < 0.5 else [], {})


def _with_mirror_images(*solids: Solid) -> list[Solid]:
    return [*solids, *(solid.warped(lambda points: points @ MIRROR) for solid in solids)]


def _skull_and_face(rng: np.random.Generator, person: Person) -> Anatomy:
    skull, scalp = rng.uniform(3.5, 7) * person.by_age(0.35, 1), rng.uniform(3, 7) * person.by_age(0.7, 1)
    bone: list[Shell] = [(person.cortex, 0.0), (person.marrow, -1.6)]
    cranium = [
        ellipsoid((0, 8, 54), (62, 80, 57)),
        ellipsoid((0, -35, 56), (47, 41, 31)),
        ellipsoid((0, 42, 4), (44, 33, 28)),
        ellipsoid((0, 13, 4), (26, 20, 25)),
        *_with_mirror_images(
            ellipsoid((-37, -14, 22), (23, 30, 21)),
            ellipsoid((-30, 18, 29), (32, 50, 30)),
            ellipsoid((-22, 32, 4), (31, 28, 24)),
        ),
    ]
    body = [
        ellipsoid((0, -30, -12), (70, 62, 72)),
        ellipsoid((0, -48, -52), (48, 45, 42)),
        ellipsoid((0, 10, 0), (76, 72, 62)),
        tube((0, 18, -30, 58), (0, 16, -150, 54), smooth=1),
        ellipsoid((0, 45, -200), (170, 90, 80)),
    ]
    clivus = hull(*((x, y, z) for x in (-12, 12) for y, z in [(-34, 14), (-14, 18), (2, -20), (-30, -6)]))
    gap = max(1 - 1.9 * person.maturity, 0.05)
    fontanelles = [
        ellipsoid((0, -22, 104), (14 * gap, 20 * gap, 9)),
        *_with_mirror_images(
            ellipsoid((-55, 38, 16), (9, 7 * gap, 9 * gap)), ellipsoid((-55, -30, 38), (9, 6 * gap, 6 * gap))
        ),
    ]
    nose = _nose(rng, person, front=-76 - skull - scalp)
    layers = [
        TissueLayer(cranium, [(person.fat, skull + scalp)]),
        TissueLayer(body, [(person.fat, 0), (person.muscle, -rng.uniform(4, 12))]),
        TissueLayer(_with_mirror_images(ellipsoid((-79, 12, -2), (3, 15, 26), turn=(0, 0, 28))), [(person.muscle, 0)]),
        *nose.layers,
        TissueLayer(_jaw_spine_and_cheeks(rng, person), bone, roughness=draw_noise(rng, 10, 0.6)),
        TissueLayer(cranium, [(person.cortex, skull), (person.marrow, skull - 1.4), (person.cortex, 1.4)]),
        TissueLayer(fontanelles if person.maturity < 0.5 else [], [(person.muscle, 0)]),
        TissueLayer([clivus], bone, roughness=draw_noise(rng, 10, 1)),
        *_cavities(rng, person),
        TissueLayer([*cranium, tube((0, 20, 0, 14), (0, 19, -30, 11), (0, 22, -150, 7))], [(person.brain, 0)]),
    ]
    return Anatomy(layers, nose.landmarks)


def _nose(rng: np.random.Generator, person: Person, front: float) -> Anatomy:
    """The nasion is the deepest point of the skin between the brow and the bridge of the nose."""
    slope, brow, root, skin = rng.uniform(0.35, 0.8), rng.uniform(0.5, 3.5), rng.uniform(6.5, 9.5), rng.uniform(4.5, 8)
    ridge = tube((0, 13, 42, 12), (0, 12 - brow, 14, 12), (0, root, 0, root), smooth=1)
    bridge = tube((0, root, -root * slope / 2, root * 0.95), (0, 9 - 27 * slope, -32, 9), smooth=1)
    forehead = ellipsoid((0, 26, 20), (48, 26, 22))
    sides = [(x * width, y, z) for x in (-1, 1) for width, y, z in [(5, skin + 4, 9), (9, 22, 9), (11, 15, -24)]]
    nasal_bones = hull((0, skin + 0.5, 9), (0, skin - 1.5, -3), (0, 3.5 - 12 * slope, -13), *sides)
    layers = [
        TissueLayer([ridge, bridge, forehead, tube((0, 17, -10, 10), (0, 10, -34, 15))], [(person.muscle, 0)]),
        TissueLayer([ridge[:2], forehead], [(person.cortex, -skin), (person.marrow, -skin - 2.2)]),
        TissueLayer([nasal_bones], [(rng.uniform(0.6, 1) * person.cortex, 0), (person.muscle, -rng.uniform(1.2, 2.2))]),
        TissueLayer([ellipsoid((0, 8, -22), (7, 16, 9))], [(person.muscle, 0)]),
    ]
    nasion = np.array([0, min(front, -89) - rng.uniform(0, 3), rng.normal(23, 2)])
    return Anatomy(layers, {"nasion": np.zeros(3)}).warped(lambda points: points + nasion)


def _jaw_spine_and_cheeks(rng: np.random.Generator, person: Person) -> list[Solid]:
    chin = rng.normal(-76, 4)
    # fmt: off
    ramus = hull((-52, -15, -28), (-46, -15, -28), (-49, -44, -18), (-45, -44, -18), (-47, -20, -62), (-41, -20, -62),
                 (-41, -46, -66), (-34, -46, -66))
    # fmt: on
    jaw = ramus, tube((-42, -28, -60, 6), (-30, -60, chin + 6, 8), (0, -80, chin, 9))
    opened = opened_jaw(person, hinge=np.array([0, -11, -6]))
    sides = _with_mirror_images(
        *(part.warped(opened) for part in jaw),
        tube((-59, -16, -1, 3), (-61, -38, 0, 2.5), (-50, -62, 0, 6), (-48, -63, 30, 4.5)),
        tube((-27, -42, -30, 6), (-22, -68, -33, 6), (0, -84, -34, 6)),
        ellipsoid((-19, 8, -28), (8, 11, 9)),
    )
    vertebrae = [ellipsoid((0, 4 + level, -42 - 17 * level), (13, 9, 7.5)) for level in range(7)]
    arches = [ellipsoid((0, 24 + level, -44 - 17 * level), (19, 17, 4.5)) for level in range(7)]
    return [*sides, ellipsoid((0, -58, -23), (24, 26, 2.5)), *vertebrae, *arches]


def _cavities(rng: np.random.Generator, person: Person) -> list[TissueLayer]:
    growth = 0.05 + 0.95 * person.maturity**2
    sinuses = [
        *_with_mirror_images(ellipsoid((-25, -56, -7), np.array([13, 17, 15]) * rng.uniform(0.6, 1.1) * growth**0.5)),
        ellipsoid((0, -28, 7), np.array([12, 11, 9]) * rng.uniform(0.4, 1.1) * growth),
        *_with_mirror_images(ellipsoid((-9, -76, 41), np.array([9, 4, 10]) * rng.uniform(0.2, 1.1) * growth**2)),
    ]
    airway = [
        *_with_mirror_images(tube((-6, -92, -12, 3), (-6, -65, -8, 4), (-6, -30, -12, 5))),
        tube((0, -25, -15, 8), (0, -17, -50, 6), (0, -15, -150, 8)),
    ]
    return [
        TissueLayer(_with_mirror_images(ellipsoid((-31, -58, 20), (17, 22, 16))), [(0.7 * person.cortex, 1)]),
        TissueLayer(_with_mirror_images(ellipsoid((-31, -63, 20), (17, 24, 16))), [(person.fat, 0)]),
        TissueLayer(_with_mirror_images(ellipsoid((-31, -73, 20), (12, 12, 12))), [(person.brain, 0)]),
        TissueLayer([ellipsoid((0, -58, 16), (12, 22, 13))], [(draw_air_cells(rng, person), 0)]),
        TissueLayer(sinuses, [(person.cortex, 1.2), (AIR, 0)]),
        TissueLayer(airway, [(AIR, 0)]),
    ]
