import json
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pytest

from innerear.core.codec import NOT_STORED, decode, encode
from innerear.networks.q_network import ConvLayer


@dataclass(frozen=True)
class Record:
    points: dict[Literal["right", "left"], tuple[float, float, float] | None]
    layers: tuple[ConvLayer, ...] = ()
    count: int = 3
    cache: object = field(default=None, metadata=NOT_STORED)


def test_a_record_survives_json_without_what_is_not_stored():
    record = Record({"right": (1.0, 2.0, np.float64(3)), "left": None}, (ConvLayer(8, 3),), cache="large")
    stored = json.loads(json.dumps(encode(record)))
    assert "cache" not in stored and decode(Record, stored, cache="large") == record


def test_unknown_keys_are_ignored_and_missing_ones_take_their_default():
    assert decode(Record, {"points": {}, "later": [1]}) == Record({})


@pytest.mark.parametrize(
    ("stored", "cause"),
    [
        ({}, "'points'"),
        ({"points": {"up": None}}, "points: 'up' is not one of right, left"),
        ({"points": {"left": [1, 2]}}, "points: left: .* is not a list of 3"),
        ({"points": {}, "count": "3"}, "count: '3' is not a"),
    ],
)
def test_a_value_that_does_not_fit_is_named(stored, cause):
    with pytest.raises(ValueError, match=cause):
        decode(Record, stored)
