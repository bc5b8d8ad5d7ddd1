"""Turns a document's paragraphs into passages of a size that a reader does well on."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from spanreader.preprocessing.tokens import is_blank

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


@dataclass(frozen=True)
class Paragraph:
    """A passage's raw material. A table's row stands alone, and is never joined to another."""

    passage: Passage
    alone: bool = False


def pack(paragraphs: Iterable[Paragraph], whole: str | None = None) -> list[Passage]:
    """Joins short paragraphs and splits long ones, but never across a heading or a page.

    Where the paragraphs are slices of the text `whole`, so are the passages.
    """
    passages: list[Passage] = []
    is_open = False
    for paragraph in paragraphs:
        for piece in _split(paragraph.passage, is_slice=whole is not None):
            if is_open and not paragraph.alone and _belongs(last := passages[-1], piece):
                gap = whole[last.offset + len(last.text) : piece.offset] if whole else "\n"
                passages[-1] = replace(last, text=last.text + gap + piece.text)
            else:
                passages.append(piece)
            is_open = not paragraph.alone
    return passages


def table_rows(rows: list[list[str]]) -> Iterator[str]:
    """Each row after the first, with every cell named by its column's header."""
    header, *body = rows
    for row in body:
        names = header + [""] * (len(row) - len(header))
        cells = [f"{n}: {c}" if n and n != c else c for n, c in zip(names, row, strict=False) if c]
        yield "; ".join(dict.fromkeys(cells))


def _belongs(last: Passage, following: Passage) -> bool:
    return (
        (len(last.text) < SHORTEST or last.text.endswith(":"))
        and (last.heading, last.page) == (following.heading, following.page)
        and len(last.text) + len(following.text) < LONGEST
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
