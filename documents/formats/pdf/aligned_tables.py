"""Finds tables that have no grid, from lines whose wide gaps stand under one another."""

import itertools
import re
import statistics
from collections.abc import Iterator

from spanreader.documents.formats.pdf.layout import Box, Line, Span, Table, TableCell
from spanreader.documents.formats.text import LIST_MARKER, RAISED

_SECTION_NUMBER = re.compile(r"[A-Z\d]\d?(?:\.\d+)+\.?")
_MOST_COLUMNS = 40


def with_aligned_tables(column: list[Line | Table], rules: list[Box]) -> Iterator[Line | Table]:
    start = 0
    while start < len(column):
        lines = _candidate_rows(column, start)
        if lines and (table := _table(lines, rules)):
            yield table
        else:
            yield from column[start : start + max(len(lines), 1)]
        start += max(len(lines), 1)


def _candidate_rows(column: list[Line | Table], start: int) -> list[Line]:
    """From a line with several spans, up to the first line that runs across their gaps."""
    lines = [part for part in column[start : start + 2] if isinstance(part, Line)]
    if not lines or lines[0] is not column[start]:
        return []
    # A cell that is centred in its row may begin half a line above the cells beside it.
    if len(lines[0].spans) > 1 or lines[-1].baseline - lines[0].baseline > 0.9 * lines[0].size:
        del lines[1:]
    model, count = lines[-1], len(lines)  # `model` is the last line that had several spans.
    if not _may_open_table(model):
        return []
    for index in range(start + count, len(column)):
        line = column[index]
        if not isinstance(line, Line) or line.size > 1.1 * lines[0].size:
            break
        step = (line.baseline - lines[-1].baseline) / line.size
        if step > 3.2:
            break
        if _is_justified(line) or any(_covers_all(span, line) for span in model.spans):
            break
        if len(line.spans) > 1:
            model, count = line, len(lines) + 1
        elif sum(_overlap(line, span) for span in model.spans) > 1 or step > 2.6:
            break
        elif line.left > model.spans[0].right and count == len(lines):
            count += 1  # A cell of the last row goes on.
        lines.append(line)
    return lines[:count]


def _may_open_table(line: Line) -> bool:
    if len(line.spans) < 2 or _is_justified(line):
        return False
    first = line.spans[0].text
    begins_with_marker = (
        (" " not in first and LIST_MARKER.match(f"{first} item"))
        or first.startswith(RAISED)
        or _SECTION_NUMBER.fullmatch(first)
        or (line.is_bold and first.isdigit())
    )
    fewest = 3 if begins_with_marker else 2
    return fewest <= len(line.spans) <= _MOST_COLUMNS and not line.is_monospaced


def _is_justified(line: Line) -> bool:
    """Whether the line's gaps are only spaces that were stretched to fill the column."""
    gaps = [b.left - a.right for a, b in itertools.pairwise(line.words) if b.left > a.right + 1]
    if len(line.spans) < 2 or len(gaps) < 4 or abs(line.right - line.column.right) > 1:
        return False
    if not any(span.text[:1].islower() for span in line.spans[1:]):
        return False
    return max(gaps) < min(3.2 * statistics.median(gaps), 2.5 * line.size)


def _covers_all(span: Span, line: Line) -> bool:
    return len(line.spans) > 2 and all(_overlap(span, cell) for cell in line.spans)


def _overlap(span: Span, other: Span | Box) -> bool:
    return span.left < other.right and other.left < span.right


def _table(lines: list[Line], rules: list[Box]) -> Table | None:
    columns = _column_boxes(lines)
    if not 2 <= len(columns) <= _MOST_COLUMNS or not _is_aligned(lines, columns):
        return None
    rows = _rows_as_drawn(lines, columns) or _rows(lines, columns)
    grid = [_cells(row, columns, lines[0].page) for row in rows]
    if len(grid) < 2:
        return None
    _mark_header(grid, columns, rules)
    box = Box(columns[0].left, lines[0].baseline, columns[-1].right, lines[-1].baseline)
    return Table(grid, box, lines[0].page)


def _column_boxes(lines: list[Line]) -> list[Box]:
    """The stretches that spans cover, in the lines that have the commonest number of spans."""
    counts = [len(line.spans) for line in lines if len(line.spans) > 1]
    usual = max(set(counts), key=lambda count: (counts.count(count), count))
    if all(len(span.words) < 6 for span in lines[0].spans):  # A header names empty columns too.
        usual = max(usual, counts[0])
    boxes: list[Box] = []
    spans = [span for line in lines if len(line.spans) == usual for span in line.spans]
    for span in sorted(spans, key=lambda span: span.left):
        if boxes and span.left < boxes[-1].right:
            boxes[-1] = boxes[-1]._replace(right=max(boxes[-1].right, span.right))
        else:
            boxes.append(Box(span.left, 0, span.right, 0))
    return boxes


