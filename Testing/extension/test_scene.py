"""Whatever happens to the scene, a result is shown on its own scan, in the right place, or not at all."""

from dataclasses import replace

import numpy as np
import pytest
import slicer
import vtk
from host.qt import QFileDialog
from host.strict import unwrap
from scenes import TO_RAS, add_volume, coloured, drawn_in_3d, head_of, move, node, points_of, reopen, show
from vtk.util import numpy_support

from innerear import InputError
from innerear.catalogue.landmarks import HEAD, from_named
from innerear.core.geometry import affine_of, rotation, transform

FLIP = np.diag([-1, -1, 1, 1])


@pytest.fixture
def other(case):
    """Another patient, on the same grid."""
    return replace(case.scan, voxels=np.roll(case.scan.voxels[:, :, ::-1], 3, axis=1).copy())


def linear(affine):
    parent = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    slicer.util.updateTransformMatrixFromArray(parent, FLIP @ affine @ FLIP)
    return parent


def lifts(scan, heights):
    """A grid transform that raises each slice, as the DICOM module makes for unevenly spaced ones."""
    grid, corners = vtk.vtkImageData(), scan.corners() * TO_RAS
    grid.SetDimensions(2, 2, len(heights))
    grid.SetOrigin(corners.min(axis=0))
    grid.SetSpacing(*np.ptp(corners, axis=0)[:2], scan.spacing[2])
    shifts = np.zeros((len(heights), 4, 3))
    shifts[..., 2] = (heights - transform(scan.affine, [(0, 0, k) for k in range(len(heights))])[:, 2])[:, None]
    grid.GetPointData().SetScalars(numpy_support.numpy_to_vtk(shifts.reshape(-1, 3), deep=True))
    warp = slicer.vtkOrientedGridTransform()
    warp.SetDisplacementGridData(grid)
    parent = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLGridTransformNode")
    parent.SetAndObserveTransformToParent(warp)
    return parent


def unevenly_sliced(desktop, case, planes):
    """Loaded as if the slices were even, under the transform that puts them right."""
    even = case.scan.affine @ np.diag([1, 1, planes[-1] / (len(planes) - 1), 1])
    squeezed = replace(case.scan, voxels=case.scan.voxels[planes], affine=even)
    scan = add_volume(desktop, squeezed, "Patient A")
    heights = transform(case.scan.affine, [(0, 0, k) for k in planes])[:, 2]
    scan.SetAndObserveTransformNodeID(lifts(squeezed, heights).GetID())
    return scan


def nothing_is_drawn(desktop):
    return not drawn_in_3d(desktop) and not any(coloured(desktop.views[name]) for name in ("Red", "Green", "Yellow"))


def show_left_ear(desktop):
    panel = desktop.select("InnerEarAnomaly")
    desktop.press("Left ear")
    panel.heatmap.threshold.value = 2
    assert coloured(desktop.views["Red"]) and drawn_in_3d(desktop)
    return panel


def test_a_sheared_left_handed_volume_under_a_linear_transform(desktop, case, result):
    """Its own matrix is wrong in every way, and the transform puts it right."""
    wrong = affine_of(rotation([20, -50, 100]) @ [[1, 0, 0], [0, 1, 0.3], [0, 0, 1]], (30, -200, 7))
    reverse = affine_of(np.diag([1, 1, -1]), (0, 0, len(case.scan.voxels) - 1))
    volume = replace(case.scan, voxels=case.scan.voxels[::-1], affine=wrong @ case.scan.affine @ reverse)
    scan = add_volume(desktop, volume, "Patient A")
    scan.SetAndObserveTransformNodeID(linear(np.linalg.inv(wrong)).GetID())
    found = desktop.logic("InnerEarAnomaly").analyze(scan)
    np.testing.assert_allclose(head_of(), from_named(HEAD, result.head.landmarks), atol=0.02)
    assert found.ears["left"].score == pytest.approx(result.ears["left"].score, rel=0.02)


