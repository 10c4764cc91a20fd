"""Reads a training case's `case.json`."""

import json
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ValidationError

from innerear.core.errors import InputError
from innerear.records.review import State
from innerear.storage.training_case import EarLabel

from ..settings.validation import first_problem

ANY_CASE = BeforeValidator(lambda word: str(word).strip().lower())


class Description(BaseModel, coerce_numbers_to_str=True):
    """Unknown words are refused, so that a misspelling cannot let a predicted point or a test case train."""

    patient: str | None = None
    labelled_by: str | None = None
    ears: dict[str, Annotated[EarLabel, ANY_CASE]] = {}  # by side
    malformations: dict[str, str] = {}  # by side
    points: dict[str, dict[str, Annotated[State, ANY_CASE]]] = {}  # by group and name
    field: Annotated[Literal["head", "labyrinth"], ANY_CASE] = "head"  # a crop of the labyrinth alone has no head
    # "whole" has one label for cochlea and vestibule. "rough" places alterations, but does not train the segmenter.
    outline: Annotated[Literal["parts", "whole", "rough"], ANY_CASE] = "parts"
    split: Annotated[Literal["any", "test"], ANY_CASE] = "any"


def read_description(path: Path) -> Description:
    """Raises `InputError`, with the key, if the file at `path` is faulty."""
    try:
        return Description.model_validate(json.loads(path.read_bytes()))
    except ValueError as error:
        problem = first_problem(error) if isinstance(error, ValidationError) else error
        raise InputError(f"{path} does not describe a case: {problem}. Mend it, or save it again.") from error
