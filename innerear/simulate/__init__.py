"""Procedural heads: anatomy first, then a scanner that images it.

A `draw_*` function takes one random sample, as in "draw from a distribution". Its `rng` is the only source of chance.
"""

from typing import Literal, get_args

Age = Literal["infant", "child", "adult"]
AGES: tuple[Age, ...] = get_args(Age)

Protocol = Literal["ultra_high_resolution", "cone_beam", "temporal_bone", "thin_head", "routine_head"]
PROTOCOLS: tuple[Protocol, ...] = get_args(Protocol)

Field = Literal["head", "slab", "right", "left"]
FIELDS: tuple[Field, ...] = get_args(Field)
