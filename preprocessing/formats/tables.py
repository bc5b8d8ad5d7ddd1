"""Finds the rows under a table's header, and reads CSV."""

import csv
import io
import itertools
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from spanreader.errors import UserError, option
from spanreader.preprocessing import limits
from spanreader.preprocessing.formats.columns import Columns
from spanreader.preprocessing.formats.rows import Row, missing_role_message, show

log = logging.getLogger(__name__)

HEADER_WITHIN = 20  # lines
_HEADER_CHARACTERS = 100_000

PlacedRow = tuple[str, Row]  # such as "line 3", and the row that starts there


def csv_rows(text: str, path: Path, columns: Columns) -> list[PlacedRow]:
    # The module's own limit is global, and far below a long passage.
    default_limit = csv.field_size_limit(limits.DATA_FILE_BYTES)
    try:
        lines = io.StringIO(text, newline="")
        top = list(itertools.islice(lines, HEADER_WITHIN))
        header_candidates = {
            (number, mark): next(csv.reader([line], delimiter=mark, skipinitialspace=True))
            for number, line in enumerate(top)
            for mark in ",;\t|"
            if len(line) <= _HEADER_CHARACTERS
        }
        above, delimiter = find_header(header_candidates, path, columns)
        # Blanks are padding if the header has them too. Otherwise offsets count them.
        padded = re.search(f"(^|[{delimiter}]) ", top[above]) is not None
        body = _lines(text[sum(map(len, top[: above + 1])) :], above + 1, delimiter, padded, path)
        return list(table_rows(header_candidates[above, delimiter], above, body, path, columns))
    finally:
        csv.field_size_limit(default_limit)


def _lines(
    text: str, above: int, delimiter: str, padded: bool, path: Path
) -> Iterator[tuple[str, list[str]]]:
    # Blanks before an opening quote are always padding.
    text = re.sub(rf'(?<![^{delimiter}\r\n]) *+("[^"]*+(?:""[^"]*+)*+"?)', r"\1", text)
    lines = io.StringIO(text, newline="")
    rows = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=padded)
    line = above + 1
    try:
        for cells in rows:
            if cells:
                yield f"line {line}", cells
            line = above + rows.line_num + 1
    except csv.Error as error:
        raise UserError(f"{path}, line {line}: {error}. Mend that row.") from None


def find_header(
    header_candidates: dict[tuple[int, str], list[str]], path: Path, columns: Columns
) -> tuple[int, str]:
    """The key of the first of these rows that names both a question and a passage."""
    for key, names in header_candidates.items():
        if {"question", "passage"} <= columns.roles(names).keys():
            return key
    for (number, _), cells in header_candidates.items():
        if cells and re.match(r'\[?\{("|$)', cells[0]):
            raise UserError(f"{path} has JSON from line {number + 1}. Remove the text round it.")
    names = max(
        header_candidates.values(), key=lambda x: (len(columns.roles(x)), len(x) > 1), default=[]
    )
    role = "passage" if "question" in columns.roles(names) else "question"
    raise UserError(
        f"{path} has no header that can be used: {missing_role_message(role, names, columns)}."
    )


def table_rows(
    header: list[str],
    above: int,
    body: Iterable[tuple[str, Sequence[Any]]],
    path: Path,
    columns: Columns,
) -> Iterator[PlacedRow]:
    """`above` counts the lines above the header. Empty rows and repeated headers are passed."""
    for role, candidates in columns.candidates(header).items():
        if len(candidates) > 1:
            raise UserError(
                f"{path} has two columns for the {role}, {show(candidates[0])} and "
                f"{show(candidates[1])}. Rename one, or choose with {option('columns')}."
            )
    if above:
        log.warning("%s: skipped %d lines above the header.", path, above)
    roles = columns.roles(header)
    if unused := [name for name in header if name.strip() and name not in roles.values()]:
        log.warning("%s: these columns are not used: %s.", path, ", ".join(map(show, unused)))
    needed = max(map(header.index, roles.values())) + 1
    trimmed = [roles[role] for role in ("id", "title") if role in roles]
    repeat = [name.strip() for name in header]
    for place, cells in body:
        texts = [str(cell).strip() for cell in cells]
        if not any(texts) or texts[: len(header)] == repeat:
            continue
        if len(cells) < needed or any(texts[len(header) :]):
            raise UserError(
                f"{path}, {place}: {len(cells)} cells stand under {len(header)} columns "
                "(text that holds the delimiter needs quotes). Mend that row."
            )
        row = dict(zip(header, cells, strict=False))
        yield place, row | {name: row[name].strip() for name in trimmed if type(row[name]) is str}
