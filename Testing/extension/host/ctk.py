"""The CTK widgets that the panels use, with what their headers expose to Python."""

from PySide6 import QtCore, QtGui, QtWidgets

from .strict import strict


def forward(child, getter, setter):
    return property(
        lambda self: getattr(getattr(self, child), getter)(),
        lambda self, value: getattr(getattr(self, child), setter)(value),
    )


def _side_by_side(parent, *widgets):
    layout = QtWidgets.QHBoxLayout(parent)
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget)


class CollapsibleButton(QtWidgets.QWidget):
    PROPERTIES, METHODS = ("text", "collapsed"), ()
    HEADER = 24
    text, _collapsed = "", False

    def __init__(self):
        super().__init__()
        self.setContentsMargins(0, self.HEADER, 0, 0)

    @property
    def collapsed(self):
        return self._collapsed

    @collapsed.setter
    def collapsed(self, collapsed):
        self._collapsed = collapsed
        self.setMinimumHeight(self.HEADER if collapsed else 0)
        self.setMaximumHeight(self.HEADER if collapsed else 16777215)

    def paintEvent(self, event):
        painter, header = QtGui.QPainter(self), QtCore.QRect(0, 0, self.width(), self.HEADER - 2)
        painter.fillRect(header, self.palette().mid().color().lighter(120))
        painter.drawText(header, QtCore.Qt.AlignVCenter, f"  {'▸' if self.collapsed else '▾'} {self.text}")


class PathLineEdit(QtWidgets.QWidget):
    PROPERTIES, METHODS = ("currentPath", "filters"), ()
    Dirs, Files = 1, 2
    currentPathChanged, validInputChanged = QtCore.Signal(str), QtCore.Signal(bool)
    currentPath = forward("edit", "text", "setText")
    filters, _valid = Files, False

    def __init__(self):
        super().__init__()
        self.edit, browse = QtWidgets.QLineEdit(), QtWidgets.QToolButton()
        browse.setText("…")
        self.edit.textChanged.connect(self._changed)
        _side_by_side(self, self.edit, browse)

    def _changed(self, text):
        """As in CTK, empty text is invalid, and no path is announced for it."""
        was_valid, self._valid = self._valid, bool(text)
        if self._valid:
            self.currentPathChanged.emit(text)
        if self._valid != was_valid:
            self.validInputChanged.emit(self._valid)


class SliderWidget(QtWidgets.QWidget):
    PROPERTIES, METHODS = ("minimum", "maximum", "value", "decimals", "suffix"), ()
    valueChanged = QtCore.Signal(float)
    minimum, maximum = forward("box", "minimum", "setMinimum"), forward("box", "maximum", "setMaximum")
    value, decimals = forward("box", "value", "setValue"), forward("box", "decimals", "setDecimals")
    suffix = forward("box", "suffix", "setSuffix")

    def __init__(self):
        super().__init__()
        self.slider, self.box = QtWidgets.QSlider(QtCore.Qt.Horizontal), QtWidgets.QDoubleSpinBox()
        self.box.valueChanged.connect(self._changed)
        _side_by_side(self, self.slider, self.box)

    def _changed(self, value):
        self.slider.setRange(int(self.minimum), int(self.maximum))
        self.slider.setValue(int(value))
        self.valueChanged.emit(value)


ctkCollapsibleButton, ctkPathLineEdit, ctkSliderWidget = map(strict, (CollapsibleButton, PathLineEdit, SliderWidget))
