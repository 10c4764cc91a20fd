import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
from host.qt import QFileDialog
from host.strict import unwrap
from scenes import TO_RAS, add_volume, coloured, head_of, load, move, node, points_of

import innerear
from innerear.catalogue.landmarks import EAR, HEAD, definition, from_named, title
from innerear.roi.boxes import ear_boxes
from innerear.roi.pose import head_pose
from innerear.scan.read import read_scan
from innerear.storage.markups import read_points


def rows(panel):
    return [panel.guide.list.item(row).text() for row in range(panel.guide.list.count)]


def row_of(panel, name):
    return next(text for text in rows(panel) if text.startswith(f"{title(name)}  "))


def pick(desktop, panel, name):
    panel.guide.list.setCurrentRow(rows(panel).index(row_of(panel, name)))
    desktop.settle()


def assert_box(markups, box):
    matrix = slicer.util.arrayFromVTKMatrix(markups.GetObjectToWorldMatrix())[:3] * TO_RAS[:, None]
    np.testing.assert_allclose(matrix, np.column_stack([np.reshape(box.orientation, (3, 3)), box.centre]), atol=2e-3)
    np.testing.assert_allclose(markups.GetSize(), box.size, atol=5e-3)


def test_the_aligned_head_and_its_boxes_are_the_command_lines(desktop, analysed, result):
    desktop.select("InnerEarROI")
    desktop.press("Show aligned head")
    assert f"Yaw {result.head.yaw:.1f}°, roll {result.head.roll:.1f}°, pitch {result.head.pitch:.1f}°" in desktop.text()
    for side, ear in result.ears.items():
        for size in ("tight", "small"):
            assert_box(node(f"{side} ear, {size} ROI"), ear.boxes[size])
    axial = slicer.util.arrayFromVTKMatrix(desktop.views["Red"].node.GetSliceToRAS())
    up = np.reshape(result.ears["right"].boxes["small"].orientation, (3, 3))[:, 2]
    np.testing.assert_allclose(axial[:3, 2] * TO_RAS, up, atol=1e-3)
    assert coloured(desktop.views["Red"]) > 500

    desktop.press("Crop ears")
    for side, ear in result.ears.items():
        crop = node(f"{side} ear, small crop")
        difference = slicer.util.arrayFromVolume(crop) - sitk.GetArrayFromImage(ear.images["roi"])
        assert np.abs(difference).mean() < 1
        np.testing.assert_allclose(crop.GetOrigin() * TO_RAS, ear.images["roi"].GetOrigin(), atol=0.01)


def test_a_dragged_landmark_moves_the_boxes_at_once_and_the_next_run_uses_it(desktop, analysed, scan_file, tmp_path):
    panel = desktop.select("InnerEarROI")
    before, angles = head_of(), panel.alignment.angles.text
    pick(desktop, panel, "right_cochlear_apex")
    view = desktop.views["Red"]
    start = view.pixel_of(before[0] * TO_RAS)
    end = start + (5, 9)
    view.act((start, "MouseMoveEvent"), (start, "LeftButtonPressEvent"), (end, "MouseMoveEvent"))
    desktop.settle()

    # The button is still down.
    after = head_of()
    assert np.linalg.norm(after[0] - before[0]) == pytest.approx(
        np.linalg.norm(view.ras_at(end) - view.ras_at(start)), abs=0.15
    )
    np.testing.assert_array_equal(after[1:], before[1:])
    assert_box(node("right ear, tight ROI"), ear_boxes(after, head_pose(after), "right")["tight"])
    assert panel.alignment.angles.text != angles and "moved" in row_of(panel, "right_cochlear_apex")
    view.act((end, "LeftButtonReleaseEvent"))
    QFileDialog.answers.append(tmp_path)
    desktop.press("Save corrections")

    desktop.select("InnerEarAnomaly")
    assert "head landmarks have changed" in desktop.text() and "typical" not in desktop.text().replace("<i>Typical", "")
    desktop.press("Analyse")
    assert "from given or reviewed head landmarks" in desktop.text()
    np.testing.assert_allclose(head_of(), after, atol=0.002)
    ours = desktop.logic("InnerEarAnomaly").result(analysed).ears["right"]
    theirs = innerear.analyze(scan_file, landmarks=tmp_path / "head.corrected.mrk.json", side="right").ears["right"]
    np.testing.assert_allclose(ours.boxes["small"].centre, after[:2].mean(axis=0), atol=0.002)
    assert ours.score == pytest.approx(theirs.score, abs=0.01), ours.reason


