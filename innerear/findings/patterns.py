"""The classes of malformation that an ear's findings fit. The limits were set on simulated ears."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby

from ..anatomy.axes import CANALS
from ..catalogue.malformations import MALFORMATION_CLASSES
from ..catalogue.measurements import QUANTITIES
from ..records.anatomy import Pattern
from ..records.result import Ear

UNCLASSIFIED = "unclassified"
TITLES = {name: each.title for name, each in MALFORMATION_CLASSES.items()} | {"hypoplasia": "cochlear hypoplasia"}
# Models that cannot measure these would call a common cavity an aplasia.
NEEDED = ("cochlear_lumen", "vestibule_length", "vestibule_width", "vestibule_forward")
SIZE = ("cochlear_a", "cochlear_height", "cochlear_turns")

NO_IMPLANT = "If confirmed, this ear has no place for a cochlear implant."
OSSIFIED = "New bone is not told from a cochlea that never formed: look for the outer wall, and ask about meningitis."
GUSHER = "An open fundus risks a gusher."


@dataclass(frozen=True)
class Signs:
    ear: Ear

    def has(self, *abouts: str) -> bool:
        """Whether there is a finding about any of them."""
        return any(finding["about"] in abouts for finding in self.ear.findings)

    def value(self, name: str) -> float:
        """NaN if it was not measured, so that no comparison holds."""
        value = self.ear.measurements[name]["value"] if name in self.ear.measurements else None
        return math.nan if value is None else value

    def is_low(self, *names: str) -> bool:
        return any(self.value(name) < (QUANTITIES[name].low or 0) for name in names)


@dataclass(frozen=True)
class Rule:
    part: str  # only the first rule that fits counts for a part
    classes: tuple[str, ...]  # the likeliest first; several if the findings do not tell them apart
    when: str  # `fits` in words
    fits: Callable[[Signs], bool]
    evidence: tuple[str, ...]  # what the findings that show it are about
    advice: str = ""


# fmt: off
RULES = (
    Rule("labyrinth", ("labyrinthine_aplasia",), "No cochlea and no vestibule",
         lambda s: s.has("cochlea") and s.has("vestibule"),
         ("cochlea", "vestibule", *CANALS, "auditory_canal"), NO_IMPLANT),
    Rule("labyrinth", ("rudimentary_otocyst",), "One small cyst",
         lambda s: s.has("otocyst"), ("otocyst", *CANALS, "auditory_canal"), NO_IMPLANT),
    Rule("labyrinth", ("common_cavity",), "One cavity",
         lambda s: s.has("cavity"), ("cavity", *CANALS),
         "Unlike an aplasia, a common cavity can take an implant. Check the nerve on MRI."),
    Rule("cochlea", ("cochlear_aplasia", "ossified_cochlea", "hypoplasia_1"), "No cochlea",
         lambda s: s.has("cochlea"), ("cochlea",), f"An aplasia cannot take an implant. {OSSIFIED}"),
    Rule("cochlea", ("hypoplasia_1", "ossified_cochlea"), "A under 3 mm",
         lambda s: s.value("cochlear_a") < 3, (*SIZE, "modiolus"), OSSIFIED),
    Rule("cochlea", ("ossified_cochlea", "hypoplasia"), "A under 5.5 mm",
         lambda s: s.value("cochlear_a") < 5.5, SIZE, OSSIFIED),
    Rule("cochlea", ("incomplete_partition_1",), "A cyst of normal size",
         lambda s: s.has("cyst") and not s.is_low("cochlear_a"), ("cyst", "modiolus"), GUSHER),
    Rule("cochlea", ("incomplete_partition_3",), "No modiolus, a normal A, and a nerve canal over 3 mm",
         lambda s: s.has("modiolus") and not s.is_low("cochlear_a") and s.value("nerve_canal_width") > 3,
         ("modiolus", "nerve_canal_width"), GUSHER),
    Rule("cochlea", ("hypoplasia_2", "hypoplasia_3"), "No modiolus, and a small A or height",
         lambda s: s.has("modiolus") and s.is_low(*SIZE), (*SIZE, "modiolus", "cyst")),
    Rule("cochlea", ("hypoplasia_4",), "Under 1.7 turns, and a normal A",
         lambda s: s.value("cochlear_turns") < 1.7 and not s.is_low("cochlear_a"), SIZE),
    Rule("cochlea", ("hypoplasia_3",), "Under 2 turns",
         lambda s: s.is_low("cochlear_turns"), SIZE),
    Rule("cochlea", ("hypoplasia", "ossified_cochlea"), "A small A or height",
         lambda s: s.is_low(*SIZE), SIZE, OSSIFIED),
    Rule("cochlea", ("incomplete_partition_3", "incomplete_partition_1"), "No modiolus",
         lambda s: s.has("modiolus"), ("modiolus",), GUSHER),
    Rule("aqueduct", ("enlarged_aqueduct",), "A wide aqueduct",
         lambda s: s.has("aqueduct_midpoint", "aqueduct_operculum"), ("aqueduct_midpoint", "aqueduct_operculum"),
         "Incomplete partition II often comes with a wide aqueduct, and is not recognised: look at the upper turns."),
    Rule("nerve", ("narrow_aperture",), "A narrow nerve canal",
         lambda s: s.is_low("nerve_canal_width"), ("nerve_canal_width", "auditory_canal_width"),
         "A narrow nerve canal calls for MRI of the cochlear nerve."),
    Rule("canals", ("dysplastic_canals",), "A small bone island",
         lambda s: s.has("bone_island"), ("bone_island", *CANALS)),
    Rule("canals", ("absent_canals",), "A canal is not found",
         lambda s: s.has(*CANALS), CANALS),
)
# fmt: on


def fitting_rules(ear: Ear) -> list[Rule]:
    """At most one for each part, and none for a typical ear."""
    decisive = {finding["about"] for finding in ear.findings if finding["decisive"]}
    # Normal ears have borderline values too, so those name a class only if the score agrees.
    fitting = [r for r in RULES if r.fits(Signs(ear)) and (decisive & {*r.evidence} or "score" in ear.decided_by)]
    firsts = [next(rules) for _, rules in groupby(fitting, lambda rule: rule.part)]
    return firsts[:1] if firsts and firsts[0].part == "labyrinth" else firsts


def find_patterns(ear: Ear) -> list[Pattern]:
    """Of an ear that has its findings and verdict."""
    patterns = [
        Pattern(name=name, evidence=[each["about"] for each in ear.findings if each["about"] in rule.evidence])
        for rule in fitting_rules(ear)
        for name in rule.classes
    ]
    return patterns or [Pattern(name=UNCLASSIFIED, evidence=[])] * (ear.verdict == "atypical")
