"""The one exception that stands for a user's mistake, and how its message names a setting."""

import contextlib
from collections.abc import Iterator

_naming_flags = False


class UserError(ValueError):
    """A fault in a file, a flag or a setting. Its message is one line: place, cause, remedy."""


def option(name: str, value: object = None) -> str:
    """A setting as the user would write it: a flag in a command, and an argument in Python."""
    if not _naming_flags:
        return name if value is None or value is True else f"{name}={value}"
    if value is False:
        return f"--no{name}"
    return f"--{name}" if value is None or value is True else f"--{name}={value}"


@contextlib.contextmanager
def naming_flags(enabled: bool = True) -> Iterator[None]:
    """Within this block, `option` writes settings as flags."""
    global _naming_flags
    before, _naming_flags = _naming_flags, enabled
    try:
        yield
    finally:
        _naming_flags = before
