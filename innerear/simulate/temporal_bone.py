"""A right temporal bone with its jaw joint, in the frame of `cochlea.py`."""

import numpy as np

from ..catalogue.structures import Structure
from ..core.geometry import distances, rotation
from ..scan.volume import AIR
from .anatomy import Anatomy, TissueLayer, draw_noise
from .cochlea import ROUND_WINDOW
from .labyrinth import VESTIBULE, InnerEar, draw_inner_ear
from .malformations import Plan
from .middle_ear import draw_cavity, draw_windows_and_ossicles
from .person import Person, draw_air_cells
from .shapes import Hull, Solid, Tube, Warp, ellipsoid, hull, ripple, tube

# The otic capsule is adult-sized at birth, so nothing within this sphere is scaled by age.
CAPSULE_CENTRE = np.array([-2.0, 5.5, 1.0])
CAPSULE_RADIUS = 10.0
OPEN_JAW = np.array([0, -11.0, -6.0])  # how far the condyle slides


def draw_temporal_bone(rng: np.random.Generator, person: Person, plan: Plan) -> Anatomy:
    """A random temporal bone. One seed gives the same ear under every `plan`, apart from what the plan changes."""
    inner_ear = draw_inner_ear(rng, plan)
    filling = person.muscle if rng.random() < person.by_age(0.35, 0.12) else AIR  # an effusion, or none
    spaces, outline = _neighbouring_spaces(rng, person), _bone_shapes(rng, person, plan)
    template = (
        _bone(rng, person, plan, filling, outline, inner_ear)
        + _jaw_joint(rng, person)
        + _vessels(person, spaces)
        + draw_cavity(rng, person, filling, spaces["external_canal"])
        + Anatomy(
            [TissueLayer(inner_ear.lumen, [(person.capsule, rng.uniform(0.6, 1.2) * max(plan.capsule, 0.5))])], {}
        )
        + _small_canals(rng, person, plan, filling)
        + draw_windows_and_ossicles(rng, person, filling)
        + inner_ear.spaces(person, outline[:1])
    )
    warp = _individual_warp(rng, person.size)
    basal_turn = inner_ear.cochlea.basal_turn
    warped = {name: space.warped(warp) for name, space in spaces.items()}
    window = Tube(warp(ROUND_WINDOW), np.zeros(2))
    closest = _closest_points(warped, basal_turn.warped(warp) if basal_turn else None, window)
    return template.warped(warp) + Anatomy([], closest)


def opened_jaw(person: Person, hinge: np.ndarray) -> Warp:
    """The warp that opens the jaw: it turns about the `hinge` and slides forwards."""
    swing = rotation((25 * person.jaw_opening, 0, 0))
    return lambda points: (points - hinge) @ swing.T + hinge + person.jaw_opening * OPEN_JAW


def _individual_warp(rng: np.random.Generator, head_size: float) -> Warp:
    """One person's random deformation of the template. It grows with distance from the labyrinth."""
    near, far = ripple(rng, 24), ripple(rng, 70)
    linear = rotation(rng.normal(size=3) * (6, 4.5, 4)) @ np.diag(rng.normal(0.995, 0.025, 3)) * rng.normal(1, 0.033)

    def warp(points: np.ndarray) -> np.ndarray:
        radius = distances(points, CAPSULE_CENTRE)[..., None] + 1e-6
        beyond = (radius - CAPSULE_RADIUS).clip(0)
        # The capsule keeps its size in a small head, so the bone around it must shrink more than the head does.
        growth = (points - CAPSULE_CENTRE) * beyond / radius * 1.3 * (head_size - 1)
        stray = 0.16 * near(points) + 0.08 * head_size * beyond.clip(max=25) * far(points)
        return (points + stray + growth) @ linear.T

    return warp


