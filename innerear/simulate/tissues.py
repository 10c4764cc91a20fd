"""What one person is made of, in HU."""

from dataclasses import dataclass

import numpy as np

from ..scan.volume import AIR
from .anatomy import Foam


@dataclass(frozen=True)
class Tissues:
    fat: float
    muscle: float
    brain: float
    fluid: float
    blood: float
    cortex: float
    capsule: float
    marrow: Foam


def draw_tissues(rng: np.random.Generator) -> Tissues:
    cortex = rng.uniform(1200, 1800)
    return Tissues(
        fat=rng.uniform(-110, -30),
        muscle=rng.uniform(30, 60),
        brain=rng.uniform(20, 45),
        fluid=rng.uniform(0, 120),
        blood=rng.uniform(40, 70),
        cortex=cortex,
        capsule=cortex + rng.uniform(250, 600),
        marrow=Foam(rng.uniform(50, 450), 0.75 * cortex, 1.6, rng.uniform(0.2, 0.8), int(rng.integers(2**31))),
    )


def draw_air_cells(rng: np.random.Generator, tissues: Tissues, filling: float = AIR) -> Foam:
    return Foam(filling, 0.7 * tissues.cortex, rng.uniform(2.5, 5), rng.uniform(0.15, 0.7), int(rng.integers(2**31)))
