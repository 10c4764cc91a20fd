"""Every setting of a training run. `presets.py` holds the values; the annotations say what a config file may give."""

from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field, StrictBool

from innerear.agents.landmark_set import FrameKind
from innerear.networks.autoencoder import AutoencoderSpec
from innerear.networks.q_network import QNetworkSpec

from .validation import Amount, Count, Fraction, PositiveCount

ScaleFactor = Annotated[Amount, Field(ge=0.1)]


@dataclass(frozen=True)
class ScanSet:
    """Simulated people from consecutive seeds, and augmented copies of the labelled cases."""

    first_seed: Count
    simulated: Count
    real: Count = 0  # copies in all, rounded up to the same number of each case

    @property
    def seeds(self) -> range:
        return range(self.first_seed, self.first_seed + self.simulated)


@dataclass(frozen=True)
class Schedule:
    updates: Count
    batch: Annotated[Count, Field(ge=2)]  # batch normalisation needs two
    learning_rate: Amount  # at its peak
    validate_every: PositiveCount  # updates
    validate_first: StrictBool = False  # keeps the starting weights unless training improves on them
    seed: Count = 0


@dataclass(frozen=True)
class Augmentation:
    """Random changes to the agents' view of a scan, and to where they start."""

    turn: tuple[Amount, Amount, Amount]  # standard deviation of the rotation about x, y and z, in degrees
    size: tuple[ScaleFactor, ScaleFactor]  # least and greatest zoom
    start: Amount  # standard deviation of the starting position, in mm
    mirror: StrictBool
    wrong_start_fraction: Fraction = 0.0  # of the agents: these start at another agent's landmark
    flipped_fraction: Fraction = 0.0  # of the states: seen back to front or upside down, where no move has a reward


@dataclass(frozen=True)
class DqnSettings:
    """A state holds the positions of all agents in one scan."""

    bootstrapped: PositiveCount  # states per batch that also get a Bellman target; each costs six more patches
    episodes: PositiveCount  # run side by side at each exploration step
    exploration: PositiveCount  # updates in which ε falls from 1 to 0.1
    replay: PositiveCount = 4000  # states in the replay buffer
    target_refresh: PositiveCount = 100  # updates between copies to the target network
    episode_steps: tuple[Count, Count] = (24, 10)  # most steps at the coarsest scale, and at the others
    fresh: Fraction = 0.0  # of a batch: new starting states instead of replayed ones


@dataclass(frozen=True)
class AgentRecipe:
    architecture: QNetworkSpec
    training: ScanSet
    validation: ScanSet
    augmentation: Augmentation
    dqn: DqnSettings
    schedule: Schedule


@dataclass(frozen=True)
class SetRecipe:
    """For a user's own landmarks, which only the labelled cases have."""

    frame: FrameKind
    architecture: QNetworkSpec
    augmentation: Augmentation
    dqn: DqnSettings
    schedule: Schedule


@dataclass(frozen=True)
class SegmenterRecipe:
    training: ScanSet
    validation: ScanSet
    schedule: Schedule


@dataclass(frozen=True)
class Recipe:
    fine_tunes: bool  # each network starts from the old bundle's weights, not from random ones
    head: AgentRecipe
    # The ear agents and the autoencoder first train on the simulated ears of `ear.training`.
    # Their tuning then adds its real ears.
    ear: AgentRecipe
    ear_tuning: Schedule
    autoencoder_architecture: AutoencoderSpec
    autoencoder: Schedule
    autoencoder_tuning: Schedule
    real_fraction: Fraction  # of the ears in that tuning
    # Each segmenter first trains on simulated ears. Its tuning then adds real ones.
    labyrinth: SegmenterRecipe
    labyrinth_tuning: SegmenterRecipe
    cochlea: SegmenterRecipe
    cochlea_tuning: SegmenterRecipe
    middle_ear: SegmenterRecipe
    middle_ear_tuning: SegmenterRecipe
    surroundings: SegmenterRecipe
    surroundings_tuning: SegmenterRecipe
    calibration: ScanSet  # the normal ears behind the normal range
    accuracy: ScanSet  # `simulated` ears of each malformation and slice thickness, to measure errors and sensitivity
    folds: Annotated[Count, Field(ge=2)] = 3  # of the cross-validation
    validation_fraction: Fraction = 0.15  # of the patients in fine-tuning; with 0, simulated scans validate
    landmark_sets: dict[str, SetRecipe] = field(default_factory=dict)

    def segmenter_steps(self, stage: str) -> tuple[SegmenterRecipe, SegmenterRecipe]:
        return getattr(self, stage), getattr(self, f"{stage}_tuning")
