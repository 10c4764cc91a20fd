"""The errors that users are meant to see."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager

# torch, ITK and C++ report it as a RuntimeError, each in its own words.
_ALLOCATION_FAILED = re.compile(r"DefaultCPUAllocator|out of memory|Failed to allocate memory|bad[ _]alloc")


class InputError(Exception):
    """Input that is refused. The message is one line that names the cause and the remedy."""


class DamagedError(InputError):
    """A file that is cut short or cannot be decoded. No lesser series stands in for it unasked."""


def is_out_of_memory(error: BaseException | None) -> bool:
    """Whether this error, or one that it was raised from, is a failed allocation."""
    return error is not None and (
        isinstance(error, MemoryError)
        or (isinstance(error, OSError) and error.errno == errno.ENOMEM)
        or (isinstance(error, RuntimeError) and bool(_ALLOCATION_FAILED.search(str(error))))
        or is_out_of_memory(error.__cause__)
    )


@contextmanager
def explain_out_of_memory() -> Iterator[None]:
    """Turns a failed allocation into an `InputError` that says so. Also a decorator."""
    try:
        yield
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        raise InputError(
            "InnerEar ran out of memory. Close other programs, use fewer --jobs, or crop the scan to the head."
        ) from error
