"""Opens users' files: UTF-8, and compressed if the name ends in `.gz` or `.xz`."""

import contextlib
import gc
import gzip
import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, cast

from spanreader.errors import UserError
from spanreader.preprocessing import limits
from spanreader.preprocessing.signatures import require_text

_NOT_BLANK = re.compile(r"\S")
_STRING = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?')


@contextlib.contextmanager
def reporting_read_errors(path: Path) -> Iterator[None]:
    """Turns whatever goes wrong while reading `path` into a one-line error."""
    try:
        yield
    except FileNotFoundError:
        raise UserError(f"{path}: no such file. Check the path.") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError) as error:
        raise UserError(f"{path} cannot be unpacked ({error}). Fetch it again.") from None
    except OSError as error:
        raise UserError(f"{path} cannot be read ({error.strerror}). Check the path.") from None


def open_bytes(path: Path, mode: str = "rb") -> IO[bytes]:
    opener: Any = {".gz": gzip.open, ".xz": lzma.open}.get(path.suffix.lower(), open)
    return cast(IO[bytes], opener(path, mode))


def read_bytes(path: Path) -> bytes:
    chunks, size = [], 0
    with reporting_read_errors(path), open_bytes(path) as file:
        limits.check_size(path.stat().st_size, path)
        while chunk := file.read(2**24):
            chunks.append(chunk)
            size += len(chunk)
            limits.check_size(size, path)
    return b"".join(chunks)


def read_text(path: Path) -> str:
    return decode(read_bytes(path), path, "Give UTF-8 text")


def decode(content: bytes, path: Path, remedy: str) -> str:
    """`remedy` is for a file in some other format than text."""
    require_text(content, path, remedy)
    with reporting_read_errors(path):
        return content.decode("utf-8-sig")


def json_values(text: str, path: Path, **options: Any) -> list[Any]:
    """The values of a JSON or JSON Lines file: one for the former, many for the latter."""
    return list(each_json_value(text, path, **options))


def each_json_value(text: str, path: Path, **options: Any) -> Iterator[Any]:
    _check_containers(text, path)
    decoder, position = json.JSONDecoder(**options), 0
    too_deep = UserError(f"{path} nests deeper than {limits.JSON_DEPTH} levels. Flatten it.")
    while start := _NOT_BLANK.search(text, position):
        try:
            value, position = decoder.raw_decode(text, start.start())
        except RecursionError:
            raise too_deep from None
        except UserError:
            raise
        except ValueError as error:
            raise UserError(f"{path} is not valid JSON ({error}). Mend it there.") from None
        if _is_too_deep(value):
            raise too_deep
        yield value


def _check_containers(text: str, path: Path) -> None:
    most = limits.JSON_FREE_CONTAINERS + len(text) // limits.JSON_CHARACTERS_A_CONTAINER
    # Brackets in strings do not count, but taking those out is slower, and seldom matters.
    if _brackets(text) > most and _brackets(_STRING.sub("", text)) > most:
        raise UserError(
            f"{path} has more than the limit of {most:,} lists and objects for its size. "
            "Keep only the questions, passages and answers."
        )


def _brackets(text: str) -> int:
    return text.count("[") + text.count("{")


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(limits.JSON_DEPTH):
        if not (level := gc.get_referents(*level)):  # what the lists and objects hold
            return False
    return any(isinstance(each, list | dict) for each in level)