@pytest.mark.parametrize("seed", range(5))
def test_the_worker_gets_each_voxel_where_the_views_show_it(desktop, seed, tmp_path):
    from innerear.scan.volume import Volume
    from InnerEarLib import scans
    from InnerEarLib.worker import scan_file

    rng = np.random.default_rng(seed)
    own, parent = (
        affine_of(rng.normal(size=(3, 3)) + 2 * np.diag(rng.choice([-1, 1], 3)), rng.normal(size=3) * 50) for _ in "ab"
    )
    voxels = rng.permutation(9 * 10 * 11).reshape(9, 10, 11).astype(np.int16)
    scan = add_volume(desktop, Volume(voxels, own))
    scan.SetAndObserveTransformNodeID(linear(parent).GetID())
    scans.send(scan, tmp_path)
    sent, shown = scan_file.read_and_delete(tmp_path), Volume(voxels, parent @ own)
    places = [each.positions().reshape(-1, 3)[each.voxels.ravel().argsort()] for each in (sent, shown)]
    np.testing.assert_allclose(*places, atol=1e-5)
    assert (np.diff(sent.slices.positions) > 0).all()


def test_a_volume_under_a_grid_transform(desktop, case, result, tmp_path):
    count = len(case.scan.voxels)
    scan = unevenly_sliced(desktop, case, [*range(count - 48), *range(count - 48, count, 3)])
    logic = desktop.logic("InnerEarAnomaly")
    found = logic.analyze(scan)
    np.testing.assert_allclose(head_of(), from_named(HEAD, result.head.landmarks), atol=0.5)
    assert [ear.verdict for ear in found.ears.values()] == [ear.verdict for ear in result.ears.values()]
    reopen(desktop, tmp_path / "scene.mrb")
    scan, head = slicer.util.getNode("Patient A"), head_of()
    assert logic.result(scan) == found

    scan.HardenTransform()
    desktop.settle()
    scan.SetAndObserveTransformNodeID(linear(affine_of(np.eye(3), (0, 0, 5))).GetID())
    desktop.settle()
    np.testing.assert_allclose(head_of(), head + (0, 0, 5), atol=0.003)


def test_a_gap_that_a_grid_transform_hides_still_counts(desktop, case, tmp_path):
    from InnerEarLib import scans
    from InnerEarLib.worker import scan_file

    ear = round(case.scan.to_index(case.head[0])[2])
    scans.send(unevenly_sliced(desktop, case, [*range(ear), *range(ear + 3, len(case.scan.voxels))]), tmp_path)
    sent = scan_file.read_and_delete(tmp_path)
    assert sent.resolution_near(case.head[0], 1) == pytest.approx(4 * case.scan.spacing[2], abs=0.01)
    assert sent.resolution_near(case.head[0] + (0, 0, 30), 1) == pytest.approx(case.scan.spacing[2], abs=0.01)


@pytest.mark.parametrize("with_its_parts", [False, True])
def test_when_the_scan_moves_the_landmarks_follow_and_the_result_goes(desktop, analysed, with_its_parts):
    show_left_ear(desktop)
    move("vestibule", (1, 0, 0), "left ear landmarks")
    head, vestibule = head_of(), points_of(node("left ear landmarks"))["vestibule"]
    shift = affine_of(rotation([0, 5, 10]), (3, 1, 2))
    parent = linear(shift)
    for each in [analysed, node("head landmarks")] if with_its_parts else [analysed]:
        each.SetAndObserveTransformNodeID(parent.GetID())
    desktop.settle()
    assert "has been moved" in desktop.text() and "Left ear" not in desktop.text() and nothing_is_drawn(desktop)
    for _ in ("under the transform", "hardened"):
        np.testing.assert_allclose(head_of(), transform(shift, head), atol=0.003)
        assert points_of(node("left ear landmarks"))["vestibule"] == pytest.approx(
            transform(shift, vestibule), abs=0.003
        )
        analysed.HardenTransform()
        desktop.settle()
    desktop.select("InnerEarROI")
    assert "0 of 11 reviewed" in desktop.text() and "Reviewed points: 1." in desktop.text()