def _bone_shapes(rng: np.random.Generator, person: Person, plan: Plan) -> list[Solid]:
    """The pyramid, the mastoid and its tip."""
    # fmt: off
    pyramid = np.array([(-11, -3, 2), (-11, 22, 0), (-10, 16, 8), (-11, 20, -14), (-9, -2, -14), (1, -4, 0.5),
                        (1, 1.5, 5), (7, 6, 7.5), (6, 12, 0), (7, 12, -12), (3, -6, -11), (21, -4, 5), (24, -3, -4),
                        (17, -17, -2), (17, -13, -8)])
    mastoid = np.array([(-27, -4, 5), (-29, 14, 11), (-24, 32, 4), (-21, 28, -14), (-30, 14, -4), (-28, 9, -14),
                        (-26, -2, -3), (-8, -3, 3), (-8, 14, 8), (-8, 19, 0), (-8, 18, -15), (-9, 1, -17)])
    # fmt: on
    back = np.array([0.5, 0.85, 0])
    pyramid -= np.outer((pyramid - VESTIBULE) @ back > 5, back) * rng.uniform(-0.5, 2.5)
    pyramid[pyramid[:, 2] > 4, 2] += rng.uniform(0, 3)
    pyramid = VESTIBULE + (pyramid - VESTIBULE) * (1, plan.pyramid, plan.pyramid)
    hulls = [Hull(points + rng.normal(scale=0.8, size=points.shape)) for points in (pyramid, mastoid)]
    return [*hulls, ellipsoid((-21, 15, person.by_age(-7, -15)), np.array([8, 9, 11]) * person.by_age(0.4, 1))]


def _bone(
    rng: np.random.Generator, person: Person, plan: Plan, filling: float, outline: list[Solid], inner_ear: InnerEar
) -> Anatomy:
    # A sclerotic mastoid has almost no air cells. Nor has a newborn's.
    solid = rng.random() < 0.12
    extent = rng.uniform(0.45, 1.4) * (0.2 if solid else person.by_age(0.25, 1))
    cells = [
        ellipsoid((-16, 12, 0), np.array([11, 15, 11]) * extent**0.7),
        ellipsoid((-19, 15, -12), np.array([8, 8, 12]) * extent),
        ellipsoid((-6, 12, -8), np.array([8, 7, 6]) * extent),
        ellipsoid((-7, 6, 6), np.array([7, 7, 4]) * extent),
    ]
    below_cochlea, in_apex = rng.random(2) < np.array([0.5, 0.25]) * extent * person.maturity
    cells += [ellipsoid((1, 2, -6), (7, 5, 4))] * int(below_cochlea)
    cells += [ellipsoid((13, -2, 1), (10, 5, 6), turn=(0, 0, -38))] * int(in_apex)
    dense = [
        *inner_ear.vestibular,
        ellipsoid((1.8, 1.6, 0), np.array([3.8, 2.2, 3.2]) * max(plan.capsule, 0.1), turn=(0, 0, -25)),
        tube((-2, 7, 0, 3.5 * plan.capsule), (4, 6, 0, 2.6 * plan.capsule)),
    ]
    # Marrow lies against an infant's capsule. With age, dense bone spreads through the pyramid.
    capsule, spread = rng.uniform(1, 1.9) * plan.capsule, rng.uniform(2.5, 7) * person.by_age(0.3, 1) * plan.capsule
    core = 0.8 * person.cortex if solid else person.marrow
    shell = rng.uniform(0.6, 1.8) * person.by_age(0.6, 1)
    layers = [
        TissueLayer(outline, [(person.cortex, 0), (person.marrow, -shell)], roughness=draw_noise(rng, 7, 0.45)),
        TissueLayer(outline[1:], [(core, -shell)]),
        TissueLayer(
            dense[-2:], [(person.cortex, spread + 1)], draw_noise(rng, 6, 0.8), softness=2.5, inside=outline[:1]
        ),
        TissueLayer(cells, [(draw_air_cells(rng, person, filling), -0.7)], draw_noise(rng, 3, 1), inside=outline),
        TissueLayer(dense, [(person.capsule, capsule)], draw_noise(rng, 3, 0.3), softness=rng.uniform(0.4, 1.2)),
        TissueLayer(inner_ear.auditory_canal, [((person.capsule + person.cortex) / 2, shell)], inside=outline[:1]),
    ]
    return Anatomy(layers, {})


