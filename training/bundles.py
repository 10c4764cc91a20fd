"""Bundles as training sees them: loaded once in each worker, with a record of whom each model has met."""

from functools import lru_cache
from pathlib import Path

from innerear.bundle.bundle import MANIFEST, Bundle, load_bundle
from innerear.networks.devices import choose_device, on_cpu_if_full

EAR_STAGES = ("ear", "autoencoder", "labyrinth", "calibration")


def loaded_bundle(folder: Path, device: str) -> Bundle:
    manifest = folder / MANIFEST
    return _loaded(folder, device, manifest.exists() and manifest.stat().st_mtime_ns)


@lru_cache(maxsize=8)
def _loaded(folder: Path, device: str, _version: int) -> Bundle:
    return on_cpu_if_full(load_bundle(folder).on, choose_device(device))


def seen_by(bundle: Bundle, *stages: str) -> set[str]:
    """The keys of the patients whom those stages were trained or validated on; by default, any stage."""
    patients = bundle.training["patients"]
    return {key for stage in stages or patients for key in patients.get(stage, ())}
