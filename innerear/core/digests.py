"""Short codes that tell values apart without showing them."""

import hashlib
from pathlib import Path

LENGTH = 32  # hexadecimal digits


def digest(*values: object) -> str:
    """Of the values' `repr`, which must therefore be the same in every run."""
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:LENGTH]


def file_digest(path: Path) -> str | None:
    """Of the file's bytes; None if it cannot be read."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:LENGTH]
    except OSError:
        return None
