"""Reads word vectors in the text layouts of GloVe, word2vec and fastText."""

import contextlib
import io
import itertools
import logging
import zipfile
from collections.abc import Iterator, Set
from pathlib import Path
from typing import IO, cast

import numpy as np

from spanreader import storage
from spanreader.errors import UserError, option
from spanreader.preprocessing import limits
from spanreader.preprocessing.files import open_bytes, reporting_read_errors
from spanreader.preprocessing.signatures import HEAD_BYTES, require_text
from spanreader.preprocessing.vectors.vocabulary import fold

log = logging.getLogger(__name__)

_Line = tuple[int, list[bytes]]  # its number and its fields


def read_vectors(
    path: Path, needed: Set[str], frequent: int, zip_width: int = 100
) -> tuple[list[str], np.ndarray]:
    """The file's first `frequent` words and any later one that folds into `needed`, as float16.

    From a zip of several files, the one whose name ends in `.{zip_width}d.txt` is read.
    """
    if path.suffix == ".npz":
        return _read_archive(path, needed, frequent)
    kept: dict[str, np.ndarray] = {}
    count = repeats = 0
    with reporting_read_errors(path), _open(path, zip_width) as file:
        lines = _lines(file, path)
        first = next(lines, None)
        if first is None:
            raise UserError(f"{path} holds no vectors. Check the path.")
        promised = None
        if len(first[1]) == 2 and all(field.isdigit() for field in first[1]):
            promised, width = map(int, first[1])
        else:
            width = len(list(itertools.takewhile(_is_number, reversed(first[1][1:]))))
            lines = itertools.chain([first], lines)
        if width == 0:
            raise UserError(
                f"{path}, line {first[0]}: expected a word and its numbers, with spaces between "
                "them and points for decimals. Give GloVe, word2vec or fastText text."
            )
        for count, (number, fields) in enumerate(lines, start=1):
            word = _word(fields, width, path, number)
            if word in kept:
                repeats += 1
            elif count <= frequent or fold(word) in needed:
                kept[word] = _vector(fields[-width:], path, number)

    if not kept:
        raise UserError(f"{path} holds no vector for any word of the data. Check the path.")
    if promised not in (None, count):
        log.warning("%s: the header promises %d words, but there are %d.", path, promised, count)
    if repeats:
        log.warning("%s: %d lines repeat a word, which keeps its first vector.", path, repeats)
    return list(kept), np.stack(list(kept.values()))


def _read_archive(path: Path, needed: Set[str], frequent: int) -> tuple[list[str], np.ndarray]:
    """Reads what `shipped_vectors_file` wrote."""
    with reporting_read_errors(path):
        manifest, arrays = storage.read_archive(path)
    if manifest.keys() != {"words"}:
        raise UserError(f"{path} is not a file of word vectors. Give them as text.")
    words = manifest["words"]
    rows = [row for row, word in enumerate(words) if row < frequent or fold(word) in needed]
    return [words[row] for row in rows], arrays["vectors"][rows]


@contextlib.contextmanager
def _open(path: Path, zip_width: int) -> Iterator[IO[bytes]]:
    if path.suffix.lower() != ".zip":
        with open_bytes(path) as file:
            yield file
        return
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        chosen = [name for name in names if len(names) == 1 or name.endswith(f".{zip_width}d.txt")]
        if not chosen:
            raise UserError(
                f"{path} has no {zip_width}d vectors among {', '.join(names)}. Set "
                f"{option('glove_size')}."
            )
        with archive.open(chosen[0]) as file:
            yield file


def _lines(file: IO[bytes], path: Path) -> Iterator[_Line]:
    buffered = io.BufferedReader(cast(io.RawIOBase, file), HEAD_BYTES)
    require_text(buffered.peek(), path, "Give the vectors as text: a word and its numbers a line")
    text, total = io.TextIOWrapper(buffered, encoding="utf-8-sig"), 0
    for number in itertools.count(1):
        line = text.readline(limits.VECTORS_LINE_CHARACTERS + 1)
        total += len(line)
        if not line:
            return
        if len(line) > limits.VECTORS_LINE_CHARACTERS or total > limits.VECTORS_FILE_CHARACTERS:
            raise UserError(
                f"{path}, line {number}: past the limit of {limits.VECTORS_LINE_CHARACTERS:,} "
                f"characters a line or {limits.VECTORS_FILE_CHARACTERS:,} a file. Trim the file."
            )
        # As bytes only ASCII white space splits: a no-break space or U+0085 can be in a word.
        if fields := line.encode().split():
            yield number, fields


def _word(fields: list[bytes], width: int, path: Path, number: int) -> str:
    pieces = fields[:-width]
    if not pieces or any(map(_is_number, pieces[1:])):
        raise UserError(
            f"{path}, line {number}: {len(fields) - 1} values where the first line has {width}. "
            "Mend or remove that line."
        )
    return b" ".join(pieces).decode()


def _is_number(field: bytes) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True


def _vector(fields: list[bytes], path: Path, number: int) -> np.ndarray:
    with contextlib.suppress(ValueError):
        values = np.array(list(map(float, fields)))
        if np.abs(values).max() <= np.finfo(np.float16).max:
            return values.astype(np.float16)
    raise UserError(
        f"{path}, line {number}: expected {len(fields)} finite numbers of size at most 65504. "
        "Mend or remove that line."
    )
