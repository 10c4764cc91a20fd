"""The cochlea of a right ear, with its nerve canal.

Millimetres from the cochlear apex in an aligned head: x medial, y posterior, z up. Sizes and their spread are those
of 54 real labyrinths.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from ..core.geometry import rotation, unit
from .malformations import Plan
from .shapes import Hull, Solid, Tube, ellipsoid, spline, tube

COCHLEAR_BASE = np.array([1.4, 2.85, 0.0])
# Its front and back edge. Their midpoint lies where that of 14 real specimens does.
ROUND_WINDOW = np.array([(-2.65, 4.55, -3.05), (-1.85, 5.85, -2.75)])

# The modiolar axis runs from MODIOLUS towards the apex. Angles around it run from lateral towards inferior.
MODIOLUS = np.array([1.6, 2.05, -0.05])
AXIS = unit([-0.42, -0.9, -0.05])
LATERAL = unit(np.cross(AXIS, [0, 0, 1]))
DOWN = np.cross(AXIS, LATERAL)
# A row for each quarter turn, starting at 45°: distance from the axis, height along it, and the duct's radius, in mm.
SPIRAL = np.array(
    [
        (3.95, -0.6, 1.05),
        (2.6, 0.15, 0.95),
        (2.4, 0.4, 0.95),
        (2.05, 0.3, 0.98),
        (1.45, 0.9, 0.86),
        (1.3, 1.45, 0.78),
        (1.15, 1.85, 0.76),
        (1.1, 1.95, 0.78),
        (1.05, 2.4, 0.62),
        (0.7, 2.75, 0.55),
        (0.2, 3.0, 0.65),
    ]
)
PIECES_PER_TURN = 16
# Each landmark's index among the duct's points. They lie at 90°, 180°, 270° and 540°.
DUCT_LANDMARKS = {"basal_turn_inferior": 2, "basal_turn_medial": 6, "basal_turn_superior": 10, "middle_turn": 22}


@dataclass(frozen=True)
class Cochlea:
    lumen: list[Solid]
    cyst: list[Solid]  # the part of the lumen that has no septa
    modiolus: list[Solid]
    new_bone: list[Solid]  # where the lumen has ossified
    nerve_canal: list[Solid]
    basal_turn: Tube | None
    landmarks: dict[str, np.ndarray]


def draw_cochlea(rng: np.random.Generator, plan: Plan) -> Cochlea:
    """A random cochlea. One seed gives the same ear under every `plan`, apart from what the plan changes."""
    knots = SPIRAL * rng.normal((1, 1, 1.02), (0.04, 0.07, 0.06)) + rng.normal(size=SPIRAL.shape) * (0.07, 0.06, 0.025)
    tilt, lean = rotation(rng.normal(scale=3, size=3)), rng.normal(scale=0.12, size=3)
    core, modiolus_size = rng.uniform(0.7, 1.05), rng.uniform(0.9, 1.25)
    normal_aperture, turns = np.clip(rng.normal(2.1, 0.35), 1.5, 2.7), rng.uniform(2.3, 2.6)

    def placed(along_axis: float) -> np.ndarray:
        return MODIOLUS + tilt @ AXIS * along_axis * plan.cochlea * plan.cochlear_height

    # The apex and base centre the ROI, so a malformed ear has them where a normal cochlea would.
    apex = MODIOLUS + tilt @ ((0, -0.2, 0) - MODIOLUS) + lean
    landmarks = {"cochlear_apex": apex, "cochlear_base": COCHLEAR_BASE}
    nerve_canal: list[Solid] = []
    if radius := (normal_aperture if plan.aperture is None else plan.aperture) / 2:
        nerve_canal = [tube((1.3, 2.4, 0, radius), (*COCHLEAR_BASE, radius), (2.6, 4.3, 0.8, min(1.35 * radius, 2)))]
        landmarks["nerve_canal_anterior"] = COCHLEAR_BASE - radius * LATERAL
        landmarks["nerve_canal_posterior"] = COCHLEAR_BASE + radius * LATERAL
    if not plan.cochlea:
        bud: list[Solid] = [ellipsoid(MODIOLUS + 0.6 * plan.bud * AXIS, np.full(3, plan.bud))] if plan.bud else []
        return Cochlea(bud, [], [], [], nerve_canal, None, landmarks)

    duct = _duct(knots, tilt, lean, plan)[: round(min(turns, plan.turns) * PIECES_PER_TURN) + 1]
    start = np.append(duct.points[0], duct.radii[0])
    # The hook ends at the round window, however small the cochlea is.
    bend = np.array([(-2.2, 5.4, -1.7, 0.95), (-1.4, 4.3, -2.7, 1.05)])
    hook = tube((-1.9, 4.8, -0.3, 1.2), *bend + (1 - plan.cochlea) * np.array([0.8, -0.8, 2, -0.6]), start)
    lumen: list[Solid] = [duct, hook]
    # CT shows the upper turns as one fluid space around the modiolus.
    upper = plan.cochlea * plan.upper_turns
    height = 0.9 + (knots[8, 1] - 0.85) * plan.upper_turns * min(plan.turns / 2.3, 1) ** 2
    tip = placed(height) + lean
    lumen.append(tube((*placed(0.7 if plan.modiolus else 0.3), core * upper), (*tip, 0.9 * core * upper)))
    cyst: list[Solid] = []
    if plan.cystic_from is not None:
        cyst = [_cyst(duct[round(plan.cystic_from * PIECES_PER_TURN) + 2 :])]
    modiolus: list[Solid] = []
    if plan.modiolus:
        width = modiolus_size * plan.cochlea
        top = placed(0.25 + 0.53 * height * plan.modiolus)
        modiolus = [tube((*placed(0.2), 0.85 * width * plan.modiolus**0.3), (*top, 0.3 * width), smooth=1)]
        landmarks["modiolus"] = placed(0.6)

    landmarks |= {name: duct.points[piece] for name, piece in DUCT_LANDMARKS.items() if piece < len(duct.points)}
    if plan.turns > 2 and plan.upper_turns == 1:
        landmarks["apical_turn"] = tip
    landmarks["round_window_anterior"], landmarks["round_window_posterior"] = ROUND_WINDOW
    ossified = duct[: round(plan.ossified * len(duct.points))]
    new_bone: list[Solid] = [hook[3:], ossified] if plan.ossified else []
    return Cochlea(lumen + cyst, cyst, modiolus, new_bone, nerve_canal, duct[: PIECES_PER_TURN // 2], landmarks)


def _duct(knots: np.ndarray, tilt: np.ndarray, lean: np.ndarray, plan: Plan) -> Tube:
    radius, height, lumen = spline(knots, PIECES_PER_TURN // 4).T[:, :, None]
    turns = np.arange(len(radius))[:, None] / PIECES_PER_TURN
    upper = np.interp(turns, (0.7, 1.05), (0, 1))
    shrink = 1 + upper * (plan.upper_turns - 1)
    angle = np.radians(45 + 360 * turns)
    rise = (0.9 + (height - 0.9) * shrink) * plan.cochlear_height
    points = radius * shrink * (np.cos(angle) * LATERAL + np.sin(angle) * DOWN) + rise * AXIS
    # Hypoplastic upper turns are displaced forwards and medially.
    points += (1 - shrink) * (0.6 * AXIS - 1.2 * LATERAL)
    return Tube(MODIOLUS + plan.cochlea * points @ tilt.T + upper * lean, (lumen * shrink * plan.cochlea**0.6)[:, 0])


def _cyst(turns: Tube) -> Hull:
    """The convex hull of these turns: one cavity without septa."""
    directions = unit([step for step in product((-1, 0, 1), repeat=3) if any(step)])
    return Hull((turns.points[::3, None] + turns.radii[::3, None, None] * directions).reshape(-1, 3))
