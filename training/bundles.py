"""The bundle that training starts from, and the patients that a bundle has seen."""

from dataclasses import dataclass, field
from pathlib import Path

from innerear.agents.ear import EarAgents
from innerear.agents.head import HeadAgents
from innerear.anomaly.calibration import Calibration
from innerear.anomaly.reconstruction import Reconstructor
from innerear.bundle.bundle import Bundle, SegmenterModel
from innerear.bundle.files import SHIPPED_BUNDLE, load_bundle
from innerear.core.errors import InputError


@dataclass(frozen=True, kw_only=True)
class StartingBundle(Bundle):
    """One that has every model of the first release. New networks take their search and score settings from it."""

    head: HeadAgents = field()
    ear: EarAgents = field()
    autoencoder: Reconstructor = field()
    segmenter: SegmenterModel = field()
    calibration: Calibration = field()


def load_starting_bundle(folder: Path = SHIPPED_BUNDLE) -> StartingBundle:
    """Refuses a bundle that lacks a model."""
    bundle = load_bundle(folder)
    if lacking := [
        part for part in ("head", "ear", "autoencoder", "segmenter", "calibration") if not getattr(bundle, part)
    ]:
        raise InputError(f"The models in {folder} have no {lacking[0]} to start from. Leave out --model.")
    return StartingBundle(**vars(bundle))


def seen_by(bundle: Bundle, *stages: str) -> set[str]:
    """The keys of the patients in a bundle's training or validation data.

    Args:
        bundle: Any bundle.
        stages: The names of the stages to look at; by default, all.
    """
    patients = bundle.training.get("patients", {})
    return {key for stage in stages or patients for key in patients.get(stage, ())}
