"""What is measured, what is normal, and what each measurement needs. `anatomy/` has the code."""

from dataclasses import KW_ONLY, dataclass
from functools import partial

from .structures import INSIDE_COCHLEA, LABYRINTH, Structure, Structures


@dataclass(frozen=True)
class Quantity:
    title: str
    definition: str
    _: KW_ONLY
    unit: str = "mm"
    coarsest: float = 1.5  # mm; the resolution of the coarsest scan on which it is measured
    structures: Structures = ()  # what the segmenter must outline
    in_part: Structures = ()  # those of them that a crop may cut off
    landmarks: tuple[str, ...] = ()  # what the ear agents must find, beyond the labyrinth set
    follows: Structures = ()  # other outlines that it uses where they are there
    stand_ins: tuple[str, ...] = ()  # landmarks that take an outline's place once a person has moved them
    has_truth: bool = True  # False if it is read from grey values, so that no outline can give its error
    is_surgical: bool = False  # it is shown in the checklist
    low: float | None = None  # the published limits of normal
    high: float | None = None
    source: str | None = None
    high_needs: str | None = None  # a value above `high` is a finding only where this part is absent
    symmetric: bool = True  # whether a difference between the sides is worth a mention
    plane: str | None = None  # the standard plane that shows its calipers best

    @property
    def normal(self) -> str | None:
        if self.low is None:
            return None if self.high is None else f"under {self.high:g}"
        return f"over {self.low:g}" if self.high is None else f"{self.low:g} to {self.high:g}"


D_ARCO = "D'Arco 2017"
COCHLEA, VESTIBULE, FACIAL = (Structure.COCHLEA,), (Structure.VESTIBULE,), (Structure.FACIAL_CANAL,)
ROUND_WINDOW = ("round_window_anterior", "round_window_posterior")
_surgical = partial(Quantity, is_surgical=True, symmetric=False, plane="axial")

