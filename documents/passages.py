"""Cuts a document's blocks into passages of a size that a reader does well on."""

import bisect
import enum
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from spanreader.preprocessing.text.tokens import is_blank

# Raise this whenever the same file would give other passages, so that indexes are built again.
READING_VERSION = 7

SHORTEST = 200  # A passage with fewer characters takes in the next block.
LONGEST_LIST = 800  # A list or a piece of code stays with what precedes it up to this length.
LONGEST = 1500
LONGEST_HEADING = 200  # Anything longer is a paragraph that was given a heading's style.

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


@dataclass(frozen=True)
class Document:
    passages: list[Passage]
    problem: str | None = None  # why the file, or a part of it, was left out


class Kind(enum.Enum):
    HEADING = enum.auto()
    PARAGRAPH = enum.auto()
    ITEM = enum.auto()  # a list's item with its marker, or a "label: value" line
    CODE = enum.auto()
    ROW = enum.auto()  # a table's row, which is a passage of its own


@dataclass(frozen=True)
class Block:
    """What every format is read into."""

    text: str
    kind: Kind = Kind.PARAGRAPH
    level: int = 0  # A heading ends the headings of its own level and of higher numbers.
    page: int | None = None
    line: int | None = None
    offset: int = 0
    headers: Sequence[str] = ()
    page_turns: Sequence[int] = ()  # the positions in `text` at which a further page begins


def cut_into_passages(blocks: Iterable[Block], whole: str | None = None) -> list[Passage]:
    """Joins short blocks and splits long ones, but joins none across a heading or a row.

    Where the blocks are slices of the text `whole`, so are the passages.
    """
    passages: list[Passage] = []
    previous = None
    for heading, block in _under_headings(blocks, whole):
        for piece in _split(block, heading, is_slice=whole is not None):
            if previous and _belongs(last := passages[-1], previous, piece, block.kind):
                gap = _gap(last, previous, piece, block.kind, whole)
                if not gap.strip() and len(last.text) + len(gap) + len(piece.text) <= LONGEST:
                    piece = replace(passages.pop(), text=last.text + gap + piece.text)
            passages.append(piece)
            previous = block.kind
    return passages


def _under_headings(
    blocks: Iterable[Block], whole: str | None
) -> Iterator[tuple[str | None, Block]]:
    """Gives each block of text the path of the headings above it.

    A heading with no text under it is in no path. It may still state a fact, but alone it makes
    a poor passage, so it is joined to the next block, or at the document's end to the last one.
    """
    path: list[Block] = []
    used = 0  # how many of the path's headings have text under them
    childless: list[Block] = []
    held: tuple[str | None, Block] | None = None
    for block in blocks:
        if block.kind is Kind.HEADING and len(block.text) <= LONGEST_HEADING:
            kept = sum(each.level < block.level for each in path)
            childless += path[max(kept, used) :]
            path, used = path[:kept] + [block] * bool(block.text), min(kept, used)
        elif not is_blank(block.text):
            if held:
                yield held
            heading = " > ".join(" ".join(each.text.split()) for each in path) or None
            held = heading, _joined(childless, block, [], whole)
            childless, used = [], len(path)
    if held:
        yield held[0], _joined([], held[1], childless + path[used:], whole)


def _joined(before: list[Block], block: Block, after: list[Block], whole: str | None) -> Block:
    if not (before or after):
        return block
    parts = [*before, block, *after]
    if whole is None:
        return replace(block, text="\n\n".join(part.text for part in parts))
    # A slice must not reach across text that was left out, such as a table of contents.
    reach = range(block.offset - LONGEST_LIST, block.offset + len(block.text) + LONGEST_LIST)
    parts = [part for part in parts if part.offset in reach]
    start, end = min(x.offset for x in parts), max(x.offset + len(x.text) for x in parts)
    return replace(block, text=whole[start:end], offset=start)


def _belongs(last: Passage, last_kind: Kind, following: Passage, kind: Kind) -> bool:
    if Kind.ROW in (last_kind, kind):
        return False
    if last.heading != following.heading:
        return False
    if last.text.endswith(":"):
        return True
    if last.page != following.page:
        return False
    if len(last.text) < SHORTEST:
        return True
    goes_on = kind is Kind.CODE or last_kind is kind is Kind.ITEM
    return goes_on and len(last.text) + len(following.text) <= LONGEST_LIST


def _gap(last: Passage, last_kind: Kind, following: Passage, kind: Kind, whole: str | None) -> str:
    if whole is not None:
        return whole[last.offset + len(last.text) : following.offset]
    is_in_list = kind is Kind.ITEM and (last_kind is Kind.ITEM or last.text.endswith(":"))
    return "\n" if is_in_list or last_kind is kind is Kind.CODE else "\n\n"


def _split(block: Block, heading: str | None, is_slice: bool) -> Iterator[Passage]:
    text, start = block.text, 0
    while start < len(text):
        left = len(text) - start
        end = len(text) if left <= LONGEST else _break(text, start, min(LONGEST, left * 2 // 3))
        if not is_blank(piece := text[start:end].rstrip()):
            yield Passage(
                piece,
                heading=heading,
                page=block.page and block.page + bisect.bisect(block.page_turns, start),
                line=block.line,
                offset=block.offset + start if is_slice else 0,
                headers=block.headers,
            )
        start = end


def _break(text: str, start: int, most: int) -> int:
    """The last end of a sentence within reach, or else of a line, or else of a word."""
    for pattern in _BREAKS:
        if found := list(pattern.finditer(text, start + SHORTEST, start + most)):
            return found[-1].end()
    return start + most