def test_a_saved_scene_keeps_results_and_corrections(desktop, analysed, tmp_path):
    show_left_ear(desktop)
    move("vestibule", (1, 0, 0), "left ear landmarks")
    desktop.settle()
    text, ear, pictures = desktop.text(), points_of(node("left ear landmarks")), {}
    for name, view in desktop.views.items():
        pictures[name] = view.picture()
    desktop.close_panels()

    reopen(desktop, tmp_path / "scene.mrb")
    drawn_in_3d(desktop)
    for name, view in desktop.views.items():
        assert np.abs(view.picture().astype(int) - pictures[name]).mean() < 0.5, name
    assert desktop.select("InnerEarAnomaly").heatmap.threshold.value == 2 and desktop.text() == text
    assert points_of(node("left ear landmarks")) == ear

    desktop.select("InnerEarROI")
    assert "Reviewed points: 1." in desktop.text()
    move("nasion", (0, 0, 3))
    head = head_of()
    reopen(desktop, tmp_path / "again.mrb")
    np.testing.assert_array_equal(head_of(), head)
    assert "Reviewed points: 2." in desktop.text()
    desktop.select("InnerEarAnomaly")
    assert "head landmarks have changed" in desktop.text()


def test_choosing_another_scan_hides_the_result_until_its_own_is_back(desktop, other, analysed):
    second = add_volume(desktop, other)
    show(desktop, analysed)
    selector = unwrap(show_left_ear(desktop).chooser.selector)
    assert selector.offered() == [analysed, second]
    selector.pick(second)
    assert "Patient B has not been analysed" in desktop.text() and "ear:" not in desktop.text()
    assert nothing_is_drawn(desktop)
    selector.pick(analysed)
    assert "Left ear: atypical" in desktop.text() and not nothing_is_drawn(desktop)


@pytest.mark.parametrize("module", ["InnerEarAnomaly", "InnerEarROI"])
def test_another_scan_shown_by_another_module_hides_the_result_too(desktop, other, analysed, module):
    show_left_ear(desktop)
    desktop.select(module)
    assert coloured(desktop.views["Red"]) and coloured(desktop.views["Green"])
    desktop.close_panels()
    second = slicer.util.addVolumeFromArray(other.voxels, FLIP @ other.affine, "Patient B")
    desktop.views["Red"].logic.GetSliceCompositeNode().SetBackgroundVolumeID(second.GetID())
    assert not coloured(desktop.views["Red"]) and not drawn_in_3d(desktop)
    assert coloured(desktop.views["Green"]), "this view still shows the first patient"
    show(desktop, second)
    assert nothing_is_drawn(desktop)


@pytest.mark.parametrize("fate", ["deleted", "overwritten"])
def test_a_result_does_not_outlive_its_scan(desktop, other, analysed, fate):
    show_left_ear(desktop)
    if fate == "deleted":
        slicer.mrmlScene.RemoveNode(analysed)
        add_volume(desktop, other, "Patient A")
    else:
        slicer.util.updateVolumeFromArray(analysed, other.voxels)
    desktop.settle()
    assert "has not been analysed" in desktop.text() and nothing_is_drawn(desktop)
    desktop.select("InnerEarROI")
    assert "No ROI yet" in desktop.text() and nothing_is_drawn(desktop)


def test_any_one_part_can_be_deleted(desktop, analysed):
    from InnerEarLib import parts

    show_left_ear(desktop)
    for key in sorted(parts.of(analysed), key=lambda key: key in ("result/record", "landmarks/head")):
        if part := parts.find(analysed, key):
            slicer.mrmlScene.RemoveNode(part)
        for module in ("InnerEarROI", "InnerEarAnomaly"):
            desktop.select(module)
            assert "failed" not in desktop.text()
    assert "has not been analysed" in desktop.text()


def test_a_result_folder_opens_only_on_its_own_scan(desktop, other, out, result):
    logic, second = desktop.logic("InnerEarAnomaly"), add_volume(desktop, other)
    with pytest.raises(InputError, match="not from Patient B"):
        logic.open_result(out, second)
    desktop.select("InnerEarAnomaly")
    QFileDialog.answers.append(out)
    desktop.press("Open result")
    assert logic.result(second) is None and logic.result(slicer.util.getNode("out (crops)")) == result
    assert "Result for out (crops)" in desktop.text() and drawn_in_3d(desktop)
    assert desktop.views["Red"].picture().std() > 20
    desktop.press("Analyse")
    assert "only the crops" in desktop.text()
