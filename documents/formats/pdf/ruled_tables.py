"""Finds the tables that are drawn as a grid of rules, with their merged cells."""

import bisect
import itertools
from collections.abc import Iterator

import numpy as np

from spanreader.documents.formats.pdf.layout import (
    Box,
    Page,
    Span,
    Table,
    TableCell,
    Word,
    lines_of,
    spans_of,
)

_REACH = 3.0  # Rules that come this near to each other meet.
_MOST_CELLS = 10_000  # A finer grid is squared paper, or a chart.


def take_ruled_tables(page: Page) -> list[Span]:
    """Fills `page.tables`, and gives the text that is outside them."""
    words = page.words
    for across, down in _grids(page.rules):
        box = Box(*_extent(across + down))
        if not any(box.left + _REACH < rule.left < box.right - _REACH for rule in down):
            continue  # A plain box has only one column.
        inside = [word for word in words if _is_within(word, box)]
        if inside and (table := _table(across, down, box, inside, page.number)):
            page.tables.append(table)
            words = [word for word in words if not _is_within(word, box)]
    return spans_of(words)


def _extent(rules: list[Box]) -> tuple[float, float, float, float]:
    lefts, tops, rights, bottoms = zip(*rules, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def _middle(word: Word) -> tuple[float, float]:
    return (word.left + word.right) / 2, word.baseline - word.size / 3


def _is_within(word: Word, box: Box) -> bool:
    x, y = _middle(word)
    return box.left < x < box.right and box.top < y < box.bottom


def _grids(rules: list[Box]) -> Iterator[tuple[list[Box], list[Box]]]:
    """The level and the upright rules of each set that touch one another, the smallest first."""
    across = _joined([x for x in rules if x.right - x.left > x.bottom - x.top])
    upright = [Box(x.top, x.left, x.bottom, x.right) for x in rules if x.right - x.left < 1]
    down = [Box(x.top, x.left, x.bottom, x.right) for x in _joined(upright)]
    if not (across and down):
        return
    level, standing = np.array(across)[:, None], np.array(down)[None]
    touch = np.all(
        (level[..., :2] <= standing[..., 2:] + _REACH)
        & (standing[..., :2] <= level[..., 2:] + _REACH),
        axis=-1,
    )
    found = []
    waiting = touch.any(axis=1)
    while waiting.any():
        rows = np.arange(len(across)) == waiting.argmax()
        while True:
            columns = touch[rows].any(axis=0)
            if (grown := touch[:, columns].any(axis=1)).sum() == rows.sum():
                break
            rows = grown
        waiting &= ~rows
        found.append(([*itertools.compress(across, rows)], [*itertools.compress(down, columns)]))
    yield from sorted(found, key=lambda grid: max(x.bottom - x.top for x in grid[1]))


def _joined(level_rules: list[Box]) -> list[Box]:
    """Many programs draw each cell's edge as a rule of its own."""
    joined: list[Box] = []
    for rule in sorted(level_rules, key=lambda rule: (round(rule.top), rule.left)):
        if (
            joined
            and abs((last := joined[-1]).top - rule.top) < 1
            and (last.left <= rule.left <= last.right + _REACH)
        ):
            joined[-1] = last._replace(right=max(last.right, rule.right))
        else:
            joined.append(rule)
    return joined


def _edges(positions: list[float]) -> list[float]:
    """A double rule is one edge."""
    edges: list[float] = []
    for position in sorted(positions):
        if not edges or position - edges[-1] > 1.5 * _REACH:
            edges.append(position)
    return edges


def _table(
    across: list[Box], down: list[Box], box: Box, words: list[Word], page: int
) -> Table | None:
    xs = _edges([box.left, box.right, *(rule.left for rule in down)])
    ys = _edges([box.top, box.bottom, *(rule.top for rule in across)])
    if len(xs) < 3 or not 0 < (len(xs) - 1) * (len(ys) - 1) <= _MOST_CELLS:
        return None
    grid = _merged_cells(xs, ys, across, down)
    contents: dict[TableCell, list[Word]] = {}
    for word in words:
        x, y = _middle(word)
        row, column = bisect.bisect(ys, y, 1, len(ys) - 1), bisect.bisect(xs, x, 1, len(xs) - 1)
        contents.setdefault(grid[row - 1][column - 1], []).append(word)
    for cell, its_words in contents.items():
        cell.lines = lines_of(spans_of(its_words), page)
    grid = [row for row in grid if any(cell.lines for cell in row)]
    if not grid or _is_frame(grid):
        return None
    if len(grid) <= 3:
        grid = [part for row in grid for part in _unruled_rows(row)]
    return Table(grid, box, page)


def _merged_cells(
    xs: list[float], ys: list[float], across: list[Box], down: list[Box]
) -> list[list[TableCell]]:
    """Neighbours with no rule between them are one cell."""
    walls = {
        (row, bisect.bisect(xs, rule.left) - 1)
        for rule in down
        for row in _covered(ys, rule.top, rule.bottom)
    }
    ceilings = {
        (bisect.bisect(ys, rule.top) - 1, column)
        for rule in across
        for column in _covered(xs, rule.left, rule.right)
    }
    grid: list[list[TableCell]] = []
    for row in range(len(ys) - 1):
        cells: list[TableCell] = []
        for column in range(len(xs) - 1):
            if column and (row, column) not in walls:
                cells.append(cells[-1])
            elif row and (row, column) not in ceilings:
                cells.append(grid[-1][column])
            else:
                cells.append(TableCell())
        grid.append(cells)
    return grid


def _covered(edges: list[float], start: float, end: float) -> Iterator[int]:
    """The rows or columns whose middle a rule passes."""
    return (n for n, pair in enumerate(itertools.pairwise(edges)) if start < sum(pair) / 2 < end)


def _is_frame(grid: list[list[TableCell]]) -> bool:
    """Whether the rules only box in a page's prose, as on a notice or a drawing sheet."""
    rows = [{cell for cell in row if cell.lines} for row in grid]
    if all(len(row) < 2 for row in rows):
        return True
    lengths = {cell: sum(len(line.text) for line in cell.lines) for row in rows for cell in row}
    longest = max(lengths, key=lambda cell: lengths[cell])
    is_alone = any(row == {longest} for row in rows)
    is_most = lengths[longest] > 0.6 * sum(lengths.values())
    return is_most and len(longest.lines) > (2 if is_alone else 15)


def _unruled_rows(row: list[TableCell]) -> list[list[TableCell]]:
    """Many tables rule off only their header. Each line of the first cell then begins a row."""
    starts = [line.baseline - line.size / 2 for line in row[0].lines]
    baselines = [{round(line.baseline) for line in cell.lines} for cell in row]
    is_level = all(baselines[0] <= each for each in baselines[1:] if each) and any(baselines[1:])
    opens_in_lower_case = [
        sum(line.text[:1].islower() for line in cell.lines if round(line.baseline) in baselines[0])
        for cell in row
    ]
    is_wrapped_prose = any(0 < count == len(starts) - 1 for count in opens_in_lower_case)
    if len(starts) < 2 or not is_level or is_wrapped_prose or len(set(row)) < len(row):
        return [row]
    rows = [[TableCell() for _ in row] for _ in starts]
    for column, cell in enumerate(row):
        for line in cell.lines:
            rows[max(bisect.bisect(starts, line.baseline) - 1, 0)][column].lines.append(line)
    return rows
