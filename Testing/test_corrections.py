"""A person's corrections change the result, and reach all that reads it."""

import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from innerear_training.cases.labelled import read_case
from innerear_training.cli import main as train

import innerear
from innerear.anatomy.label_images import labels_of, to_image
from innerear.batch.summary_table import result_rows
from innerear.catalogue.structures import COARSEST_OUTLINES, LABYRINTH, Structure
from innerear.core.geometry import distances
from innerear.findings.corrected import corrected
from innerear.records.corrections import Corrections
from innerear.records.review import GROUPS, as_predicted
from innerear.scan.images import write_image
from innerear.storage.corrected_result import EarEdits, write_edits
from innerear.storage.corrections import write_corrections
from innerear.storage.result_writer import follow_corrections
from innerear.storage.training_case import Labels, write_training_case

SHORT = Corrections({"cochlear_a": [[0, 0, 0], [3, 4, 0]], "Mastoid depth": [[0, 0, 0], [0, 0, 12]]})


def value(ear, name):
    return ear.measurements[name]["value"]


def without(ear, name, structure, structures):
    labels = labels_of(ear.images[f"{name}.seg"])
    return to_image(replace(labels, voxels=labels.voxels * (labels.voxels != structure)), structures)


@pytest.fixture
def folder(result, out, tmp_path):
    return shutil.copytree(out, tmp_path / "batch" / "one")


def test_calipers_change_the_verdict_and_keep_the_automatic_values(result):
    ear = result.ears["right"]
    twice = corrected(corrected(ear, Corrections({"cochlear_b": [[0, 0, 0], [7, 0, 0]]})), SHORT)
    assert (ear.verdict, twice.verdict, twice.score) == ("typical", "atypical", ear.score)
    assert [value(twice, name) for name in ("cochlear_a", "duct_length", "Mastoid depth")] == [5, 16.8, 12]
    assert twice.measurements["cochlear_a"]["automatic"] == ear.measurements["cochlear_a"]
    assert twice.measurements["cochlear_b"] == ear.measurements["cochlear_b"]
    assert twice.automatic == ear == corrected(twice, Corrections())


def test_a_dismissed_finding_no_longer_decides(result):
    dismissed = corrected(result.ears["right"], replace(SHORT, dismissed=["cochlear_a"]))
    assert (dismissed.verdict, dismissed.patterns, value(dismissed, "cochlear_a")) == ("typical", [], 5)
    left = corrected(result.ears["left"], Corrections(dismissed=["cochlea"]))
    assert left.decided_by == ["score"] and "cochlea" not in left.missing


def test_moved_landmarks_change_the_distances_that_rest_on_them(result):
    ear = result.ears["right"]
    window = {
        n: tuple(np.add(ear.landmarks[n], (0, 1, 0))) for n in ("round_window_anterior", "round_window_posterior")
    }
    bulb = tuple(np.add(ear.landmarks["jugular_bulb"], (0, 0, -5)))
    moved = corrected(ear, Corrections(landmarks=window | {"jugular_bulb": bulb}))
    expected = distances(np.mean(list(window.values()), axis=0), np.array(bulb))
    assert value(moved, "bulb_to_round_window") == pytest.approx(expected, abs=0.01)
    assert value(moved, "facial_to_round_window") != value(ear, "facial_to_round_window")
    assert moved.insertion != ear.insertion and moved.measurements["bone_island"] == ear.measurements["bone_island"]
    assert (
        corrected(ear, Corrections(landmarks={"modiolus": ear.landmarks["modiolus"]})).measurements == ear.measurements
    )


def test_a_corrected_outline_is_measured_again(result, folder):
    ear = result.ears["right"]
    write_image(
        folder / "right/anatomy.corrected.seg.nrrd", without(ear, "anatomy", Structure.FACIAL_CANAL, COARSEST_OUTLINES)
    )
    now = innerear.load_result(folder).ears["right"]
    assert now.surgical["narrow_facial_recess"]["state"] == "not_assessed" and now.verdict == "typical"
    assert now.measurements["cochlear_a"] == ear.measurements["cochlear_a"]

    write_image(folder / "right/labyrinth.corrected.seg.nrrd", without(ear, "labyrinth", Structure.COCHLEA, LABYRINTH))
    now = innerear.load_result(folder, images=False).ears["right"]
    assert now.decisive_findings == ["No cochlea found"] and now.insertion["open_length"] == 0 and not now.images
    names = {file.stem for file in innerear.export_result(folder, folder / "stl", "stl")}
    assert "right_vestibule" in names and not names & {"right_cochlea", "right_facial_canal"}


