"""Recognises a data file's layout by its content, and checks that no answers are overlooked."""

import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from spanreader.errors import UserError, option
from spanreader.preprocessing import signatures
from spanreader.preprocessing.files import decode, each_json_value, read_bytes
from spanreader.preprocessing.formats.binary_tables import excel_rows, parquet_rows
from spanreader.preprocessing.formats.columns import Columns
from spanreader.preprocessing.formats.json_layouts import json_rows
from spanreader.preprocessing.formats.rows import (
    LayoutError,
    RawExample,
    missing_role_message,
    read_row,
    show,
    show_names,
)
from spanreader.preprocessing.formats.tables import PlacedRow, csv_rows

log = logging.getLogger(__name__)

_ANSWER_LIKE_NAME = r"(?i)answer|annotation|gold|label|spans?\b|target|truth"


def read_raw_examples(path: Path, columns: Columns) -> Iterator[RawExample]:
    count, place, after = 0, "", None
    names: dict[str, object] = {}  # every name that any row has
    filled: dict[str, None] = {}  # the names that hold something but have no role
    labelled = False
    try:
        for count, (place, row) in enumerate(_rows(path, columns), start=1):  # noqa: B007
            raw = read_row(row, columns, default_id=str(count))
            names |= row
            labelled = labelled or raw.impossible or any(raw.answers)
            if not labelled:
                used = columns.roles(row).values()
                filled |= {name: None for name in row if name and row[name] and name not in used}
            after = raw.id
            yield raw
    except LayoutError as error:
        place = place or (f"after question {after!r}" if after else "at the first question")
        raise UserError(f"{path}, {place}: {error}.") from None

    if not count:
        raise UserError(f"{path} holds no questions. Check the path.")
    for role, name in columns.chosen.items():
        if name and role not in columns.roles(names):
            raise UserError(f"{path}: {missing_role_message(role, names, columns)}.")
    if filled and not labelled and "answer" not in columns.chosen:
        _check_unused(filled, path)


def _rows(path: Path, columns: Columns) -> Iterable[PlacedRow]:
    content = read_bytes(path)
    if (kind := signatures.binary_format(content)) == signatures.EXCEL:
        return excel_rows(content, path, columns)
    if kind == signatures.PARQUET:
        values = parquet_rows(content, path)
    else:
        text = decode(content, path, "Export it as CSV, JSON, Parquet or .xlsx")
        if not re.match(r"\s*(?:[{\[]|\Z)", text):
            return csv_rows(text, path, columns)
        values = each_json_value(text, path)
    return (("", row) for row in json_rows(values, columns))


def _check_unused(names: Iterable[str], path: Path) -> None:
    """Where no answer was found, a column that was not used may hold the answers."""
    if likely := [name for name in names if re.search(_ANSWER_LIKE_NAME, name)]:
        raise UserError(
            f"{path} has no answers, unless {show(likely[0])} holds them. With "
            f"{option('columns')}, name the answer's column, or give the answer an empty name "
            "if there is none."
        )
    message = "%s has no answers. If one of %s holds them, say so with %s."
    log.warning(message, path, show_names(names), option("columns"))