def test_the_guide_steps_from_the_least_certain_point_and_a_new_run_keeps_its_work(desktop, scan, replayed):
    panel = desktop.select("InnerEarROI")
    desktop.press("Find landmarks")
    desktop.choose(panel.guide.sets, "Left ear, labyrinth")
    spreads = [float(text.split()[-2]) for text in rows(panel)]
    assert spreads == sorted(spreads, reverse=True) and spreads[0] > 2 * spreads[-1]
    assert "turn" in rows(panel)[0] or "modiolus" in rows(panel)[0].lower(), "this ear has no cochlea"
    assert "does not change the anomaly scores" in desktop.text()

    predicted = points_of(node("left ear landmarks"))
    first, second, third, fourth = ("_".join(text.split("  ")[0].lower().split()) for text in rows(panel)[:4])
    assert np.linalg.norm(desktop.views["Green"].ras_at((240, 240)) - predicted[first] * TO_RAS) < 0.1
    assert definition(first)[:12] in desktop.text()
    desktop.press("Confirm")
    desktop.press("Not visible")
    move(third, (1, 0, 0), "left ear landmarks")
    desktop.settle()
    move(fourth, (1, 0, 0), "left ear landmarks")
    desktop.settle()
    desktop.press("Reset")
    states = [text.split("—  ")[1] for text in rows(panel)[:4]]
    assert states[:3] == ["✓ confirmed", "✓ not visible", "✓ moved"] and states[3].startswith("predicted")
    assert desktop.logic("InnerEarROI").result(scan) is not None

    reviewed = points_of(node("left ear landmarks"))
    assert reviewed[second] is None and reviewed[fourth] == predicted[fourth] and reviewed[third] != predicted[third]
    desktop.press("Find landmarks")
    assert points_of(node("left ear landmarks")) == reviewed and "3 of" in desktop.text()


def test_points_can_be_placed_from_nothing(desktop, scan, case):
    panel = desktop.select("InnerEarROI")
    assert "No ROI yet" in desktop.text() and all("not placed" in text for text in rows(panel))
    view = desktop.views["Red"]
    for name, place in zip(HEAD[:4], case.head, strict=False):
        pick(desktop, panel, name)
        assert not desktop.button("Confirm").isEnabled()
        view.node.SetFieldOfView(60, 60, 1)
        view.node.JumpSliceByCentering(*place * TO_RAS)
        desktop.press("Place")
        assert "Click its place" in desktop.text()
        view.click(view.pixel_of(place * TO_RAS))
        desktop.settle()
    np.testing.assert_allclose(head_of()[:4], case.head[:4], atol=0.15)
    assert np.isnan(head_of()[4:]).all() and "(fitted" in desktop.text() and "4 of 11" in desktop.text()
    np.testing.assert_allclose(node("right ear, small ROI").GetCenter() * TO_RAS, case.head[:2].mean(axis=0), atol=0.15)


def test_giving_up_on_placing_or_deleting_a_point_loses_nothing(desktop, analysed):
    panel = desktop.select("InnerEarROI")
    before = head_of()
    pick(desktop, panel, "nasion")
    desktop.press("Place")
    desktop.views["Red"].act(((100, 100), "MouseMoveEvent"))
    slicer.app.applicationLogic().GetInteractionNode().SwitchToViewTransformMode()
    desktop.settle()
    node("head landmarks").UnsetNthControlPointPosition(2)
    desktop.settle()
    np.testing.assert_array_equal(head_of(), before)
    assert "0 of 11" in desktop.text()


def test_a_point_on_the_wrong_side_is_named(desktop, analysed):
    desktop.select("InnerEarROI")
    move("right_condyle", (125, 0, 0))
    desktop.settle()
    assert "right_condyle lies to the patient's left of left_condyle" in desktop.text()


