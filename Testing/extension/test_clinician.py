import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import slicer
from dicom_series import write_series
from host.qt import QFileDialog
from host.strict import unwrap
from PySide6 import QtCore, QtWidgets
from scenes import TO_RAS, add_volume, coloured, drawn_in_3d, head_of, load, node, points_of

from innerear.catalogue.landmarks import EAR, HEAD, SIDES, from_named
from innerear.core.geometry import transform


def thick(case, factor=3):
    scan = case.scan
    return replace(scan, voxels=scan.voxels[::factor], affine=scan.affine @ np.diag([1, 1, factor, 1]))


def test_one_button_gives_the_command_lines_result(desktop, scan_file, result, temporary):
    desktop.select("InnerEarAnomaly")
    assert not desktop.button("Analyse").isEnabled()
    QFileDialog.answers.append(scan_file)
    desktop.press("Open file")
    desktop.press("Analyse both ears", wait=False)
    desktop.wait_until(lambda: "Examining both ears" in desktop.text())
    assert desktop.button("Cancel").isEnabled() and not desktop.button("Analyse").isEnabled()
    desktop.wait()

    np.testing.assert_allclose(head_of("ct"), from_named(HEAD, result.head.landmarks), atol=0.01)
    text = desktop.text()
    for side, ear in result.ears.items():
        found = from_named(EAR, points_of(node(f"{side} ear landmarks", "ct")))
        np.testing.assert_allclose(found, from_named(EAR, ear.landmarks), atol=0.02)
        assert f"{side.capitalize()} ear: {ear.verdict}" in text
        assert f"Score {ear.score:.2f}</b> (normal: up to {ear.threshold:.2f})" in text
        assert f"not ruled out:</b> {', '.join(ear.not_excluded)}" in text
    assert "Left ear: atypical   (shown)" in text
    assert next(iter(result.ears["left"].shares)).replace("_", " ") in text
    for words in ("Device: CPU", "Research software", "bony labyrinth only", "normal CT", "needs MRI"):
        assert words in text


@pytest.mark.parametrize("side", SIDES)
def test_clicking_an_ear_turns_the_views_to_it(desktop, analysed, result, case, side):
    desktop.select("InnerEarAnomaly")
    desktop.press(f"{side.capitalize()} ear")
    cochlea = case.head[HEAD.index(f"{side}_cochlear_apex")] * TO_RAS
    for name in ("Red", "Green", "Yellow"):
        view = desktop.views[name]
        assert np.linalg.norm(view.ras_at((240, 240)) - cochlea) < 4
        assert view.logic.GetForegroundLayer().GetVolumeNode() is node(f"{side} ear heatmap")
    # The patient's right is on the left of the screen, as radiologists read it.
    assert desktop.views["Red"].ras_at((0, 240))[0] > desktop.views["Red"].ras_at((479, 240))[0]
    assert (analysed.GetDisplayNode().GetWindow(), analysed.GetDisplayNode().GetLevel()) == (4000, 700)
    assert drawn_in_3d(desktop) > 500

    heat, stored = node(f"{side} ear heatmap"), result.ears[side].images["heatmap"]
    k, j, i = np.unravel_index(slicer.util.arrayFromVolume(heat).argmax(), stored.GetSize()[::-1])
    matrix = slicer.util.vtkMatrixFromArray(np.eye(4))
    heat.GetIJKToRASMatrix(matrix)
    peak = transform(slicer.util.arrayFromVTKMatrix(matrix), (i, j, k)) * TO_RAS
    assert stored[stored.TransformPhysicalPointToIndex(peak.tolist())] == slicer.util.arrayFromVolume(heat).max()


def test_the_sliders_change_the_overlay(desktop, analysed):
    panel = desktop.select("InnerEarAnomaly")
    desktop.press("Left ear")
    panel.heatmap.threshold.value = 2
    low, wide = coloured(desktop.views["Red"]), node("left ear heatmap surface").GetPolyData().GetNumberOfPoints()
    panel.heatmap.threshold.value = 30
    assert 0 <= coloured(desktop.views["Red"]) < low
    assert node("left ear heatmap surface").GetPolyData().GetNumberOfPoints() < wide
    panel.heatmap.opacity.value = 0
    outlines = coloured(desktop.views["Red"])
    panel.heatmap.threshold.value = 2
    assert coloured(desktop.views["Red"]) == outlines < low


def test_the_landmark_with_the_largest_share_has_the_strongest_colour(desktop, analysed, result):
    desktop.logic("InnerEarAnomaly").show_ear(analysed, "left")
    model, ear = node("left ear landmarks by share"), result.ears["left"]
    places, colours = slicer.util.arrayFromModelPoints(model), slicer.util.arrayFromModelPointData(model, "share")
    greens = [colours[np.linalg.norm(places - ear.landmarks[name] * TO_RAS, axis=1).argmin(), 1] for name in ear.shares]
    assert greens[0] == min(greens) and greens[0] + 100 < greens[-1]


