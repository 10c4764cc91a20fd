"""What a bundle can and cannot show at each slice thickness."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..catalogue.malformations import MALFORMATION_CLASSES
from ..catalogue.measurements import within

RULED_OUT = 0.95  # the sensitivity that a malformation needs to count as ruled out
WITH_MARGIN = 0.5  # and that at the next thickness, or it is too near the edge of what scans show


@dataclass(frozen=True)
class Accuracy:
    networks: dict[str, str]  # the checksums of the networks that it was measured on, by name
    thicknesses: tuple[float, ...]  # mm; each figure below holds for scans up to its thickness
    errors: dict[str, list[float]]  # each measurement's expected error
    sensitivities: dict[str, list[float]]  # the fraction of each malformation's ears that come out atypical
    from_specimens: list[str] = field(default_factory=list)  # the errors that real ears gave; the others are simulated

    def errors_at(self, resolution: float) -> dict[str, float]:
        return {name: errors[band(resolution, self.thicknesses)] for name, errors in self.errors.items()}

    def not_excluded(self, resolution: float) -> list[str]:
        """The titles of the malformations that are untested, or missed too often at this resolution or a finer."""
        own = band(resolution, self.thicknesses)
        measured = {name: self.sensitivities.get(name, [0.0]) for name in MALFORMATION_CLASSES}
        return [
            MALFORMATION_CLASSES[name].title
            for name, sensitivities in measured.items()
            if min(sensitivities[: own + 1]) < RULED_OUT or min(sensitivities[: own + 2]) < WITH_MARGIN
        ]


UNMEASURED = Accuracy({}, (), {}, {})


def band(resolution: float, thicknesses: Sequence[float]) -> int:
    """The index of the first thickness that the resolution is within."""
    return sum(not within(resolution, thickness) for thickness in thicknesses[:-1])
