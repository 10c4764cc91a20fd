"""Loads a bundle once per process, and tells which patients it was trained on."""

from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from innerear.agents.ear import EarAgents
from innerear.agents.head import HeadAgents
from innerear.anomaly.calibration import Calibration
from innerear.anomaly.reconstruction import Reconstructor
from innerear.bundle.bundle import MODELS, Bundle, SegmenterModel
from innerear.bundle.files import MANIFEST, SHIPPED_BUNDLE, load_bundle
from innerear.core.errors import InputError
from innerear.networks.devices import choose_device, on_cpu_if_full


@dataclass(frozen=True, kw_only=True)
class StartingBundle(Bundle):
    """One that has every model. New networks take their search and score settings from it."""

    head: HeadAgents = field()
    ear: EarAgents = field()
    autoencoder: Reconstructor = field()
    segmenter: SegmenterModel = field()
    calibration: Calibration = field()


def load_starting_bundle(folder: Path = SHIPPED_BUNDLE) -> StartingBundle:
    """Refuses a bundle that lacks a model."""
    bundle = load_bundle(folder)
    if lacking := [part for part in (*MODELS, "calibration") if not getattr(bundle, part)]:
        raise InputError(f"The models in {folder} have no {lacking[0]} to start from. Leave out --model.")
    return StartingBundle(**vars(bundle))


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
    patients = bundle.training.get("patients", {})
    return {key for stage in stages or patients for key in patients.get(stage, ())}
