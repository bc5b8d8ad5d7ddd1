"""Lists a folder's files, with a stamp for each that changes whenever the file does."""

import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

# Hidden names, Office's lock files, and what Windows and macOS leave in folders.
_HOUSEKEEPING = re.compile(r"\.|~\$|(?:Thumbs\.db|desktop\.ini|__MACOSX)$", re.IGNORECASE)


@dataclass(frozen=True)
class Entry:
    """A file as the folder lists it, before it is read."""

    source: str  # the path below the folder
    path: str
    stamp: str = ""
    problem: str | None = None  # why it cannot be opened


@dataclass(frozen=True)
class File:
    """What the index knows of a file."""

    source: str
    stamp: str
    passages: int
    problem: str | None  # why it, or a part of it, is not indexed
    linked: dict[str, str] = field(default_factory=dict, hash=False)  # `LinkedFiles.stamps`


class LinkedFiles:
    """Opens the files that one document refers to, such as a page's style sheets.

    As in `list_files`, nothing outside the folder is opened, and no symbolic link is followed.
    """

    def __init__(self, root: Path) -> None:
        self._root = (root.parent if root.is_file() else root).resolve()
        self.stamps: dict[str, str] = {}  # of each file that was asked for, empty if it is missing

    def read(self, name: str, most_bytes: int) -> bytes:
        """`name` is a path below the folder. A file that cannot be had is empty."""
        self.stamps[name] = self._stamp(name)
        if not self.stamps[name] or not os.access(self._root / name, os.R_OK):
            return b""
        with open(self._root / name, "rb") as file:
            return file.read(most_bytes)

    def differ_from(self, stamps: dict[str, str]) -> bool:
        return any(self._stamp(name) != stamp for name, stamp in stamps.items())

    def _stamp(self, name: str) -> str:
        path = self._root / name
        try:
            status = path.stat()
        except (OSError, ValueError):
            return ""
        is_inside = path.resolve() == path and path.is_relative_to(self._root)
        return _stamp(status) if is_inside and stat.S_ISREG(status.st_mode) else ""


def list_files(root: Path, index: Path | None = None) -> Iterator[Entry]:
    """Leaves out `index`, hidden names and the files that programs keep for themselves.

    No link is followed, so that none can loop or lead outside the folder.
    """
    if root.is_file():
        yield Entry(_printable(root.name), str(root), _stamp(root.stat()))
    else:
        yield from _below(str(root), "", str(index))


def _below(folder: str, prefix: str, index: str) -> Iterator[Entry]:
    for item in sorted(os.scandir(folder), key=lambda item: item.name):
        if _HOUSEKEEPING.match(item.name) or item.path == index:
            continue
        source = prefix + _printable(item.name)
        try:
            if item.is_symlink():
                yield Entry(source, item.path, problem="It is a link, and links are not followed.")
            elif item.is_dir():
                yield from _below(item.path, f"{source}/", index)
            elif item.is_file():
                yield Entry(source, item.path, _stamp(item.stat()))
            else:
                yield Entry(source, item.path, problem="It is not a regular file.")
        except OSError as error:
            yield Entry(source, item.path, problem=f"It cannot be opened ({error.strerror}).")


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _printable(name: str) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")
