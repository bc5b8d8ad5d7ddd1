"""Puts a page's lines in reading order, one column after another."""

import itertools
import statistics
from collections import Counter
from collections.abc import Iterator

from spanreader.documents.formats.pdf.layout import Box, Line, Page, Span, Table, lines_of

Part = Line | Table

_MOST_GUTTERS = 6  # So many places are tried, which keeps the time linear in the page's lines.
_NARROWEST = 8  # A column of prose is at least this many ems wide.


def in_reading_order(page: Page) -> Iterator[list[Part]]:
    """Gives each stretch of one column, from its top down, and tells each line its edges."""
    for column in _columns(sorted([*page.lines, *page.tables], key=_top)):
        if lines := [part for part in column if isinstance(part, Line)]:
            prose = [line for line in lines if not line.is_monospaced] or lines
            rights = sorted(line.right for line in prose)  # A few lines may stick out.
            edges = Box(min(x.left for x in lines), 0, rights[len(rights) * 9 // 10], 0)
            for line in lines:
                line.page, line.column = page.number, edges
        if column:
            yield column


def _top(part: Part) -> float:
    return part.box.top if isinstance(part, Table) else part.baseline


def _spans(parts: list[Part]) -> list[Span]:
    return [span for part in parts if isinstance(part, Line) for span in part.spans]


def _columns(parts: list[Part], depth: int = 0) -> Iterator[list[Part]]:
    spans = _spans(parts)
    margin = min((span.left for span in spans), default=0)
    starts = Counter(
        round(span.left)
        for span in spans
        if span.left > margin + _NARROWEST * span.size and span.right > span.left + 5 * span.size
    )
    ends = Counter(round(x.right) for x in spans if x.right > x.left + _NARROWEST * x.size)
    gutters = [x - 2 for x, _ in starts.most_common(_MOST_GUTTERS)]
    gutters += [x + 2 for x, count in ends.most_common(2) if count > 2]
    gutters.sort(key=lambda x: (sum(span.left < x < span.right for span in spans), x))
    for gutter in gutters if depth < _MOST_GUTTERS else []:
        done = 0
        for start, end in _clear_stretches(parts, gutter):
            stretch = _spans(parts[start:end])
            left = [span for span in stretch if span.left < gutter]
            if _are_columns(left, [span for span in stretch if span.left >= gutter]):
                for region in (parts[done:start], *_sides(parts[start:end], gutter)):
                    yield from _columns(region, depth + 1)
                done = end
        if done:
            yield from _columns(parts[done:], depth + 1)
            return
    yield parts


def _clear_stretches(parts: list[Part], gutter: float) -> Iterator[tuple[int, int]]:
    """The runs of parts that leave the gutter free."""

    def is_clear(index: int) -> bool:
        part = parts[index]
        pieces = [part.box] if isinstance(part, Table) else part.spans
        return not any(piece.left < gutter < piece.right for piece in pieces)

    for are_clear, group in itertools.groupby(range(len(parts)), is_clear):
        if are_clear and len(indexes := list(group)) >= 3:
            start, end = indexes[0], indexes[-1] + 1
            # A heading below both columns belongs to the text after them.
            last, before = parts[end - 1], parts[end - 2]
            if end < len(parts) and isinstance(last, Line) and last.right < gutter:
                end -= last.baseline - _top(before) > 1.8 * last.size
            yield start, end


def _sides(parts: list[Part], gutter: float) -> tuple[list[Part], list[Part]]:
    def side(is_left: bool) -> list[Part]:
        spans = [span for span in _spans(parts) if (span.left < gutter) == is_left]
        tables = [x for x in parts if isinstance(x, Table) and (x.box.left < gutter) == is_left]
        return sorted([*lines_of(spans), *tables], key=_top)

    return side(is_left=True), side(is_left=False)


def _are_columns(left: list[Span], right: list[Span]) -> bool:
    """Tells columns from a table, in which the text of the first column does not run on."""
    if len(left) < 3 or not any(span.right > span.left + 5 * span.size for span in right):
        return False
    left, right = (sorted(side, key=lambda span: span.baseline) for side in (left, right))
    left_width, right_width = (
        max(span.right for span in side) - min(span.left for span in side) for side in (left, right)
    )
    if left_width < _NARROWEST * statistics.median(span.size for span in left):
        return False
    if _runs_on(left, left_width) >= 0.3 * len(left):
        # In a table, each row's cells begin level with each other, after a gap in both.
        breaks = _breaks(left)
        return len(breaks) < 2 or len(breaks & _breaks(right)) < len(breaks)
    is_even = 0.75 < left_width / right_width < 1.33
    baselines = {round(span.baseline) for span in left}
    is_level = sum(round(span.baseline) in baselines for span in right) > 0.7 * len(right)
    return is_even and len(left) > 8 and not is_level and _runs_on(left + right, left_width) > 4


def _runs_on(spans: list[Span], width: float) -> int:
    """How many lines fill the column and go on in the next line."""
    return sum(
        span.right - span.left > 0.7 * width
        and span.text.count(" ") >= (2 if width > 12 * span.size else 1)
        and not (span.is_monospaced and span.text.count(" ") < 4)
        and 0 < following.baseline - span.baseline < 2.5 * span.size
        and following.text[:1].islower()
        for span, following in itertools.pairwise(spans)
    )


def _breaks(spans: list[Span]) -> set[int]:
    """The baselines that have more room above them than the closest lines have."""
    baselines = sorted({round(span.baseline) for span in spans})
    steps = {below: below - above for above, below in itertools.pairwise(baselines)}
    least = min(steps.values(), default=0)
    return {baseline for baseline, step in steps.items() if step > least + 2}
