"""Checks tantivy's files before tantivy reads them, and says why they cannot be written.

Tantivy ends each file with a checksum, but never checks it. On a damaged file it may panic, ask for
gigabytes of memory, or give wrong text.
"""

import json
import os
import re
import struct
import tempfile
import zlib
from pathlib import Path

_SEGMENT_SUFFIXES = ("idx", "pos", "term", "store", "fast", "fieldnorm")
_FOOTER_END = struct.Struct("<II")  # the length of the footer's JSON, and a magic number
_MAGIC = 1337
_PROBE_BYTES = 2**20


class DamagedIndexError(Exception):
    """The index has to be built again."""


class IndexFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._checked: dict[Path, tuple[int, int]] = {}  # with each one's size and time

    def last_commit(self) -> bytes | None:
        """Tantivy's description of it, which differs for each commit. None if there is no index."""
        try:
            return (self._folder / "meta.json").read_bytes()
        except FileNotFoundError:
            return None

    def checked_commit(self) -> bytes | None:
        """`last_commit`, after checking those of its files that are new or have changed."""
        while commit := self.last_commit():
            try:
                self._checked = {path: self._check(path) for path in self._paths(commit)}
                break
            except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError) as error:
                if commit == self.last_commit():  # Otherwise a newer commit removed the file.
                    raise DamagedIndexError(str(error)) from None
        return commit

    def are_intact(self) -> bool:
        return all(_stamp(path) == stamp for path, stamp in self._checked.items())

    def were_altered(self) -> bool:
        """Whether a checked file was written to. One that was deleted stays readable while open."""
        return any(_stamp(path) not in (stamp, None) for path, stamp in self._checked.items())

    def _paths(self, commit: bytes) -> list[Path]:
        names = []
        for segment in json.loads(commit)["segments"]:
            deletions = [f"{x['opstamp']}.del" for x in [segment["deletes"]] if x]
            stem = segment["segment_id"].replace("-", "")
            names += [f"{stem}.{suffix}" for suffix in (*_SEGMENT_SUFFIXES, *deletions)]
        return [self._folder / name for name in names]

    def _check(self, path: Path) -> tuple[int, int]:
        if (stamp := _stamp(path)) is None:
            raise ValueError(f"{path.name} is missing")
        if stamp != self._checked.get(path) and not _matches_its_checksum(path):
            raise ValueError(f"{path.name} does not match its checksum")
        return stamp


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_size, status.st_mtime_ns


def _matches_its_checksum(path: Path) -> bool:
    content = memoryview(path.read_bytes())
    if (end := len(content) - _FOOTER_END.size) < 0:
        return False
    length, magic = _FOOTER_END.unpack(content[end:])
    if magic != _MAGIC or length > end:
        return False
    footer = json.loads(bytes(content[end - length : end]))
    return bool(footer["crc"] == zlib.crc32(content[: end - length]))


def segments_with_deletions(commit: bytes | None) -> set[int]:
    segments = json.loads(commit)["segments"] if commit else []
    return {number for number, segment in enumerate(segments) if segment["deletes"]}


def system_error(error: Exception, folder: Path) -> str | None:
    """The operating system's reason for a failure, which tantivy gives only within its text."""
    if isinstance(error, OSError):
        return error.strerror
    if found := re.search(r"(?:os error|Os \{ code:) (\d+)", str(error)):
        return os.strerror(int(found[1]))
    # When one of tantivy's threads fails to write, the caller hears only that the thread died.
    try:
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(bytes(_PROBE_BYTES))
    except OSError as same_error:
        return same_error.strerror
    return None
