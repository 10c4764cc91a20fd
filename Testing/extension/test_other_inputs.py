"""Scans that are not in HU, ears in separate series, and results that hold more or less than usual."""

import json
import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
from dicom_series import write_series
from scenes import add_volume, coloured, drawn_in_3d, head_of, move, node, reopen

from innerear.catalogue.landmarks import SIDES, temporal_bone_rows

# By name: the stored value is gain * HU + offset, in this type.
SCALES = {
    "8-bit window": (255 / 4000, 255 * 1300 / 4000, np.uint8),
    "offset": (1, 1024, np.uint16),
    "cone-beam": (0.6, 250, np.int16),
}


@pytest.mark.parametrize("name", SCALES)
def test_a_scan_that_is_not_in_hu_is_windowed_matched_and_cropped(desktop, case, result, out, name):
    gain, offset, dtype = SCALES[name]
    limits = np.iinfo(dtype)
    stored = (gain * case.scan.voxels + offset).round().clip(limits.min, limits.max).astype(dtype)
    scan = add_volume(desktop, replace(case.scan, voxels=stored), "Patient A")
    logic = desktop.logic("InnerEarROI")
    logic.open_result(out, scan)

    display = scan.GetDisplayNode()
    assert (display.GetWindow() / gain, (display.GetLevel() - offset) / gain) == pytest.approx((4000, 700), rel=0.1)
    np.testing.assert_array_equal(slicer.util.arrayFromVolume(scan), stored)
    crop = logic.crop(scan)["right"]
    difference = slicer.util.arrayFromVolume(crop) - sitk.GetArrayFromImage(result.ears["right"].images["roi"])
    assert np.abs(difference).mean() < 60 and crop.GetDisplayNode().GetLevel() == 700


def test_extreme_padding_does_not_hide_a_results_scan(desktop, case, result, out):
    padded = np.where(case.scan.voxels <= -1024, -32768, case.scan.voxels).astype(np.int16)
    scan = add_volume(desktop, replace(case.scan, voxels=padded))
    assert desktop.logic("InnerEarAnomaly").open_result(out, scan) is scan


def write_a_series_for_each_ear(folder, case):
    for number, side in enumerate(SIDES, 3):
        margin = 26 if side == "right" else 24  # the series with more slices opens
        write_series(folder, case.scan.crop(case.head[temporal_bone_rows(side)], margin), SeriesNumber=number)


def background(desktop):
    return desktop.views["Red"].logic.GetBackgroundLayer().GetVolumeNode()


def test_an_ear_in_another_series_is_scored_and_shown_on_its_own_voxels(desktop, case, tmp_path):
    write_a_series_for_each_ear(tmp_path / "Smith" / "Patient A", case)
    logic, panel = desktop.logic("InnerEarAnomaly"), desktop.select("InnerEarAnomaly")
    scan = logic.open_scan(tmp_path / "Smith" / "Patient A")
    desktop.logic("InnerEarROI").extract_rois(scan)
    move("right_cochlear_apex", (0.3, 0, 0))  # this lies outside the left ear's series
    ears = logic.analyze(scan, tmp_path / "out").ears
    assert [(ear.series, ear.verdict) for ear in ears.values()] == [(3, "typical"), (4, "atypical")]
    assert "From series 3." in desktop.text() and "From series 4, not the loaded one" in desktop.text()
    assert np.isfinite(head_of()[:4]).all() and np.isnan(head_of()[5:7]).all()

    desktop.press("Left ear")
    panel.heatmap.threshold.value = 2
    assert background(desktop) is node("left ear report crop") and coloured(desktop.views["Red"])
    desktop.views["Red"].logic.GetSliceCompositeNode().SetBackgroundVolumeID(scan.GetID())
    assert not coloured(desktop.views["Red"]), "the loaded series does not show this ear"
    desktop.press("Right ear")
    assert background(desktop) is scan
    desktop.press("Left ear")
    desktop.select("InnerEarROI")
    assert background(desktop) is scan and "outside" not in desktop.text()

    slicer.mrmlScene.SetSaveToXMLString(True)
    slicer.mrmlScene.Commit()
    slicer.mrmlScene.SetSaveToXMLString(False)
    assert "Patient A" in slicer.mrmlScene.GetSceneXMLString() and "Smith" not in slicer.mrmlScene.GetSceneXMLString()
    reopen(desktop, tmp_path / "scene.mrb")
    desktop.select("InnerEarAnomaly")
    desktop.press("Left ear")
    assert background(desktop) is node("left ear report crop")
    logic.open_result(tmp_path / "out", scan := slicer.util.getNode("Patient A"))
    assert "From series 4, not the loaded one" in desktop.text() and logic.result(scan).ears == ears


