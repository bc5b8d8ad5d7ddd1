"""Reads Parquet files and Excel workbooks, with the libraries of the `tables` extra."""

import contextlib
import io
import itertools
import logging
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from spanreader.errors import UserError
from spanreader.extras import requiring_extra
from spanreader.preprocessing import limits
from spanreader.preprocessing.formats.columns import Columns
from spanreader.preprocessing.formats.rows import FormattedNumber, Row, show
from spanreader.preprocessing.formats.tables import (
    HEADER_WITHIN,
    PlacedRow,
    find_header,
    table_rows,
)

log = logging.getLogger(__name__)


def parquet_rows(content: bytes, path: Path) -> Iterator[Row]:
    with requiring_extra("tables", f"Reading {path}"):
        from pyarrow import BufferReader, parquet

    with _reporting_damage(path):
        batches, size = [], 0
        file = parquet.ParquetFile(BufferReader(content))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        limits.check_size(sum(group.total_byte_size for group in groups), path)
        for batch in file.iter_batches(64, use_threads=False):
            batches.append(batch)
            size += batch.nbytes  # The sum above counts a repeated text only once.
            limits.check_size(size, path)
        for batch in batches:
            yield from batch.to_pylist()


def excel_rows(content: bytes, path: Path, columns: Columns) -> list[PlacedRow]:
    """The rows of the first sheet that has a header."""
    with requiring_extra("tables", f"Reading {path}"):
        import openpyxl

    # openpyxl warns of each style and extension that it would not write back.
    with _reporting_damage(path), warnings.catch_warnings(action="ignore"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            limits.check_size(sum(member.file_size for member in archive.infolist()), path)
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        tops = {sheet.title: _top_rows(sheet) for sheet in book.worksheets}
        header_candidates = {
            (number, title): list(map(str, cells.values()))
            for title, top in tops.items()
            for number, cells in top.items()
        }
        above, title = find_header(header_candidates, path, columns)
        if others := [name for name, top in tops.items() if top and name != title]:
            log.warning("%s: these sheets are not read: %s.", path, ", ".join(map(show, others)))
        rows = [(number, cells) for number, cells in _filled_rows(book[title]) if number > above]
    header = tops[title][above]
    if any(cells.keys() - header.keys() for _, cells in rows):
        log.warning("%s: cells with no header above them are not used.", path)
    limits.check_size(8 * len(rows) * len(header), path)  # An empty cell takes memory too.
    body = ((f"row {number + 1}", [cells.get(x, "") for x in header]) for number, cells in rows)
    return list(table_rows(header_candidates[above, title], above, body, path, columns))


def _top_rows(sheet: Any) -> dict[int, dict[int, Any]]:
    return dict(itertools.takewhile(lambda row: row[0] < HEADER_WITHIN, _filled_rows(sheet)))


def _filled_rows(sheet: Any) -> Iterator[tuple[int, dict[int, Any]]]:
    """Each row's number and its values by column, both counted from 0.

    Excel also stores cells that are only formatted, as far out as XFD1048576. openpyxl's
    `iter_rows` fills in all the cells before those, so its parser is used directly.
    """
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.utils.escape import unescape
    from openpyxl.worksheet._reader import WorkSheetParser

    def value(cell: Any) -> Any:
        if isinstance(cell.value, str):
            return unescape(cell.value)  # Excel stores a carriage return as _x000D_.
        if type(cell.value) in (int, float) and cell.number_format not in ("General", "@", "0"):
            return FormattedNumber(cell.value)
        return cell.value

    book = sheet.parent
    with sheet._get_source() as source:
        parser = WorkSheetParser(
            source,
            sheet._shared_strings,
            data_only=True,
            epoch=book.epoch,
            date_formats=book._date_formats,
            timedelta_formats=book._timedelta_formats,
        )
        for number, cells in parser.parse():
            if filled := [ReadOnlyCell(sheet, **x) for x in cells if x["value"] not in (None, "")]:
                yield number - 1, {cell.column - 1: value(cell) for cell in filled}


@contextlib.contextmanager
def _reporting_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # A damaged file surfaces as almost any exception.
        cause = " ".join(str(error).split())[:200]
        raise UserError(f"{path} is damaged ({cause}). Export it again.") from None