def test_corrections_saved_in_a_result_folder_come_back_with_it(desktop, analysed, out, tmp_path):
    folder = shutil.copytree(out, tmp_path / "result")
    desktop.select("InnerEarROI")
    pick(desktop, desktop.current.panel, "left_condyle")
    desktop.press("Confirm")
    move("nasion", (0, 0, 2))
    move("vestibule", (1, 0, 0), "left ear landmarks")
    head, ear = head_of(), points_of(node("left ear landmarks"))
    QFileDialog.answers.append(folder)
    desktop.press("Save corrections")
    slicer.mrmlScene.Clear()
    desktop.logic("InnerEarROI").open_result(folder)
    np.testing.assert_allclose(head_of("result (crops)"), head, atol=0.002)
    assert "2 of 11" in desktop.text() and "confirmed" in row_of(desktop.current.panel, "left_condyle")
    assert points_of(node("left ear landmarks", "result (crops)"))["vestibule"] == pytest.approx(
        ear["vestibule"], abs=0.002
    )
    pick(desktop, desktop.current.panel, "right_condyle")
    desktop.press("Confirm")
    QFileDialog.answers.append(folder)
    desktop.answers.append(True)
    desktop.press("Save corrections")
    saved = json.loads((folder / "head.corrected.states.json").read_text())
    assert saved["right_condyle"]["state"] == "confirmed" and "outside" not in desktop.text()


@pytest.mark.parametrize("with_states", [False, True])
def test_given_landmarks_train_only_if_a_person_reviewed_them(desktop, analysed, scan_file, out, tmp_path, with_states):
    panel, folder = desktop.select("InnerEarROI"), tmp_path / "result"
    pick(desktop, panel, "nasion")
    desktop.press("Confirm")
    QFileDialog.answers.append(folder if with_states else tmp_path)
    desktop.press("Save corrections")
    (given,) = tmp_path.rglob("head.corrected.mrk.json")
    innerear.extract_rois(scan_file, folder, landmarks=given, overwrite=True)

    slicer.mrmlScene.Clear()
    logic = desktop.logic("InnerEarROI")
    scan = logic.open_result(folder, load(desktop, scan_file))
    logic.save_training_case(scan, tmp_path / "case", "p1", "AB", {"right": "normal", "left": "unknown"})
    states = json.loads((tmp_path / "case" / "case.json").read_text())["points"]["head"]
    assert states == dict.fromkeys(HEAD, "predicted") | ({"nasion": "confirmed"} if with_states else {})
    assert logic.result(scan) is not None


def test_saving_a_case_again_in_a_new_scene_loses_nothing(desktop, analysed, scan_file, tmp_path):
    panel = desktop.select("InnerEarROI")
    move("nasion", (0, 0, 2))
    panel.cases.folder.currentPath, panel.cases.labelled_by.text = str(tmp_path), "AB"
    desktop.choose(panel.cases.findings["left"], "malformed")
    panel.cases.widget.collapsed, nasion = False, head_of()[-1]
    desktop.press("Save as training case")
    (file,) = tmp_path.glob("*/case.json")
    saved = json.loads(file.read_text()) | {"patient": "p7", "malformations": {"left": "cochlear_aplasia"}}
    file.write_text(json.dumps(saved | {"split": "test"}))

    slicer.mrmlScene.Clear()
    load(desktop, scan_file)
    desktop.choose(panel.cases.findings["right"], "normal")
    desktop.answers.append(True)
    desktop.press("Save as training case")
    assert json.loads(file.read_text()) == saved | {"split": "test", "ears": {"right": "normal", "left": "malformed"}}
    np.testing.assert_allclose(read_points(file.with_name("head.mrk.json"), HEAD)[-1], nasion, atol=0.002)

    pick(desktop, panel, "nasion")
    desktop.press("Reset")
    desktop.answers.append(True)
    desktop.press("Save as training case")
    assert json.loads(file.read_text())["points"]["head"]["nasion"] == "predicted"


