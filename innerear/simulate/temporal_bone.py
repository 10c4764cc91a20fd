"""A right temporal bone with its jaw joint, in the frame of `labyrinth.py`."""

import numpy as np

from ..geometry import distances, rotation, unit
from ..scan.volume import AIR
from . import Malformation
from .anatomy import Anatomy, Layer
from .labyrinth import COCHLEAR_BASE, LATERAL, Labyrinth, draw_labyrinth
from .shapes import Tube, Warp, ellipsoid, hull, ripple, tube
from .tissues import Tissues, draw_air_cells

# Within this ball everything is adult-sized from birth.
CAPSULE_CENTRE = np.array([-2.0, 5.5, 1.0])
CAPSULE_RADIUS = 10.0


def draw_temporal_bone(
    rng: np.random.Generator, tissues: Tissues, head_size: float, malformation: Malformation | None
) -> Anatomy:
    labyrinth = draw_labyrinth(rng, with_cochlea=malformation != "cochlear_aplasia")
    filling = AIR if rng.random() < 0.85 else tissues.muscle
    spaces = _neighbouring_spaces(rng)
    lumen = [*labyrinth.cochlea, *labyrinth.vestibular]
    parts = [
        _bone(rng, tissues, filling, labyrinth),
        _jaw_joint(rng, tissues),
        _vessels(tissues, spaces),
        _middle_ear(rng, tissues, filling, spaces["external_canal"]),
        Anatomy([Layer(lumen, [(tissues.capsule, rng.uniform(0.7, 1.1))])], {}),
        _windows_and_ossicles(rng, tissues, filling),
        _nerves(rng, tissues, labyrinth),
        Anatomy([Layer(lumen, [(tissues.fluid, 0)])], labyrinth.landmarks),
    ]
    layers = [layer for part in parts for layer in part.layers]
    modiolus_density = rng.uniform(450, 1000)
    if labyrinth.modiolus:
        layers.append(Layer(labyrinth.modiolus, [(modiolus_density, 0)]))
    template = Anatomy(layers, {name: point for part in parts for name, point in part.landmarks.items()})

    warp = _individual(rng, head_size)
    bone = template.warped(warp)
    basal_turn = labyrinth.basal_turn.warped(warp) if labyrinth.basal_turn else None
    closest = _closest_points({name: space.warped(warp) for name, space in spaces.items()}, basal_turn)
    return Anatomy(bone.layers, bone.landmarks | closest)


def _individual(rng: np.random.Generator, head_size: float) -> Warp:
    """One person's departure from the template. It grows with distance from the labyrinth."""
    near, far = ripple(rng, 24), ripple(rng, 70)
    linear = rotation(rng.normal(size=3) * (6, 4.5, 4)) @ np.diag(rng.normal(0.985, 0.025, 3)) * rng.normal(1, 0.03)

    def warp(points: np.ndarray) -> np.ndarray:
        radius = distances(points, CAPSULE_CENTRE)[..., None] + 1e-6
        beyond = (radius - CAPSULE_RADIUS).clip(0)
        growth = (points - CAPSULE_CENTRE) * beyond / radius * (head_size - 1)
        return (points + 0.16 * near(points) + 0.08 * beyond.clip(max=25) * far(points) + growth) @ linear.T

    return warp


