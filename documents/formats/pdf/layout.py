"""The things on a page. Lengths are in points, from the top left corner as the text is read."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from spanreader.documents.formats.text import BULLETS, LEVEL, LOWERED, RAISED, tidy

# These gaps are in ems, which is to say in multiples of the type's size.
SPACE = 0.15
WIDE_GAP = 0.85  # wider than nearly any space, and narrower than the gap between columns

_SYMBOL_FONT_BULLET = re.compile(f"^[{BULLETS}\ue000-\uf8ff]\\s*")


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float


@dataclass(slots=True)
class Word:
    """Letters in one style, with no space between them."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    is_bold: bool = False
    is_monospaced: bool = False
    follows_space: bool = False
    order: int = 0  # its place in the order of drawing


class Span:
    """Words on one baseline with no wide gap: a line of one column, or of one cell."""

    def __init__(self, words: list[Word]) -> None:
        self.words = words
        self.left, self.right = min(x.left for x in words), max(x.right for x in words)
        letters: dict[float, int] = {}
        for word in words:
            letters[word.size] = letters.get(word.size, 0) + len(word.text)
        # Superscripts and small capitals may outnumber the letters of the main size.
        self.size = max(size for size, n in letters.items() if n * 4 >= max(letters.values()))
        main = max((x for x in words if x.size == self.size), key=lambda word: len(word.text))
        self.baseline = main.baseline
        lettered = [word for word in words if any(map(str.isalnum, word.text))] or words
        self.is_bold = all(word.is_bold for word in lettered)
        self.is_monospaced = all(word.is_monospaced for word in lettered)
        self.text = self._spell()

    def _spell(self) -> str:
        pieces, right = [], self.left
        for word in self.words:
            if word.follows_space or word.left - right > SPACE * self.size:
                pieces.append(" ")
            rise = (self.baseline - word.baseline) / self.size
            if word.size < 0.92 * self.size and not -0.1 < rise < 0.2:
                pieces.append(f"{RAISED if rise > 0 else LOWERED}{word.text}{LEVEL}")
            else:
                pieces.append(word.text)
            right = word.right
        text = _SYMBOL_FONT_BULLET.sub("• ", "".join(pieces).strip())
        text = text.replace("\u2212", "-")  # Manuals print a minus sign in each option's name.
        return tidy(text) + "\xad" * text.endswith("\xad")


class Line(Span):
    """The spans that share a baseline, from left to right."""

    def __init__(self, spans: list[Span], page: int = 0) -> None:
        self.spans: list[Span] = []
        for span in sorted(spans, key=lambda span: span.left):
            last = self.spans[-1] if self.spans else None
            if last and span.left - last.right < WIDE_GAP * min(span.size, last.size):
                words = self.spans.pop().words + span.words
                span = Span(sorted(words, key=lambda word: word.left))
            self.spans.append(span)
        if len(self.spans) == 1:
            vars(self).update(vars(self.spans[0]))
        else:
            super().__init__([word for span in self.spans for word in span.words])
        self.page = page
        self.column = Box(self.left, 0, self.right, 0)  # the edges of the text round it


@dataclass(eq=False)
class TableCell:
    lines: list[Line] = field(default_factory=list)
    is_header: bool = False


@dataclass
class Table:
    grid: list[list[TableCell]]  # A merged cell stands in each place that it covers.
    box: Box
    page: int


@dataclass
class Page:
    """The text of a page that runs in one direction. Sideways text makes a further `Page`."""

    number: int
    top: float
    bottom: float
    words: list[Word] = field(default_factory=list)  # in the order in which they are drawn
    rules: list[Box] = field(default_factory=list)  # each with no width, or with no height
    lines: list[Line] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)


def spans_of(words: Iterable[Word]) -> list[Span]:
    groups: list[list[Word]] = []
    for word in words:
        if groups:
            last = groups[-1][-1]
            size = max(word.size, last.size)
            gap = max(word.left - last.right, last.left - word.right)  # Hebrew runs leftwards.
            if gap < WIDE_GAP * size and _share_line(word, last):
                groups[-1].append(word)
                continue
        groups.append([word])
    # Text that is printed twice, a hair apart, looks bold.
    spans: dict[tuple[str, int, int], Span] = {}
    for span in _with_justified_lines_whole([Span(group) for group in groups]):
        x, y = round(span.left), round(span.baseline)
        if not any((span.text, x + dx, y + dy) in spans for dx in (-1, 0, 1) for dy in (-1, 0, 1)):
            spans[span.text, x, y] = span
    return [span for span in spans.values() if span.text]


def _with_justified_lines_whole(spans: list[Span]) -> Iterator[Span]:
    """Justifying can stretch spaces into wide gaps. Such a line is as wide as its neighbour."""
    lines = [list(line) for _, line in itertools.groupby(spans, lambda span: span.baseline)]
    for number, line in enumerate(lines):
        is_between_prose = len(line) > 1 and any(
            len(other) == 1
            and abs(other[0].left - line[0].left) + abs(other[0].right - line[-1].right) < 1.5
            and abs(other[0].baseline - line[0].baseline) < 1.8 * line[0].size
            for other in lines[max(number - 1, 0) : number + 2]
        )
        if is_between_prose and any(span.text[:1].islower() for span in line[1:]):
            words = [word for span in line for word in span.words]
            gaps = [b.left - a.right for a, b in itertools.pairwise(words) if b.left > a.right + 1]
            if gaps and max(gaps) < 2 * min(gaps):
                line[:] = [Span(words)]
        yield from line


def lines_of(spans: Sequence[Span], page: int = 0) -> list[Line]:
    """From the top down."""
    groups: list[list[Span]] = []
    largest = None
    for span in sorted(spans, key=lambda span: span.baseline):
        if largest and _share_line(span, largest):
            groups[-1].append(span)
            largest = max(largest, span, key=lambda each: each.size)
        else:
            groups.append([span])
            largest = span
    return [Line(group, page) for group in groups]


def _share_line(one: Word | Span, other: Word | Span) -> bool:
    """A short text in smaller type may be a superscript, and so lie further off the line."""
    small, large = sorted((one, other), key=lambda each: each.size)
    may_be_script = small.size < 0.92 * large.size and len(small.text) <= 12
    reach = min(0.6 * large.size, small.size) if may_be_script else 0.35 * small.size
    return abs(one.baseline - other.baseline) < reach