def test_the_published_scores_are_in_a_table_under_a_closed_fold(desktop, analysed, result):
    details = desktop.select("InnerEarAnomaly").details
    table = details.table.mrmlTableNode()
    assert details.widget.collapsed and table is node("ear scores")
    rows = [table.GetCellText(row, 0) for row in range(table.GetNumberOfRows())]
    for side, ear in result.ears.items():
        column = dict(zip(rows, slicer.util.arrayFromTableColumn(table, f"{side.capitalize()} ear"), strict=True))
        assert column["A"] == pytest.approx(ear.scores["A"], rel=0.01)
        for letter in "DUC":
            assert column[f"{letter}, set A"] == pytest.approx(ear.scores[letter]["set_a"], rel=0.01)
    row = rows.index("C, set A")
    assert " to " in table.GetCellText(row, 3) and table.GetCellText(row, 4) == "left"
    searches = details.searches.mrmlTableNode()
    assert searches is node("landmark searches") and searches.GetNumberOfRows() == len(result.ears["left"].spreads)
    assert [searches.GetCellText(0, column).endswith("▲") for column in (1, 2)] == [False, True]


def test_an_opened_series_keeps_its_slice_thickness_and_offers_the_others(desktop, case, tmp_path):
    write_series(tmp_path / "dicom", case.scan, SliceThickness=2.5)
    write_series(tmp_path / "dicom", thick(case, 8), SeriesNumber=7)
    desktop.select("InnerEarAnomaly")
    QFileDialog.answers.append(tmp_path / "dicom")
    desktop.press("Open DICOM folder")
    desktop.press("Analyse")
    assert desktop.text().count("not assessable") == 2 and "2.50 mm" in desktop.text()
    assert "Score" not in desktop.text() and "--" not in desktop.text()
    desktop.press("Open series")
    assert slicer.util.getNode("dicom, series 7").GetSpacing()[2] == pytest.approx(8 * case.scan.spacing[2])


def test_a_volume_from_the_dicom_module_keeps_its_thickness_and_modality(desktop, case, tmp_path, monkeypatch):
    from InnerEarLib.acquisition import acquired_slices

    files = write_series(tmp_path, thick(case), SliceThickness=4)
    scan = add_volume(desktop, thick(case))
    scan.SetAttribute("DICOM.instanceUIDs", " ".join(map(str, range(len(files)))))
    database = type("Database", (), {"fileForInstance": lambda _, uid: str(files[int(uid)])})()
    with monkeypatch.context() as patch:
        patch.setattr(slicer, "dicomDatabase", database, raising=False)
        assert set(acquired_slices(scan).thicknesses) == {4}
    assert set(acquired_slices(scan).thicknesses) == {4}, "a scene may be opened where the database is not"

    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    modality = slicer.vtkMRMLSubjectHierarchyConstants.GetDICOMSeriesModalityAttributeName()
    hierarchy.SetItemAttribute(hierarchy.CreateItem(hierarchy.GetSceneItemID(), scan), modality, "MR")
    desktop.select("InnerEarAnomaly")
    desktop.press("Analyse")
    assert "'MR', not CT" in desktop.text()


@pytest.mark.parametrize(
    ("planes", "tags", "words"),
    [(None, {"Modality": "MR"}, "'MR', not CT"), ([*range(20), *range(24, 40)], {}, "unevenly spaced")],
)
def test_dicom_files_dropped_on_slicer_are_checked(desktop, case, tmp_path, planes, tags, words):
    load(desktop, write_series(tmp_path, thick(case), planes, **tags)[0])
    desktop.select("InnerEarAnomaly")
    desktop.press("Analyse")
    assert words in desktop.text()


def test_a_refusal_names_its_cause_as_plain_text(desktop, tmp_path):
    (tmp_path / "<b>x.nrrd").write_text("not an image")
    desktop.select("InnerEarAnomaly")
    QFileDialog.answers.append(tmp_path / "<b>x.nrrd")
    desktop.press("Open file")
    (message,) = [label for label in desktop.shown(QtWidgets.QLabel) if "<b>x.nrrd" in label.text()]
    assert "Cannot read" in message.text() and message.textFormat() == QtCore.Qt.PlainText
    assert not slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")


def test_another_model_folder_is_used_and_shared_by_both_panels(desktop, scan, tmp_path):
    from innerear.bundle.files import MANIFEST, SHIPPED_BUNDLE

    manifest = shutil.copytree(SHIPPED_BUNDLE, tmp_path / "modèle") / MANIFEST
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"name": "our own"}))
    desktop.select("InnerEarROI").settings.model.currentPath = str(manifest.parent)
    panel = desktop.select("InnerEarAnomaly")
    assert unwrap(panel.settings.model).currentPath == str(manifest.parent)
    desktop.choose(panel.settings.device, "CPU")
    desktop.press("Analyse")
    assert desktop.logic("InnerEarAnomaly").result(scan).model["name"] == "our own"
    assert f"Device: CPU. Models: {manifest.parent}" in desktop.text()


@pytest.mark.parametrize(("section", "field"), [("settings", "model"), ("cases", "folder"), ("worklist", "folder")])
def test_a_folder_field_can_be_cleared(desktop, section, field):
    def text_box():
        return unwrap(getattr(getattr(desktop.select("InnerEarROI"), section), field)).edit

    text_box().setText("C:")
    desktop.close_panels()
    box = text_box()
    assert box.text() == "C:"
    box.backspace()
    box.backspace()
    assert text_box().text() == "" and "Models: built in" in desktop.text()
    desktop.close_panels()
    assert text_box().text() == ""