# fmt: off
QUANTITIES = {
    "cochlear_a": Quantity(
        "Cochlear A", "From the round window through the modiolus to the far wall, in the cochlear view",
        structures=COCHLEA, landmarks=ROUND_WINDOW, low=7.9, high=10.8, source="Escudé 2006",
        plane="cochlear_view",
    ),
    "cochlear_b": Quantity(
        "Cochlear B", "Across A",
        structures=COCHLEA, landmarks=ROUND_WINDOW, plane="cochlear_view",
    ),
    "cochlear_height": Quantity(
        "Cochlear height", "The longest upright line in the coronal plane",
        structures=COCHLEA, low=4.3, source=D_ARCO, plane="coronal",
    ),
    "cochlear_turns": Quantity(
        "Cochlear turns", "The outer wall, followed from the round window for as long as it climbs",
        unit="turns", coarsest=0.6, structures=COCHLEA, landmarks=ROUND_WINDOW, low=2,
        source="Sennaroglu and Bajin 2017",
    ),
    "cochlear_volume": Quantity(
        "Cochlear volume", "Of the cochlea's segment",
        unit="mm³", structures=COCHLEA,
    ),
    "cochlear_lumen": Quantity(
        "Cochlea's widest lumen", "The diameter of the largest ball that fits into it",
        coarsest=1.0, structures=COCHLEA, symmetric=False,
    ),
    "fused_volume": Quantity(
        "Fused turns", "The volume of the part of the cochlea that has no septa",
        unit="mm³", coarsest=1.0, structures=(Structure.FUSED_TURNS,), symmetric=False, plane="mid_modiolar",
    ),
    "new_bone_volume": Quantity(
        "New bone", "The volume of the duct that bone fills, within a normal outer wall",
        unit="mm³", structures=(Structure.NEW_BONE,), symmetric=False, plane="cochlear_view",
    ),
    "new_bone_angle": Quantity(
        "New bone, reach", "How far around the basal turn it goes, from the round window",
        unit="°", coarsest=1.0, structures=(Structure.NEW_BONE,), symmetric=False, plane="cochlear_view",
    ),
    "open_angle": Quantity(
        "Open duct", "From the round window to where new bone or fused turns begin",
        unit="°", structures=INSIDE_COCHLEA, symmetric=False, plane="cochlear_view",
    ),
    "duct_length": Quantity(
        "Duct length, from A",
        "4.16 A - 4, along the organ of Corti (Alexiades 2015); only for a spiral of normal height and turns",
        structures=COCHLEA, landmarks=ROUND_WINDOW,
    ),
    "vestibular_volume": Quantity(
        "Vestibule and canals", "The volume of their segment",
        unit="mm³", structures=VESTIBULE,
    ),
    "vestibule_length": Quantity(
        "Vestibule, length", "Along its longest axis, without the canals",
        structures=VESTIBULE, in_part=VESTIBULE, symmetric=False,
    ),
    "vestibule_width": Quantity(
        "Vestibule, width", "The diameter of the largest ball that fits into it",
        structures=VESTIBULE, in_part=VESTIBULE,
    ),
    "vestibule_forward": Quantity(
        "Vestibule, forward reach", "How far it reaches in front of the auditory canal's back wall",
        structures=(*VESTIBULE, Structure.AUDITORY_CANAL), in_part=VESTIBULE, symmetric=False,
    ),
    "neck_width": Quantity(
        "Cochlea's opening into the vestibule", "The diameter of the largest ball that fits where they meet",
        structures=LABYRINTH, in_part=VESTIBULE, symmetric=False,
    ),
    "bone_island": Quantity(
        "Lateral canal's bone island", "The greatest diameter of the bone inside the lateral canal",
        coarsest=1.0, structures=VESTIBULE, low=3, source=D_ARCO, plane="axial",
    ),
    "nerve_canal_width": Quantity(
        "Cochlear nerve canal", "Wall to wall, halfway along, in the mid-modiolar plane",
        coarsest=0.6, structures=(*COCHLEA, Structure.NERVE_CANAL, Structure.AUDITORY_CANAL),
        in_part=(Structure.AUDITORY_CANAL,), landmarks=("nerve_canal_anterior", "nerve_canal_posterior"),
        low=1.4, high=2.5, source=D_ARCO,
        high_needs="modiolus", plane="mid_modiolar",
    ),
    "auditory_canal_width": Quantity(
        "Internal auditory canal", "Front to back, 5 mm from the fundus",
        structures=(Structure.AUDITORY_CANAL,), low=2, source="Tahir 2017", plane="axial",
    ),
    "aqueduct_midpoint": Quantity(
        "Vestibular aqueduct, midpoint", "Across the slit, halfway from the vestibule to its opening",
        coarsest=1.0, structures=(Structure.AQUEDUCT,), high=0.9, source=D_ARCO, plane="axial",
    ),
    "aqueduct_operculum": Quantity(
        "Vestibular aqueduct, operculum", "Across the slit, at its widest near the opening",
        coarsest=1.0, structures=(Structure.AQUEDUCT,), high=1.9, source=D_ARCO, plane="axial",
    ),
    "facial_displacement": _surgical(
        "Facial canal from its usual course", "The largest offset of its middle, from the fundus to the second genu",
        coarsest=1.0, structures=FACIAL,
    ),
    "facial_to_round_window": _surgical(
        "Facial canal to round window", "From its nearest wall to the middle of the window",
        coarsest=1.0, structures=FACIAL, follows=LABYRINTH, landmarks=ROUND_WINDOW,
    ),
    "facial_to_cochlea": _surgical(
        "Facial canal to cochlea", "The least gap between their walls",
        coarsest=1.0, structures=FACIAL, follows=LABYRINTH, plane="coronal",
    ),
    "facial_recess": _surgical(
        "Facial canal to ear canal",
        "The least gap at the round window's level. The chorda tympani, which CT rarely shows, runs within it.",
        coarsest=1.0, structures=(*FACIAL, Structure.EXTERNAL_CANAL), landmarks=ROUND_WINDOW,
    ),
    "bulb_to_round_window": _surgical(
        "Jugular bulb to round window", "From the bulb's nearest wall to the middle of the window",
        coarsest=1.0, follows=(Structure.JUGULAR_BULB,), landmarks=ROUND_WINDOW, stand_ins=("jugular_bulb",),
        plane="coronal",
    ),
    "bulb_height": _surgical(
        "Jugular bulb's top above the cochlea's floor", "Upright in the head; negative if it stays below",
        structures=(Structure.JUGULAR_BULB,), follows=LABYRINTH, plane="coronal",
    ),
    "bulb_cover": _surgical(
        "Bone over the jugular bulb", "At its thinnest towards the middle ear, as mm of dense bone",
        structures=(Structure.JUGULAR_BULB,), has_truth=False, plane="coronal",
    ),
    "carotid_to_cochlea": _surgical(
        "Carotid to cochlea", "The least gap between their walls",
        coarsest=1.0, follows=(*LABYRINTH, Structure.CAROTID), stand_ins=("carotid_artery",), plane="coronal",
    ),
    "sinus_to_external_canal": _surgical(
        "Sigmoid sinus to ear canal", "The least gap between their walls",
        follows=(Structure.SIGMOID_SINUS, Structure.EXTERNAL_CANAL), stand_ins=("sigmoid_sinus", "external_canal"),
    ),
    "middle_ear_air": _surgical(
        "Air in the middle ear", "Its share of the space within 2.5 mm of the malleus's handle",
        unit="%", structures=(Structure.MALLEUS,), has_truth=False,
    ),
    "mastoid_air": _surgical(
        "Air in the antrum", "Its share of the space within 3.5 mm of the antrum's usual centre",
        unit="%", has_truth=False,
    ),
    "round_window_bone": _surgical(
        "Bone across the round window", "At its thinnest, as mm of dense bone",
        coarsest=1.0, landmarks=ROUND_WINDOW, has_truth=False,
    ),
    "superior_canal_cover": _surgical(
        "Bone over the superior canal", "At its thinnest over the top of the arc, as mm of dense bone",
        coarsest=1.0, structures=VESTIBULE, has_truth=False, plane="poschl",
    ),
}
# fmt: on
WIDEST_NECK = 4.0  # mm; normal ears have under 2.5, and a dilated vestibule adds about 1
# These need the open duct of a cochlea. New bone makes it smaller than the cochlea is, and a cavity has none.
NEED_OPEN_DUCT = (
    "cochlear_a",
    "cochlear_b",
    "cochlear_height",
    "cochlear_turns",
    "cochlear_lumen",
    "duct_length",
    "nerve_canal_width",
)


def within(resolution: float, coarsest: float) -> bool:
    """Whether a scan is fine enough. The common 0.625 mm slice counts as 0.6."""
    return resolution <= coarsest + 0.03


def duct_length(cochlear_a: float) -> float:
    """Along the organ of Corti (Alexiades et al. 2015)."""
    return 4.16 * cochlear_a - 4
