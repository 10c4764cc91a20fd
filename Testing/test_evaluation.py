import csv
import re

import numpy as np
import pytest
from innerear_training.cli import main
from innerear_training.evaluation.overlap import box_overlap
from innerear_training.evaluation.real import apply_labels
from innerear_training.evaluation.statistics import separation
from innerear_training.evaluation.tables import summarise
from innerear_training.evaluation.trials import Subject, Trial, observe

from innerear import InputError
from innerear.bundle.files import SHIPPED_BUNDLE
from innerear.catalogue.landmarks import EAR, HEAD
from innerear.core.geometry import rotation
from innerear.records.result import Box
from innerear.simulate.cases import write_case


def test_auc_counts_ordered_pairs_and_the_best_thresholds_are_found():
    found = separation(np.array([0, 0, 1, 1, 1], bool), np.array([1, 3, 2, 3, 4.0]), list("abcde"))
    assert (found.auc, found.best_f1, found.best_accuracy) == pytest.approx((4.5 / 6, 6 / 7, 4 / 5))


def test_more_scans_of_the_same_patients_do_not_narrow_the_interval():
    rng, abnormal = np.random.default_rng(0), np.arange(20) % 2 == 0
    scores, patients = rng.normal(size=20) + abnormal, list(map(str, range(20)))
    once, tenfold = (
        separation(abnormal, scores, patients),
        separation(np.tile(abnormal, 10), np.tile(scores, 10), patients * 10),
    )
    assert tenfold.interval == pytest.approx(once.interval) and once.interval[0] < once.auc < once.interval[1]


def test_boxes_overlap_in_space():
    def cube(centre, turn):
        return Box(centre, (2, 2, 2), tuple(rotation((0, 0, turn)).ravel()))

    assert box_overlap(cube((0, 0, 0), 0), cube((1, 0, 0), 0)) == pytest.approx((1 / 3, 1 / 2), abs=0.005)
    assert box_overlap(cube((0, 0, 0), 0), cube((0, 0, 0), 45))[1] == pytest.approx(2 * (2**0.5 - 1), abs=0.005)


def unpadded(markdown):
    return re.sub(" +", " ", markdown)


def summary_of(ears, heads=()):
    heads, ears = (
        [
            row
            | {
                "cohort": "real",
                "case": str(n),
                "patient": str(n),
                "side": "left",
                "status": row.get("status", "scored"),
            }
            for n, row in enumerate(rows)
        ]
        for rows in (heads, ears)
    )
    return unpadded(summarise(heads, ears))


def test_the_ears_that_an_auc_or_a_rate_leaves_out_are_counted_by_reason():
    text = summary_of(
        [
            {"label": "normal", "score": 1},
            {"label": "<b>|", "score": 2, "verdict": "atypical", "decided_by": "score"},
            {"label": "<b>|", "status": "refused"},
            {"label": "unknown", "score": 9},
        ]
    )
    assert r"| \<b>\| | score | 1.000 | 1.00 to 1.00 | 1.00 | 1.00 | 1 + 1 | 1 unlabelled, 1 refused |" in text
    assert r"| \<b>\| | 2 | 1 | 1 refused | 1 | 100% |" in text
    assert "| normal | 1 | 0 | 1 without this score | 0 | |" in text, "no ears give no rate"


def test_coarse_normal_ears_count_in_the_auc():
    ears = [("normal", 0.3, 1), ("normal", 1.0, 3), ("cavity", 0.3, 2)]
    text = summary_of([{"label": label, "resolution": mm, "score": score} for label, mm, score in ears])
    assert re.search(r"\| cavity \| score \| 0\.500 \|.*\| 1 \+ 2 \| 0 \|", text)
    assert re.search(r"\| cavity, 0.6 mm or finer \| score \| 1\.000 \|.*\| 1 \+ 1 \| 1 coarser than 0.6 mm \|", text)


def test_a_refused_head_is_counted_beside_the_landmark_errors(tmp_path):
    subject = Subject(tmp_path / "absent.nrrd", head=np.zeros((len(HEAD), 3)))
    refused = observe(Trial("real", "a", "a", lambda: subject, {}, SHIPPED_BUNDLE), "cpu").head
    assert "Left out, of 2 scans: 1 refused." in summary_of([], [refused, {"nasion": 1.0, "missed": 0}])


def test_a_patient_in_two_splits_is_refused(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
    (tmp_path / "labels.csv").write_text("case,label,patient,split\na,normal,p,train\nb,normal,p,test\n")
    with pytest.raises(InputError, match="more than one split"):
        apply_labels(tmp_path / "labels.csv", tmp_path, "test")


def test_evaluate_measures_a_labelled_folder(tmp_path):
    write_case(tmp_path / "one", 21, {"left": "common_cavity"}, overwrite=False, protocol="routine_head")
    (tmp_path / "broken.nrrd").write_text("not a scan")
    (tmp_path / "other").mkdir()
    rows = "one;right;Normal;test", "one;left;cavity;test", "broken.nrrd;left;cavity;Test", "other;;normal;train"
    (tmp_path / "labels.csv").write_text("\r\n".join(["Case;Side;Label;Split", *rows]), encoding="utf-8-sig")
    out, options = tmp_path / "out", ["--data", tmp_path, "--labels", tmp_path / "labels.csv", "--split", "test"]
    assert main(list(map(str, ["evaluate", *options, "--export-runs", "--jobs", 1, "-o", out]))) == 0

    with (out / "ears.csv").open() as file:
        ears = [(row["case"], row["label"], row["verdict"] or row["status"]) for row in csv.DictReader(file)]
    assert ears[:2] == [("one", "normal", "typical"), ("one", "cavity", "atypical")]
    assert ears[2:] == [("broken.nrrd", "unknown", "refused"), ("broken.nrrd", "cavity", "refused")]
    text = unpadded((out / "evaluation.md").read_text())
    assert "## Simulated cases" in text and "| cavity | score | 1.000 |" in text and "ROI Dice" in text
    assert {path.name for path in out.glob("*.png")} == {"simulated_cases_head.png", "simulated_cases_scores.png"}
    with np.load(out / "runs" / "one.npz") as runs:
        assert runs["left_positions"].shape == (5, len(EAR), 3) and runs["left_q_values"].shape[1:] == (5, len(EAR), 6)
