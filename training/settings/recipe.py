"""Every setting of a training run. `presets.py` holds the values, and a config file can change any of them."""

from dataclasses import dataclass, field

from innerear.agents.landmark_set import FrameKind
from innerear.networks.autoencoder import AutoencoderSpec
from innerear.networks.q_network import QNetworkSpec

from ..synthesis.datasets import Split
from ..trainers.checkpoints import Schedule
from ..trainers.dqn import DqnSettings
from ..trainers.environment import Augmentation


@dataclass(frozen=True)
class AgentRecipe:
    team: QNetworkSpec
    training: Split
    validation: Split
    variety: Augmentation
    dqn: DqnSettings
    schedule: Schedule


@dataclass(frozen=True)
class SetRecipe:
    """For a user's own landmarks, which only the labelled cases have."""

    frame: FrameKind
    team: QNetworkSpec
    variety: Augmentation
    dqn: DqnSettings
    schedule: Schedule


@dataclass(frozen=True)
class SegmenterRecipe:
    training: Split
    validation: Split
    schedule: Schedule


@dataclass(frozen=True)
class Recipe:
    fine_tunes: bool  # each network starts from the old bundle's, not from nothing
    head: AgentRecipe
    # The ear agents and the autoencoder learn from the simulated ears of `ear.training`, then are tuned with its real.
    ear: AgentRecipe
    ear_tuning: Schedule
    autoencoder_design: AutoencoderSpec
    autoencoder: Schedule
    autoencoder_tuning: Schedule
    real_share: float  # of the ears that tuning sees
    labyrinth: SegmenterRecipe
    labyrinth_tuning: SegmenterRecipe
    calibration: Split
    limits: Split  # `simulated` ears for each malformation and slice thickness
    landmark_sets: dict[str, SetRecipe] = field(default_factory=dict)
