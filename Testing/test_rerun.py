"""A second run into a folder: nothing is stale, lost or applied to another scan."""

import json
import os
import shutil
from pathlib import Path

import pytest
import SimpleITK as sitk
from cohorts import (
    CORRECTION,
    correct,
    corrections_used,
    done_anew,
    files_in,
    rows_of,
    statuses,
    tiny_scan,
    write_scan,
)
from dicom_series import write_series

import innerear
from innerear.batch.ledger import TAKEN
from innerear.batch.run import list_cases
from innerear.bundle.files import SHIPPED_BUNDLE
from innerear.core.digests import digest
from innerear.records.review import Mark
from innerear.storage.corrections import read_corrections, write_corrections

pytest_plugins = ["cohort_fixtures"]
pytestmark = pytest.mark.usefixtures("canned")


@pytest.fixture
def cohort(canned, scans, tmp_path):
    assert done_anew(scans, tmp_path / "out") == ["a", "b", "c"]
    return tmp_path / "out"


def overwrite(scan, folder, **options):
    return innerear.analyze(scan, folder, overwrite=True, progress=None, **options)


def as_format_1(folder, stamp=None):
    """Without what 0.1.0 did not write."""
    stored = json.loads((folder / "result.json").read_bytes())
    older = {key: value for key, value in stored.items() if key not in ("files", "segments", "scan_digest")}
    (folder / "result.json").write_text(json.dumps(older | {"format": 1}))
    for name in ("thumbnail.jpg", "context.nrrd", "anatomy.seg.nrrd"):
        for path in folder.glob(f"*/{name}"):
            path.unlink()
    if stamp:
        (folder / "batch.json").write_text(json.dumps(stamp | {"files": "0", "options": "0"}))


def test_only_a_changed_scan_model_or_option_is_redone(scans, cohort, tmp_path):
    before = files_in(cohort)
    assert done_anew(scans, cohort) == [] and files_in(cohort) == before
    os.utime(scans / "a.nrrd", (1, 1))
    write_scan(scans / "b.nrrd", "changed")
    assert done_anew(scans, cohort) == ["b"]
    model = shutil.copytree(SHIPPED_BUNDLE, tmp_path / "model")
    assert done_anew(scans, cohort, model=model) == []
    with (model / "manifest.json").open("a") as file:
        file.write(" ")
    for options in ({"model": model}, {"seed": 1}, {"seed": 1, "overwrite": True}):
        assert done_anew(scans, cohort, **options) == ["a", "b", "c"]


@pytest.mark.parametrize("header", ["ct.mhd", "ct.nhdr"])
def test_changed_voxels_of_the_same_size_and_time_are_noticed(tmp_path, header):
    sitk.WriteImage(tiny_scan("a").to_image(), tmp_path / header)
    (tmp_path / header).write_text((tmp_path / header).read_text().replace("ct.raw", "voxels.dat"))
    voxels = (tmp_path / "ct.raw").rename(tmp_path / "voxels.dat")
    assert done_anew(tmp_path / header, tmp_path / "out") == ["ct"]
    times = voxels.stat()
    voxels.write_bytes(tiny_scan("b").voxels.tobytes())
    os.utime(voxels, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert done_anew(tmp_path / header, tmp_path / "out") == ["ct"]


@pytest.mark.parametrize("name", ["report.html", "left/roi.nrrd", "head.mrk.json", "result.json"])
def test_a_deleted_file_is_made_again(scans, cohort, name):
    (cohort / "b" / name).unlink()
    assert done_anew(scans, cohort) == ["b"] and (cohort / "b" / name).exists()


def test_another_scans_result_in_a_cases_folder_is_neither_reused_nor_lost(scans, cohort, tmp_path):
    score = rows_of(cohort)[0]["score"]
    other = overwrite(write_scan(tmp_path / "other.nrrd", "other"), cohort / "a")
    assert done_anew(scans, cohort) == ["in_a"] and rows_of(cohort)[0]["score"] == score
    assert innerear.load_result(cohort / "a") == other


def test_a_case_analysed_again_by_hand_keeps_its_name(scans, cohort):
    overwrite(scans / "a.nrrd", cohort / "a", side="left")
    assert done_anew(scans, cohort) == ["a"]


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: path.write_text("bad")])
def test_a_failed_scans_result_is_set_aside_until_the_scan_is_back(scans, cohort, spoil):
    before, inputs = files_in(cohort / "b"), sorted(scans.iterdir())
    spoil(scans / "b.nrrd")
    for _ in range(2):
        assert done_anew(inputs, cohort) == ["b"] and statuses(cohort)["b"] == "failed"
    assert sorted(path.name for path in (cohort / "b").iterdir()) == ["batch.json", "outdated"]
    write_scan(scans / "b.nrrd", "b")
    assert done_anew(inputs, cohort) == []
    assert files_in(cohort / "b") | {"batch.json": b""} == before | {"batch.json": b""}
    assert not (cohort / "b" / "outdated").exists()


