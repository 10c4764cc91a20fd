"""The one error that users are meant to see."""


class InputError(Exception):
    """Input that is refused. The message is one line that names the cause and the remedy."""
