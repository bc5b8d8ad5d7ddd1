"""Parquet files and Excel workbooks."""

import datetime
import itertools
import sys

import openpyxl
import pyarrow
import pytest
from pyarrow import parquet

from spanreader import UserError
from spanreader.preprocessing import limits
from spanreader.preprocessing.examples import read_examples
from spanreader.preprocessing.formats import binary_tables
from tests.preprocessing.test_data_files import EXPECTED, FLAT, HEADER, ROW


def write_parquet(path, *rows):
    parquet.write_table(pyarrow.Table.from_pylist(list(rows)), path)
    return path


def write_workbook(path, *sheets, answer_format="General"):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    if sheet["D2"].number_format == "General":
        sheet["D2"].number_format = answer_format
    book.save(path)
    return path


@pytest.fixture(params=["parquet", "xlsx"])
def file(request, tmp_path):
    """Its name does not tell its format."""
    if request.param == "parquet":
        return write_parquet(tmp_path / "data", *[FLAT] * 200)
    return write_workbook(tmp_path / "data", [HEADER, *[[7, *ROW[1:]]] * 200])


def test_they_give_the_same_examples(file):
    assert read_examples(file) == [EXPECTED] * 200


def test_a_cut_file_is_refused(file):
    file.write_bytes(file.read_bytes()[:-30])
    with pytest.raises(UserError, match="data is damaged"):
        read_examples(file)


def test_the_size_limit_holds_after_decompression(file, monkeypatch):
    monkeypatch.setattr(limits, "DATA_FILE_BYTES", file.stat().st_size)
    with pytest.raises(UserError, match="holds more than the limit"):
        read_examples(file)


def test_without_the_extra_the_message_says_what_to_install(file, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(UserError, match=r"requirements/tables\.txt"):
        read_examples(file)


def test_the_hubs_squad_2_has_unanswerable_questions(tmp_path):
    empty = {**FLAT, "answers": {"text": [], "answer_start": []}}
    examples = read_examples(write_parquet(tmp_path / "a", empty, FLAT, {**FLAT, "answers": None}))
    assert [(x.unanswerable, x.is_labelled) for x in examples] == [(1, 1), (0, 1), (0, 0)]


def test_a_workbook_as_people_keep_it(tmp_path, caplog):
    rows = [
        ["Ferries"],
        [],
        HEADER,
        [1, "Built_x000D_ in 1990.", "When?", 1990, "check"],
        [],
        ROW[:3],
    ]
    first, second = read_examples(write_workbook(tmp_path / "a.xlsx", [["Notes"]], rows))
    assert (first.passage, first.answers, first.span) == ("Built\r in 1990.", ("1990",), (10, 14))
    assert not second.is_labelled
    assert "these sheets are not read: 'Sheet1'." in caplog.text
    assert "cells with no header above them are not used" in caplog.text


@pytest.mark.parametrize("answer", [0.4, datetime.date(1990, 5, 1)])
def test_an_answer_that_excel_has_converted_is_refused(tmp_path, answer):
    file = write_workbook(tmp_path / "a.xlsx", [HEADER, [*ROW[:3], answer]], answer_format="0%")
    with pytest.raises(UserError, match=r"row 2: the answer must be text.*Store it as text"):
        read_examples(file)


def test_cells_that_are_only_formatted_are_never_filled_in(tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    book.active.append(HEADER)
    book.active.append([7, *ROW[1:]])
    for corner in ("XFD1", "XFD2", "A1048576", "XFD1048576"):
        book.active[corner].number_format = "0%"
    book.save(tmp_path / "a.xlsx")
    rows_seen = []

    def table_rows(header, above, body, *others, real=binary_tables.table_rows):
        rows_seen.extend(itertools.islice(body, 5))
        return real(header, above, rows_seen, *others)

    monkeypatch.setattr(binary_tables, "table_rows", table_rows)
    assert read_examples(tmp_path / "a.xlsx") == [EXPECTED]
    assert [len(cells) for _, cells in rows_seen] == [len(HEADER)]
