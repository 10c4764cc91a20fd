"""The inner ear: the bony labyrinth and the canals that reach it, in the frame of `cochlea.py`."""

from dataclasses import dataclass

import numpy as np

from ..catalogue.structures import Structure
from ..core.geometry import unit
from .anatomy import Anatomy, TissueLayer
from .cochlea import Cochlea, draw_cochlea
from .malformations import Plan
from .person import Person
from .shapes import Solid, Tube, ellipsoid, tube

VESTIBULE = np.array([-2.2, 6.6, 0.1])
FUNDUS = np.array([1.3, 4.5, 1.8])


@dataclass(frozen=True)
class InnerEar:
    cochlea: Cochlea
    vestibular: list[Solid]
    auditory_canal: list[Solid]
    aqueduct: list[Solid]
    modiolus_density: float  # as a fraction of the otic capsule's HU
    new_bone_density: float  # as a fraction of the otic capsule's HU
    landmarks: dict[str, np.ndarray]

    @property
    def lumen(self) -> list[Solid]:
        return [*self.cochlea.lumen, *self.vestibular]

    def spaces(self, person: Person, bone: list[Solid]) -> Anatomy:
        """The fluid and nerve spaces in the otic capsule. The canals are clipped to `bone`."""
        cochlea, fluid, nerve = self.cochlea, [(person.fluid, 0.0)], [(person.brain, 0.0)]
        layers = [
            TissueLayer(self.aqueduct, nerve, inside=bone, labels=(Structure.AQUEDUCT,)),
            TissueLayer(cochlea.nerve_canal, nerve, labels=(Structure.NERVE_CANAL,)),
            TissueLayer(self.auditory_canal, nerve),
            TissueLayer(self.auditory_canal, nerve, inside=bone, labels=(Structure.AUDITORY_CANAL,)),
            TissueLayer(cochlea.lumen, fluid, labels=(Structure.COCHLEA,)),
            TissueLayer(cochlea.cyst, [(person.fluid, -0.05)], labels=(Structure.FUSED_TURNS, Structure.COCHLEA)),
            TissueLayer(self.vestibular, fluid, labels=(Structure.VESTIBULE,)),
            TissueLayer(cochlea.modiolus, [(self.modiolus_density * person.capsule, 0)], labels=(Structure.NONE,)),
            TissueLayer(
                cochlea.new_bone, [(self.new_bone_density * person.capsule, 0.1)], labels=(Structure.NEW_BONE,)
            ),
        ]
        return Anatomy(layers, self.landmarks)


def draw_inner_ear(rng: np.random.Generator, plan: Plan) -> InnerEar:
    """A random inner ear. One seed gives the same ear under every `plan`, apart from what the plan changes."""
    cochlea = draw_cochlea(rng, plan)
    parts = _vestibule_and_canals(rng, plan), _auditory_canal(rng, plan), _aqueduct(rng, plan)
    (vestibular, _), (auditory_canal, _), (aqueduct, _) = parts
    landmarks = cochlea.landmarks | {name: point for _, points in parts for name, point in points.items()}
    return InnerEar(
        cochlea, vestibular, auditory_canal, aqueduct, rng.uniform(0.28, 0.6), rng.uniform(0.4, 0.9), landmarks
    )