def _jaw_joint(rng: np.random.Generator, person: Person) -> Anatomy:
    seat = np.array([-14.9, -9.3, -5.3]) + rng.normal(size=3) * (1.5, 0.8, 1.1)
    radii = np.array([8.5, 4.2, 5]) * rng.normal(1, 0.12, 3) * person.by_age(0.8, 1)
    turn = (0, rng.normal(0, 6), rng.normal(22, 8))
    fossa = ellipsoid(seat - (0, 0, radii[2]), radii, turn)
    # A worn condyle is flat and sits low; a broken one is pulled forwards and inwards.
    worn, broken = rng.random(2) < (0.08 * person.maturity, 0.03)
    radii *= (0.85, 1.1, 0.5) if worn else 1
    shift = person.jaw_opening * OPEN_JAW + (0, 0, -1.5 * worn) + broken * rng.uniform(0.4, 1) * np.array([6, -4, -4])
    condyle = ellipsoid(seat + shift - (0, 0, radii[2]), radii, turn)
    upright = condyle.axes[:, 2]
    top = condyle.centre + upright @ condyle.axes / np.linalg.norm(upright)
    waist, root = opened_jaw(person, seat)(seat + np.array([(-0.5, -4, -16), (0, -9, -27)]))
    neck = tube((*condyle.centre - (0, 0, 2), 3.4), (*waist, 3.2), (*root, 3.5))
    # fmt: off
    roof = hull((-28, -2, 1), (-28, -2, -5), (-26, -26, 0), (-27, -22, -8), (5, -26, 0), (7, -22, -6), (4, -6, -1),
                (2, -7, -10))
    # fmt: on
    layers = [
        TissueLayer([roof], [(person.cortex, 0), (person.marrow, -1.3)], roughness=draw_noise(rng, 8, 0.6)),
        TissueLayer([fossa, condyle], [(person.muscle, rng.uniform(1.6, 3.2))]),
        TissueLayer([condyle, neck], [(rng.uniform(0.55, 0.9) * person.cortex, 0), (person.marrow, -0.9)]),
    ]
    return Anatomy(layers, {"condyle": top})


def _neighbouring_spaces(rng: np.random.Generator, person: Person) -> dict[str, Tube]:
    """The vessels and the ear canal, under the names of the landmarks on their walls."""

    def varied(shift: tuple[float, ...], *knots: tuple[float, ...]) -> Tube:
        return tube(*(np.array(knots) + rng.normal(size=4) * shift) * (1, 1, 1, person.by_age(0.75, 1)))

    bulb = -11.5 + rng.uniform(3, 5.5) * (rng.random() < 0.12)  # a high one reaches the basal turn
    rise = rng.spawn(1)[0].normal(0.7, 2)  # of the carotid's horizontal part
    # fmt: off
    return {
        "carotid_artery": varied((0.5, 0.5, 0.6, 0.25), (5.5, -1, -19, 3.1), (5.2, -1.7, -9, 3.2),
                                 (7.1, -4.3, -4.3 + 0.3 * rise, 3.2), (12, -8.5, -2.3 + rise, 3.2),
                                 (20, -14.5, 1.3 * rise, 3)),
        "jugular_bulb": varied((1.2, 1, 1.5, 0.7), (1, 9.5, bulb, 4), (2.5, 7, -25, 4)),
        "sigmoid_sinus": varied((1.8, 2, 1, 0.7), (-21, 35, 8, 4.2), (-16, 26, -2, 4.2), (-13, 24, -9, 4),
                                (-5, 18, -18, 3.8)),
        "external_canal": varied((0.3, 0.4, 0.5, 0.35), (-8, 2.5, -6, 3.1), (-14, 2.5, -6.3, 3.4),
                                 (-21, 2.5, -8.3, 3.6), (-27, 2, -9, 3.9)),
    }
    # fmt: on


def _closest_points(spaces: dict[str, Tube], basal_turn: Tube | None, window: Tube) -> dict[str, np.ndarray]:
    # Only the parts that a mastoidectomy passes count: the descending sinus, and the canal lateral to the eardrum.
    sinus, canal, bulb = spaces["sigmoid_sinus"][:5], spaces["external_canal"][2:], spaces["jugular_bulb"]
    points = {"sigmoid_sinus": sinus.nearest_to(canal), "external_canal": canal.nearest_to(sinus)}
    if basal_turn:
        points["jugular_bulb"] = bulb.nearest_to(window)
        points["carotid_artery"] = spaces["carotid_artery"].nearest_to(basal_turn)
        points["basal_turn"] = basal_turn.nearest_to(bulb)
    return points


def _vessels(person: Person, spaces: dict[str, Tube]) -> Anatomy:
    carotid, bulb, sinus = spaces["carotid_artery"], spaces["jugular_bulb"], spaces["sigmoid_sinus"]
    # Only the stretches that lie in bone have a wall all round.
    walled = [carotid[2:-2], bulb[:2]]
    vessels = {Structure.SIGMOID_SINUS: sinus, Structure.JUGULAR_BULB: bulb, Structure.CAROTID: carotid}
    lumens = (TissueLayer([vessel], [(person.blood, 0)], labels=(label,)) for label, vessel in vessels.items())
    return Anatomy([TissueLayer(walled, [(person.cortex, 0.5)]), *lumens], {})


