from dataclasses import replace

import pytest

from innerear.anatomy.axes import CANALS
from innerear.anatomy.survey import unmeasured, withhold_meaningless
from innerear.batch.summary_table import result_rows
from innerear.export.report import report_html
from innerear.export.summary import describe_patterns, headline, summarise
from innerear.findings.corrected import corrected
from innerear.findings.patterns import RULES, TITLES
from innerear.findings.verdict import interpreted
from innerear.records.corrections import Corrections
from innerear.records.result import Ear

NORMAL = {
    "cochlear_a": 9.2,
    "cochlear_height": 5.2,
    "cochlear_turns": 2.6,
    "cochlear_lumen": 2.2,
    "cochlear_volume": 90,
    "duct_length": 34,
    "vestibule_length": 6.4,
    "vestibule_width": 3.1,
    "vestibule_forward": 2.6,
    "nerve_canal_width": 2.1,
    "aqueduct_midpoint": 0.5,
}


def judged(absent=(), score=0.5, not_excluded=(), **values):
    measurements = {
        name: unmeasured(name, None) | {"value": value, "error": 0.15, "ends": [[0, 0, 0], [1, 0, 0]]}
        for name, value in (NORMAL | values).items()
        if not ("cochlea" in absent and name.startswith(("cochlear", "nerve", "duct")))
    }
    ear = Ear("scored", score=score, threshold=1, resolution=0.5, measurements=measurements, absent=list(absent))
    return interpreted(replace(ear, patterns=[], not_excluded=list(not_excluded)))


def names(ear):
    return [each["name"] for each in ear.patterns]


@pytest.mark.parametrize(
    ("ear", "expected"),
    [
        (judged(), []),
        (judged(cochlear_height=4.2), []),
        (judged(score=2), ["unclassified"]),
        (judged(["cochlea", "vestibule", *CANALS], vestibule_length=None), ["labyrinthine_aplasia"]),
        (judged(["cochlea", "auditory_canal"], vestibule_length=4, vestibule_forward=None), ["rudimentary_otocyst"]),
        (judged(["cochlea", *CANALS], vestibule_length=10, vestibule_width=6, vestibule_forward=7), ["common_cavity"]),
        (
            judged(["cochlea"], vestibule_length=8, vestibule_width=4.5),
            ["cochlear_aplasia", "hypoplasia_1"],
        ),
        (judged(["modiolus"], cochlear_lumen=3.7, nerve_canal_width=3.3), ["incomplete_partition_1"]),
        (judged(["modiolus"], nerve_canal_width=3.7), ["incomplete_partition_3", "incomplete_partition_1"]),
        (judged(cochlear_turns=1.2, nerve_canal_width=0.5), ["hypoplasia_4", "narrow_aperture"]),
        (judged(aqueduct_midpoint=3.2, cochlear_height=4.2), ["enlarged_aqueduct"]),
        (judged(fused_volume=30, aqueduct_midpoint=3.2), ["incomplete_partition_2", "enlarged_aqueduct"]),
        (judged(fused_volume=30, cochlear_a=6), ["hypoplasia_2"]),
        (judged(fused_volume=80), ["incomplete_partition_1"]),
        (judged(["cochlea"], new_bone_volume=80), ["ossified_cochlea", "cochlear_aplasia"]),
        (judged(cochlear_volume=40, new_bone_volume=50), ["ossified_cochlea"]),
        (judged(cochlear_a=11.5), ["unclassified"]),
    ],
)
def test_findings_give_their_classes(ear, expected):
    assert names(ear) == expected


def test_every_rule_names_known_classes():
    assert {name for rule in RULES for name in rule.classes} <= TITLES.keys()


def test_a_common_cavity_is_not_described_as_an_aplasia():
    ear = judged(["cochlea"], vestibule_length=10.2, vestibule_width=6.6, vestibule_forward=7)
    assert ear.decisive_findings == ["Cochlea and vestibule form one cavity, 10 x 7 mm"]
    assert "can take an implant" in describe_patterns(ear)[1] and "no real malformed ear" in describe_patterns(ear)[-1]


def test_new_bone_says_how_far_it_goes():
    ear = judged(["modiolus"], new_bone_volume=25, new_bone_angle=118, open_angle=0)
    assert ear.decisive_findings == ["New bone fills the basal turn up to 120°"]


def test_a_named_class_is_not_also_listed_as_not_ruled_out_until_a_correction_drops_it():
    ear = judged(aqueduct_midpoint=3.2, not_excluded=["enlarged vestibular aqueduct", "cochlear hypoplasia II"])
    assert ear.not_excluded == ["cochlear hypoplasia II"]
    narrow = corrected(ear, Corrections({"aqueduct_midpoint": [[0, 0, 0], [0.5, 0, 0]]}))
    assert (narrow.patterns, len(narrow.not_excluded)) == ([], 2)


def test_a_cochlea_that_lacks_turns_gets_no_duct_length():
    def duct(**values):
        return withhold_meaningless(judged(**values).measurements)["duct_length"]["value"]

    assert (duct(), duct(cochlear_turns=1.0), duct(cochlear_height=3.5)) == (34, None, None)


def test_a_coarse_scan_says_so_in_the_headline():
    ear = judged(not_excluded=list(TITLES.values())[:11])
    assert (headline(ear), headline(replace(ear, resolution=1.5))) == ("typical", "typical, gross malformations only")


def test_patterns_reach_the_terminal_the_report_and_the_table(result):
    words = "Consistent with: cochlear aplasia or cochlear hypoplasia I, which the findings do not"
    assert words in summarise(result) and words in report_html(result)
    assert [row["patterns"].split(",")[0] for row in result_rows("case", result)] == ["", "cochlear_aplasia"]
