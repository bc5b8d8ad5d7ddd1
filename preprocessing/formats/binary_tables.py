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
from spanreader.preprocessing.formats.rows import Formatted, Row, show
from spanreader.preprocessing.formats.tables import HEADER_WITHIN, Placed, find_header, table_rows

log = logging.getLogger(__name__)


def parquet_rows(content: bytes, path: Path) -> Iterator[Row]:
    with requiring_extra("tables", f"Reading {path}"):
        from pyarrow import BufferReader, parquet

    with _explaining(path):
        batches, size = [], 0
        file = parquet.ParquetFile(BufferReader(content))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        limits.check_size(sum(group.total_byte_size for group in groups), path)
        for batch in file.iter_batches(64, use_threads=False):
            batches.append(batch)
            size += batch.nbytes  # the sum above counts a repeated text only once
            limits.check_size(size, path)
        for batch in batches:
            yield from batch.to_pylist()


def excel_rows(content: bytes, path: Path, columns: Columns) -> list[Placed]:
    """The rows of the first sheet that has a header."""
    with requiring_extra("tables", f"Reading {path}"):
        import openpyxl

    # openpyxl warns of each style and extension that it would not write back.
    with _explaining(path), warnings.catch_warnings(action="ignore"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            limits.check_size(sum(member.file_size for member in archive.infolist()), path)
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        readings = {
            (number, sheet.title): list(map(str, cells))
            for sheet in book.worksheets
            for number, cells in enumerate(itertools.islice(_values(sheet), HEADER_WITHIN))
        }
        above, title = find_header(readings, path, columns)
        if others := {name: None for (_, name), x in readings.items() if any(x) and name != title}:
            log.warning("%s: these sheets are not read: %s.", path, ", ".join(map(show, others)))
        rows = list(_values(book[title]))[above:]
    header, width = readings[above, title], len(rows[0])
    if any(any(cells[width:]) for cells in rows):
        log.warning("%s: cells to the right of the header are not used.", path)
    body = (
        (f"row {number}", (cells + [""] * width)[:width])
        for number, cells in enumerate(rows[1:], start=above + 2)
    )
    return list(table_rows(header, above, body, path, columns))


def _values(sheet: Any) -> Iterator[list[Any]]:
    from openpyxl.utils.escape import unescape

    def value(cell: Any) -> Any:
        if isinstance(cell.value, str):
            return unescape(cell.value)  # Excel stores a carriage return as _x000D_
        if type(cell.value) in (int, float) and cell.number_format not in ("General", "@", "0"):
            return Formatted(cell.value)
        return "" if cell.value is None else cell.value

    sheet.reset_dimensions()  # some writers state them wrongly
    return (list(map(value, cells)) for cells in sheet.iter_rows())


@contextlib.contextmanager
def _explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # a damaged file surfaces as almost any exception
        cause = " ".join(str(error).split())[:200]
        raise UserError(f"{path} is damaged ({cause}). Export it again.") from None