def _vestibule_and_canals(rng: np.random.Generator, plan: Plan) -> tuple[list[Solid], dict[str, np.ndarray]]:
    lumen = rng.uniform(0.8, 1.3)

    def canal(*knots: tuple[float, float, float, float]) -> Tube:
        """A semicircular canal, displaced at random in its middle. Both ends stay on the vestibule."""
        arc = np.array(knots)
        arc[:, :3] += np.sin(np.linspace(0, np.pi, len(arc)))[:, None] * rng.normal(scale=0.27, size=3)
        arc[1:-1, 3] *= lumen * rng.uniform(0.92, 1.1)
        return tube(*arc, smooth=3)

    def shrunk(arc: Tube, factor: float, widening: float = 1) -> Tube:
        return Tube(VESTIBULE + (arc.points - VESTIBULE) * factor, np.maximum(arc.radii, arc.radii.min() * widening))

    # fmt: off
    lateral = canal((-2.9, 6.2, 0.9, 1.6), (-5.6, 6.0, 1.5, 0.95), (-7.9, 7.3, 0.8, 0.6), (-7.7, 9.8, -0.5, 0.54),
                    (-5.5, 10.7, -0.6, 0.58), (-3.4, 9.8, -0.3, 0.72), (-2.3, 8.7, -0.3, 1.05))
    superior = canal((-3.3, 5.5, 1.4, 1.35), (-5.0, 5.8, 3.5, 0.8), (-6.0, 6.4, 5.2, 0.56), (-5.3, 8.4, 7.05, 0.5),
                     (-3.3, 10.2, 6.9, 0.47), (-1.7, 11.2, 5.1, 0.52), (-1.65, 11.1, 2.4, 0.63))
    posterior = canal((-1.3, 8.4, -1.2, 0.8), (-1.9, 9.2, -3.1, 0.8), (-3.9, 11.4, -3.8, 0.55),
                      (-5.5, 13.4, -2.6, 0.62), (-5.4, 14.0, 0.1, 0.55), (-3.5, 13.3, 1.8, 0.53),
                      (-1.6, 11.1, 2.1, 0.68))
    # fmt: on
    # The peak places the ROI, so a malformed ear has it where a normal canal would.
    landmarks = {"superior_canal_peak": superior.points[11] + (0, 0, 0.05)}
    solids: list[Solid] = []
    arcs = {"lateral_canal": (lateral, 8), "superior_canal": (superior, 6), "posterior_canal": (posterior, 10)}
    for (name, (arc, piece)), factor in zip(arcs.items(), plan.arcs, strict=True):
        if factor:
            solids.append(arc := shrunk(arc, factor, plan.lateral_lumen if arc is lateral else 1))
            landmarks[name] = arc.points[piece]
    if factor := max(plan.arcs[1:]):
        solids.append(crus := shrunk(tube((-1.65, 11.2, 2.3, 0.8), (-1.6, 9.5, 0.9, 0.8), (-1.9, 7.9, 0, 1.1)), factor))
        landmarks["common_crus"] = crus.points[0]

    if width := rng.normal(1.04, 0.06) * plan.vestibule:
        swell = max(plan.vestibule - 1, 0) * np.array([-1, 0.6, 0.4, 0])  # into the lateral canal's bone island
        knots = np.array([(-2.0, 5.6, 0.3, 1.55), (-2.0, 6.5, -0.7, 1.5), (-1.9, 7.9, 0, 1.55)])
        solids.append(tube(*knots * (1, 1, 1, width) + swell))
        landmarks["vestibule"] = VESTIBULE
    oval, turn = rng.uniform(0.85, 1.15, 3), rng.normal(scale=10, size=3)
    if plan.otocyst:
        solids.append(ellipsoid(VESTIBULE, plan.otocyst * oval, turn))
    if plan.common_cavity:
        solids.append(ellipsoid((-0.9, 4.8, 0.3), plan.common_cavity * oval * (3, 5, 3.5), turn + (0, 0, 30)))
    return solids, landmarks


def _auditory_canal(rng: np.random.Generator, plan: Plan) -> tuple[list[Solid], dict[str, np.ndarray]]:
    course = unit(np.array([8.2, 0.9, 0.3]) + rng.normal(size=3) * (0, 0.9, 0.6))
    normal_width = np.clip(rng.normal(2.45, 0.45), 1.6, 3.8)
    radii = np.array([rng.uniform(1.2, 1.6), 0.9 * normal_width, normal_width, rng.uniform(1, 1.5) * normal_width])
    radii[:2] = np.maximum(radii[:2], radii[0] * plan.fundus)
    points = FUNDUS + np.outer((0, 3, 8.3, 16), course)
    canal = tube(*np.column_stack([points, radii * plan.auditory_canal]))
    return [canal] if plan.auditory_canal > 0.1 else [], {"auditory_canal": points[2]}


def _aqueduct(rng: np.random.Generator, plan: Plan) -> tuple[list[Solid], dict[str, np.ndarray]]:
    """A flat funnel: a fan of tubes from the vestibule to the back of the pyramid."""
    normal_width, flare = np.clip(rng.normal(0.5, 0.2), 0.15, 0.9), rng.uniform(1.2, 2)
    stray = np.outer((0, 0.2, 0.45, 1), rng.normal(size=3) * (0.9, 0.5, 1))
    radius = (normal_width if plan.aqueduct is None else plan.aqueduct) / 2
    if not radius:
        return [], {}
    path = np.array([(-0.7, 8, 0), (0, 11, 0.9), (-1, 13.3, 0.1), (-4.6, 18.6, -2.4)]) + stray
    # A wide aqueduct is shifted away from the semicircular canals, so that they stay apart.
    path += np.outer((0, 0.5, 0.8, 0.8), (0.8, 0.6, 0)) * (radius - 0.25)
    radii = np.array([0.15 + 0.2 * radius, 0.1 + 0.55 * radius, radius, min(flare * radius, radius + 1)])
    fan = [path + np.outer((0, 0.1, 0.35, 1), (0, 0, spread)) for spread in np.linspace(-1.5, 1.5, 5)]
    return [tube(*np.column_stack([blade, radii]), smooth=1) for blade in fan], {"aqueduct_midpoint": path[2]}
