"""Loads a bundle once per process, and tells which patients it was trained on."""

from functools import lru_cache
from pathlib import Path

from innerear.bundle.bundle import MANIFEST, Bundle, load_bundle
from innerear.networks.devices import choose_device, on_cpu_if_full


def loaded_bundle(folder: Path, device: str) -> Bundle:
    """Cached until the bundle's manifest changes.

    Args:
        folder: The bundle's folder.
        device: auto, cpu or cuda.
    """
    manifest = folder / MANIFEST
    return _loaded(folder, device, manifest.exists() and manifest.stat().st_mtime_ns)


@lru_cache(maxsize=8)
def _loaded(folder: Path, device: str, _version: int) -> Bundle:
    return on_cpu_if_full(load_bundle(folder).on, choose_device(device))


def seen_by(bundle: Bundle, *stages: str) -> set[str]:
    """The keys of the patients in a bundle's training or validation data.

    Args:
        bundle: Any bundle.
        stages: The names of the stages to look at; by default, all.
    """
    patients = bundle.training["patients"]
    return {key for stage in stages or patients for key in patients.get(stage, ())}
