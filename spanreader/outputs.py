"""Guards what the user sees and keeps: no output replaces an input, or steers their terminal."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from spanreader.errors import UserError, option
from spanreader.storage import PathLike

# Control characters but the tab and the line feed, and the marks that reorder text.
_CONTROL_CODES = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def check_outputs(
    outputs: Mapping[str, PathLike | None],
    inputs: Mapping[str, PathLike | list[str] | None],
    files: Iterable[Path] = (),
) -> None:
    """Refuses, before any work, an output that names a folder or a file in use.

    `outputs` and `inputs` are by the name of their setting, and `files` are further inputs.
    """
    taken = {_identity(file): f"the input {file}" for file in files}
    for name, values in {**inputs, **outputs}.items():
        for value in filter(None, values if isinstance(values, list) else [values]):
            path = Path(value).expanduser()
            if name in outputs and (_identity(path) in taken or path.is_dir()):
                what = taken.get(_identity(path), "a folder")
                raise UserError(f"{option(name, value)} is {what}. Name a new file.")
            if not path.is_char_device():  # /dev/null and a terminal can be shared.
                taken[_identity(path)] = f"the file of {option(name)}"


def printable(text: str) -> str:
    """The text with each control code spelled out, as in \\x1b."""
    return _CONTROL_CODES.sub(lambda code: code[0].encode("unicode_escape").decode(), text)


def _identity(path: Path) -> Path | tuple[int, int]:
    """The same for every name of a file: a link, or another case where case does not count."""
    if not path.exists():
        return path.resolve()
    return path.stat().st_dev, path.stat().st_ino
