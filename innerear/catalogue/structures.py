"""The structures that are segmented, and the parts whose absence is a finding."""

from dataclasses import dataclass
from enum import IntEnum

Colour = tuple[float, float, float]


class Structure(IntEnum):
    """Its value in a label map, its title, its colour in 3D Slicer, and the result's image that holds it."""

    NONE = 0, "Background", (0.0, 0.0, 0.0), None
    COCHLEA = 1, "Cochlea", (0.47, 0.69, 0.92), "labyrinth.seg"
    VESTIBULE = 2, "Vestibule and canals", (0.88, 0.84, 0.75), "labyrinth.seg"
    NERVE_CANAL = 3, "Cochlear nerve canal", (0.96, 0.84, 0.19), None
    AUDITORY_CANAL = 4, "Internal auditory canal", (0.93, 0.73, 0.57), None
    AQUEDUCT = 5, "Vestibular aqueduct", (0.33, 0.74, 0.62), None

    title: str
    colour: Colour
    image: str | None  # None if it is only measured

    def __new__(cls, label: int, title: str, colour: Colour, image: str | None) -> "Structure":
        structure = int.__new__(cls, label)
        structure._value_, structure.title, structure.colour, structure.image = label, title, colour, image
        return structure

    @property
    def id(self) -> str:
        """Its name in a bundle, and its segment ID in a result."""
        return self.name.lower()


Structures = tuple[Structure, ...]
LABYRINTH: Structures = (Structure.COCHLEA, Structure.VESTIBULE)


@dataclass(frozen=True)
class Absence:
    finding: str
    coarsest: float  # mm; the resolution of the coarsest scan that is sure to show the part
    structure: Structure  # the segment in which it is sought


ABSENCES = {
    "cochlea": Absence("No cochlea found", 1.5, Structure.COCHLEA),
    "modiolus": Absence("No modiolus found, or only a trace", 0.6, Structure.COCHLEA),
    "vestibule": Absence("No vestibule found", 1.5, Structure.VESTIBULE),
    "lateral_canal": Absence("No lateral semicircular canal found in its usual place", 1.0, Structure.VESTIBULE),
    "superior_canal": Absence("No superior semicircular canal found in its usual place", 1.0, Structure.VESTIBULE),
    "posterior_canal": Absence("No posterior semicircular canal found in its usual place", 1.0, Structure.VESTIBULE),
    "auditory_canal": Absence("No internal auditory canal found", 1.5, Structure.AUDITORY_CANAL),
}
