"""A result in a few lines of plain words."""

from ..catalogue.malformations import MALFORMATION_CLASSES
from ..catalogue.measurements import within
from ..findings.patterns import TITLES, fitting_rules
from ..findings.verdict import asymmetries
from ..records.anatomy import Measurement
from ..records.result import Ear, Result

DISCLAIMER = (
    "Research software, not a medical device. No real malformed ear has been tested, only simulated ones. 'Typical' "
    "describes the bony labyrinth: most deaf children have a normal CT, and the cochlear nerve needs MRI."
)
UNTESTED = "This is no diagnosis: no real malformed ear has been tested."
EVIDENCE = {
    ("score",): "Decided by the score alone.",
    ("findings",): "Decided by the findings; the score is within the normal range.",
    ("score", "findings"): "Decided by the score and by the findings.",
}


def summarise(result: Result) -> str:
    lines = [f"{side.capitalize()} ear{_source(ear)}: {_describe(ear)}" for side, ear in result.ears.items()]
    if head := result.head:
        fitted = " (fitted to the landmarks that were found)" if head.pose_method == "rigid_fit" else ""
        lines.insert(0, f"Head: yaw {head.yaw:.1f}, roll {head.roll:.1f}, pitch {head.pitch:.1f} degrees{fitted}")
    lines += asymmetries(result).values()
    if any(ear.verdict for ear in result.ears.values()):
        lines.append(DISCLAIMER)
    return "\n".join(lines)


def _source(ear: Ear) -> str:
    return "" if ear.series is None else f" (series {ear.series})"


def _describe(ear: Ear) -> str:
    if ear.status == "not_assessable":
        return f"not assessable. {ear.reason}"
    if ear.status == "measured":
        return f"measured, but not scored. {ear.reason}"
    if ear.status == "located":
        return "located"
    lines = [f"{headline(ear)} (score {ear.score:.2f}; normal up to {ear.threshold:.2f})"]
    lines += [*describe_patterns(ear), describe_evidence(ear)]
    lines += [each["text"] if each["decisive"] else f"Borderline: {each['text']}" for each in ear.findings]
    return "\n  ".join(filter(None, [*lines, describe_shares(ear), describe_gaps(ear)]))


def headline(ear: Ear) -> str:
    """The verdict of a scored ear, and whether its scan is too coarse to rule out most classes."""
    is_coarse = len(ear.not_excluded) > len(MALFORMATION_CLASSES) / 2 and not within(ear.resolution or 0, 0.6)
    return f"{ear.verdict}{', gross malformations only' * (is_coarse and ear.verdict == 'typical')}"


def describe_patterns(ear: Ear) -> list[str]:
    """What the findings are consistent with, then what a surgeon must know of that. Empty if they fit no class."""
    if not ear.patterns or not (rules := fitting_rules(ear)):
        return []
    classes = (
        " or ".join(TITLES[name] for name in rule.classes)
        + ", which the findings do not tell apart" * (len(rule.classes) > 1)
        for rule in rules
    )
    return [f"Consistent with: {'; '.join(classes)}", *(rule.advice for rule in rules if rule.advice), UNTESTED]


def describe_shares(ear: Ear) -> str:
    shares = (f"{name} {share:.0%}" for name, share in list(ear.shares.items())[:3])
    return f"The score is mostly from: {', '.join(shares)}" if "score" in ear.decided_by else ""


def describe_evidence(ear: Ear) -> str:
    return EVIDENCE.get(tuple(ear.decided_by), "")


def describe_gaps(ear: Ear) -> str:
    return f"At {ear.resolution:.1f} mm, not ruled out: {', '.join(ear.not_excluded)}" if ear.not_excluded else ""


def describe_measurement(measurement: Measurement | None) -> str:
    if not measurement or measurement["value"] is None:
        return (measurement and measurement["reason"]) or ""
    text = f"{measurement['value']:.1f} ± {measurement['error']:.1f} {measurement['unit']}"
    automatic = measurement.get("automatic")
    return f"{text} (corrected; automatic {automatic['value']:.1f})" if automatic else text
