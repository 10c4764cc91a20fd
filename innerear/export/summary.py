"""A result in a few lines of plain words."""

from ..catalogue.hazards import HAZARDS
from ..catalogue.landmarks import title
from ..catalogue.malformations import MALFORMATION_CLASSES
from ..catalogue.measurements import within
from ..findings.insertion import describe_reach
from ..findings.patterns import TITLES, rules_behind
from ..findings.verdict import asymmetries, quantity_of
from ..records.anatomy import Finding, Hazard, Measurement
from ..records.result import Ear, Result

DISCLAIMER = (
    "Research software, not a medical device. No real malformed ear has been tested, only simulated ones. 'Typical' "
    "describes the bony labyrinth: most deaf children have a normal CT, and the cochlear nerve needs MRI."
)
UNTESTED = "This is no diagnosis: no real malformed ear has been tested."
CARRIES_IDENTITY = "These files carry the patient's identity, as the scan does. They are marked as research output."
ERROR_NOTE = "Errors marked † come from simulated ears, and will be larger in patients. The others come from real ears."
CHECKLIST_NOTE = (
    "A distance alone has no published limit. Most candidates are infants, whose mastoid is still small, so no adult's "
    "range is applied. The checklist never changes the verdict."
)
UNLISTED = (
    "cochlear_lumen",
    "neck_width",
    "vestibule_forward",
    "open_angle",
    "new_bone_angle",
)  # they only feed findings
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
    if not ear.verdict:
        return ". ".join(filter(None, [headline(ear), ear.reason]))
    first = f"{headline(ear)} (score {ear.score:.2f}; normal up to {ear.threshold:.2f})"
    return "\n  ".join([first, *ear_lines(ear)])


def ear_lines(ear: Ear) -> list[str]:
    """All that is to be said of an ear after its headline, apart from its measurements."""
    lines = [ear.reason, *describe_patterns(ear), describe_evidence(ear), *map(describe_finding, ear.findings)]
    present = (HAZARDS[name].title.lower() for name, each in (ear.surgical or {}).items() if each["state"] == "present")
    lines += [describe_shares(ear), describe_corrections(ear), describe_gaps(ear)]
    lines += [f"Take care: {hazards}" if (hazards := ", ".join(present)) else ""]
    return [*filter(None, [*lines, describe_insertion(ear) if ear.insertion else ""])]


def report_text(result: Result) -> str:
    """Plain text for a hospital's own report."""
    lines = []
    for side, ear in result.ears.items():
        quantities = {name: quantity_of(name, each) for name, each in ear.measurements.items() if each["value"]}
        quantities = {name: each for name, each in quantities.items() if name not in UNLISTED}
        values = (f"{each.title} {describe_value(ear.measurements[name])}" for name, each in quantities.items())
        lines += [f"{side.capitalize()} ear: {headline(ear)}.", *ear_lines(ear)]
        lines += [f"{'; '.join(values)}.", ""] if quantities else [""]
    return "\n".join([*lines, *asymmetries(result).values(), describe_analysis(result), DISCLAIMER])


def headline(ear: Ear) -> str:
    """The verdict, and whether the scan is too coarse to rule out most classes; or else the ear's status."""
    if not ear.verdict:
        return "measured, but not scored" if ear.status == "measured" else ear.status.replace("_", " ")
    is_coarse = len(ear.not_excluded) > len(MALFORMATION_CLASSES) / 2 and not within(ear.resolution or 0, 0.6)
    return f"{ear.verdict}{', gross malformations only' * (is_coarse and ear.verdict == 'typical')}"


def describe_analysis(result: Result) -> str:
    sources = {(ear.series, ear.kernel): None for ear in result.ears.values() if ear.series is not None or ear.kernel}
    series = " and ".join(
        f"series {'without number' if n is None else n}, kernel {k or 'not stated'}" for n, k in sources
    )
    person = "Corrected by a person" if any(map(result.is_corrected, result.ears)) else "Not corrected by a person"
    parts = [result.date and f"Analysed {result.date}", series or "no DICOM series or kernel", person]
    return " · ".join(each[0].upper() + each[1:] for each in [*parts, "InnerEar, research software"] if each)


def describe_scan(result: Result) -> str:
    scan = result.scan
    text = "{} x {} x {} voxels of {:.2f} x {:.2f} x {:.2f} mm".format(*scan.size, *scan.spacing)
    text += f", slices up to {scan.slice_thickness:g} mm thick" if scan.slice_thickness else ""
    text += "".join(f"; {e.resolution:.2f} mm at the {side} ear" for side, e in result.ears.items() if e.resolution)
    model = f"{result.model['name']} ({result.model['checksum'][:12]})"
    return f"{text}. Model {model}, InnerEar {result.versions['innerear']}."


def describe_patterns(ear: Ear) -> list[str]:
    """What the findings are consistent with, then what a surgeon must know of that. Empty if they fit no class."""
    if not (rules := rules_behind(ear.patterns or [])):
        return []
    classes = (
        " or ".join(TITLES.get(name, name) for name in names)
        + ", which the findings do not tell apart" * (len(names) > 1)
        for names in rules
    )
    return [f"Consistent with: {'; '.join(classes)}", *dict.fromkeys(filter(None, rules.values())), UNTESTED]


def describe_finding(finding: Finding) -> str:
    return finding["text"] if finding["decisive"] else f"Borderline: {finding['text']}"


def describe_corrections(ear: Ear) -> str:
    if not ear.corrections or not ear.automatic:
        return ""
    own = ear.corrections
    changes = [kind for kind in ("landmarks", "calipers", "outlines") if getattr(own, kind)]
    dismissed = {name: title(name) for name in own.dismissed} | {
        each["about"]: each["text"] for each in ear.automatic.findings if each["about"] in own.dismissed
    }
    sentences = [f"A person has corrected {' and '.join(changes)}."] if changes else []
    sentences += [f"A person has dismissed: {'; '.join(dismissed.values())}."] if dismissed else []
    return " ".join(
        sentences + [f"The automatic verdict was {ear.automatic.verdict}."] * (ear.verdict != ear.automatic.verdict)
    )


def describe_hazard(hazard: Hazard) -> str:
    if hazard["state"] == "not_assessed":
        return f"Not assessed. {hazard['reason']}"
    state = {"present": "Yes", "absent": "No"}.get(hazard["state"])
    value = describe_measurement(hazard["measurement"])
    of_what = next((f" {rule.of_what}" for rule in HAZARDS.values() if rule.measurement == hazard["about"]), "")
    return f"{state} ({value}{of_what})" if state else value


def describe_insertion(ear: Ear) -> str:
    if not (path := ear.insertion):
        return ear.not_assessed.get("insertion", "")
    if not path["angle"]:
        return describe_reach(path, 0)
    end = f"The outer wall was followed for {path['wall_length'][-1]:.1f} mm, to {path['angle'][-1]:.0f}°."
    return f"{end} {path['limit'] or ''}".strip()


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
    mark = "†" * (measurement.get("error_from") == "simulation")
    text = describe_value(measurement, f" ± {measurement['error']:.1f}{mark}" if measurement["error"] else "")
    if automatic := measurement.get("automatic"):
        before = "none" if automatic["value"] is None else f"{automatic['value']:.1f}"
        return f"{text} (corrected; automatic {before})"
    return text


def describe_value(measurement: Measurement, error: str = "") -> str:
    digits, unit = 0 if measurement["unit"] in "°%" else 1, measurement["unit"]
    return f"{measurement['value']:.{digits}f}{error}{' ' * digits}{unit}"