@pytest.mark.parametrize("options", [{}, {"overwrite": True}, {"all_crops": True}])
def test_roi_only_keeps_verdicts(scans, cohort, options):
    write_scan(scans / "d.nrrd", "d")
    assert done_anew(scans, cohort, score=False, **options) == (["a", "b", "c", "d"] if options else ["d"])
    assert statuses(cohort) == {"a": "scored", "b": "scored", "c": "scored", "d": "located"}
    assert done_anew(scans, cohort, all_crops=options.get("all_crops", False)) == ["d"]


@pytest.mark.parametrize("name", ["report.html", "head.mrk.json", "result.json", "left/roi.nrrd", "batch.json"])
def test_a_users_own_file_is_never_replaced(scans, tmp_path, name):
    own = tmp_path / "out" / "a" / name
    own.parent.mkdir(parents=True)
    own.write_text("{}")
    (tmp_path / "list.csv").write_text("scan,case\nin/a.nrrd,a\n")
    (outcome,) = innerear.run_batch(tmp_path / "list.csv", tmp_path / "out", overwrite=True, progress=None)
    assert f"holds a {name} that is not part of a result" in outcome.failure and str(tmp_path) not in outcome.failure
    if name != "batch.json":
        with pytest.raises(innerear.InputError, match="not part of a result"):
            overwrite(scans / "a.nrrd", tmp_path / "out" / "a")
    assert innerear.run_batch(scans / "a.nrrd", tmp_path / "out", progress=None)[0].case == "in_a"
    assert files_in(tmp_path / "out" / "a") == {name: b"{}"}


def test_a_users_own_or_annotated_summary_is_never_replaced(scans, cohort):
    header, *rows = (cohort / "summary.csv").read_text(encoding="utf-8").splitlines()
    for text in ("case,age\na,3\n", "\n".join([f"{header},my notes", *rows])):
        (cohort / "summary.csv").write_text(text, encoding="utf-8")
        before = files_in(cohort)
        with pytest.raises(innerear.InputError, match="columns that InnerEar did not write"):
            done_anew(scans, cohort, overwrite=True)
        assert files_in(cohort) == before


def test_a_later_scan_of_the_same_name_takes_no_earlier_folder(scans, cohort, tmp_path):
    other = write_scan(tmp_path / "other" / "a.nrrd", "other")
    assert done_anew(other, cohort) == ["other_a"]
    assert done_anew([other, scans / "a.nrrd", scans / "a.nrrd"], cohort) == []
    assert list(statuses(cohort)) == ["other_a", "a"]


def test_a_list_cannot_take_another_scans_folder(scans, cohort, tmp_path):
    (listed := tmp_path / "list.csv").write_text("scan,case\nin/b.nrrd,a\n")
    assert innerear.run_batch(listed, cohort)[0].failure == TAKEN
    assert done_anew(scans, cohort) == []
    assert innerear.run_batch(listed, cohort, overwrite=True)[0].failure is None


def test_corrections_follow_a_scan_that_is_touched_moved_or_renamed(scans, cohort, tmp_path):
    correct(cohort / "b")
    os.utime(scans / "b.nrrd")
    assert done_anew(scans, cohort) == ["b"] and done_anew(scans, cohort) == []
    moved = shutil.copytree(scans, tmp_path / "moved", copy_function=shutil.copy)
    (moved / "b.nrrd").rename(moved / "renamed.nrrd")
    assert done_anew(moved, cohort) == []
    assert done_anew(moved, cohort, seed=1) == ["a", "c", "b"]
    assert [corrections_used(cohort / name) for name in "abc"] == [{}, CORRECTION, {}]


@pytest.mark.parametrize("run", [lambda scan, folder: done_anew(scan, folder.parent, overwrite=True), overwrite])
def test_corrections_are_never_applied_to_another_scan(scans, cohort, caplog, run):
    saved = correct(cohort / "b").read_bytes()
    write_scan(scans / "b.nrrd", "another patient")
    for _ in range(2):
        caplog.clear()
        run(scans / "b.nrrd", cohort / "b")
        assert corrections_used(cohort / "b") == {} and "kept but not used" in caplog.text
    assert read_corrections(cohort / "b", "head") is None
    assert (cohort / "b" / "head.corrected.mrk.json").read_bytes() == saved
    run(write_scan(scans / "b.nrrd", "b"), cohort / "b")
    assert corrections_used(cohort / "b") == CORRECTION and read_corrections(cohort / "b", "head")


