"""The models in memory: networks, each with every number that depends on its weights."""

from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from ..agents.ear import EarAgents
from ..agents.head import HeadAgents
from ..agents.landmark_set import LandmarkSet
from ..anatomy.segmentation import Segmentation
from ..anomaly.calibration import Calibration
from ..anomaly.examination import Examination
from ..anomaly.reconstruction import Reconstructor
from ..anomaly.shape_model import ShapeModel
from ..core.codec import NOT_STORED
from ..networks.devices import CPU, on_device
from ..networks.segmenter import Segmenter
from ..records.anatomy import LeastSizes
from ..scan.volume import Volume
from .accuracy import UNMEASURED, Accuracy

SET_PREFIX = "set_"  # of the network of a user's own landmark set


@dataclass(frozen=True)
class SegmenterModel:
    network: Segmenter = field(metadata=NOT_STORED)
    least: LeastSizes

    def segment(self, scan: Volume, frame: np.ndarray) -> Segmentation:
        """The ear that has this frame."""
        grid = frame @ self.network.spec.block.grid
        return Segmentation.of(self.network.probabilities(scan, frame), grid, self.least)


Model = HeadAgents | EarAgents | LandmarkSet | Reconstructor | SegmenterModel
# The fields of a bundle that hold a model. Each is also its network's name.
MODELS: dict[str, type[Model]] = {
    "head": HeadAgents,
    "ear": EarAgents,
    "autoencoder": Reconstructor,
    "segmenter": SegmenterModel,
    "cochlea": SegmenterModel,
    "middle_ear": SegmenterModel,
    "surroundings": SegmenterModel,
}


@dataclass(frozen=True)
class Bundle:
    """Every part is optional. A result gives null, with the reason, for what needs a part that is missing."""

    name: str
    head: HeadAgents | None = None
    ear: EarAgents | None = None
    autoencoder: Reconstructor | None = None
    segmenter: SegmenterModel | None = None  # of the labyrinth and the canals that reach it
    cochlea: SegmenterModel | None = None  # of fused turns and new bone
    middle_ear: SegmenterModel | None = None  # of the facial canal and the ossicles
    surroundings: SegmenterModel | None = None  # of the vessels and the external canal
    landmark_sets: dict[str, LandmarkSet] = field(default_factory=dict)  # a user's own
    shape_models: dict[str, ShapeModel] = field(default_factory=dict)  # by set of ear landmarks
    calibration: Calibration | None = None
    site_calibration: Calibration | None = None  # narrower, for the kinds of scan that one site calibrated on
    accuracy: Accuracy = UNMEASURED
    training: dict[str, Any] = field(default_factory=dict)  # what the models learned from, for the record
    checksum: str = ""  # of the manifest, which holds those of the arrays; set on loading

    @property
    def models(self) -> dict[str, Model]:
        """By the name of their network."""
        own_sets = {SET_PREFIX + name: each for name, each in self.landmark_sets.items()}
        return {name: model for name in MODELS if (model := getattr(self, name))} | own_sets

    @property
    def segmenters(self) -> list[SegmenterModel]:
        """The labyrinth's comes first."""
        return [model for model in self.models.values() if isinstance(model, SegmenterModel)]

    @property
    def device(self) -> torch.device:
        return next((next(model.network.parameters()).device for model in self.models.values()), CPU)

    def calibration_for(self, ear: Examination, resolution: float) -> Calibration | None:
        """A normal ear from another scanner would often lie outside a site's range."""
        site = self.site_calibration
        return site if site and ear.reconstruction and site.knows(ear, resolution) else self.calibration

    def on(self, device: torch.device) -> "Bundle":
        """A copy on the device, or this bundle if it is there."""
        if device.type == self.device.type:
            return self
        moved = deepcopy(self)
        for model in moved.models.values():
            on_device(model.network, device)
        return moved
