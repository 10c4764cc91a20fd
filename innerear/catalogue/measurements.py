"""What is measured, what is normal, and how fine a scan each measurement needs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Quantity:
    title: str
    unit: str
    coarsest: float  # mm of resolution
    low: float | None = None  # the published limits of normal
    high: float | None = None
    source: str | None = None
    high_decides: bool = True  # whether a value above `high` makes the ear atypical
    plane: str | None = None  # the standard plane that shows its calipers best

    @property
    def normal(self) -> str | None:
        if self.low is None:
            return None if self.high is None else f"under {self.high:g}"
        return f"over {self.low:g}" if self.high is None else f"{self.low:g} to {self.high:g}"


D_ARCO = "D'Arco 2017"
QUANTITIES = {
    "cochlear_a": Quantity("Cochlear A", "mm", 1.5, 7.9, 10.8, "Escudé 2006", plane="cochlear_view"),
    "cochlear_b": Quantity("Cochlear B", "mm", 1.5, low=5.4, source=D_ARCO, plane="cochlear_view"),
    "cochlear_height": Quantity("Cochlear height", "mm", 1.5, low=4.3, source=D_ARCO, plane="coronal"),
    "cochlear_turns": Quantity("Cochlear turns", "turns", 0.6, low=2, source="Sennaroglu and Bajin 2017"),
    "cochlear_volume": Quantity("Cochlear volume", "mm³", 1.5),
    "duct_length": Quantity("Duct length, from A", "mm", 1.5),
    "vestibular_volume": Quantity("Vestibule and canals", "mm³", 1.5),
    "bone_island": Quantity("Lateral canal's bone island", "mm", 1.0, low=3, source=D_ARCO, plane="axial"),
    "nerve_canal_width": Quantity(
        "Cochlear nerve canal", "mm", 0.6, 1.4, 2.5, D_ARCO, high_decides=False, plane="mid_modiolar"
    ),
    "auditory_canal_width": Quantity("Internal auditory canal", "mm", 1.5, low=2, source="Tahir 2017", plane="axial"),
    "aqueduct_midpoint": Quantity("Vestibular aqueduct, midpoint", "mm", 1.0, high=0.9, source=D_ARCO, plane="axial"),
    "aqueduct_operculum": Quantity("Vestibular aqueduct, operculum", "mm", 1.0, high=1.9, source=D_ARCO, plane="axial"),
    "bulb_to_round_window": Quantity("Jugular bulb to round window", "mm", 1.0),
    "carotid_to_cochlea": Quantity("Carotid to cochlea", "mm", 1.0),
    "sinus_to_external_canal": Quantity("Sigmoid sinus to ear canal", "mm", 1.5),
}

# Each structure that can be missing: the finding, and the coarsest scan that is sure to show it.
ABSENCES = {
    "cochlea": ("No cochlea found", 1.5),
    "modiolus": ("No modiolus found, or only a trace", 0.6),
    "vestibule": ("No vestibule found", 1.5),
    "lateral_canal": ("No lateral semicircular canal found in its usual place", 1.0),
    "superior_canal": ("No superior semicircular canal found in its usual place", 1.0),
    "posterior_canal": ("No posterior semicircular canal found in its usual place", 1.0),
    "auditory_canal": ("No internal auditory canal found", 1.5),
}


def within(resolution: float, coarsest: float) -> bool:
    """The common 0.625 mm slice counts as 0.6."""
    return resolution <= coarsest + 0.03


def duct_length(cochlear_a: float) -> float:
    """Along the organ of Corti (Alexiades et al. 2015)."""
    return 4.16 * cochlear_a - 4
