"""Ways to fill the scene and to look at it, which do not go through the code under test."""

import numpy as np
import slicer

from innerear.catalogue.landmarks import HEAD, from_named

TO_RAS = np.array([-1, -1, 1])


def show(desktop, node):
    slicer.util.setSliceViewerLayers(background=node)
    desktop.settle()
    return node


def load(desktop, path, name="Patient A"):
    return show(desktop, desktop.logics["Volumes"].AddArchetypeVolume(str(path), name))


def add_volume(desktop, volume, name="Patient B"):
    return show(desktop, slicer.util.addVolumeFromArray(volume.voxels, np.diag([-1, -1, 1, 1]) @ volume.affine, name))


def node(title, scan="Patient A"):
    return slicer.util.getNode(f"{scan}: {title}")


def points_of(markups):
    """LPS positions by label; None where not placed."""
    return {
        markups.GetNthControlPointLabel(row): tuple(markups.GetNthControlPointPositionWorld(row) * TO_RAS)
        if markups.GetNthControlPointPositionStatus(row) == markups.PositionDefined
        else None
        for row in range(markups.GetNumberOfControlPoints())
    }


def head_of(scan="Patient A"):
    return from_named(HEAD, points_of(node("head landmarks", scan)))


def move(name, offset, title="head landmarks"):
    """By LPS millimetres, as the Markups module would."""
    markups = node(title)
    place = (np.array(points_of(markups)[name]) + offset) * TO_RAS
    markups.SetNthControlPointPositionWorld(markups.GetControlPointIndexByLabel(name), *place)


def coloured(view):
    """How many pixels of a slice view are not grey."""
    return int((np.ptp(view.picture().astype(int), axis=-1) > 30).sum())


def drawn_in_3d(desktop):
    """How many pixels of the 3D view differ from its empty background."""
    view = desktop.views["3D"]
    view.node.SetBoxVisible(False)
    view.node.SetAxisLabelsVisible(False)
    picture = view.picture().astype(int)
    return int((np.abs(picture - np.median(picture, axis=1, keepdims=True)).max(axis=-1) > 12).sum())


def reopen(desktop, path):
    """Saves the scene, closes it and opens it again."""
    assert slicer.mrmlScene.WriteToMRB(str(path))
    slicer.mrmlScene.Clear()
    desktop.settle()
    assert not slicer.util.getNodes("Patient*")
    assert slicer.mrmlScene.ReadFromMRB(str(path), True)
    desktop.settle()


def stop_worker():
    """The next job then starts a new one."""
    from InnerEarLib.process import Worker

    if Worker.current:
        Worker.current.stop()