def test_segments_are_known_by_their_ids_however_they_are_numbered(result):
    labels = labels_of(result.ears["right"].images["labyrinth.seg"])
    image = replace(labels, voxels=np.array([0, 2, 1], np.uint8)[labels.voxels]).to_image()
    for index, name in enumerate(["vestibule", "cochlea"]):
        image.SetMetaData(f"Segment{index}_ID", name)
        image.SetMetaData(f"Segment{index}_LabelValue", str(index + 1))
    assert (labels_of(image).voxels == labels.voxels).all()


def test_saved_corrections_reach_the_report_a_later_run_the_table_and_evaluate(result, folder, scan_file, tmp_path):
    review = as_predicted(result.ears["right"].landmarks, "right")
    write_corrections(folder, {"right": review | {"jugular_bulb": review["jugular_bulb"].not_visible()}})
    write_edits(folder, {"right": EarEdits(SHORT)})
    follow_corrections(folder)
    page, stored = (
        (folder / "report.html").read_text(encoding="utf-8"),
        json.loads((folder / "result.json").read_bytes()),
    )
    assert "Corrected by a person" in page and "Right ear (R): atypical" in page and "Mastoid depth" in page
    assert [ear["verdict"] for ear in (stored["ears"]["right"], stored["ears"]["right"]["automatic"])] == [
        "atypical",
        "typical",
    ]

    later = innerear.analyze(scan_file, folder, side="right", overwrite=True, progress=None)
    assert later == innerear.load_result(folder) and value(later.ears["right"], "bulb_to_round_window") is None
    (row,) = result_rows("one", later)
    assert (row["cochlear_a"], row["corrected"], row["added_calipers"]) == (5, "yes", "Mastoid depth 12.0 mm")

    (tmp_path / "labels.csv").write_text("case,side,label\none,right,hypoplasia\ntwo,left,hypoplasia\n")
    options = ["--batch", folder.parent, "--labels", tmp_path / "labels.csv", "-o", tmp_path / "evaluation"]
    assert train(["evaluate", *map(str, options)]) == 0
    text = " ".join((tmp_path / "evaluation/evaluation.md").read_text().split())
    assert (
        "| Sensitivity | 1 of 1 | 1.00 | 0.21 to 1.00 |" in text
        and "| two | left | hypoplasia | without a result |" in text
    )
    assert f"| cochlear_a | 1 | {value(result.ears['right'], 'cochlear_a') - 5:.2f} |" in text.replace("\\", "")
    with (tmp_path / "evaluation/ears.csv").open() as file:
        assert row.keys() <= next(csv.DictReader(file)).keys()

    write_edits(folder, {"right": EarEdits()})
    assert innerear.load_result(folder).ears["right"].verdict == "typical"


@pytest.mark.parametrize(
    "text", ["{", '{"calipers": {"cochlear_a": [[1, 2]]}}', '{"calipers": {"cochlear_volume": [[0, 0, 0], [1, 1, 1]]}}']
)
def test_a_faulty_file_is_kept_and_named(result, folder, text, caplog):
    (folder / "right/corrections.json").write_text(text)
    assert innerear.load_result(folder) == result and "corrections.json is kept but not used" in caplog.text


def test_only_corrected_outlines_of_a_training_case_train(result, case, tmp_path):
    ear = result.ears["right"]
    images = ear.images | {"anatomy.corrected.seg": without(ear, "anatomy", Structure.INCUS, COARSEST_OUTLINES)}
    ears = result.ears | {"right": corrected(replace(ear, images=images), replace(SHORT, outlines={"anatomy": "new"}))}
    reviews = {g: as_predicted(result.head_landmarks if g == "head" else ears[g].landmarks, g) for g in GROUPS}
    labels = Labels("p", "model", {"right": "normal", "left": "unknown"})
    write_training_case(tmp_path, case.scan, reviews, labels, replace(result, ears=ears))
    saved = read_case(tmp_path)
    assert (saved.ears_with_anatomy, saved.outlined_ears) == (["right"], []) and saved.corrections("right") == SHORT
    assert Structure.MALLEUS in saved.anatomy("right").voxels and Structure.INCUS not in saved.anatomy("right").voxels
    assert json.loads((tmp_path / "left_work_up.json").read_bytes())["insertion"]["open_length"] == 0