def _bone(rng: np.random.Generator, tissues: Tissues, filling: float, labyrinth: Labyrinth) -> Anatomy:
    # fmt: off
    pyramid = hull((-11, -3, 3), (-11, 23, 0), (-11, 16, 9), (-11, 20, -14), (-9, -2, -14), (1, -4, 1), (1, 1, 6),
                   (7, 6, 8.5), (6, 13, 0), (7, 12, -12), (3, -6, -11), (21, -4, 7), (24, -3, -4), (17, -17, -1),
                   (17, -13, -8))
    mastoid = hull((-27, -4, 5), (-29, 14, 11), (-24, 32, 4), (-21, 28, -14), (-30, 14, -4), (-28, 9, -14),
                   (-26, -2, -3), (-8, -3, 4), (-8, 14, 9), (-8, 21, 0), (-8, 19, -15), (-9, 1, -17))
    # fmt: on
    tip = ellipsoid((-21, 15, -15), (8, 9, 11))
    extent = rng.uniform(0.35, 1.1)
    cells = [
        ellipsoid((-18, 15, -1), np.array([9.5, 13, 9.5]) * extent**0.5),
        ellipsoid((-19, 15, -12), np.array([8, 8, 12]) * extent),
        ellipsoid((-7, 14, -9), np.array([6, 5, 5]) * extent),
    ]
    apex_cells = ellipsoid((14, -3, 1), (7, 3.5, 4), turn=(0, 0, -38))
    if rng.random() < 0.25:
        cells.append(apex_cells)
    dense = [
        *labyrinth.vestibular,
        ellipsoid((1.8, 1.6, 0), (3.8, 2.2, 3.2), turn=(0, 0, -25)),
        tube((0, 8.5, -1, 2.3), (4, 6, 0, 2.6)),
    ]
    capsule = rng.uniform(1.3, 2.4)
    layers = [
        Layer([pyramid, mastoid, tip], [(tissues.cortex, 0), (tissues.marrow, -rng.uniform(0.8, 2))]),
        Layer(cells, [(draw_air_cells(rng, tissues, filling), 0)]),
        Layer(dense, [((tissues.cortex + tissues.capsule) / 2, capsule), (tissues.capsule, capsule - 0.7)]),
    ]
    return Anatomy(layers, {})


def _jaw_joint(rng: np.random.Generator, tissues: Tissues) -> Anatomy:
    top = np.array([-15.4, -10.6, -6.2]) + rng.normal(size=3) * (1, 0.7, 1)
    radii = np.array([8.5, 4.2, 5]) * rng.normal(1, 0.1, 3)
    condyle = ellipsoid(top - (0, 0, radii[2]), radii, turn=(0, 0, rng.normal(22, 8)))
    neck = tube((*top + (0, 0, -6), 3.6), (*top + (-0.5, -4, -16), 3.2), (*top + (0, -9, -27), 3.5))
    # fmt: off
    roof = hull((-28, -2, 1), (-28, -2, -5), (-26, -26, 0), (-27, -22, -8), (5, -26, 0), (7, -22, -6), (4, -6, -1),
                (2, -7, -10))
    # fmt: on
    layers = [
        Layer([roof], [(tissues.cortex, 0), (tissues.marrow, -1.3)]),
        Layer([condyle], [(tissues.muscle, rng.uniform(1.8, 3.2))]),
        Layer([condyle, neck], [(0.8 * tissues.cortex, 0), (tissues.marrow, -0.9)]),
    ]
    return Anatomy(layers, {"condyle": top})


def _neighbouring_spaces(rng: np.random.Generator) -> dict[str, Tube]:
    """The vessels and the ear canal, under the names of the landmarks on their walls."""

    def varied(shift: tuple[float, ...], *knots: tuple[float, ...]) -> Tube:
        return tube(*np.array(knots) + rng.normal(size=4) * shift)

    # fmt: off
    return {
        "carotid_artery": varied((0.5, 0.5, 0.6, 0.25), (5.5, -1, -19, 2.8), (5, -1.5, -9, 2.8), (7, -4, -4.3, 2.8),
                                 (12, -8.5, -2.3, 2.8), (20, -14.5, 0, 2.7)),
        "jugular_bulb": varied((1.2, 1, 2, 0.7), (1, 9.5, -11.5, 4), (2.5, 7, -25, 4)),
        "sigmoid_sinus": varied((1.8, 2, 1, 0.7), (-21, 35, 8, 4.2), (-16, 26, -2, 4.2), (-13, 24, -9, 4),
                                (-5, 18, -18, 3.8)),
        "external_canal": varied((0.3, 0.4, 0.5, 0.35), (-8, 2.5, -6, 3.1), (-14, 2.5, -6.3, 3.4),
                                 (-21, 2.5, -8.3, 3.6), (-27, 2, -9, 3.9)),
    }
    # fmt: on


