"""Starts the stand-in application, and loads modules into it the way Slicer does."""

import importlib
import os
import sys
import time
from pathlib import Path
from types import SimpleNamespace

os.environ.update(QT_QPA_PLATFORM="offscreen", VTK_DEFAULT_OPENGL_WINDOW="vtkEGLRenderWindow")

import slicer
from PySide6 import QtCore, QtGui, QtWidgets

from . import SampleData, ctk, mrml_widgets, qt, scripted_module, views
from .strict import unwrap, wrap

MODULES = ("InnerEarROI", "InnerEarAnomaly")
PANEL_WIDTH = 440


class Application(QtCore.QObject):
    METHODS = ("applicationLogic", "processEvents", "setOverrideCursor", "restoreOverrideCursor", "testingEnabled")
    startupCompleted, aboutToQuit = QtCore.Signal(), QtCore.Signal()

    def __init__(self):
        super().__init__()
        self.logic = slicer.vtkSlicerApplicationLogic()

    def applicationLogic(self):
        return self.logic

    def processEvents(self):
        QtWidgets.QApplication.processEvents()

    def setOverrideCursor(self, cursor):
        pass

    def restoreOverrideCursor(self):
        pass

    def testingEnabled(self):
        return True


class Desktop:
    """One per process, as in Slicer. `home` takes its settings and caches."""

    def __init__(self, home, module_folders):
        self.qt = QtWidgets.QApplication.instance() or QtWidgets.QApplication([])
        self.qt.setOrganizationName("Tests")
        self.qt.setFont(QtGui.QFont("DejaVu Sans", 9))
        QtCore.QSettings.setDefaultFormat(QtCore.QSettings.IniFormat)
        QtCore.QSettings.setPath(QtCore.QSettings.IniFormat, QtCore.QSettings.UserScope, str(home))
        self.questions, self.answers = [], []
        self._complete_slicer(home)
        self._make_scene(home)
        views.register_managers(self.application.logic)
        planes = {"Red": "Axial", "Green": "Coronal", "Yellow": "Sagittal"}
        self.views = {name: views.SliceView(self.application.logic, name, plane) for name, plane in planes.items()}
        self.views["3D"] = views.SpaceView(self.application.logic)

        sys.path.extend(map(str, module_folders))
        self.modules = {name: importlib.import_module(name) for name in MODULES}
        self.descriptions = {name: SimpleNamespace() for name in MODULES}
        for name, module in self.modules.items():
            getattr(module, name)(self.descriptions[name])
        self.application.startupCompleted.emit()
        self.widgets, self.current = {}, None

    def _complete_slicer(self, home):
        self.application = Application()
        sys.modules.update({"qt": qt, "ctk": ctk, "SampleData": SampleData})
        sys.modules["slicer.ScriptedLoadableModule"] = slicer.ScriptedLoadableModule = scripted_module
        slicer.app, slicer.modules = wrap(self.application), SimpleNamespace(sampledata=object())
        slicer.qMRMLNodeComboBox, slicer.qMRMLTableView = mrml_widgets.qMRMLNodeComboBox, mrml_widgets.qMRMLTableView
        slicer.util.mainWindow = lambda: None
        slicer.util.confirmOkCancelDisplay = lambda text: self.questions.append(text) or self.answers.pop(0)

        # Like Slicer's, this launcher stays the parent of the real Python. That sees only what Slicer bundles.
        launcher = home / "PythonSlicer"
        launcher.write_text(
            f'#!/bin/sh\nPYTHONPATH="{Path(__file__).parent / "bundled"}" "{sys.executable}" "$@"\nexit $?\n'
        )
        launcher.chmod(0o755)
        os.environ["PATH"] = f"{home}{os.pathsep}{os.environ['PATH']}"

    def _make_scene(self, home):
        slicer.mrmlScene = scene = slicer.vtkMRMLScene()
        self.cache, self.io = slicer.vtkCacheManager(), slicer.vtkDataIOManager()
        self.cache.SetRemoteCacheDirectory(str(home / "cache"))
        self.io.SetCacheManager(self.cache)
        scene.SetCacheManager(self.cache)
        scene.SetDataIOManager(self.io)
        self.application.logic.SetMRMLScene(scene)
        slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene)
        self.logics = {
            "Colors": slicer.vtkMRMLColorLogic(),
            "Volumes": slicer.vtkSlicerVolumesLogic(),
            "Markups": slicer.vtkSlicerMarkupsLogic(),
            "Segmentations": slicer.vtkSlicerSegmentationsModuleLogic(),
        }
        for name, logic in self.logics.items():
            logic.SetMRMLApplicationLogic(self.application.logic)
            logic.SetMRMLScene(scene)
            self.application.logic.SetModuleLogic(name, logic)

    def logic(self, name):
        return getattr(self.modules[name], f"{name}Logic")()

    def select(self, name):
        """Switches to a module, and returns its panel."""
        if self.current:
            self.current.exit()
        if name not in self.widgets:
            parent = qt.QWidget()
            qt.QVBoxLayout(parent)
            parent.setFixedWidth(PANEL_WIDTH)
            self.widgets[name] = getattr(self.modules[name], f"{name}Widget")(parent)
            self.widgets[name].setup()
            parent.show()
        self.current = self.widgets[name]
        self.current.enter()
        self.settle()
        return self.current.panel

    def close_panels(self):
        for widget in self.widgets.values():
            widget.cleanup()
            widget.parent.close()
        self.widgets, self.current = {}, None

    def settle(self):
        for _ in range(4):
            self.qt.processEvents()

    def wait_until(self, condition, seconds=180):
        end = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < end, "it never happened"
            self.qt.processEvents()
            time.sleep(0.01)
        self.settle()

    def wait(self):
        """Until no job runs."""
        self.wait_until(lambda: not sys.modules["InnerEarLib.jobs"].status.job)

    def shown(self, kind):
        return [child for child in unwrap(self.current.parent).findChildren(kind) if child.isVisible()]

    def text(self):
        """All that the panel says."""
        return "\n".join(
            child.text() for kind in (QtWidgets.QLabel, QtWidgets.QPushButton) for child in self.shown(kind)
        )

    def button(self, text):
        buttons = self.shown(QtWidgets.QPushButton)
        (found,) = [each for each in buttons if each.text() == text] or [
            b for b in buttons if b.text().startswith(text)
        ]
        return found

    def press(self, text, wait=True):
        assert self.button(text).isEnabled(), f"{text} is disabled"
        self.button(text).click()
        self.wait() if wait else self.settle()

    def choose(self, box, text):
        """Picks from a combo box as a user does."""
        real = unwrap(box)
        real.setCurrentIndex(real.findText(text, QtCore.Qt.MatchContains))
        assert real.currentIndex() >= 0, text
        real.activated.emit(real.currentIndex())
        self.settle()

    def screenshot(self, path):
        """The panel beside the four views."""
        width, height = views.SIZE
        panel = unwrap(self.current.parent)
        self.settle()
        panel.resize(PANEL_WIDTH, max(2 * height, panel.heightForWidth(PANEL_WIDTH)))  # Slicer would scroll it
        self.settle()
        side = panel.height() // 2
        sheet = QtGui.QImage(PANEL_WIDTH + 2 * side, 2 * side, QtGui.QImage.Format_RGB32)
        sheet.fill(0)
        painter = QtGui.QPainter(sheet)
        painter.setRenderHint(QtGui.QPainter.SmoothPixmapTransform)
        painter.drawPixmap(0, 0, panel.grab())
        for place, name in enumerate(("Red", "3D", "Green", "Yellow")):
            pixels = self.views[name].picture()
            image = QtGui.QImage(pixels.data, width, height, QtGui.QImage.Format_RGB888)
            painter.drawImage(QtCore.QRect(PANEL_WIDTH + place % 2 * side, place // 2 * side, side, side), image)
        painter.end()
        assert sheet.save(str(path))
