"""Short ways to make the few kinds of widget that the panels use."""

from __future__ import annotations

from collections.abc import Callable
from html import escape
from pathlib import Path

import ctk
import qt
import slicer

from .jobs import show_error, status
from .settings import save_setting, setting

RED, AMBER, GREEN, GREY = "#c62828", "#e08a00", "#2e8b57", "#808080"  # legible in the light and the dark theme


def showing_errors(action: Callable[[], object]) -> Callable[..., None]:
    """A slot that shows its error in the panel. PythonQt would only print it."""

    def slot(*_: object) -> None:
        try:
            action()
        except Exception as error:
            show_error(error)

    return slot


def button(text: str, tip: str, action: Callable[[], object]) -> qt.QPushButton:
    def act() -> None:
        status.message = ""
        action()
        status.show(status.message, status.failed)

    widget = qt.QPushButton(text)
    widget.toolTip = tip
    widget.connect("clicked()", showing_errors(act))
    return widget


def label(text: str = "", rich: bool = False) -> qt.QLabel:
    """Plain text unless `rich`, so that a scan's name is never read as HTML."""
    widget = qt.QLabel(text)
    widget.textFormat = qt.Qt.RichText if rich else qt.Qt.PlainText
    widget.wordWrap = True
    return widget


def set_text(widget: qt.QLabel, text: str) -> None:
    """Also hides the label while it is empty."""
    widget.text = text
    widget.setVisible(bool(text))


def with_heading(heading: str, text: str) -> str:
    return f"<b>{escape(heading)}</b> {escape(text)}" if text else ""


def combo_box(titles: list[str]) -> qt.QComboBox:
    widget = qt.QComboBox()
    widget.sizeAdjustPolicy = (
        qt.QComboBox.AdjustToMinimumContentsLengthWithIcon
    )  # a long title must not widen the panel
    widget.minimumContentsLength = 8
    for title in titles:
        widget.addItem(title)
    return widget


def folder_field(setting_name: str, tip: str) -> ctk.ctkPathLineEdit:
    """A field for a folder, whose text is kept as the named setting."""
    widget = ctk.ctkPathLineEdit()
    widget.filters = ctk.ctkPathLineEdit.Dirs
    widget.toolTip = tip
    widget.currentPath = setting(setting_name)
    # CTK counts empty text as invalid, and then sends only the second signal.
    for signal in ("currentPathChanged(QString)", "validInputChanged(bool)"):
        widget.connect(signal, lambda: save_setting(setting_name, widget.currentPath))
    return widget


def row(*children: qt.QWidget) -> qt.QWidget:
    widget = qt.QWidget()
    layout = qt.QHBoxLayout(widget)
    layout.setContentsMargins(0, 0, 0, 0)
    for child in children:
        layout.addWidget(child)
    return widget


def column(*children: qt.QWidget, parent: qt.QWidget | None = None) -> qt.QWidget:
    widget = qt.QWidget() if parent is None else parent
    layout = qt.QVBoxLayout(widget)
    if parent is None:
        layout.setContentsMargins(0, 0, 0, 0)
    for child in children:
        layout.addWidget(child)
    return widget


def form(fields: dict[str, qt.QWidget]) -> qt.QWidget:
    """Widgets by caption. Not for wrapped text, which a form layout cuts short."""
    widget = qt.QWidget()
    layout = qt.QFormLayout(widget)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setFieldGrowthPolicy(qt.QFormLayout.AllNonFixedFieldsGrow)
    for caption, field in fields.items():
        layout.addRow(caption, field)
    return widget


def collapsible(title: str, *children: qt.QWidget, collapsed: bool = False) -> ctk.ctkCollapsibleButton:
    widget = ctk.ctkCollapsibleButton()
    widget.text = title
    column(*children, parent=widget)
    widget.collapsed = collapsed
    return widget


def ask_folder(caption: str) -> Path | None:
    chosen = qt.QFileDialog.getExistingDirectory(slicer.util.mainWindow(), caption)
    return Path(chosen) if chosen else None
