"""Finds both inner ears in a head CT and flags congenital malformations."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .core.errors import InputError

if TYPE_CHECKING:
    from .analysis import analyze, extract_rois
    from .batch.ledger import Outcome
    from .batch.run import run_batch
    from .exporting import export_result
    from .records.result import Ear, Head, Result
    from .storage.corrected_result import load_result

__version__ = "0.2.0"
__all__ = [
    "Ear",
    "Head",
    "InputError",
    "Outcome",
    "Result",
    "analyze",
    "export_result",
    "extract_rois",
    "load_result",
    "run_batch",
]

# Imported on first use, so that `import innerear` loads no torch.
_MODULES = {
    "analyze": ".analysis",
    "extract_rois": ".analysis",
    "export_result": ".exporting",
    "run_batch": ".batch.run",
    "Outcome": ".batch.ledger",
    "load_result": ".storage.corrected_result",
    "Ear": ".records.result",
    "Head": ".records.result",
    "Result": ".records.result",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
