"""Opens users' files: UTF-8, and gzipped if the name ends in `.gz`."""

import contextlib
import gzip
import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, cast

from spanreader.errors import UserError
from spanreader.preprocessing import limits

_NOT_BLANK = re.compile(r"\S")


@contextlib.contextmanager
def explaining(path: Path) -> Iterator[None]:
    """Turns whatever goes wrong while reading `path` into a one-line error."""
    try:
        yield
    except FileNotFoundError:
        raise UserError(f"{path}: no such file. Check the path.") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise UserError(f"{path} cannot be unpacked ({error}). Fetch it again.") from None
    except OSError as error:
        raise UserError(f"{path} cannot be read ({error.strerror}). Check the path.") from None


def open_bytes(path: Path) -> IO[bytes]:
    return cast(IO[bytes], gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb"))


def read_text(path: Path) -> str:
    content = bytearray()
    with explaining(path), open_bytes(path) as file:
        while max(len(content), path.stat().st_size) <= limits.DATA_FILE_BYTES:
            if not (chunk := file.read(2**24)):
                return content.decode("utf-8-sig")
            content += chunk
    raise UserError(
        f"{path} holds more than the limit of {limits.DATA_FILE_BYTES:,} bytes. Split it."
    )


def json_values(text: str, path: Path, **options: Any) -> list[Any]:
    """The values of a JSON or JSON Lines file: one for the former, many for the latter."""
    decoder, values, position = json.JSONDecoder(**options), [], 0
    too_deep = UserError(f"{path} nests deeper than {limits.JSON_DEPTH} levels. Flatten it.")
    try:
        while start := _NOT_BLANK.search(text, position):
            value, position = decoder.raw_decode(text, start.start())
            values.append(value)
    except RecursionError:
        raise too_deep from None
    except UserError:
        raise
    except ValueError as error:
        raise UserError(f"{path} is not valid JSON ({error}). Mend it there.") from None
    if _depth(values) > limits.JSON_DEPTH:
        raise too_deep
    return values


def _depth(values: list[Any]) -> int:
    depth = 0
    while containers := [value for value in values if type(value) in (dict, list)]:
        depth += 1
        values = [x for c in containers for x in (c.values() if isinstance(c, dict) else c)]
    return depth
