"""Applies a TOML config file to a preset."""

import tomllib
from collections import Counter
from dataclasses import is_dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, get_type_hints

from pydantic import AfterValidator, BaseModel, Field, StrictBool, TypeAdapter, ValidationError

from innerear.agents.landmark_set import FrameKind, set_labels
from innerear.catalogue.landmarks import EAR, HEAD, SIDES
from innerear.core.errors import InputError
from innerear.core.tables import read_text
from innerear.networks.autoencoder import AutoencoderSpec
from innerear.networks.q_network import ConvLayer, QNetworkSpec
from innerear.records.review import GROUPS

from ..bundles import StartingBundle
from .presets import FROM_SCRATCH, fine_tuning, landmark_set
from .recipe import Recipe, SetRecipe
from .validation import Amount, Count, Fraction, PositiveCount, first_problem

# Config keys that mean the same as a field of the recipe.
SYNONYMS = {
    "team": "architecture",
    "autoencoder_design": "autoencoder_architecture",
    "variety": "augmentation",
    "strays": "wrong_start_fraction",
    "upended": "flipped_fraction",
    "real_share": "real_fraction",
    "limits": "accuracy",
}
NOT_SETTINGS = ("fine_tunes", "frame")
LEAST_HEAD_SCALES = 4


def _coarse_to_fine(spacings: tuple[float, ...]) -> tuple[float, ...]:
    if list(spacings) != sorted(set(spacings), reverse=True):
        raise ValueError("the spacings must run from coarse to fine")
    return spacings


def _each_once(names: tuple[str, ...]) -> tuple[str, ...]:
    if len(set(names)) < len(names):
        raise ValueError("the names must be each given once")
    return names


Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9]*(_[a-z0-9]+)*$")]
Spacing = Annotated[Amount, Field(ge=0.01)]
Layer = Annotated[
    tuple[PositiveCount, PositiveCount, PositiveCount, Count, PositiveCount], AfterValidator(ConvLayer._make)
]
# The engine's records carry no checks. A config file may set only these of their fields.
ENGINE_SETTINGS: dict[type, dict[str, Any]] = {
    QNetworkSpec: {
        "spacings": Annotated[tuple[Spacing, ...], Field(min_length=1), AfterValidator(_coarse_to_fine)],
        "discount": Fraction,
        "communicate": StrictBool,
        "patch": Annotated[Count, Field(ge=8)],
        "frames": PositiveCount,
        "convolutions": Annotated[tuple[Layer, ...], Field(min_length=1)],
        "widths": Annotated[tuple[PositiveCount, ...], Field(min_length=1)],
    },
    AutoencoderSpec: {"size": Literal[64, 128], "latent": PositiveCount},
}


class _SetDefinition(BaseModel, extra="allow"):
    """A table under `landmark_sets`. Its other keys change the set's default recipe."""

    landmarks: Annotated[tuple[Name, ...], Field(min_length=1), AfterValidator(_each_once)]
    frame: FrameKind


def choose_recipe(preset: str, config: Path | None, old: StartingBundle) -> Recipe:
    """The settings of a run. Raises `InputError`, with the key, for a faulty config file.

    Args:
        preset: A key of FROM_SCRATCH, or "fine-tune".
        config: A TOML file of changes to the preset.
        old: The bundle that the run starts from.
    """
    default = FROM_SCRATCH.get(preset) or fine_tuning(old)
    recipe = _configured(default, config) if config else default
    before, after = ((r.head.architecture, r.ear.architecture, r.autoencoder_architecture) for r in (default, recipe))
    if recipe.fine_tunes and before != after:
        raise InputError(f"{config} changes a network's shape, which fine-tuning cannot. Use --preset quick.")
    if (recipe.head.architecture.landmarks, recipe.ear.architecture.landmarks) != (HEAD, EAR):
        raise InputError("These models have other landmarks than this version of InnerEar. Use --preset quick.")
    kept = [each.network.spec for name, each in old.landmark_sets.items() if name not in recipe.landmark_sets]
    architectures = kept + [each.architecture for each in recipe.landmark_sets.values()]
    for name, uses in Counter(name for each in architectures for name in each.landmarks).items():
        if uses > 1:
            raise InputError(f"Two landmark sets have a landmark named {name}. Rename it in {config}.")
    return recipe


def labels_of(recipe: SetRecipe) -> tuple[str, ...]:
    """The labels in a landmark set's markups file. Those of an ear's set begin with their side."""
    sides = SIDES if recipe.frame == "ear" else (None,)
    return tuple(label for side in sides for label in set_labels(recipe.architecture.landmarks, side))


def _configured(recipe: Recipe, path: Path) -> Recipe:
    try:
        changes = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Mend that line.") from error
    try:
        definitions = _validated(dict[Name, _SetDefinition], changes.pop("landmark_sets", {}), "landmark_sets")
        sets = {name: _set_recipe(name, definition) for name, definition in definitions.items()}
        recipe = replace(_changed(recipe, changes, ""), landmark_sets=sets)
        if len(recipe.head.architecture.spacings) < LEAST_HEAD_SCALES:
            raise ValueError(f"the head agents' spacings need {LEAST_HEAD_SCALES} scales or more")
    except ValueError as error:
        raise InputError(f"In {path}, {error}.") from error
    return recipe


def _set_recipe(name: str, definition: _SetDefinition) -> SetRecipe:
    if name in GROUPS:
        raise ValueError(f"landmark_sets.{name} has a name that InnerEar uses. Choose another")
    default = landmark_set(definition.landmarks, definition.frame)
    return _changed(default, definition.model_extra, f"landmark_sets.{name}")


def _changed(settings: Any, changes: Any, table: str) -> Any:
    """A copy of the dataclass `settings`, with the changes that the TOML table of this dotted name holds."""
    annotations = ENGINE_SETTINGS.get(type(settings)) or get_type_hints(type(settings), include_extras=True)
    known = [name for name in annotations if name not in NOT_SETTINGS]
    if not isinstance(changes, dict):
        raise ValueError(f"{table} must be a table of settings")
    for key, value in changes.items():
        name, dotted = SYNONYMS.get(key, key), f"{table}.{key}".lstrip(".")
        if name not in known:
            raise ValueError(f"{dotted} is not a setting. Choose from: {', '.join(known)}")
        old = getattr(settings, name)
        new = _changed(old, value, dotted) if is_dataclass(old) else _validated(annotations[name], value, dotted)
        settings = replace(settings, **{name: new})
    return settings


def _validated(annotation: Any, value: Any, key: str) -> Any:
    try:
        return TypeAdapter(annotation).validate_python(value)
    except ValidationError as error:
        raise ValueError(first_problem(error, key)) from error
