"""Slicer does not bundle torch. Its PyTorch extension knows which build suits the computer."""

import importlib
from importlib.util import find_spec

from innerear.core.errors import InputError


def require_torch() -> None:
    """Asks before installing. A torch that is there is left alone, and is not loaded into Slicer."""
    importlib.invalidate_caches()
    if find_spec("torch"):
        return
    if not find_spec("PyTorchUtils"):
        raise InputError("InnerEar needs PyTorch. Install the PyTorch extension in the Extensions Manager and restart.")
    installer = importlib.import_module("PyTorchUtils").PyTorchUtilsLogic()
    if installer.installTorch(askConfirmation=True, torchVersionRequirement=">=2.2") is None:
        raise InputError("InnerEar cannot run without PyTorch. Start again, and agree to install it.")
