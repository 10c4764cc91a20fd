"""The table of training stages. It imports nothing heavy, so that `--help` and the docs can read it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

# What a bundle has measured with its networks. Each is measured again after a stage that makes it stale.
CALIBRATION = "calibration"  # the normal range and the threshold; also its key among a bundle's lists of patients
CONFIDENCE = "confidence"  # the limits on the head agents' doubt and spread
ACCURACY = "accuracy"  # measurement errors and sensitivity, by slice thickness


@dataclass(frozen=True)
class Stage:
    name: str  # the command, and the key among a bundle's lists of patients
    trains: str  # in words, for `--help` and the docs
    needs: str  # in words: what a case must have to be of use
    learns_from: Callable[[Any], Sequence[Any]]  # gives those points or ears of a `LabelledCase`
    trainer: str  # the function in `trainers/` that trains it
    bundle_field: str  # where the result goes in a `Bundle`; also the network's name there
    makes_stale: tuple[str, ...] = ()
    error_unit: str = "mm"  # of its validation error

    @property
    def cross_validated(self) -> bool:
        """Calibration and evaluation must judge each patient's ears with networks that were trained without them."""
        return ACCURACY in self.makes_stale

    def train(self, run: Any) -> dict[str, Any]:
        """Trains the stage within a `TrainingRun`, and returns the new value of `bundle_field` for each fold."""
        module, function = self.trainer.split(".")
        return getattr(import_module(f".trainers.{module}", __package__), function)(run, self)


HEAD_AGENTS = Stage(
    "head",
    trains="the head agents",
    needs="confirmed or moved head landmarks",
    learns_from=lambda case: list(case.points["head"]),
    trainer="agents.train_head_agents",
    bundle_field="head",
    makes_stale=(CONFIDENCE,),
)
EAR_AGENTS = Stage(
    "ear",
    trains="the ear agents",
    needs="an ear marked normal with confirmed or moved landmarks",
    learns_from=lambda case: case.labelled_normal_ears,
    trainer="agents.train_ear_agents",
    bundle_field="ear",
    makes_stale=(CALIBRATION, ACCURACY),
)
AUTOENCODER = Stage(
    "autoencoder",
    trains="the autoencoder",
    needs="an ear marked normal",
    learns_from=lambda case: case.normal_ears,
    trainer="autoencoder.train_autoencoder",
    bundle_field="autoencoder",
    makes_stale=(CALIBRATION, ACCURACY),
    error_unit="RMS error",
)
SEGMENTER = Stage(
    "labyrinth",
    trains="the labyrinth's segmenter",
    needs="a right_labyrinth.nrrd or left_labyrinth.nrrd",
    learns_from=lambda case: [] if case.rough_outline else case.outlined_ears,
    trainer="segmenter.train_segmenter",
    bundle_field="segmenter",
    makes_stale=(ACCURACY,),
    error_unit="1 - Dice",
)
COCHLEA = replace(
    SEGMENTER,
    name="cochlea",
    trains="the segmenter of fused turns and new bone",
    needs="a normal ear's labyrinth outline and landmarks",
    learns_from=lambda case: [side for side in SEGMENTER.learns_from(case) if side in case.labelled_normal_ears],
    bundle_field="cochlea",
)
MIDDLE_EAR = replace(
    SEGMENTER,
    name="middle_ear",
    trains="the segmenter of the facial canal and the ossicles",
    needs="a right_anatomy.seg.nrrd or left_anatomy.seg.nrrd",
    learns_from=lambda case: case.ears_with_anatomy,
    bundle_field="middle_ear",
)
SURROUNDINGS = replace(
    MIDDLE_EAR,
    name="surroundings",
    trains="the segmenter of the vessels and the external canal",
    bundle_field="surroundings",
)
LANDMARK_SETS = Stage(
    "landmarks",
    trains="the landmark sets that --config defines",
    needs="points of those sets",
    learns_from=lambda case: [points for points in case.sets.values() if any(points.values())],
    trainer="landmark_sets.train_landmark_sets",
    bundle_field="landmark_sets",
)
STAGES = (HEAD_AGENTS, EAR_AGENTS, AUTOENCODER, SEGMENTER, COCHLEA, MIDDLE_EAR, SURROUNDINGS, LANDMARK_SETS)


def stages_behind(measured: str) -> list[str]:
    """The names of the stages whose networks CALIBRATION or ACCURACY depends on."""
    return [stage.name for stage in STAGES if measured in stage.makes_stale]


def networks_behind(measured: str) -> list[str]:
    """Like `stages_behind`, with the names that those networks have in a bundle."""
    return [stage.bundle_field for stage in STAGES if measured in stage.makes_stale]