def _is_aligned(lines: list[Line], columns: list[Box]) -> bool:
    """Justified prose has wide gaps too, but the words after them are not in line."""
    cells = [span for line in lines if len(line.spans) > 1 for span in line.spans]
    second = [span for span in cells if _overlap(span, columns[1])]
    return any(
        abs(one.left - other.left) < 1
        or abs(one.left + one.right - other.left - other.right) < 2
        or (abs(one.right - other.right) < 1 and one.text.count(" ") < 3)
        for one, other in itertools.pairwise(second)
    )


def _columns_under(span: Span, columns: list[Box]) -> range:
    under = [index for index, column in enumerate(columns) if _overlap(span, column)]
    if not under:
        distances = [max(x.left - span.right, span.left - x.right) for x in columns]
        under = [distances.index(min(distances))]
    return range(under[0], under[-1] + 1)


def _rows_as_drawn(lines: list[Line], columns: list[Box]) -> list[list[Span]]:
    """Where a program draws a table cell by cell, a row ends when it goes back to the left."""
    spans = sorted((span for line in lines for span in line.spans), key=lambda x: x.words[0].order)
    rows, is_cell_by_cell = [spans[:1]], False
    for span, following in itertools.pairwise(spans):
        move = _columns_under(following, columns)[0] - _columns_under(span, columns)[0]
        is_cell_by_cell |= move > 0 and following.baseline < span.baseline - 2
        if move < 0:
            rows.append([])
        rows[-1].append(following)
    are_stacked = all(
        max(span.baseline for span in row) < min(span.baseline for span in below)
        for row, below in itertools.pairwise(rows)
    )
    return rows if is_cell_by_cell and are_stacked and len(rows) > 1 else []


def _rows(lines: list[Line], columns: list[Box]) -> list[list[Span]]:
    """Each line begins a row, unless it holds the rest of cells whose text was wrapped."""
    steps = [below.baseline - above.baseline for above, below in itertools.pairwise(lines)]
    least = min(steps)
    are_rows_spaced = sum(step > least + 2 for step in steps[1:]) >= max(1, len(steps) / 4)
    rows = [list(lines[0].spans)]
    for line, step in zip(lines[1:], steps, strict=True):
        in_lower_case = [span.text[:1].islower() for span in line.spans]
        if _columns_under(line.spans[0], columns)[0] > 0:
            # With every other cell filled, the row's first cell is a tall one above.
            goes_on = any(in_lower_case) or not len(line.spans) == len(columns) - 1 > 1
        else:
            ends_phrase = len(line.spans) == 1 and bool(re.match(r"[A-Z]\S* ", rows[-1][0].text))
            is_close = step < min(1.35 * line.size, least + 1)
            goes_on = is_close and all(in_lower_case) and (are_rows_spaced or ends_phrase)
        if not goes_on:
            rows.append([])
        rows[-1] += line.spans
    return rows


def _cells(row: list[Span], columns: list[Box], page: int) -> list[TableCell]:
    """A span that lies under several columns makes a merged cell."""
    cells = [TableCell() for _ in columns]
    for span in row:
        first, *others = _columns_under(span, columns)
        cells[first].lines.append(Line([span], page))
        for index in others:
            if not cells[index].lines:
                cells[index] = cells[first]
    return cells


def _mark_header(grid: list[list[TableCell]], columns: list[Box], rules: list[Box]) -> None:
    """A rule under the first row, and under no other but the last, marks a header."""
    tops = [min(line.baseline for cell in row for line in cell.lines) for row in grid]
    wide = [x.top for x in rules if x.left < columns[0].right and x.right > columns[-1].left]
    is_ruled = [any(top < y < next_top for y in wide) for top, next_top in itertools.pairwise(tops)]
    count = is_ruled.index(True) + 1 if any(is_ruled[:2]) and not all(is_ruled) else 0
    for row in grid[:count]:
        for cell in row:
            cell.is_header = True
    # A header that is centred over several columns names them all.
    groups = [cell for cell in dict.fromkeys(grid[0][1:]) if cell.lines]
    has_subheaders = not any(re.match(r"\W?\d", x.text) for cell in grid[1] for x in cell.lines)
    if groups and len(grid) > 2 and len(groups) * 2 <= len(columns) - 1 and has_subheaders:
        for index, column in enumerate(columns[1:], start=1):
            grid[0][index] = min(
                groups,
                key=lambda x: abs(x.lines[0].left + x.lines[0].right - column.left - column.right),
            )
