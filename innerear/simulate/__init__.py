"""Procedural heads: anatomy first, then a scanner that images it."""

from typing import Literal, get_args

Malformation = Literal["cochlear_aplasia"]
MALFORMATIONS: tuple[Malformation, ...] = get_args(Malformation)
