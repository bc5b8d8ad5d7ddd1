"""The one exception that stands for a user's mistake."""

import re

# A flag, unless it stands in a command that is quoted in backticks.
_FLAG = re.compile(r"`[^`]*`|(?<![^\s(])--(?P<off>no(?!_))?(?P<name>[a-z]\w*)")


class UserError(ValueError):
    """A fault in a file, a flag or a setting. Its message is one line: place, cause, remedy.

    Messages are written with flags. In Python they read as the arguments of the same names.
    """

    names_flags = False  # true while a command runs

    def __str__(self) -> str:
        message = super().__str__()
        return message if self.names_flags else _FLAG.sub(_as_argument, message)


def _as_argument(flag: re.Match[str]) -> str:
    if flag["name"] is None:
        return flag[0]
    return f"{flag['name']}=False" if flag["off"] else flag["name"]
