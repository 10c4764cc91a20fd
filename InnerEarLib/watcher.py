"""Observes the scene, whether or not a panel is open, and updates each scan's parts when it changes."""

from collections.abc import Callable
from functools import cache

import qt
import slicer
import vtk
from slicer.util import VTKObservationMixin

from . import parts

Scene = slicer.vtkMRMLScene
MOVED = slicer.vtkMRMLTransformableNode.TransformModifiedEvent
MODIFIED = vtk.vtkCommand.ModifiedEvent


class Watcher(VTKObservationMixin):
    def __init__(self) -> None:
        super().__init__()
        self.listeners: list[Callable[[], None]] = []
        self._job_scan: parts.Scan | None = None
        self._cancel: Callable[[], None] | None = None
        # One change often sends several events, and the scene is inconsistent between them. The timer waits for all.
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", self.update_now)
        slicer.app.connect("aboutToQuit()", self._cancel_job)
        self._observe()
        self._changed()

    def cancel_on_close(self, scan: parts.Scan | None, cancel: Callable[[], None] | None) -> None:
        """Calls `cancel` if the scan is deleted, the scene closes or Slicer quits."""
        self._job_scan, self._cancel = scan, cancel

    def notify(self) -> None:
        if not slicer.mrmlScene.IsBatchProcessing():
            for listener in self.listeners:
                listener()

    def update_now(self) -> None:
        """Updates the parts and panels at once, without waiting for the event loop."""
        self._timer.stop()
        if slicer.mrmlScene.IsBatchProcessing():
            return
        if self._job_scan and not slicer.mrmlScene.IsNodePresent(self._job_scan):
            self._cancel_job()
        for scan in self._scans():
            from .upkeep import update_parts

            update_parts(scan)
        parts.restrict_to_own_views()
        self._observe()
        self._timer.stop()
        self.notify()

    def _scans(self) -> set[parts.Scan]:
        return {node.GetNodeReference(parts.SCAN) for node in parts.every()} - {None}

    def _observe(self) -> None:
        self.removeObservers()
        scene = slicer.mrmlScene
        for event in (Scene.NodeAddedEvent, Scene.NodeRemovedEvent, Scene.EndBatchProcessEvent):
            self.addObserver(scene, event, self._changed)
        self.addObserver(scene, Scene.StartCloseEvent, self._cancel_job)
        for layer in parts.slice_layers():
            self.addObserver(layer, MODIFIED, self._view_changed)
        for interaction in slicer.util.getNodesByClass("vtkMRMLInteractionNode"):
            self.addObserver(interaction, interaction.InteractionModeChangedEvent, self._changed)
        for scan in self._scans():
            for event in (MODIFIED, MOVED, scan.ImageDataModifiedEvent):
                self.addObserver(scan, event, self._changed)
        for node in parts.every():
            self.addObserver(node, MOVED, self._changed)
            if parts.key_of(node).startswith((parts.LANDMARKS, parts.CALIPER)):
                self.addObserver(node, node.PointModifiedEvent, self._edited)

    def _changed(self, *_: object) -> None:
        self._timer.start(0)

    def _view_changed(self, *_: object) -> None:
        if not slicer.mrmlScene.IsBatchProcessing():
            parts.restrict_to_own_views()
        self._changed()

    def _edited(self, node: parts.Node, _: object) -> None:
        from . import edits, landmarks

        if not slicer.mrmlScene.IsBatchProcessing():
            (edits.record_edit if parts.key_of(node).startswith(parts.CALIPER) else landmarks.record_edits)(node)
        self._changed()

    def _cancel_job(self, *_: object) -> None:
        if self._cancel:
            self._cancel()


@cache
def watcher() -> Watcher:
    return Watcher()
