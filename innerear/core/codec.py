"""Records to and from the values that JSON holds. Their type annotations are the schema.

A stored key that the record lacks is ignored, and a missing key takes the field's default, so records can grow.
"""

from collections.abc import Mapping, Sequence
from dataclasses import Field, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict, overload

import numpy as np

NOT_STORED = {"stored": False}  # the metadata of a dataclass field that the codec passes over


def encode(value: Any) -> Any:
    """Dataclasses become dicts; tuples and arrays become lists."""
    if is_dataclass(value):
        return {field.name: encode(getattr(value, field.name)) for field in _stored_fields(value)}
    if isinstance(value, Mapping):
        return {key: encode(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [encode(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


@overload
def decode[Record](kind: type[Record], stored: Any, **not_stored: Any) -> Record: ...
@overload
def decode(kind: Any, stored: Any, **not_stored: Any) -> Any: ...
def decode(kind: Any, stored: Any, **not_stored: Any) -> Any:
    """The inverse of `encode`. Raises `ValueError`, with the key, for a value that does not fit.

    Args:
        kind: A dataclass, or any annotation that one could have, such as `dict[str, Point | None]`.
        stored: What `json.loads` gave.
        not_stored: The values of a dataclass's NOT_STORED fields.
    """
    origin, parameters = get_origin(kind) or kind, get_args(kind)
    if kind is Any:
        return stored
    if origin in (Union, UnionType):
        return None if stored is None and NoneType in parameters else decode(parameters[0], stored)
    if origin is Literal:
        if stored not in parameters:
            raise ValueError(f"{stored!r} is not one of {', '.join(map(str, parameters))}")
        return stored
    if is_dataclass(kind) or is_typeddict(kind):
        return _record(kind, _expect(stored, dict), not_stored)
    if origin in (dict, Mapping):
        return {decode(parameters[0], k): _under(k, parameters[1], v) for k, v in _expect(stored, dict).items()}
    if origin in (list, Sequence):
        return [decode(parameters[0], item) for item in _expect(stored, list, tuple)]
    if origin is np.ndarray:
        return np.asarray(_expect(stored, list, np.ndarray))
    if issubclass(origin, tuple):
        return _tuple(kind, _expect(stored, list, tuple))
    return _expect(stored, float, int) if kind is float else _expect(stored, kind)


def _record(kind: Any, stored: dict[str, Any], not_stored: dict[str, Any]) -> Any:
    values = {name: _under(name, each, stored[name]) for name, each in _schema(kind).items() if name in stored}
    try:
        return kind(**values, **not_stored)
    except TypeError as error:  # a field without a default is missing
        raise ValueError(str(error).rpartition("() ")[2]) from error


def _tuple(kind: Any, stored: Sequence[Any]) -> tuple[Any, ...]:
    is_named = not get_args(kind)
    kinds = tuple(_schema(kind).values()) if is_named else get_args(kind)
    if kinds[-1] is Ellipsis:
        kinds = kinds[:1] * len(stored)
    if len(stored) != len(kinds):
        raise ValueError(f"{stored!r} is not a list of {len(kinds)}")
    items = tuple(map(decode, kinds, stored))
    return kind(*items) if is_named else items


def _under(key: str, kind: Any, stored: Any) -> Any:
    try:
        return decode(kind, stored)
    except ValueError as error:
        raise ValueError(f"{key}: {error}") from error


def _expect(stored: Any, *kinds: type) -> Any:
    if not isinstance(stored, kinds):
        raise ValueError(f"{stored!r:.40} is not a {kinds[0].__name__}")
    return stored


@cache
def _schema(kind: Any) -> dict[str, Any]:
    annotations = get_type_hints(kind)
    return {f.name: annotations[f.name] for f in _stored_fields(kind)} if is_dataclass(kind) else annotations


def _stored_fields(record: Any) -> list[Field[Any]]:
    return [field for field in fields(record) if field.metadata.get("stored", True)]