def _closest_points(spaces: dict[str, Tube], basal_turn: Tube | None) -> dict[str, np.ndarray]:
    # The descending sinus and the canal lateral to the drum: the stretches that a mastoidectomy passes.
    sinus, canal, bulb = spaces["sigmoid_sinus"][:5], spaces["external_canal"][2:], spaces["jugular_bulb"]
    points = {"sigmoid_sinus": sinus.nearest_to(canal), "external_canal": canal.nearest_to(sinus)}
    if basal_turn:
        round_window = Tube(basal_turn.points[0] + np.array([(-2, 0.9, 0), (-1.4, 2.2, 0.2)]), np.zeros(2))
        points["jugular_bulb"] = bulb.nearest_to(round_window)
        points["carotid_artery"] = spaces["carotid_artery"].nearest_to(basal_turn)
        points["basal_turn"] = basal_turn.nearest_to(bulb)
    return points


def _vessels(tissues: Tissues, spaces: dict[str, Tube]) -> Anatomy:
    carotid, bulb, sinus = spaces["carotid_artery"], spaces["jugular_bulb"], spaces["sigmoid_sinus"]
    # Only the stretches that lie in bone have a wall all round.
    walled = [carotid[2:-2], bulb[:2]]
    return Anatomy([Layer(walled, [(tissues.cortex, 0.6)]), Layer([carotid, bulb, sinus], [(tissues.blood, 0)])], {})


def _middle_ear(rng: np.random.Generator, tissues: Tissues, filling: float, canal: Tube) -> Anatomy:
    cavity = [
        ellipsoid((-9.2, 2.4, 1), (3, 5, 3.4), turn=(0, 0, 22)),
        ellipsoid((-5.6, 2.8, -3.8), (3, 5.6, 4.4), turn=(0, 0, 22)),
        tube((-10.5, 6, 2.3, 1.9), (-13.5, 13, 1, rng.uniform(2.5, 4.2))),
        tube((-4.5, -1, -3.5, 2.3), (0, -5, -4, 1.2), (6, -11, -6, 0.5)),
    ]
    opening = tube((*canal.points[-1], canal.radii[-1]), (-37, 0, -9, 4), (-52, 3, -8, 7))
    layers = [
        Layer([canal[:-2]], [(tissues.cortex, rng.uniform(1.2, 2.5))]),
        Layer([canal, opening], [(AIR, 0)]),
        Layer(cavity, [(filling, rng.normal(0, 0.2))]),
        Layer([tube((-3.6, 1.2, -0.2, 0.5), (1, -4.5, -1, 0.8), (9, -13, -3, 1))], [(tissues.muscle, 0)]),
    ]
    return Anatomy(layers, {})


