"""Choosing a file's format, and saying why a file cannot be read."""

import gzip

import pytest

from spanreader.documents.folder import list_files
from spanreader.documents.formats.reading import read_folder
from spanreader.documents.formats.text import TEXT_BYTES
from tests.documents.formats.helpers import FERRY, ROWS, read, texts


@pytest.mark.parametrize("name", ["README", "LICENSE", "README.Debian", "GPL-2.0", "a.TXT"])
def test_a_file_with_no_ending_is_plain_text(tmp_path, name):
    assert texts(read(tmp_path / name, FERRY)) == [FERRY]


@pytest.mark.parametrize(
    ("name", "text"), [("changelog.gz", FERRY), ("a.html.gz", f"<p>{FERRY}"), ("a.md.GZ", FERRY)]
)
def test_a_gzipped_file_is_read_by_the_name_inside(tmp_path, name, text):
    assert texts(read(tmp_path / name, gzip.compress(text.encode()))) == [FERRY]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("name", ["a.txt", "a.md", "a.html"])
def test_a_byte_order_mark_gives_the_encoding(tmp_path, name, encoding):
    content = "\ufeffThe café shuts.\r\n".encode(encoding)
    assert texts(read(tmp_path / name, content)) == ["The café shuts."]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.pdf", b"%PDF-1.4 cut short", "It is damaged, or is no PDF file. Save or fetch it"),
        ("a.docx", b"PK cut short", "It is damaged, or is no Word (.docx) file. Save or"),
        ("a.txt.gz", gzip.compress(FERRY.encode(), mtime=0)[:-20], "is no gzipped text file"),
        ("a.docx", b"\xd0\xcf\x11\xe0 and so on", "encrypted"),
        ("a.txt", "Café".encode("cp1252"), "Windows-1252"),
        ("a.txt", "Cafe".encode("utf-16-le"), "UTF-16"),
        ("program", b"\x7fELF\x02\0\0\xff", "not text"),
        ("a.md", b" \n", "no text"),
        ("a.md", b"# Plans", "only headings"),
        ("a.pdf", b"", "no text"),
        ("a.png", b"", "not a text"),
        ("a.tar.gz", b"", "not a text"),
        ("a.csv", b'Port,Fare\n"Oslo,55\n', "line 2 has a stray quotation mark"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_gives_its_cause(tmp_path, name, content, cause):
    found = read(tmp_path / name, content)
    assert found.passages == [] and cause in found.problem


def test_oversized_files_are_refused(tmp_path):
    content = bytes(TEXT_BYTES + 1)
    assert "larger than the limit" in read(tmp_path / "a.txt", content).problem
    assert "Unpacked" in read(tmp_path / "a.txt.gz", gzip.compress(content, 1)).problem


def test_a_folder_is_read_without_the_files_that_programs_keep_in_it(tmp_path):
    (tmp_path / "sea").mkdir()
    for name in ("sea/ferry.txt", "~$nutes.docx", "Thumbs.db", ".notes.txt"):
        (tmp_path / name).write_text(FERRY)
    assert [entry.source for entry in list_files(tmp_path)] == ["sea/ferry.txt"]
    assert [(x.source, x.text) for x in read_folder(tmp_path)] == [("sea/ferry.txt", FERRY)]


@pytest.mark.parametrize(
    "text",
    [
        "Port,Fare\nBergen,40 euros\nOslo,55 euros",
        "Port\tFare\r\nBergen\t40 euros\r\n\r\nOslo\t55 euros\r\n",
        'sep=;\nPort;Fare;\n"Bergen";40 euros;\n;;\nPort;Fare;\nOslo; "55\neuros";\n',
    ],
)
def test_a_csv_files_rows_name_their_cells(tmp_path, text):
    assert texts(read(tmp_path / "a.csv", text)) == ROWS


def test_a_csv_file_with_two_header_rows(tmp_path):
    text = "Made,2 May\n,May,,June,\nPort,Day,Night,Day,Night\nAsk,1,2,3,4\n"
    assert texts(read(tmp_path / "a.csv", text)) == [
        "Made: 2 May",
        "Port: Ask | May Day: 1 | May Night: 2 | June Day: 3 | June Night: 4",
    ]


def test_a_csv_file_with_a_title_and_decimal_commas(tmp_path):
    found = read(tmp_path / "a.csv", "Fares;;\nPort;Adult;Child\nOslo;5,50;2,25\nAsk;1,10;0,50\n")
    assert [(x.text, x.line) for x in found.passages] == [
        ("Fares", 1),
        ("Port: Oslo | Adult: 5,50 | Child: 2,25", 3),
        ("Port: Ask | Adult: 1,10 | Child: 0,50", 4),
    ]