def _small_canals(rng: np.random.Generator, person: Person, plan: Plan, filling: float) -> Anatomy:
    """The facial canal, and the normal channels and clefts that a detector must learn to ignore."""
    # fmt: off
    knots = np.array([(0.8, 4.2, 2.7, 0.7), (-0.3, 3.4, 3.2, 0.5), (-0.9, 2.2, 3.3, 0.5), (-2.4, 0.6, 2.7, 0.92),
                      (-4.5, 2.7, 1.1, 0.76), (-6, 5.6, -0.5, 0.68), (-7.15, 8.4, -2.3, 0.78), (-7.1, 9.8, -5.8, 0.88),
                      (-6.5, 9.7, -10.7, 0.9), (-6, 9.5, -16, 1.12)])
    # fmt: on
    knots[2:4, :3] += rng.normal(size=3) * [[0.15], [0.35]]
    knots[1:5, :3] += plan.facial_shift * np.array([0.7, -0.5, -0.3])
    knots[:, 3] *= rng.uniform(0.85, 1.25)
    # As in three real bones, the course varies most towards the stylomastoid foramen.
    own = rng.spawn(1)[0]
    knots[4:, :3] += np.outer((0, 0.05, 0.22, 0.52, 0.78, 1), own.normal(size=3) * (1.9, 1.1, 1.2))
    knots[3:] += own.normal(size=(7, 4)) * (0.18, 0.18, 0.18, 0.09)
    knots[4:7, 3] *= own.uniform(0.9, 1.25)
    knots[[3, -1], 3] *= own.spawn(1)[0].uniform(0.9, (1.35, 1.6))  # the ganglion and the foramen can be wide
    facial, foramen = tube(*knots), knots[-1, :3]
    chorda = tube((*knots[-2, :3] - (0.8, 0, own.uniform(0, 4)), 0.3), (-8.8, 8.8, -8, 0.28), (-8.6, 6, -4.5, 0.25))
    subarcuate = rng.uniform(0.6, 1.2) * (0.2 + 1.3 * (1 - person.maturity) ** 3)  # a wide fossa at birth
    thin = rng.uniform(0.1, 0.4, 3)
    channels = [
        tube((1.3, 4.5, 1.8, 0.7), (-1.3, 4.6, 2, 0.4)),  # the superior vestibular nerve
        tube((-2.4, 0.6, 2.7, 0.5), (1, -3.5, 1.5, thin[0])),  # the greater petrosal nerve
        tube((2.6, 5.8, 0.3, thin[1]), (0.3, 7.4, -1, 0.2), (-1.1, 8.3, -1.9, 0.2)),  # the singular canal
        tube((-1, 5.6, -2.9, 0.08), (3, 7, -4, thin[2]), (8, 8, -6.5, 3.5 * thin[2])),  # the cochlear aqueduct
        tube((3, 10.5, 5, 1.3 * subarcuate), (-3.6, 8.2, 4.3, subarcuate), (-8, 9.5, 4, 0.4 * subarcuate)),
    ]
    cleft = ellipsoid((-2.7, 2.9, -0.3), (0.35, 1, 1), turn=(0, 0, 25))
    cells = draw_air_cells(own, person, filling)
    # The tympanic segment bulges into the middle ear, often without a wall. Air cells may surround the mastoid one.
    layers = [
        TissueLayer(
            [facial[7:13].warped(lambda points: points - (0.9, 0.3, 0.5))], [(filling, own.uniform(-0.3, 0.6))]
        ),
        TissueLayer([facial[13:-1]] * int(own.random() < 0.6 * person.maturity), [(cells, own.uniform(1, 3))]),
        TissueLayer([facial[7:13]], [(person.cortex, own.uniform(-0.15, 0.45))]),
        TissueLayer([facial[12:]], [(person.cortex, own.uniform(0.1, 0.7))]),
        TissueLayer([cleft] * int(rng.random() < person.by_age(0.5, 0.1)), [(0.45 * person.capsule, 0)]),
        TissueLayer([chorda, *channels] if plan.vestibule or plan.common_cavity else [chorda], [(person.brain, 0)]),
        TissueLayer([facial], [(person.brain, 0)], labels=(Structure.FACIAL_CANAL,)),
        TissueLayer([ellipsoid(foramen - (0, 0, 3.5), (2.5, 2.5, 3.2))], [(person.fat, 0)], labels=(Structure.NONE,)),
    ]
    names = ("facial_nerve_exit", "facial_nerve_near_cochlea", "geniculate_ganglion")
    return Anatomy(layers, dict(zip(names, knots[1:4, :3], strict=True)))
