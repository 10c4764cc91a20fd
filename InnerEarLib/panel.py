"""What both panels have: the choice of scan, the run button with its progress, and the settings."""

import re
from collections.abc import Callable
from typing import Protocol

import qt
import slicer

from . import actions, folders, parts, views
from .jobs import cancel, status
from .settings import save_setting, setting
from .watcher import watcher
from .widgets import (
    RED,
    ask_folder,
    button,
    collapsible,
    column,
    combo_box,
    folder_field,
    form,
    label,
    row,
    set_text,
    showing_errors,
)

DEVICES = {"auto": "Automatic", "cpu": "CPU", "cuda": "GPU (CUDA)"}
SCAN_FILES = "CT scans (*.nrrd *.nhdr *.nii *.nii.gz *.mha *.mhd *.dcm *.zip DICOMDIR);;All files (*)"


def for_panel(message: str) -> str:
    """Replaces the command-line options in the engine's message with the panel's controls."""
    message = re.sub(r"yourself and pass them with --landmarks", "yourself in the InnerEar ROI module", message)
    return message.replace("Use --device cpu", "Choose the CPU under Settings")


class ScanChooser:
    def __init__(self, show_result: Callable[[parts.Scan], None]) -> None:
        self._show_result = show_result
        self.selector = slicer.qMRMLNodeComboBox()
        self.selector.nodeTypes = ["vtkMRMLScalarVolumeNode"]
        self.selector.showChildNodeTypes = False
        self.selector.noneEnabled = True
        self.selector.addEnabled = self.selector.removeEnabled = False
        self.selector.toolTip = "A head or temporal-bone CT. This is always the scan in the red slice view."
        self.selector.setMRMLScene(slicer.mrmlScene)
        # Only a user's choice counts: the selector also changes by itself as nodes come and go.
        self.selector.connect("nodeActivated(vtkMRMLNode*)", self._chosen)
        self._buttons = row(
            button(
                "Open file…", "NRRD, NIfTI, MetaImage, a zip archive, or one file of a DICOM series", self._open_file
            ),
            button("Open DICOM folder…", "Takes the most detailed CT series in the folder", self._open_folder),
            button("Open result…", "A folder that InnerEar has written", self._open_result),
        )
        self._opened: actions.Opened | None = None
        self.series = combo_box([])
        self.series.toolTip = "The most detailed series is open. An ear that it does not show is analysed in another."
        self._others = row(self.series, button("Open series", "Opens it as another scan", self._open_series))
        self.widget = column(form({"Scan": self.selector}), self._buttons, self._others)

    def offer(self, opened: actions.Opened) -> None:
        """Lists the folder's other series."""
        self._opened = opened
        self.series.clear()
        for title in opened.other_series:
            self.series.addItem(f"Also in the folder: {title}")

    def refresh(self, scan: parts.Scan | None) -> None:
        hidden = [node.GetID() for node in parts.every() if node.IsA("vtkMRMLVolumeNode") and parts.owner(node) != node]
        model = self.selector.sortFilterProxyModel()
        if list(model.hiddenNodeIDs) != hidden:
            model.hiddenNodeIDs = hidden
        self.selector.setCurrentNode(scan)
        self._buttons.enabled = self._others.enabled = not status.job
        if self._opened and not slicer.mrmlScene.IsNodePresent(self._opened.scan):
            self._opened = None
        self._others.setVisible(bool(self._opened and self._opened.scan is scan and self._opened.other_series))

    def _chosen(self, node: parts.Scan | None) -> None:
        status.message = ""
        if scan := parts.owner(node):
            showing_errors(lambda: views.show_scan(scan))()
        watcher().update_now()

    def _open_file(self) -> None:
        if path := qt.QFileDialog.getOpenFileName(slicer.util.mainWindow(), "Open a CT", "", SCAN_FILES):
            actions.open_scan(path)

    def _open_folder(self) -> None:
        if folder := ask_folder("Open a DICOM folder"):
            actions.open_scan(folder).then(self.offer)

    def _open_series(self) -> None:
        assert self._opened
        title, files = list(self._opened.other_series.items())[self.series.currentIndex]
        actions.open_source(files, f"{self._opened.scan.GetName()}, {title.partition(':')[0]}")

    def _open_result(self) -> None:
        if folder := ask_folder("Open a result folder"):
            scan = parts.current_scan()
            self._show_result(folders.open_result(folder, scan if folders.holds_result_of(folder, scan) else None))


