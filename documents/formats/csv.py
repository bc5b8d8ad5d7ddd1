"""Reads a table of values that commas, semicolons, tabs or bars separate."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator

from spanreader.documents.formats.tables import Cell, table_blocks
from spanreader.documents.formats.text import decode, passages_of, tidy
from spanreader.documents.passages import Block, Document
from spanreader.errors import UserError

_DELIMITERS = "\t;,|"  # Of those that fit equally well, the first is taken.
_SAMPLE_ROWS = 50


def read(content: bytes) -> Document:
    text = re.sub(r"\Asep=.$", "", decode(content), flags=re.MULTILINE)  # Excel's own hint
    delimiter = max(_DELIMITERS, key=lambda each: _fit(text, each))
    rows = [row for row in _rows(text, delimiter) if any(cell.text for cell in row)]
    # Spreadsheets often have a title or notes above the header, which fill fewer cells.
    counts = [sum(bool(cell.text) for cell in row) for row in rows[:_SAMPLE_ROWS]]
    fullest = max(counts, default=0)
    top = next((n for n, count in enumerate(counts) if count > max(1, fullest / 2)), len(rows))
    if top and top < len(rows) and counts[top - 1] > 1 and len(rows[top - 1]) == len(rows[top]):
        top -= 1  # This row names groups of columns, and was saved from merged cells.
        groups = rows[top]
        for column in range(1, len(groups)):
            if not groups[column].text:
                groups[column] = groups[column - 1]
    blocks = [
        Block(": ".join(cell.text for cell in row if cell.text), line=row[0].line)
        for row in rows[:top]
    ]
    if table := rows[top:]:
        has_header = not any(re.fullmatch(r"[-\d.,]+(?<!^(19|20)\d\d)", x.text) for x in table[0])
        for cell in table[0]:
            cell.is_header = has_header
    return Document(passages_of(blocks + table_blocks(table)))


def _fit(text: str, delimiter: str) -> int:
    """How many of the first rows the delimiter cuts into the same number of cells."""
    lines = io.StringIO(text[: csv.field_size_limit()])
    rows = itertools.islice(csv.reader(lines, delimiter=delimiter), _SAMPLE_ROWS)
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


def _rows(text: str, delimiter: str) -> Iterator[list[Cell]]:
    rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in rows:
            yield [Cell(tidy(value), line=line) for value in row]
            line = rows.line_num + 1
    except csv.Error:
        raise UserError(
            f"The row at line {line} has a stray quotation mark, or a cell of more than "
            f"{csv.field_size_limit():,} characters. Mend that row."
        ) from None