def test_a_training_case_holds_the_scan_the_points_and_their_states(desktop, analysed, case, tmp_path):
    panel = desktop.select("InnerEarROI")
    for name, action in (("nasion", "Confirm"), ("left_condyle", "Not visible")):
        pick(desktop, panel, name)
        desktop.press(action)
    move("vestibule", (0, 1, 0), "right ear landmarks")
    panel.cases.folder.currentPath = str(tmp_path)
    desktop.press("Save as training case")
    assert "who labelled it" in desktop.text() and not any(tmp_path.iterdir())
    panel.cases.labelled_by.text = "AB"
    desktop.choose(panel.cases.findings["left"], "malformed")
    desktop.press("Save as training case")

    (folder,) = tmp_path.iterdir()
    assert {path.name for path in folder.iterdir()} == {
        "ct.nrrd",
        "case.json",
        "head.mrk.json",
        "right.mrk.json",
        "left.mrk.json",
    }
    saved = json.loads((folder / "case.json").read_text())
    assert (saved["labelled_by"], saved["ears"]) == ("AB", {"right": "unknown", "left": "malformed"})
    assert saved["patient"] and "Patient A" not in json.dumps(saved) + folder.name
    assert saved["points"] == {
        "head": dict.fromkeys(HEAD, "predicted") | {"nasion": "confirmed", "left_condyle": "not_visible"},
        "right": dict.fromkeys(EAR, "predicted") | {"vestibule": "moved"},
        "left": dict.fromkeys(EAR, "predicted"),
    }
    np.testing.assert_allclose(read_points(folder / "head.mrk.json", HEAD), head_of(), atol=0.002)
    right = from_named(EAR, points_of(node("right ear landmarks")))
    np.testing.assert_allclose(read_points(folder / "right.mrk.json", EAR), right, atol=0.002)
    written = read_scan(folder / "ct.nrrd")
    np.testing.assert_array_equal(written.voxels, read_scan(case.scan).voxels)
    np.testing.assert_allclose(written.affine, case.scan.affine, atol=1e-6)

    desktop.choose(panel.cases.findings["right"], "normal")
    desktop.answers.append(False)
    desktop.press("Save as training case")
    assert json.loads((folder / "case.json").read_text()) == saved

    add_volume(desktop, replace(case.scan, voxels=case.scan.voxels + 1))
    assert unwrap(panel.cases.findings["left"]).currentText() == "Left: unknown", "a finding must not carry over"


def test_the_worklist_saves_goes_on_and_resumes(desktop, scan_file, replayed, tmp_path):
    scans, cases = tmp_path / "scans", tmp_path / "cases"
    scans.mkdir()
    shutil.copy(scan_file, scans / "Ann Smith.nrrd")
    (scans / "Bad.nrrd").write_text("damaged")
    shutil.copy(scan_file, scans / "Carl Jones.nrrd")
    panel = desktop.select("InnerEarROI")
    panel.worklist.folder.currentPath, panel.cases.folder.currentPath = str(scans), str(cases)
    panel.cases.labelled_by.text = "AB"
    desktop.press("Start or resume")
    assert "0 of 3 scans saved. Now: scans/Ann Smith.nrrd" in desktop.text() and "Yaw" in desktop.text()

    pick(desktop, panel, "nasion")
    desktop.press("Confirm")
    desktop.answers.append(False)
    desktop.press("Skip")
    assert "Ann Smith" in desktop.text() and "not saved" in desktop.questions[0]
    desktop.press("Save and next")
    (first,) = cases.iterdir()
    assert "Smith" not in first.name + (first / "case.json").read_text()
    assert "Cannot read" in desktop.text() and not desktop.button("Save and next").isEnabled()
    assert not slicer.util.getNodes("Ann Smith*")

    desktop.close_panels()
    desktop.select("InnerEarROI").worklist.folder.currentPath = str(scans.rename(tmp_path / "moved"))
    desktop.press("Start or resume")
    assert "1 of 3 scans saved. Now: moved/Bad.nrrd" in desktop.text()
    desktop.press("Skip")
    desktop.press("Save and next")
    assert "Scans skipped: 1" in desktop.text() and len(list(cases.iterdir())) == 2
