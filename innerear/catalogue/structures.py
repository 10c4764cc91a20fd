"""The structures that are segmented, and the parts whose absence is a finding."""

from dataclasses import dataclass
from enum import IntEnum

Colour = tuple[float, float, float]


class Structure(IntEnum):
    """Its value in a label map, its title, its colour in 3D Slicer, and the result's image that holds it."""

    NONE = 0, "Background", (0.0, 0.0, 0.0), None
    COCHLEA = 1, "Cochlea", (0.47, 0.69, 0.92), "labyrinth.seg"
    VESTIBULE = 2, "Vestibule and canals", (0.88, 0.84, 0.75), "labyrinth.seg"
    NERVE_CANAL = 3, "Cochlear nerve canal", (0.98, 0.62, 0.16), "anatomy.seg"
    AUDITORY_CANAL = 4, "Internal auditory canal", (0.93, 0.73, 0.57), "anatomy.seg"
    AQUEDUCT = 5, "Vestibular aqueduct", (0.33, 0.74, 0.62), "anatomy.seg"
    FACIAL_CANAL = 6, "Facial canal", (0.96, 0.84, 0.19), "anatomy.seg"
    MALLEUS = 7, "Malleus", (0.95, 0.93, 0.82), "anatomy.seg"
    INCUS = 8, "Incus", (0.80, 0.72, 0.52), "anatomy.seg"
    CAROTID = 9, "Carotid canal", (0.85, 0.24, 0.20), "anatomy.seg"
    JUGULAR_BULB = 10, "Jugular bulb", (0.22, 0.36, 0.85), "anatomy.seg"
    SIGMOID_SINUS = 11, "Sigmoid sinus", (0.0, 0.59, 0.81), "anatomy.seg"
    EXTERNAL_CANAL = 12, "External canal", (0.78, 0.60, 0.78), "anatomy.seg"
    FUSED_TURNS = 13, "Fused turns", (0.60, 0.40, 0.90), None
    NEW_BONE = 14, "New bone", (0.90, 0.50, 0.50), None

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
# What each segmenter outlines.
INNER_EAR: Structures = (*LABYRINTH, Structure.NERVE_CANAL, Structure.AUDITORY_CANAL, Structure.AQUEDUCT)
INSIDE_COCHLEA: Structures = (Structure.FUSED_TURNS, Structure.NEW_BONE)
MIDDLE_EAR: Structures = (Structure.FACIAL_CANAL, Structure.MALLEUS, Structure.INCUS)
SURROUNDINGS: Structures = (
    Structure.CAROTID,
    Structure.JUGULAR_BULB,
    Structure.SIGMOID_SINUS,
    Structure.EXTERNAL_CANAL,
)
BY_VALUE = {int(structure): structure for structure in Structure}
BY_ID = {structure.id: structure for structure in Structure}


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

# The structures of `anatomy.seg`, each with the resolution in mm of the coarsest scan on which it is outlined.
COARSEST_OUTLINES = {
    **dict.fromkeys((*MIDDLE_EAR, Structure.NERVE_CANAL, Structure.AQUEDUCT), 1.0),
    **dict.fromkeys((*SURROUNDINGS, Structure.AUDITORY_CANAL), 1.5),
}
