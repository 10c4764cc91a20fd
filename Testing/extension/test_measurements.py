import numpy as np
import pytest
import slicer
from host.qt import QFileDialog
from scenes import TO_RAS, add_volume, node, reopen

from innerear.anatomy.planes import TITLES


def row_of(title):
    table = node("measurements")
    rows = {table.GetCellText(row, 0): row for row in range(table.GetNumberOfRows())}
    return [table.GetCellText(rows[title], column) for column in (1, 2)]


def halve_cochlear_a(desktop):
    """Drags one end of the right ear's calipers to their middle, in the red view."""
    panel = desktop.select("InnerEarAnomaly")
    desktop.press("Right ear")
    panel.measurements.widget.collapsed = False
    desktop.choose(panel.measurements.calipers, "Cochlear A")
    ends = slicer.util.arrayFromMarkupsControlPoints(slicer.util.getNode("R Cochlear A"))
    view = desktop.views["Red"]
    start, end = view.pixel_of(ends[0]), view.pixel_of(ends.mean(axis=0))
    events = ("MouseMoveEvent", "LeftButtonPressEvent", "MouseMoveEvent", "LeftButtonReleaseEvent")
    view.act(*zip((start, start, end, end), events, strict=True))
    desktop.settle()
    return panel


def test_the_card_gives_the_findings_and_the_surface_lies_on_the_ear(desktop, analysed, result):
    panel = desktop.select("InnerEarAnomaly")
    desktop.press("Left ear")
    panel.heatmap.threshold.value = 2
    assert "<b>No cochlea found</b>" in desktop.text() and "Decided by" in desktop.text()
    assert "Consistent with: cochlear aplasia or" in desktop.text()
    model = node("left ear labyrinth")
    points, colours = slicer.util.arrayFromModelPoints(model), slicer.util.arrayFromModelPointData(model, "heat")
    for name in ("lateral_canal", "superior_canal", "posterior_canal"):
        assert np.linalg.norm(points - result.ears["left"].landmarks[name] * TO_RAS, axis=1).min() < 1
    assert model.GetDisplayVisibility() and np.ptp(colours[:, 1]) > 50, "part of it is tinted by the heatmap"


@pytest.mark.parametrize("name", TITLES)
def test_each_button_turns_the_red_view_to_its_plane(desktop, analysed, result, name):
    desktop.select("InnerEarAnomaly")
    desktop.press("Left ear")
    desktop.press(TITLES[name].partition(" (")[0])
    plane, view = result.ears["left"].planes[name], desktop.views["Red"]
    assert np.linalg.norm(view.ras_at((240, 240)) - plane["centre"] * TO_RAS) < 0.2
    rightwards = view.ras_at((479, 240)) - view.ras_at((0, 240))
    assert rightwards / np.linalg.norm(rightwards) == pytest.approx(plane["right"] * TO_RAS, abs=1e-3)
    assert ("stands in for" in desktop.text()) == (name in ("cochlear_view", "mid_modiolar"))


def test_dragged_calipers_change_table_verdict_and_report_until_reset(desktop, analysed, result, tmp_path):
    automatic = result.ears["right"].measurements["cochlear_a"]["value"]
    panel = halve_cochlear_a(desktop)
    corrected = desktop.logic("InnerEarAnomaly").result(analysed).ears["right"].measurements["cochlear_a"]
    assert corrected["value"] == pytest.approx(automatic / 2, abs=0.15)
    assert f"automatic {automatic:.1f}" in row_of("Cochlear A")[0]
    assert "Right ear: atypical" in desktop.text() and f"Cochlear A {corrected['value']:.1f} mm" in desktop.text()

    panel.report.case_label.text = "Case <7>"
    QFileDialog.answers.append(tmp_path / "report.html")
    desktop.press("Save report")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Case &lt;7&gt;" in page and "Right ear (R): atypical" in page and row_of("Cochlear A")[0] in page

    desktop.press("Reset")
    assert "Right ear: typical" in desktop.text() and "corrected" not in row_of("Cochlear A")[0]


def test_moved_calipers_outlast_a_saved_scene_and_a_new_result(desktop, analysed, out, case, tmp_path):
    panel = halve_cochlear_a(desktop)
    before = row_of("Cochlear A")
    reopen(desktop, tmp_path / "scene.mrb")
    assert row_of("Cochlear A") == before and "Right ear: atypical" in desktop.text()
    scan = slicer.util.getNode("Patient A")
    desktop.logic("InnerEarAnomaly").save_report(scan, tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count('class="viewer"') == 2
    desktop.logic("InnerEarAnomaly").open_result(out, scan)
    assert row_of("Cochlear A") == before

    panel.report.case_label.text = "Patient A's label"
    add_volume(desktop, case.scan)
    assert panel.report.case_label.text == ""
