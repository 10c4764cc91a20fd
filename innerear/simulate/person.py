"""What is the same on both sides of one person: age, size, and tissues in HU."""

from dataclasses import dataclass

import numpy as np

from ..scan.volume import AIR
from . import AGES, Age
from .anatomy import PorousBone, draw_noise

# 0 is a newborn, 0.5 about a year old, and 1 grown.
MATURITY = {"infant": (0.0, 0.5), "child": (0.5, 0.9), "adult": (1.0, 1.0)}
NEWBORN_SIZE = 0.6  # of an adult's head


@dataclass(frozen=True)
class Person:
    maturity: float
    size: float  # of the head; 1 is the average adult
    jaw_opening: float  # 0 is shut, 1 wide open
    fat: float
    muscle: float
    brain: float
    fluid: float  # the labyrinth's, which real scans show as denser than water
    blood: float
    cortex: float
    capsule: float
    marrow: PorousBone

    def by_age(self, newborn: float, adult: float) -> float:
        """Interpolates between a newborn's value and an adult's."""
        return newborn + (adult - newborn) * self.maturity


def draw_person(rng: np.random.Generator, age: Age | None = None) -> Person:
    """A random person of that `age`, or of any."""
    any_age = AGES[rng.choice(len(AGES), p=(0.3, 0.2, 0.5))]
    maturity = rng.uniform(*MATURITY[age or any_age])
    adult_cortex = rng.uniform(1200, 1800)
    cortex = adult_cortex * (0.7 + 0.3 * maturity)
    plain, contrast = rng.uniform(40, 70), rng.uniform(150, 450)
    trabeculae = draw_noise(rng, rng.uniform(0.6, 1.5))
    return Person(
        maturity=maturity,
        size=(NEWBORN_SIZE + (1 - NEWBORN_SIZE) * maturity) * rng.uniform(0.94, 1.09),
        jaw_opening=rng.uniform(0.2, 1) * (rng.random() < 0.1),
        fat=rng.uniform(-110, -30),
        muscle=rng.uniform(30, 60),
        brain=rng.uniform(20, 45),
        fluid=rng.uniform(0, 200),
        blood=contrast if rng.random() < 0.15 else plain,
        cortex=cortex,
        capsule=adult_cortex + rng.uniform(200, 600),
        marrow=PorousBone(rng.uniform(50, 550), cortex * rng.uniform(0.5, 0.85), rng.uniform(0.15, 0.9), trabeculae),
    )


def draw_air_cells(rng: np.random.Generator, person: Person, filling: float = AIR) -> PorousBone:
    """Random air cells, filled with `filling` HU."""
    wall = person.cortex * rng.uniform(0.35, 0.8)
    return PorousBone(filling, wall, rng.uniform(0.2, 0.8), draw_noise(rng, rng.uniform(1.4, 3.2)))
