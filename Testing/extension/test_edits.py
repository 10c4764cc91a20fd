import shutil

import numpy as np
import pytest
import slicer
from host.qt import QFileDialog
from scenes import move, node, reopen

import innerear
from innerear.findings.insertion import describe_reach


def ear_of(desktop, side="right"):
    return desktop.logic("InnerEarAnomaly").result(slicer.util.getNode("Patient A")).ears[side]


def test_the_surgeon_sees_the_checklist_the_outlines_and_an_electrodes_reach(desktop, analysed, result):
    panel = desktop.select("InnerEarAnomaly")
    desktop.press("Right ear")
    panel.surgery.widget.collapsed = False
    panel.surgery.electrode.value = 18
    assert (
        describe_reach(result.ears["right"].insertion, 18) in desktop.text() and "High jugular bulb: " in desktop.text()
    )
    desktop.choose(panel.surgery.items, "Facial canal to round window")
    assert slicer.util.getNode("R Facial canal to round window").GetDisplayVisibility()
    yellow = np.abs(desktop.views["Red"].picture().astype(int) - (245, 214, 48)).max(axis=-1) < 12
    few = node("right ear anatomy").GetPolyData().GetNumberOfPoints()
    desktop.press("Show or hide")
    assert yellow.sum() > 30 and 0 < few < node("right ear anatomy").GetPolyData().GetNumberOfPoints()


def test_corrections_of_every_kind_count_and_travel(desktop, analysed, result, out, tmp_path):
    panel, folder = desktop.select("InnerEarAnomaly"), shutil.copytree(out, tmp_path / "result")
    desktop.press("Right ear")
    panel.corrections.widget.collapsed = panel.measurements.widget.collapsed = False
    desktop.press("Use edits")
    assert "No outline has been changed" in desktop.text()

    segments = node("right ear labyrinth outlines")
    labels = slicer.util.arrayFromSegmentInternalBinaryLabelmap(segments, "cochlea")
    labels[labels == segments.GetSegmentation().GetSegment("cochlea").GetLabelValue()] = 0
    desktop.press("Use edits")
    assert "Right ear: atypical" in desktop.text() and ear_of(desktop).decisive_findings == ["No cochlea found"]
    desktop.choose(panel.corrections.findings, "No cochlea found")
    desktop.press("Dismiss")
    assert "Right ear: typical" in desktop.text() and desktop.button("Restore")
    panel.measurements.new_name.text = "Mine"
    desktop.press("Add")
    move("sigmoid_sinus", (0, 3, 0), "right ear landmarks")
    desktop.settle()
    own = ear_of(desktop)
    assert own.measurements["Mine"]["value"] == 2 and "automatic" in own.measurements["sinus_to_external_canal"]

    QFileDialog.answers += [folder, tmp_path / "stl"]
    desktop.press("Save corrections")
    desktop.press("Export STL")
    assert {path.name for path in (tmp_path / "stl").glob("right_[cv][oe]*")} == {"right_vestibule.stl"}
    assert "A person has dismissed" in (folder / "report.html").read_text(encoding="utf-8")
    stored = innerear.load_result(folder).ears["right"]
    assert stored.measurements == own.measurements and stored.findings == own.findings

    reopen(desktop, tmp_path / "scene.mrb")
    assert ear_of(desktop).measurements == own.measurements
    desktop.logic("InnerEarAnomaly").open_result(folder)
    opened = desktop.logic("InnerEarAnomaly").result(slicer.util.getNode("result (crops)")).ears["right"]
    assert opened.corrections.dismissed == ["cochlea"] and opened.measurements["cochlear_a"]["value"] is None
    assert opened.measurements["Mine"]["value"] == pytest.approx(2)
