"""Reads a table with a row for each question."""

import csv
import io
import itertools
import logging
import re
from collections.abc import Mapping
from pathlib import Path

from spanreader.errors import UserError
from spanreader.preprocessing import limits
from spanreader.preprocessing.columns import NAMES
from spanreader.preprocessing.record import Record, parse_offset

log = logging.getLogger(__name__)

_HEADER_WITHIN = 20  # lines


def read_csv_records(text: str, path: Path, columns: Mapping[str, str]) -> list[Record]:
    lines = io.StringIO(text, newline="")
    # The module's own limit is global, and far below a long passage.
    default_limit = csv.field_size_limit(limits.DATA_FILE_BYTES)
    try:
        header_line, delimiter, roles = _find_header(lines, path, columns)
        rows = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)
        records: list[Record] = []
        line = header_line + 1
        try:
            for cells in rows:
                if any(cell.strip() for cell in cells) and _roles(cells, columns) != roles:
                    records.append(_record(cells, roles, default_id=str(len(records) + 1)))
                line = header_line + rows.line_num + 1
        except (csv.Error, ValueError) as error:
            raise UserError(f"{path}, line {line}: {error}. Mend that row.") from None
        return records
    finally:
        csv.field_size_limit(default_limit)


def _roles(cells: list[str], columns: Mapping[str, str]) -> list[str | None]:
    names = (
        re.sub(r"[\s-]+", "_", cell.strip().lower()) if len(cell) < 99 else "" for cell in cells
    )
    usual = {name: role for role in NAMES if role not in columns for name in NAMES[role]}
    chosen = {name: role for role, name in columns.items()}
    return [chosen.get(cell, usual.get(name)) for cell, name in zip(cells, names, strict=True)]


def _find_header(
    lines: io.StringIO, path: Path, columns: Mapping[str, str]
) -> tuple[int, str, list[str | None]]:
    """The header's line number, its delimiter and its columns' roles."""
    for number, line in enumerate(itertools.islice(lines, _HEADER_WITHIN), start=1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            roles = _roles(cells, columns)
            if "passage" not in roles or "question" not in roles:
                continue
            if twice := [role for role in NAMES if roles.count(role) > 1]:
                raise UserError(f"{path} has two columns for the {twice[0]}. Rename one.")
            if number > 1:
                log.warning("%s: skipped %d lines above the header.", path, number - 1)
            if unused := [c for c, role in zip(cells, roles, strict=True) if c and role is None]:
                log.warning("%s: these columns are not used: %s.", path, ", ".join(unused))
            return number, delimiter, roles
    raise UserError(
        f"{path} is neither JSON nor a table whose header names a 'passage' and a 'question' "
        "column. docs/data.md lists the layouts."
    )


def _record(cells: list[str], roles: list[str | None], default_id: str) -> Record:
    needed = max(index for index, role in enumerate(roles) if role) + 1
    if len(cells) < needed or any(cell.strip() for cell in cells[len(roles) :]):
        raise ValueError(
            f"{len(cells)} cells stand under {len(roles)} columns "
            "(text that holds the delimiter needs quotes)"
        )
    row = dict(zip(roles, cells, strict=False))
    try:
        offset = parse_offset(row.get("answer_start", ""))
    except ValueError:
        raise ValueError(f"answer_start must be an integer, not {row['answer_start']!r}") from None
    answer = row.get("answer", "")
    return Record(
        id=row.get("id", "").strip() or default_id,
        question=row["question"],
        passage=row["passage"],
        title=row.get("title", "").strip(),
        answers=[] if answer.strip() == "[]" else [answer],
        marks=[(answer, offset)],
        no_answers=answer.strip() == "[]",
    )