def test_other_series_are_not_used_once_the_scan_or_their_files_have_changed(desktop, case, tmp_path):
    from InnerEarLib import scans
    from InnerEarLib.coordinates import world_volume

    write_a_series_for_each_ear(tmp_path, case)
    scan = desktop.logic("InnerEarAnomaly").open_scan(tmp_path)
    origin, loaded = scans.origin(scan), world_volume(scan)
    assert origin.still_gives(loaded)
    loaded = replace(loaded, voxels=loaded.voxels.copy())
    edited = loaded.voxels.copy()
    edited[1, 1, 1] += 1
    assert not origin.still_gives(replace(loaded, voxels=edited))
    os.utime(origin.files[0], (0, 0))
    assert not origin.still_gives(loaded)
    scan.SetOrigin(0, 0, 0)
    assert scans.origin(scan) is None
    slicer.mrmlScene.Clear()
    assert scans.origin(add_volume(desktop, loaded)) is None


def changed_result(out, tmp_path, change, without=()):
    """A copy of the result, in which `change` has edited each ear, and which lacks some images."""
    folder = shutil.copytree(out, tmp_path / "result", ignore=shutil.ignore_patterns(*without))
    stored = json.loads((folder / "result.json").read_text())
    for side, ear in stored["ears"].items():
        change(side, ear)
    if "files" in stored:
        stored["files"] = [name for name in stored["files"] if (folder / name).exists()]
    (folder / "result.json").write_text(json.dumps(stored))
    return folder


def rows_of(title):
    table = node(title)
    cells = [
        [table.GetCellText(row, column) for column in range(table.GetNumberOfColumns())]
        for row in range(table.GetNumberOfRows())
    ]
    return {row[0]: row[1:] for row in cells}


def test_a_later_versions_measurement_and_score_are_shown(desktop, scan, result, out, tmp_path):
    def change(side, ear):
        del ear["measurements"]["cochlear_a"]
        if side == "right":
            ear["measurements"]["oval_window"] = ear["measurements"]["cochlear_b"] | {"normal": [1, 9]}
            ear["measurements"]["cochlear_height"] |= {"value": None, "ends": None, "reason": "No network for it"}
            ear["scores"]["Z"] = 0.25

    desktop.logic("InnerEarAnomaly").open_result(changed_result(out, tmp_path, change), scan)
    panel = desktop.select("InnerEarAnomaly")
    desktop.press("Right ear")
    desktop.choose(panel.measurements.calipers, "Oval window")
    measurements = rows_of("measurements")
    assert measurements["Oval window"] == [measurements["Cochlear B"][0], "", "1 to 9"]
    assert measurements["Cochlear height"][0] == "No network for it" and "Cochlear A" not in measurements
    assert rows_of("ear scores")["Z"] == ["0.25", "nan", "", ""]
    assert slicer.util.getNode("R Oval window").GetDisplayVisibility() and "failed" not in desktop.text()

    line = slicer.util.getNode("R Oval window")
    line.SetNthControlPointPosition(1, *np.add(line.GetNthControlPointPosition(0), (12, 0, 0)))
    desktop.settle()
    assert "Oval window 12.0 mm (normal 1 to 9)" in desktop.text()
    desktop.logic("InnerEarAnomaly").save_report(scan, tmp_path / "report.html")


@pytest.mark.parametrize(
    ("lacking", "images"),
    [
        ({"scores": {"A": None}, "shares": {}}, ["heatmap.nrrd"]),
        ({"measurements": {}, "planes": {}}, ["labyrinth.seg.nrrd"]),
    ],
)
def test_a_result_from_a_bundle_without_a_network_is_shown(desktop, scan, result, out, tmp_path, lacking, images):
    folder = changed_result(out, tmp_path, lambda _, ear: ear.update(lacking), images)
    desktop.logic("InnerEarAnomaly").open_result(folder, scan)
    desktop.select("InnerEarAnomaly")
    desktop.press("Left ear")
    assert "Left ear: atypical   (shown)" in desktop.text() and "failed" not in desktop.text()
    assert drawn_in_3d(desktop) > 500
