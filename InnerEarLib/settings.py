"""The user's settings. They outlast a restart of Slicer, and both panels share them."""

import qt


def setting(name: str, default: str = "") -> str:
    return str(qt.QSettings().value(f"InnerEar/{name}", default))


def save_setting(name: str, value: str) -> None:
    qt.QSettings().setValue(f"InnerEar/{name}", value)
