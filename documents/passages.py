"""Turns a document's paragraphs into passages of a size that a reader does well on."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from spanreader.preprocessing.text.tokens import is_blank

# Raise this whenever the same file would give other passages, so that indexes are built again.
READING_VERSION = 2

SHORTEST = 200  # characters; a paragraph with fewer takes in the next one
LONGEST = 1500

_BREAKS = [re.compile(pattern) for pattern in (r"[.!?][\"'\u201d\u2019)]*\s+", r"\n\s*", r"\s+")]


@dataclass(frozen=True)
class Passage:
    text: str
    source: str | None = None
    heading: str | None = None  # with the headings above it: "Lease > Rent"
    page: int | None = None
    line: int | None = None
    offset: int = 0  # where it begins in a plain text file
    headers: Sequence[str] = ()  # of a table's row, which name its cells in `text`
    wraps: Sequence[int] = ()  # where `text` has a space for a plain text file's line break

    @property
    def as_written(self) -> str:
        """The text with a plain text file's own line breaks, which makes it a slice of the file."""
        letters = list(self.text)
        for position in self.wraps:
            letters[position] = "\n"
        return "".join(letters)


def pack(paragraphs: Iterable[Passage], whole: str | None = None) -> list[Passage]:
    """Joins short paragraphs and splits long ones, but never across a heading, a page or a row.

    Where the paragraphs are slices of the text `whole`, so are the passages.
    """
    passages: list[Passage] = []
    for paragraph in paragraphs:
        for piece in _split(paragraph, is_slice=whole is not None):
            if passages and _belongs(last := passages[-1], piece):
                gap = whole[last.offset + len(last.text) : piece.offset] if whole else "\n\n"
                passages[-1] = replace(last, text=last.text + gap + piece.text)
            else:
                passages.append(piece)
    return passages


def table_row(cells: Sequence[str], headers: Sequence[str]) -> Passage:
    """Each cell is named by its column's header. Under a blank header, by the row's first cell."""
    if not any(headers) and any(cells[1:]):
        headers, cells = cells[:1], cells[1:]
    columns = itertools.zip_longest(headers, cells, fillvalue="")
    named = [
        f"{name}: {cell}" if name not in ("", cell) else cell for name, cell in columns if cell
    ]
    return Passage("; ".join(dict.fromkeys(named)), headers=headers)


def _belongs(last: Passage, following: Passage) -> bool:
    return (
        (len(last.text) < SHORTEST or last.text.endswith(":"))
        and not (last.headers or following.headers)
        and (last.heading, last.page) == (following.heading, following.page)
        and max(len(last.text), following.offset - last.offset) + len(following.text) + 2 <= LONGEST
    )


def _split(passage: Passage, is_slice: bool) -> Iterator[Passage]:
    text, start, line = passage.text, 0, passage.line
    while start < len(text):
        left = len(text) - start
        end = len(text) if left <= LONGEST else _break(text, start, min(LONGEST, left * 2 // 3))
        if not is_blank(piece := text[start:end].rstrip()):
            offset = passage.offset + start if is_slice else 0
            yield replace(passage, text=piece, line=line, offset=offset)
        if is_slice and line:
            line += text.count("\n", start, end)
        start = end


def _break(text: str, start: int, most: int) -> int:
    """The last end of a sentence within reach, or else of a line, or else of a word."""
    for pattern in _BREAKS:
        if found := list(pattern.finditer(text, start + SHORTEST, start + most)):
            return found[-1].end()
    return start + most
