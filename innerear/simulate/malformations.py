"""Each malformation as a departure from the normal plan of an inner ear.

The classes follow Sennaroglu and Bajin (2017). Severity runs from 0, the mildest ear that still belongs to its
class, to 1.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..catalogue.malformations import Malformation


@dataclass(frozen=True)
class Plan:
    """The defaults are a normal ear. Factors are relative to this person's normal size; 0 is absent."""

    cochlea: float = 1.0  # factor on its size
    cochlear_height: float = 1.0  # a further factor, along the modiolar axis only
    turns: float = np.inf  # the greatest number of cochlear turns
    upper_turns: float = 1.0  # factor on the size of the middle and apical turns
    cystic_from: float | None = None  # the turn from which no septa are left
    modiolus: float = 1.0
    ossified: float = 0.0  # fraction of the duct's length, from its base
    bud: float = 0.0  # radius in mm of a round cochlea
    vestibule: float = 1.0
    otocyst: float = 0.0  # radius in mm
    common_cavity: float = 0.0  # 1 is 10 mm wide
    arcs: tuple[float, float, float] = (1.0, 1.0, 1.0)  # sizes of the lateral, superior and posterior canal
    lateral_lumen: float = 1.0  # factor on the lateral canal's width
    aperture: float | None = None  # the nerve canal's width in mm; None is normal
    auditory_canal: float = 1.0
    fundus: float = 1.0  # factor on the width of the auditory canal's lateral end
    aqueduct: float | None = None  # width in mm at its midpoint; None is normal
    capsule: float = 1.0  # the otic capsule's thickness
    pyramid: float = 1.0  # the petrous bone's thickness
    facial_shift: float = 0.0  # displacement of the facial canal, in mm


NORMAL = Plan()
_NO_COCHLEA = Plan(cochlea=0, aperture=0)
_NO_LABYRINTH = replace(_NO_COCHLEA, vestibule=0, arcs=(0, 0, 0), aqueduct=0)


def draw_plan(rng: np.random.Generator, malformation: Malformation | None, severity: float | None = None) -> Plan:
    """The plan of one ear. Features that only some ears of a class have are included at random.

    Args:
        rng: Is advanced by the same amount for every class.
        malformation: The class, or None for a normal ear.
        severity: From 0 to 1; by default uniformly random.
    """
    drawn, first_chance, second_chance = rng.random(3)
    grade = drawn if severity is None else severity

    def graded(mildest: float, worst: float) -> float:
        return mildest + (worst - mildest) * grade

    small_island = Plan(arcs=(graded(0.8, 0.5), 1, 1), lateral_lumen=graded(1.3, 2.6))
    perhaps_small_island = small_island if first_chance < 0.5 else NORMAL
    hypoplasia = replace(perhaps_small_island, aperture=graded(1.4, 0.5) if second_chance < 0.6 else None)
    no_labyrinth = replace(_NO_LABYRINTH, capsule=graded(1, 0), pyramid=graded(0.97, 0.8), facial_shift=graded(1, 2.5))
    stubs, remnants = 0.3 * (first_chance < 0.4), graded(1, 0) * (grade < 0.7)
    plans: dict[Malformation | None, Plan] = {
        None: NORMAL,
        "labyrinthine_aplasia": replace(no_labyrinth, auditory_canal=max(graded(0.5, -0.2), 0)),
        "rudimentary_otocyst": replace(no_labyrinth, otocyst=graded(2.5, 1), auditory_canal=0, arcs=(stubs, 0, stubs)),
        "cochlear_aplasia": replace(
            _NO_COCHLEA, auditory_canal=graded(0.85, 0.5), vestibule=graded(1, 1.5) if first_chance < 0.5 else 1
        ),
        "common_cavity": replace(
            _NO_COCHLEA, vestibule=0, common_cavity=graded(0.75, 1.15), arcs=(remnants,) * 3, fundus=1.2
        ),
        "hypoplasia_1": replace(hypoplasia, cochlea=0, bud=graded(1.5, 0.6), aperture=graded(1.3, 0.5)),
        "hypoplasia_2": replace(
            perhaps_small_island, cochlea=graded(0.82, 0.55), cystic_from=graded(1, 0), modiolus=graded(0.4, 0)
        ),
        "hypoplasia_3": replace(hypoplasia, cochlea=graded(0.9, 0.65), turns=graded(1.9, 1.25), modiolus=0.6),
        "hypoplasia_4": replace(hypoplasia, upper_turns=graded(0.6, 0.3), modiolus=0.6),
        "incomplete_partition_1": replace(
            perhaps_small_island, cystic_from=0, modiolus=0, vestibule=graded(1.3, 1.8), aperture=graded(2.2, 3.2)
        ),
        "incomplete_partition_2": Plan(
            cystic_from=graded(0.8, 0.65),
            modiolus=graded(0.6, 0.3),
            vestibule=graded(1.05, 1.25),
            aqueduct=graded(1.5, 4.5),
        ),
        "incomplete_partition_3": Plan(
            cochlea=graded(0.96, 0.88),
            cochlear_height=graded(1.1, 1.3),
            modiolus=0,
            aperture=graded(3.2, 4.4),
            fundus=graded(1.4, 2),
            capsule=graded(0.6, 0.3),
        ),
        "enlarged_aqueduct": Plan(aqueduct=1.5 + 6.5 * grade**2),
        "narrow_aperture": Plan(aperture=max(graded(1.3, -0.2), 0), auditory_canal=0.4 if first_chance < 1 / 3 else 1),
        "absent_canals": Plan(arcs=(0, float(grade < 0.6), float(grade < 0.3)), vestibule=graded(1, 0.75)),
        "dysplastic_canals": replace(small_island, vestibule=graded(1, 1.25)),
        "ossified_cochlea": Plan(ossified=graded(0.25, 1)),
    }
    return plans[malformation]
