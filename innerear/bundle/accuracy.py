"""What a bundle can and cannot show at each slice thickness, as measured on simulated ears."""

from dataclasses import dataclass

from ..catalogue.measurements import within

THICKNESSES = (0.6, 1.0, 1.5)  # mm; each figure holds for scans up to its thickness
RULED_OUT = 0.95  # the share of a malformation's ears that must be flagged
WITH_MARGIN = 0.5  # and the share at the next thickness, or it is too near the edge of what scans show

TITLES = {
    "labyrinthine_aplasia": "labyrinthine aplasia",
    "rudimentary_otocyst": "rudimentary otocyst",
    "cochlear_aplasia": "cochlear aplasia",
    "common_cavity": "common cavity",
    "hypoplasia_1": "cochlear hypoplasia I",
    "hypoplasia_2": "cochlear hypoplasia II",
    "hypoplasia_3": "cochlear hypoplasia III",
    "hypoplasia_4": "cochlear hypoplasia IV",
    "incomplete_partition_1": "incomplete partition I",
    "incomplete_partition_2": "incomplete partition II",
    "incomplete_partition_3": "incomplete partition III",
    "enlarged_aqueduct": "enlarged vestibular aqueduct",
    "narrow_aperture": "narrow cochlear nerve canal",
    "absent_canals": "absent semicircular canals",
    "dysplastic_canals": "dysplastic semicircular canals",
    "ossified_cochlea": "ossified cochlea",
}


@dataclass(frozen=True)
class Accuracy:
    errors: dict[str, list[float]]  # each measurement's expected error, by thickness
    flagged: dict[str, list[float]]  # the share of each malformation's ears that come out atypical, by thickness

    def errors_at(self, resolution: float) -> dict[str, float]:
        return {name: errors[band(resolution)] for name, errors in self.errors.items()}

    def not_excluded(self, resolution: float) -> list[str]:
        """What a finer scan misses, a coarser one is not trusted with either."""
        own = band(resolution)
        return [
            TITLES[name]
            for name, shares in self.flagged.items()
            if min(shares[: own + 1]) < RULED_OUT or min(shares[: own + 2]) < WITH_MARGIN
        ]


def band(resolution: float) -> int:
    """The index of the first thickness that the resolution is within."""
    return sum(not within(resolution, thickness) for thickness in THICKNESSES[:-1])
