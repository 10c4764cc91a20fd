"""The errors that users are meant to see."""


class InputError(Exception):
    """Input that is refused. The message is one line that names the cause and the remedy."""


class DamagedError(InputError):
    """A file that is cut short or cannot be decoded. No lesser series stands in for it unasked."""
