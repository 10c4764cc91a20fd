"""What is measured, what is normal, and what each measurement needs. `anatomy/calipers.py` has the code."""

from dataclasses import KW_ONLY, dataclass

from .structures import Structure, Structures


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
    low: float | None = None  # the published limits of normal
    high: float | None = None
    source: str | None = None
    high_decides: bool = True  # whether a value above `high` makes the ear atypical
    symmetric: bool = True  # whether a difference between the sides is worth a mention
    plane: str | None = None  # the standard plane that shows its calipers best
    tag: str = ""  # the letter beside its calipers in the report

    @property
    def normal(self) -> str | None:
        if self.low is None:
            return None if self.high is None else f"under {self.high:g}"
        return f"over {self.low:g}" if self.high is None else f"{self.low:g} to {self.high:g}"


D_ARCO = "D'Arco 2017"
COCHLEA, VESTIBULE = (Structure.COCHLEA,), (Structure.VESTIBULE,)
ROUND_WINDOW = ("round_window_anterior", "round_window_posterior")

# fmt: off
QUANTITIES = {
    "cochlear_a": Quantity(
        "Cochlear A", "From the round window through the modiolus to the far wall, in the cochlear view",
        structures=COCHLEA, landmarks=ROUND_WINDOW, low=7.9, high=10.8, source="Escudé 2006",
        plane="cochlear_view", tag="A",
    ),
    "cochlear_b": Quantity(
        "Cochlear B", "Across A",
        structures=COCHLEA, landmarks=ROUND_WINDOW, plane="cochlear_view", tag="B",
    ),
    "cochlear_height": Quantity(
        "Cochlear height", "The longest upright line in the coronal plane",
        structures=COCHLEA, low=4.3, source=D_ARCO, plane="coronal", tag="H",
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
    "bone_island": Quantity(
        "Lateral canal's bone island", "The greatest diameter of the bone inside the lateral canal",
        coarsest=1.0, structures=VESTIBULE, low=3, source=D_ARCO, plane="axial", tag="I",
    ),
    "nerve_canal_width": Quantity(
        "Cochlear nerve canal", "Wall to wall, halfway along, in the mid-modiolar plane",
        coarsest=0.6, structures=(*COCHLEA, Structure.NERVE_CANAL, Structure.AUDITORY_CANAL),
        in_part=(Structure.AUDITORY_CANAL,), landmarks=("nerve_canal_anterior", "nerve_canal_posterior"),
        low=1.4, high=2.5, source=D_ARCO,
        high_decides=False, plane="mid_modiolar", tag="N",
    ),
    "auditory_canal_width": Quantity(
        "Internal auditory canal", "Front to back, 5 mm from the fundus",
        structures=(Structure.AUDITORY_CANAL,), low=2, source="Tahir 2017", plane="axial", tag="C",
    ),
    "aqueduct_midpoint": Quantity(
        "Vestibular aqueduct, midpoint", "Across the slit, halfway from the vestibule to its opening",
        coarsest=1.0, structures=(Structure.AQUEDUCT,), high=0.9, source=D_ARCO, plane="axial", tag="M",
    ),
    "aqueduct_operculum": Quantity(
        "Vestibular aqueduct, operculum", "Across the slit, at its widest near the opening",
        coarsest=1.0, structures=(Structure.AQUEDUCT,), high=1.9, source=D_ARCO, plane="axial", tag="O",
    ),
    "bulb_to_round_window": Quantity(
        "Jugular bulb to round window", "From the bulb's landmark to the middle of the window",
        coarsest=1.0, structures=COCHLEA, landmarks=("jugular_bulb", *ROUND_WINDOW), symmetric=False,
    ),
    "carotid_to_cochlea": Quantity(
        "Carotid to cochlea", "From the artery's landmark to the cochlea's nearest wall",
        coarsest=1.0, structures=COCHLEA, landmarks=("carotid_artery",), symmetric=False,
    ),
    "sinus_to_external_canal": Quantity(
        "Sigmoid sinus to ear canal", "Between their two landmarks",
        landmarks=("sigmoid_sinus", "external_canal"), symmetric=False,
    ),
}
# fmt: on


def within(resolution: float, coarsest: float) -> bool:
    """Whether a scan is fine enough. The common 0.625 mm slice counts as 0.6."""
    return resolution <= coarsest + 0.03


def duct_length(cochlear_a: float) -> float:
    """Along the organ of Corti (Alexiades et al. 2015)."""
    return 4.16 * cochlear_a - 4
