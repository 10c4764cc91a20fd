"""A TOML file that changes a recipe's settings, and defines landmark sets."""

import math
import re
import tomllib
from collections import Counter
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any

from innerear.agents.landmark_set import set_labels
from innerear.bundle.bundle import Bundle
from innerear.catalogue.landmarks import SIDES
from innerear.core.errors import InputError
from innerear.core.tables import read_text
from innerear.records.review import GROUPS

from .presets import FROM_NOTHING, fine_tuning, landmark_set
from .recipe import Recipe, SetRecipe

PLAIN_NAME = re.compile(r"[a-z][a-z0-9]*(_[a-z0-9]+)*")
FIXED = ("fine_tunes", "landmarks", "frame")
# Any other number may be 0.
LEAST = {"batch": 2, "patch": 8, "spacings": 0.01, "size": 0.1} | dict.fromkeys(
    ("validate_every", "episodes", "exploration", "replay", "target_refresh", "bootstrapped", "frames", "widths"), 1
)
SHARES = ("discount", "real_share", "fresh", "strays", "upended")


def choose_recipe(preset: str, config: Path | None, old: Bundle) -> Recipe:
    first = FROM_NOTHING.get(preset) or fine_tuning(old)
    recipe = _configured(first, config) if config else first
    shapes = [(each.head.team, each.ear.team, each.autoencoder_design) for each in (first, recipe)]
    if recipe.fine_tunes and shapes[0] != shapes[1]:
        raise InputError(f"{config} changes a network's shape, which fine-tuning cannot. Use --preset quick.")
    kept = [each.agents.team for name, each in old.landmark_sets.items() if name not in recipe.landmark_sets]
    teams = kept + [each.team for each in recipe.landmark_sets.values()]
    for name, uses in Counter(name for team in teams for name in team.landmarks).items():
        if uses > 1:
            raise InputError(f"Two landmark sets have a landmark named {name}. Rename it in {config}.")
    return recipe


def _configured(recipe: Recipe, path: Path) -> Recipe:
    try:
        changes = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Mend that line.") from error
    try:
        tables = _table(changes.pop("landmark_sets", {}), "landmark_sets")
        sets = {name: _set_recipe(name, _table(table, f"landmark_sets.{name}")) for name, table in tables.items()}
        recipe = replace(_changed(recipe, changes, ""), landmark_sets=sets)
        if recipe.autoencoder_design.size not in (64, 128):
            raise ValueError("autoencoder_design.size must be 64 or 128")
        if len(recipe.head.team.spacings) < 4:
            raise ValueError("head.team.spacings needs four scales or more")
    except ValueError as error:
        raise InputError(f"In {path}, {error}.") from error
    return recipe


def labels_of(recipe: SetRecipe) -> tuple[str, ...]:
    sides = SIDES if recipe.frame == "ear" else (None,)
    return tuple(label for side in sides for label in set_labels(recipe.team.landmarks, side))


def _set_recipe(name: str, table: dict[str, Any]) -> SetRecipe:
    place, landmarks, frame = f"landmark_sets.{name}", table.pop("landmarks", None), table.pop("frame", None)
    if not isinstance(landmarks, list) or not landmarks or len(set(map(str, landmarks))) < len(landmarks):
        raise ValueError(f"{place} needs `landmarks`: a list of names, each given once")
    for each in (name, *landmarks):
        if not isinstance(each, str) or not PLAIN_NAME.fullmatch(each):
            raise ValueError(f"the name {each!r} must be lower-case letters and digits, joined by _")
    if name in GROUPS:
        raise ValueError(f"{place} has a name that InnerEar uses. Choose another")
    if frame not in ("head", "ear"):
        raise ValueError(f'{place} needs `frame`: "ear" for points that each ear has, or else "head"')
    return _changed(landmark_set(tuple(landmarks), frame), table, place)


def _changed(old: Any, new: Any, place: str) -> Any:
    """`new`, checked against the shape of the setting that it replaces."""
    if is_dataclass(old) and not isinstance(old, type):
        known = [field.name for field in fields(old) if field.name not in FIXED]
        inner = {key: f"{place}.{key}".lstrip(".") for key in _table(new, place)}
        if unknown := [inner[key] for key in new if key not in known]:
            raise ValueError(f"{unknown[0]} is not a setting. Choose from: {', '.join(known)}")
        return replace(old, **{key: _changed(getattr(old, key), value, inner[key]) for key, value in new.items()})
    if isinstance(old, tuple):
        return _changed_tuple(old, new, place)
    if isinstance(old, bool):
        if not isinstance(new, bool):
            raise ValueError(f"{place} must be true or false")
        return new
    return _number(new, place, whole=isinstance(old, int) and not place.endswith(("spacings", "turn", "start")))


def _changed_tuple(old: Any, new: Any, place: str) -> tuple[Any, ...]:
    is_layer = hasattr(old, "_fields")
    any_length = place.endswith(("spacings", "widths", "convolutions")) and not is_layer
    if not isinstance(new, list) or not (new if any_length else len(new) == len(old)):
        raise ValueError(f"{place} must be a list like {list(old)}")
    if place.endswith("spacings") and new != sorted({_number(each, place, whole=False) for each in new}, reverse=True):
        raise ValueError(f"{place} must run from coarse to fine")
    items = [_changed(old[0], each, place) for each in new]
    return type(old)(*items) if is_layer else tuple(items)


def _number(value: Any, place: str, whole: bool) -> float:
    key = place.rpartition(".")[2]
    least, beyond = LEAST.get(key, 0), 1 if key in SHARES else math.inf
    if type(value) not in ((int,) if whole else (int, float)) or not least <= value < beyond:
        span = f"from {least} to under 1" if key in SHARES else f"of {least} or more"
        raise ValueError(f"{place} must be a {'whole ' * whole}number {span}")
    return value


def _table(value: Any, place: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"{place} must be a table of settings")
    return value
