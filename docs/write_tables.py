"""Fills the manual's tables from those in the code: python3 run tables"""

import re
from pathlib import Path

from innerear_training.stages import STAGES

from innerear.bundle.files import load_bundle
from innerear.catalogue.hazards import HAZARDS
from innerear.catalogue.malformations import MALFORMATION_CLASSES
from innerear.catalogue.measurements import QUANTITIES, within
from innerear.catalogue.structures import ABSENCES, COARSEST_OUTLINES, Structure
from innerear.findings.patterns import RULES

ACCURACY = load_bundle().accuracy
THICKNESSES = [f"Up to {each} mm" for each in ACCURACY.thicknesses]


def errors(name: str) -> list[str]:
    """Blank where the scan is too coarse for the measurement."""
    pairs = zip(ACCURACY.errors[name], ACCURACY.thicknesses, strict=True)
    return [f"{error:.2f}" * within(thickness, QUANTITIES[name].coarsest) for error, thickness in pairs]


# Each is written between <!-- NAME --> and <!-- /NAME -->. The first row is the header.
TABLES = {
    "measurements": [
        ("Name", "Is", "Unit", "Normal", "Needs, mm"),
        *(
            (f"`{name}`", q.definition, q.unit, f"{q.normal} ({q.source})" if q.normal else "", f"{q.coarsest:.1f}")
            for name, q in QUANTITIES.items()
        ),
    ],
    "structures": [
        ("Segment ID", "Is", "Label", "Stored in", "Needs, mm"),
        *(
            (
                f"`{s.id}`",
                s.title,
                f"{s:d}",
                f"`{s.image}.nrrd`" if s.image else "Only measured",
                str(COARSEST_OUTLINES.get(s, "")),
            )
            for s in Structure
            if s
        ),
    ],
    "hazards": [
        ("Name", "Measurement", "Present when"),
        *(
            (
                f"`{name}`",
                f"`{rule.measurement}`",
                f"{rule.sign.capitalize()}, in a scan of {rule.coarsest} mm or finer" if rule.sign else "",
            )
            for name, rule in HAZARDS.items()
        ),
    ],
    "absences": [
        ("Name", "Finding", "Needs, mm"),
        *((f"`{name}`", each.finding, f"{each.coarsest:.1f}") for name, each in ABSENCES.items()),
    ],
    "patterns": [
        ("Part", "Findings", "Classes"),
        *((rule.part, rule.when, ", ".join(f"`{name}`" for name in rule.classes)) for rule in RULES),
    ],
    "malformations": [
        ("Name", "Class", "From mildest to worst"),
        *((f"`{name}`", each.title, each.simulated) for name, each in MALFORMATION_CLASSES.items()),
    ],
    "sensitivities": [
        ("`atypical`", *THICKNESSES),
        *(
            (MALFORMATION_CLASSES[name].title, *(f"{share:.0%}" for share in shares))
            for name, shares in ACCURACY.sensitivities.items()
        ),
    ],
    "errors": [
        ("Expected error", *THICKNESSES, "From"),
        *(
            (f"`{name}`", *errors(name), "Specimens" if name in ACCURACY.from_specimens else "Simulation")
            for name in ACCURACY.errors
        ),
    ],
    "stages": [
        ("Stage", "Trains", "From cases with", "Then measures anew"),
        *((f"`{stage.name}`", stage.trains, stage.needs, ", ".join(stage.makes_stale)) for stage in STAGES),
    ],
}


def with_tables(page: str) -> str:
    def table(marked: re.Match[str]) -> str:
        header, *rows = (f"| {' | '.join(row)} |" for row in TABLES[marked[1]])
        rule = "|---" * len(TABLES[marked[1]][0]) + "|"
        return "\n".join([f"<!-- {marked[1]} -->", "", header, rule, *rows, "", f"<!-- /{marked[1]} -->"])

    return re.sub(r"<!-- (\w+) -->.*?<!-- /\1 -->", table, page, flags=re.DOTALL)


if __name__ == "__main__":
    for path in Path(__file__).parent.glob("*.md"):
        path.write_text(with_tables(path.read_text(encoding="utf-8")), encoding="utf-8")
