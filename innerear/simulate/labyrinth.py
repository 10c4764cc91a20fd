"""The bony labyrinth of a right ear.

Millimetres from the cochlear apex in an aligned head: x medial, y posterior, z up. Sizes are means of
real labyrinths.
"""

from dataclasses import dataclass

import numpy as np

from ..geometry import unit
from .shapes import Solid, Tube, spline, tube

COCHLEAR_BASE = np.array([1.4, 2.85, 0.0])

# The modiolar axis runs from MODIOLUS towards the apex. Turning starts laterally and goes on downwards.
MODIOLUS = np.array([1.6, 2.05, -0.05])
AXIS = unit([-0.42, -0.9, -0.05])
LATERAL = unit(np.cross(AXIS, [0, 0, 1]))
DOWN = np.cross(AXIS, LATERAL)
# Every quarter turn from 45°: distance from the axis, height along it, and the duct's radius.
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
PIECES_PER_QUARTER = 4


@dataclass(frozen=True)
class Labyrinth:
    cochlea: list[Solid]  # empty in cochlear aplasia
    modiolus: list[Solid]
    vestibular: list[Solid]
    basal_turn: Tube | None
    landmarks: dict[str, np.ndarray]


def draw_labyrinth(rng: np.random.Generator, *, with_cochlea: bool) -> Labyrinth:
    """The random draws do not depend on `with_cochlea`, so a seed gives matched ears."""
    vestibular, landmarks = _vestibule_and_canals(rng)
    duct = _cochlear_duct(rng)
    # These two stay where the cochlea would be: they centre the ROI.
    landmarks |= {"cochlear_apex": np.array([0, -0.2, 0]), "cochlear_base": COCHLEAR_BASE}
    if not with_cochlea:
        return Labyrinth([], [], vestibular, None, landmarks)

    hook = tube((-1.9, 4.8, -0.3, 1.2), (-2.2, 5.4, -1.7, 0.95), (-1.4, 4.3, -2.7, 1.05), (*duct.points[0], 1.05))
    # The upper turns share one space around the axis: only the modiolus is bone there.
    core = tube((*MODIOLUS + 0.8 * AXIS, 1.0), (*MODIOLUS + 2.5 * AXIS, 0.9), smooth=1)
    modiolus = tube((*MODIOLUS + 0.2 * AXIS, 0.85), (*MODIOLUS + 1.6 * AXIS, 0.3), smooth=1)
    # The duct at 90°, 180°, 270° and so on.
    quarters = duct.points[PIECES_PER_QUARTER // 2 :: PIECES_PER_QUARTER]
    landmarks |= {
        "basal_turn_inferior": quarters[0],
        "basal_turn_medial": quarters[1],
        "basal_turn_superior": quarters[2],
        "middle_turn": quarters[5],
        "apical_turn": quarters[7:].mean(axis=0),
        "round_window_anterior": np.array([-2.7, 4.8, -2.9]),
        "round_window_posterior": np.array([-1.9, 6.1, -2.6]),
    }
    basal_turn = duct[: 2 * PIECES_PER_QUARTER]
    return Labyrinth([duct, hook, core], [modiolus], vestibular, basal_turn, landmarks)


def _cochlear_duct(rng: np.random.Generator) -> Tube:
    knots = SPIRAL * rng.normal(1, (0.035, 0.07, 0.06)) + rng.normal(size=SPIRAL.shape) * (0.05, 0.05, 0.02)
    radius, height, lumen = spline(knots, PIECES_PER_QUARTER).T[:, :, None]
    angle = np.radians(45 + 90 * np.arange(len(radius))[:, None] / PIECES_PER_QUARTER)
    return Tube(MODIOLUS + radius * (np.cos(angle) * LATERAL + np.sin(angle) * DOWN) + height * AXIS, lumen[:, 0])


def _vestibule_and_canals(rng: np.random.Generator) -> tuple[list[Solid], dict[str, np.ndarray]]:
    def canal(*knots: tuple[float, float, float, float]) -> Tube:
        """Its arc swells or leans as a whole, while both ends stay on the vestibule."""
        arc = np.array(knots)
        arc[:, :3] += np.sin(np.linspace(0, np.pi, len(arc)))[:, None] * rng.normal(scale=0.3, size=3)
        arc[1:-1, 3] *= rng.uniform(0.85, 1.2)
        return tube(*arc, smooth=3)

    # fmt: off
    lateral = canal((-2.9, 6.2, 0.9, 1.6), (-5.6, 6.0, 1.5, 0.95), (-7.9, 7.3, 0.8, 0.6), (-7.6, 9.7, -0.5, 0.52),
                    (-5.5, 10.6, -0.6, 0.58), (-3.4, 9.8, -0.3, 0.72), (-2.3, 8.7, -0.3, 1.05))
    superior = canal((-3.3, 5.5, 1.4, 1.35), (-5.0, 5.8, 3.5, 0.8), (-6.0, 6.4, 5.2, 0.56), (-5.3, 8.4, 7.05, 0.5),
                     (-3.3, 10.2, 6.9, 0.47), (-1.7, 11.2, 5.1, 0.52), (-1.65, 11.1, 2.4, 0.63))
    posterior = canal((-1.3, 8.4, -1.2, 0.8), (-1.9, 9.2, -3.1, 0.8), (-3.9, 11.4, -3.8, 0.55),
                      (-5.5, 13.4, -2.6, 0.62), (-5.4, 14.0, 0.1, 0.55), (-3.5, 13.3, 1.8, 0.53),
                      (-1.6, 11.1, 2.1, 0.68))
    # fmt: on
    width = rng.normal(1, 0.05)
    vestibule = tube((-2.0, 5.6, 0.3, 1.55 * width), (-2.0, 6.5, -0.7, 1.5 * width), (-1.9, 7.9, 0, 1.55 * width))
    crus = tube((-1.65, 11.2, 2.3, 0.8), (-1.6, 9.5, 0.9, 0.8), (-1.9, 7.9, 0, 1.1))
    landmarks = {
        "vestibule": np.array([-2.2, 6.6, 0.1]),
        "common_crus": crus.points[0],
        "lateral_canal": lateral.points[8],
        "superior_canal": superior.points[6],
        "posterior_canal": posterior.points[10],
        "superior_canal_peak": superior.points[11] + (0, 0, 0.05),
    }
    return [vestibule, crus, lateral, superior, posterior], landmarks
