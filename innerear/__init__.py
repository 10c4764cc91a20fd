"""Finds both inner ears in a head CT and flags congenital malformations."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import InputError

if TYPE_CHECKING:
    from .batch import Outcome, run_batch
    from .pipeline import analyze, extract_rois
    from .results.folder import load_result
    from .results.types import Ear, Head, Result

__version__ = "0.1.0"
__all__ = ["Ear", "Head", "InputError", "Outcome", "Result", "analyze", "extract_rois", "load_result", "run_batch"]

# Imported on first use, so that `import innerear` loads no torch.
_MODULES = {
    "analyze": ".pipeline",
    "extract_rois": ".pipeline",
    "run_batch": ".batch",
    "Outcome": ".batch",
    "load_result": ".results.folder",
    "Ear": ".results.types",
    "Head": ".results.types",
    "Result": ".results.types",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
