"""The classes of malformation that an ear's findings fit. The limits were set on simulated and carved ears."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby

from ..anatomy.axes import CANALS
from ..catalogue.malformations import MALFORMATION_CLASSES
from ..records.anatomy import Pattern
from ..records.result import Ear
from .signs import Signs

UNCLASSIFIED = "unclassified"
TITLES = {name: each.title for name, each in MALFORMATION_CLASSES.items()} | {"hypoplasia": "cochlear hypoplasia"}
# Models that cannot measure these would call a common cavity an aplasia.
NEEDED = ("cochlear_lumen", "vestibule_length", "vestibule_width", "vestibule_forward")
SIZE = ("cochlear_a", "cochlear_height", "cochlear_turns")

NO_IMPLANT = "If confirmed, this ear has no place for a cochlear implant."
OSSIFIED = "New bone can look like this too: look for the cochlea's outer wall, and ask about meningitis."
GUSHER = "An open fundus risks a gusher."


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
    # An aplasia can have the same look: bone that is less dense than the otic capsule, where the cochlea should be.
    Rule("cochlea", ("ossified_cochlea", "cochlear_aplasia"), "New bone, and under a tenth as much open duct",
         lambda s: s.is_decided_by("new_bone") and not s.value("cochlear_volume") > s.value("new_bone_volume") / 10,
         ("new_bone",), "An aplasia cannot take an implant. It has a flat promontory; ask also about meningitis."),
    Rule("cochlea", ("ossified_cochlea",), "New bone",
         lambda s: s.is_decided_by("new_bone"), ("new_bone",),
         "Ossification is acquired, and can advance: MRI shows how much of the duct still holds fluid."),
    Rule("cochlea", ("cochlear_aplasia", "hypoplasia_1"), "No cochlea",
         lambda s: s.has("cochlea"), ("cochlea",), f"An aplasia cannot take an implant. {OSSIFIED}"),
    Rule("cochlea", ("hypoplasia_1",), "A under 3.5 mm",
         lambda s: s.value("cochlear_a") < 3.5, (*SIZE, "modiolus"), OSSIFIED),
    Rule("cochlea", ("incomplete_partition_1",), "A cyst of normal size",
         lambda s: s.has("cyst") and not s.is_low("cochlear_a"), ("cyst", "modiolus"), GUSHER),
    Rule("cochlea", ("hypoplasia_2",), "A cyst or fused turns, and a small A or height",
         lambda s: s.has("cyst", "fused_turns") and s.is_low(*SIZE), (*SIZE, "cyst", "fused_turns", "modiolus")),
    Rule("cochlea", ("incomplete_partition_2",), "Fused upper turns",
         lambda s: s.has("fused_turns"), ("fused_turns", "aqueduct_midpoint", "aqueduct_operculum")),
    Rule("cochlea", ("incomplete_partition_3", "incomplete_partition_1"),
         "No modiolus, a normal A, and a nerve canal over 3 mm",
         lambda s: s.has("modiolus") and not s.is_low("cochlear_a") and s.value("nerve_canal_width") > 3,
         ("modiolus", "nerve_canal_width"), GUSHER),
    Rule("cochlea", ("hypoplasia_2", "hypoplasia_3"), "No modiolus, and a small A or height",
         lambda s: s.has("modiolus") and s.is_low(*SIZE), (*SIZE, "modiolus", "cyst")),
    Rule("cochlea", ("hypoplasia_4",), "Under 1.7 turns, and a normal A",
         lambda s: s.value("cochlear_turns") < 1.7 and not s.is_low("cochlear_a"), SIZE),
    Rule("cochlea", ("hypoplasia_3",), "Under 2 turns",
         lambda s: s.is_low("cochlear_turns"), SIZE),
    Rule("cochlea", ("hypoplasia",), "A small A or height",
         lambda s: s.is_low(*SIZE), SIZE, OSSIFIED),
    Rule("cochlea", ("incomplete_partition_3", "incomplete_partition_1"), "No modiolus",
         lambda s: s.has("modiolus"), ("modiolus",), GUSHER),
    Rule("aqueduct", ("enlarged_aqueduct",), "A wide aqueduct",
         lambda s: s.has("aqueduct_midpoint", "aqueduct_operculum"), ("aqueduct_midpoint", "aqueduct_operculum")),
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


def rules_behind(patterns: list[Pattern]) -> dict[tuple[str, ...], str]:
    """Stored patterns in the groups that their findings do not tell apart, each with its advice."""
    advice = {rule.classes: rule.advice for rule in reversed(RULES)}
    named = (each for each in patterns if each["name"] != UNCLASSIFIED)
    groups = (tuple(each["name"] for each in own) for _, own in groupby(named, lambda each: each["evidence"]))
    return {names: advice.get(names, "") for names in groups}
