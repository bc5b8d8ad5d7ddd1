"""Finds a table's headers, and writes each row as a line that names its cells."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from spanreader.documents.formats.text import LEVEL, RAISED
from spanreader.documents.passages import Block, Kind
from spanreader.errors import UserError

MOST_CELLS = 5_000_000  # counting a merged cell once for each place that it covers

_LONGEST_NAME = 120  # A longer text is no header or label, and is not repeated in other rows.
_MOST_HEADER_ROWS = 4
_CAPTION_LEVEL = 1_000  # below any heading
_NUMBER = re.compile(r"[^\w\s]{0,2} ?\d[\d.,:/ -]*(?:[^\W\d]{1,7}|[%€$£])?")
_UNLIKE_A_NAME = re.compile(r"\w\(\w|[=@{]|://|^-+\w|(?:\S+ ){6}|\w{3} \w{4,}\.$")
_FIGURE = re.compile(r"\d[\d.,]*")
_YEAR = re.compile(r"(?:19|20)\d\d")


@dataclass(eq=False, slots=True)
class Cell:
    """A merged cell is one object, which stands in each place of the grid that it covers."""

    text: str = ""
    is_header: bool = False  # as the file itself marks it
    is_bold: bool = False
    page: int | None = None
    line: int | None = None


Row = Sequence[Cell]


def check_cell_count(count: int) -> None:
    if count > MOST_CELLS:
        raise UserError(f"A table in it has more than the limit of {MOST_CELLS:,} cells. Split it.")


def table_blocks(grid: Sequence[Row], caption: str = "") -> list[Block]:
    """Rows read "Header: value | Header: value". A table of labels gives "Label: value" lines."""
    rows = _without_blanks(grid)
    full_rows = [row for row in rows if not _spans_table(row)]
    if _is_labels_and_values(full_rows):
        blocks = list(_labelled_lines(rows))
    else:
        blocks = list(_named_rows(rows, _header_rows(full_rows)))
    if not (caption and blocks):
        return [Block(caption), *blocks]
    # The caption is the rows' lowest heading, and an empty heading ends it.
    heading = replace(blocks[0], text=caption, kind=Kind.HEADING, level=_CAPTION_LEVEL, headers=())
    return [heading, *blocks, replace(heading, text="")]


def _without_blanks(grid: Sequence[Row]) -> list[Row]:
    """A rectangle with no empty row, and no column that is empty or only repeats the last."""
    rows = [row for row in grid if any(cell.text for cell in row)]
    columns = sorted(
        {
            x
            for row in rows
            for x, cell in enumerate(row)
            if cell.text and cell not in row[x - 1 : x]
        }
    )
    check_cell_count(len(rows) * len(columns))
    return [[row[x] if x < len(row) else Cell() for x in columns] for row in rows]


def _spans_table(row: Row) -> bool:
    return row[0] is row[-1]


def _texts(row: Row) -> list[str]:
    return [cell.text for cell in row]


def _stands_out(row: Row) -> bool:
    """Whether the row looks like a header. Its corner may be plain or empty."""
    filled = [cell for cell in row[1:] if cell.text]
    return bool(filled) and all(cell.is_header or cell.is_bold for cell in filled)


def _is_labels_and_values(rows: list[Row]) -> bool:
    """When in doubt, two columns are labels and values: that reading gives no wrong header."""
    if not rows or len(rows[0]) % 2:
        return False
    labels = [cell for row in rows for cell in row[::2] if cell.text]
    are_marked = all(cell.is_bold or cell.text.endswith(":") for cell in labels)
    if are_marked and not rows[0][1].is_bold and (len(rows) > 1 or len(rows[0]) == 2):
        return True
    if all(cell.is_header for cell in labels) and not rows[0][1].is_header:
        return True
    if len(rows[0]) > 2:
        return False
    top, *values = (row[1].text for row in rows)
    if _NUMBER.fullmatch(top) and not _YEAR.fullmatch(top):
        return True
    if _stands_out(rows[0]) and not all(row[1].is_bold for row in rows):
        return False
    # Under a header, the values are figures of one sort, such as "40 euros" and "55 euros".
    sorts = {_FIGURE.sub("0", value) for value in values if value}
    are_of_one_sort = len(values) > 1 and len(sorts) == 1 and "0" in min(sorts)
    return not (are_of_one_sort and top and _FIGURE.sub("0", top) not in sorts)


def _labelled_lines(rows: list[Row]) -> Iterator[Block]:
    for row in rows:
        if _spans_table(row):
            yield Block(row[0].text, page=row[0].page, line=row[0].line)
            continue
        for label, value in zip(row[::2], row[1::2], strict=True):
            text = _named(label.text, value.text) if value.text else label.text
            yield Block(text, Kind.ITEM, page=label.page or value.page, line=value.line)


def _header_rows(rows: list[Row]) -> list[Row]:
    if len(rows) < 2 or any(len(cell.text) > _LONGEST_NAME for cell in rows[0]):
        return []
    marked = list(itertools.takewhile(_stands_out, rows[: _MOST_HEADER_ROWS + 1]))
    if not marked:
        has_row_headers = rows[0][0].is_header
        numbers = [x for x in _texts(rows[0]) if _NUMBER.fullmatch(x) and not _YEAR.fullmatch(x)]
        is_data = any(_UNLIKE_A_NAME.search(text) for text in _texts(rows[0]))
        if has_row_headers or is_data or (numbers and rows[0][0].text):
            return []
    count = 1
    while count < min(_MOST_HEADER_ROWS, len(rows) - 1):
        above, row = rows[count - 1], rows[count]
        is_marked = count < len(marked) < len(rows) and not any(map(_NUMBER.fullmatch, _texts(row)))
        is_in_head = all(cell.is_header for cell in row if cell.text)
        if not (is_marked or is_in_head or _subdivides(above, row)):
            break
        count += 1
    return rows[:count]


def _subdivides(above: Row, row: Row) -> bool:
    """Whether a row gives names to the columns under a merged header."""
    under = [
        row[x + side].text
        for x in range(len(row) - 1)
        if above[x] is above[x + 1] and above[x].text and row[x] is not row[x + 1]
        for side in (0, 1)
    ]
    return bool(under) and all(_YEAR.fullmatch(x) or not _NUMBER.fullmatch(x) for x in under)


def _named_rows(rows: list[Row], header: list[Row]) -> Iterator[Block]:
    names = _column_names(header)
    repeats = [_texts(row) for row in header]
    first_is_label = not header and all(row[0].is_header and not row[-1].is_header for row in rows)
    title, section = "", ""  # the texts that span the table, above the header and below it
    is_above_header = bool(header)
    for row, following in itertools.zip_longest(rows, rows[1:]):
        place = next(cell for cell in reversed(row) if cell.text)
        if _spans_table(row):
            if not following or _spans_table(following) or len(place.text) > _LONGEST_NAME:
                yield Block(place.text, page=place.page, line=place.line)
            elif is_above_header:
                title = place.text
            else:
                section = place.text
        elif _texts(row) in repeats:
            is_above_header = False
        elif header and following and all(x.is_header and x.text for x in row):
            names = _texts(row)  # A second table goes on in the same grid.
        else:
            parts = _named_cells(row, names)
            if first_is_label and len(parts) > 1:
                parts[:2] = [_named(*parts[:2])]
            text = " | ".join(filter(None, [title, section, *parts]))
            yield Block(text, Kind.ROW, page=place.page, line=place.line, headers=names)
            for cell in row:
                if len(cell.text) > _LONGEST_NAME:
                    cell.text = ""  # A long text in a tall cell is given once.


def _column_names(header: list[Row]) -> list[str]:
    columns = zip(*map(_texts, header), strict=True)
    return [" ".join(dict.fromkeys(filter(None, texts))) for texts in columns]


def _named_cells(row: Row, names: list[str]) -> list[str]:
    columns: dict[Cell, dict[str, None]] = {}
    for cell, name in itertools.zip_longest(row, names, fillvalue=""):
        if isinstance(cell, Cell) and cell.text:
            columns.setdefault(cell, {})[str(name)] = None
    return [_named(", ".join(filter(None, each)), cell.text) for cell, each in columns.items()]


def _named(name: str, value: str) -> str:
    if not name:
        return value
    is_marker = re.fullmatch(rf"\W|\(?\d{{1,3}}[.)]|\[\w+\]|{RAISED}.*{LEVEL}", name)
    return f"{name} {value}" if is_marker else f"{name.removesuffix(':').rstrip()}: {value}"