@pytest.mark.parametrize(("patient", "used"), [("b", CORRECTION), ("c", {})])
def test_a_format_1_result_knows_its_scan_by_its_crops(cohort, tmp_path, patient, used):
    (cohort / "b" / "batch.json").unlink()
    as_format_1(cohort / "b")
    correct(cohort / "b")
    overwrite(write_scan(tmp_path / "copy.mha", patient), cohort / "b")
    assert corrections_used(cohort / "b") == used


def test_corrections_that_0_1_0_left_beside_another_scans_result_are_not_used(scans, cohort):
    (cohort / "b" / "batch.json").unlink()
    as_format_1(cohort / "b")
    points = innerear.load_result(cohort / "b").head_landmarks
    review = {name: Mark().predicted((x + 5, y, z), None).confirmed() for name, (x, y, z) in points.items()}
    write_corrections(cohort / "b", {"head": review})
    assert read_corrections(cohort / "b", "head") is None
    overwrite(scans / "b.nrrd", cohort / "b")
    assert corrections_used(cohort / "b") == {}


def test_corrections_without_a_result_are_of_no_known_scan(scans, tmp_path, caplog):
    correct(tmp_path / "out")
    for _ in range(2):
        overwrite(scans / "a.nrrd", tmp_path / "out")
        assert corrections_used(tmp_path / "out") == {} and "kept but not used" in caplog.text
    assert read_corrections(tmp_path / "out", "head")


def test_a_dicom_study_gets_a_code_unless_folder_names_are_asked_for(tmp_path):
    write_series(tmp_path / "in" / "Ivanov_Petr", tiny_scan("a"), PatientName="X^Y", StudyInstanceUID="1.2")
    (coded,) = done_anew(tmp_path / "in", tmp_path / "out")
    assert coded.startswith("case_") and list(list_cases(tmp_path / "in", tmp_path / "out", True)) == [coded]
    assert done_anew(tmp_path / "in", tmp_path / "named", folder_names=True) == ["Ivanov_Petr"]
    assert done_anew((tmp_path / "in").rename(tmp_path / "moved"), tmp_path / "out") == []


def test_anonymous_studies_that_use_one_folder_in_turn_keep_their_results(tmp_path):
    cases = []
    for number in "12":
        shutil.rmtree(tmp_path / "in", ignore_errors=True)
        write_series(tmp_path / "in", tiny_scan(number), StudyInstanceUID=f"1.{number}")
        cases += done_anew(tmp_path / "in", tmp_path / "out")
    assert len({innerear.load_result(tmp_path / "out" / case).ears["left"].score for case in cases}) == 2


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_cohort_of_0_1_0_keeps_its_names_verdicts_and_corrections(tmp_path, by_hand):
    study, out = tmp_path / "in" / "Mueller_Juergen", tmp_path / "out"
    write_series(study, tiny_scan("a"), StudyInstanceUID="1.2")
    innerear.analyze(study, out / study.name, progress=None)
    key = digest(str(study), digest(("secret-id", "Secret^Name")), None, None)
    as_format_1(out / study.name, {"scan": key, "place": digest(str(study))})
    correct(out / study.name)
    if by_hand:
        overwrite(study, out / study.name)
    done_anew(tmp_path / "in", out, score=False)
    assert statuses(out) == {study.name: "scored"} and corrections_used(out / study.name) == CORRECTION


def test_a_zip_gets_a_code_and_anonymous_people_are_told_apart(tmp_path):
    write_series(tmp_path / "study", tiny_scan("a"))
    shutil.make_archive(tmp_path / "in" / "Ivanov_Petr", "zip", tmp_path / "study")
    for number in "12":
        uids = dict.fromkeys(["StudyInstanceUID", "FrameOfReferenceUID"], f"1.{number}")
        write_series(tmp_path / "in", tiny_scan(number), PatientName="ANONYMOUS", PatientID="ANONYMOUS", **uids)
    assert [case[:5] for case in done_anew(tmp_path / "in", tmp_path / "out")] == ["case_"] * 3
    means = {float(tiny_scan(patient).voxels.mean()) for patient in "a12"}
    assert {float(row["score"]) for row in rows_of(tmp_path / "out")} == means
