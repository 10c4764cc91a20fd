"""What each release wrote opens, whole, in every later one."""

import shutil
from pathlib import Path

import pytest
import slicer
from scenes import node, points_of

STORED = Path(__file__).parents[1] / "format_1"


def assert_corrections_are_back(desktop):
    desktop.select("InnerEarROI")
    assert "1 of 11 reviewed" in desktop.text()
    points = points_of(node("left ear landmarks", "result (crops)"))
    assert points["vestibule"] == pytest.approx((40, 5, 2)) and points["stapes_anterior_crus"] is None


def test_the_scene_opens(desktop, tmp_path):
    assert slicer.mrmlScene.ReadFromMRB(shutil.copy(STORED / "scene.mrb", tmp_path), True)
    desktop.select("InnerEarAnomaly")
    assert "Left ear: atypical" in desktop.text()
    result = desktop.logic("InnerEarAnomaly").result(slicer.util.getNode("result (crops)"))
    assert result.ears["left"].measurements["cochlear_a"]["value"] == 9.25, "the moved calipers"
    assert_corrections_are_back(desktop)


def test_the_result_opens_with_its_corrections(desktop):
    desktop.logic("InnerEarROI").open_result(STORED / "result")
    assert_corrections_are_back(desktop)
    own = node("landmark sets", "result (crops)")
    assert points_of(own) == {"left_tip": (50, 20, -20)} and own.GetDisplayVisibility()


def test_the_scene_of_format_2_opens(desktop, tmp_path):
    assert slicer.mrmlScene.ReadFromMRB(shutil.copy(STORED.with_name("format_2") / "scene.mrb", tmp_path), True)
    desktop.select("InnerEarAnomaly")
    ear = desktop.logic("InnerEarAnomaly").result(slicer.util.getNode("result (crops)")).ears["left"]
    assert "Left ear: atypical" in desktop.text() and ear.measurements["cochlear_b"]["value"] == 6
    assert list(ear.corrections.outlines) == ["anatomy"] and ear.corrections.dismissed == ["aqueduct_operculum"]
