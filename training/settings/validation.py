"""The kinds of value that a config file may give, and pydantic's errors as one line."""

from typing import Annotated

from pydantic import Field, ValidationError

Count = Annotated[int, Field(strict=True, ge=0)]
PositiveCount = Annotated[int, Field(strict=True, ge=1)]
Amount = Annotated[float, Field(strict=True, ge=0, allow_inf_nan=False)]
Fraction = Annotated[float, Field(strict=True, ge=0, lt=1)]


def first_problem(error: ValidationError, table: str = "") -> str:
    """The key and what is wrong with its value, without a full stop.

    Args:
        error: What pydantic raised.
        table: The dotted key of the value that was validated, if that was part of a file.
    """
    problem = error.errors()[0]
    key = ".".join([table, *(part for part in problem["loc"] if isinstance(part, str) and part != "[key]")]).strip(".")
    rule = problem["msg"].removeprefix("Value error, ")
    given = "" if problem["type"] == "missing" else f" = {problem['input']!r:.40}"
    return f"{key or 'its content'}{given}: {rule[0].lower()}{rule[1:]}"