class RunControls:
    def __init__(self, text: str, tip: str, run: Callable[[], object]) -> None:
        self._run = button(text, tip, run)
        self._run.styleSheet = "QPushButton { font-weight: bold; padding: 7px; }"
        self._bar, self._stage, self._message = qt.QProgressBar(), label(), label()
        self._progress = column(row(self._bar, button("Cancel", "Stops the work", cancel)), self._stage)
        self.widget = column(self._run, self._progress, self._message)

    def refresh(self, scan: parts.Scan | None) -> None:
        self._run.enabled = scan is not None and not status.job
        self._progress.setVisible(bool(status.job))
        # A bar without a range shows activity, for work that does not say how far it is.
        self._bar.maximum = 100 if status.done else 0
        self._bar.value = round(100 * status.done)
        busy_with = status.job and status.job.scan
        self._stage.text = f"{busy_with.GetName()}: {status.stage}…" if busy_with else f"{status.stage}…"
        set_text(self._message, for_panel(status.message))
        self._message.styleSheet = f"color: {RED}; font-weight: bold;" if status.failed else ""


class Settings:
    def __init__(self) -> None:
        self.device = combo_box(list(DEVICES.values()))
        self.device.connect("activated(int)", lambda index: save_setting("device", list(DEVICES)[index]))
        self.model = folder_field("model", "A model bundle. Leave empty for the models that come with InnerEar.")
        self._in_use = label()
        self.widget = column(
            collapsible("Settings", form({"Device": self.device, "Model folder": self.model}), collapsed=True),
            self._in_use,
        )

    def refresh(self, scan: parts.Scan | None) -> None:
        self.device.currentIndex = list(DEVICES).index(setting("device", "auto"))
        if self.model.currentPath != setting("model"):
            self.model.currentPath = setting("model")
        models = f"Models: {setting('model') or 'built in'}"
        self._in_use.text = f"Device: {status.device or 'chosen at the first run'}. {models}."


class Section(Protocol):
    widget: qt.QWidget

    def refresh(self, scan: parts.Scan | None) -> None:
        """Shows the state of the scan that the views show. Called after every change."""


class Panel:
    """A module's own sections, between those that both have."""

    def __init__(self, layout: qt.QLayout, run_text: str, run_tip: str, sections: list[Section]) -> None:
        self.chooser, self.settings = ScanChooser(self.show_result), Settings()
        self._sections: list[Section] = [
            self.chooser,
            RunControls(run_text, run_tip, lambda: self.run(parts.current_scan())),
            *sections,
            self.settings,
        ]
        for section in self._sections:
            layout.addWidget(section.widget)
        layout.addStretch(1)
        self.active = False
        self._drawn: object = None
        watcher().listeners.append(self.refresh)
        self.refresh()

    def enter(self) -> None:
        self.active, self._drawn = True, None
        watcher().update_now()

    def exit(self) -> None:
        self.active = False

    def close(self) -> None:
        watcher().listeners.remove(self.refresh)

    def refresh(self) -> None:
        scan = parts.current_scan()
        for section in self._sections:
            section.refresh(scan)
        if scan is None:
            self._drawn = None
        # Drawing resets which nodes are visible, so it is done only when the scan's nodes have changed.
        if scan and self.active and self._drawn != self._contents(scan):
            self.draw(scan)
            self._drawn = self._contents(scan)

    def draw(self, scan: parts.Scan) -> None:
        """Shows this module's parts of the scan in the views, and hides the other module's."""
        raise NotImplementedError

    def show_result(self, scan: parts.Scan) -> None:
        """Turns the views to a new result."""
        raise NotImplementedError

    def _contents(self, scan: parts.Scan) -> object:
        return scan.GetID(), {(node.GetID(), node.GetAttribute(parts.OUTDATED)) for node in parts.of(scan).values()}

    def run(self, scan: parts.Scan) -> None:
        job = actions.analyze(scan, model=setting("model") or None, device=setting("device", "auto"))
        job.then(lambda _: self._finished(scan))

    def _finished(self, scan: parts.Scan) -> None:
        # The user may have gone on to another scan or module, whose views stay as they are.
        if self.active and scan is parts.current_scan():
            self.show_result(scan)