def _windows_and_ossicles(rng: np.random.Generator, tissues: Tissues, filling: float) -> Anatomy:
    niches = [
        tube((-3.7, 4.4, -1, 0.7), (-3.8, 5.7, -1.1, 0.7)),
        tube((-3.9, 5, -1.1, 0.8), (-6, 4.7, -2.2, 1.3)),
        tube((-2.7, 5.9, -3.3, 0.85), (-5, 5.5, -4, 1.1)),
    ]
    shift = np.append(rng.normal(scale=0.3, size=3), 0)
    malleus = tube(*shift + [(-8.8, 1.6, 1.3, 1.2), (-8.1, 1.9, -1, 0.6), (-5.7, 2.5, -4, 0.35)])
    short_process = tube(*shift + [(-9.5, 3.3, 0.7, 1.3), (-10.3, 6.2, -0.4, 0.4)])
    long_process = tube(*shift + [(-9, 3.4, 0.2, 0.8), (-7.8, 4, -1.3, 0.4), (-6.4, 4.6, -2.5, 0.3)])
    front_crus = tube((-6, 4.7, -2.3, 0.25), (-4.4, 3.9, -1.4, 0.16), (-3.3, 3.9, -0.9, 0.16))
    back_crus = tube((-6, 4.7, -2.3, 0.25), (-4.5, 5.9, -1.5, 0.18), (-3.4, 6.1, -1, 0.18))
    pyramid = tube((-6.4, 7.1, -2.9, 0.35), (-6.9, 8.8, -3.6, 1.1))
    cochleariform = tube((-4.4, 2, -0.3, 0.4), (-3.4, 1.9, 0, 0.6))
    bones = [malleus, short_process, long_process, front_crus, back_crus, pyramid, cochleariform]
    landmarks = {
        "stapes_anterior_crus": front_crus.points[2],
        "stapes_posterior_crus": back_crus.points[2],
        "incus_short_process": short_process.points[-1],
        "pyramidal_process": pyramid.points[0],
        "cochleariform_process": cochleariform.points[0],
    }
    return Anatomy([Layer(niches, [(filling, 0)]), Layer(bones, [(tissues.cortex, 0)])], landmarks)


def _nerves(rng: np.random.Generator, tissues: Tissues, labyrinth: Labyrinth) -> Anatomy:
    """The internal auditory canal with the canals that leave it, and the vestibular aqueduct."""
    fundus = np.array([1.3, 4.5, 1.8])
    course = unit(np.array([8.2, 0.9, 0.3]) + rng.normal(size=3) * (0, 1, 0.7))
    width = rng.uniform(1.9, 3) * (1 if labyrinth.cochlea else 0.7)
    middle = fundus + 8.3 * course
    auditory_canal = tube(
        (*fundus, 1.35), (*fundus + 3 * course, 0.9 * width), (*middle, width), (*fundus + 14 * course, 1.3 * width)
    )
    # fmt: off
    facial_knots = np.array([(0.8, 4.2, 2.7, 0.7), (-0.3, 3.4, 3.2, 0.5), (-0.9, 2.2, 3.3, 0.45),
                             (-2.4, 0.6, 2.7, 0.95), (-4.3, 2.8, 1.3, 0.65), (-6, 5.5, -0.3, 0.62),
                             (-7.1, 8.3, -2, 0.7), (-7.3, 9.8, -6, 0.85), (-6.8, 10, -18, 1.1)])
    # fmt: on
    facial_knots[2:4, :3] += rng.normal(size=3) * [[0.15], [0.35]]
    facial = tube(*facial_knots)
    aqueduct = tube((-0.7, 8, 0, 0.15), (-0.3, 11.5, 0.8, 0.22), (-2.5, 17.5, -3, rng.uniform(0.25, 0.6)))
    canals = [auditory_canal, facial, aqueduct, tube((*fundus, 0.7), (-1.3, 4.6, 2, 0.4))]
    landmarks = {
        "auditory_canal": middle,
        "facial_nerve_exit": facial_knots[1, :3],
        "facial_nerve_near_cochlea": facial_knots[2, :3],
        "geniculate_ganglion": facial_knots[3, :3],
    }
    radius = float(np.clip(rng.normal(1.05, 0.15), 0.75, 1.3))
    if labyrinth.cochlea:
        canals.append(tube((1.3, 2.4, 0, radius), (*COCHLEAR_BASE, radius), (2.6, 4.3, 0.8, 1.4)))
        landmarks["nerve_canal_anterior"] = COCHLEAR_BASE - radius * LATERAL
        landmarks["nerve_canal_posterior"] = COCHLEAR_BASE + radius * LATERAL
    layers = [
        Layer([facial[8:]], [(tissues.cortex, 0.3)]),
        Layer([auditory_canal[:3]], [(tissues.capsule, 1.2)]),
        Layer(canals, [(tissues.brain, 0)]),
    ]
    return Anatomy(layers, landmarks)
