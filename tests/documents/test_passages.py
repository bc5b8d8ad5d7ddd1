"""From a file of each format to passages."""

import zipfile

import docx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.platypus import Image as Picture
from reportlab.platypus import PageBreak, Paragraph, SimpleDocTemplate, Spacer, Table

from spanreader.documents.formats import pdf
from spanreader.documents.formats import reading as formats
from spanreader.documents.formats.reading import read_document
from spanreader.documents.passages import LONGEST

FERRY = "The ferry leaves Bergen at noon, and reaches Stavanger in the evening. " * 3 + "It is red."
BUS = "The bus leaves Oslo at dawn, and reaches Trondheim late in the night. " * 3 + "It is blue."
TABLE = [["Port", "Fare"], ["Bergen", "40 euros"], ["Oslo", "55 euros"]]
ROWS = ["Port: Bergen; Fare: 40 euros", "Port: Oslo; Fare: 55 euros"]


def read(path, content=None):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_document(path)


def texts(document):
    return [passage.text for passage in document.passages]


def write_pdf(path, *parts, **options):
    style = getSampleStyleSheet()["Normal"]
    flow = [Paragraph(part, style) if isinstance(part, str) else part for part in parts]

    def number(canvas, _):
        canvas.drawString(300, 30, "2")

    SimpleDocTemplate(str(path), **options).build(flow, onLaterPages=number)
    return path


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_wrapped_lines_and_their_title_are_one_passage(tmp_path, newline, encoding):
    wrapped = FERRY.replace(", ", ",\n")
    text = f"\nFerries\n\n{wrapped}\n \n  {BUS}\n"
    found = read(tmp_path / "a.TXT", text.replace("\n", newline).encode(encoding)).passages
    assert [(x.text, x.line, x.offset) for x in found] == [
        (f"Ferries\n\n{wrapped}", 2, 1),
        (BUS, 9, text.index(BUS)),
    ]


def test_each_long_line_is_a_paragraph(tmp_path):
    assert texts(read(tmp_path / "a.txt", f"{FERRY}\n{BUS}")) == [FERRY, BUS]


def test_a_long_paragraph_is_split_between_sentences(tmp_path):
    pieces = texts(read(tmp_path / "a.md", " ".join([FERRY] * 20)))
    assert " ".join(pieces) == " ".join([FERRY] * 20)
    assert all(300 < len(piece) <= LONGEST and piece.endswith(".") for piece in pieces)


PIECES = ["word", " ", "\n", "\n\n", ". ", "\U0001f6a2", "\t", "\x0c", " " * 1600, "x" * 900, FERRY]


@given(parts=st.lists(st.sampled_from(PIECES), max_size=40))
def test_plain_passages_are_slices_that_lose_nothing(tmp_path_factory, parts):
    text = "".join(parts)
    found = read(tmp_path_factory.getbasetemp() / "parts.txt", text).passages
    assert "".join("".join(x.text for x in found).split()) == "".join(text.split())
    for passage in found:
        assert text.startswith(passage.text, passage.offset) and len(passage.text) <= LONGEST
        assert passage.line == 1 + text.count("\n", 0, passage.offset)


def test_markdown_loses_its_marks_and_keeps_headings_and_lines(tmp_path):
    text = (
        "---\nlayout: post\n---\n# Travel\n## By sea\n\nIt *sails*\nfrom [Bergen](x.md). Bring:\n\n"
        "- a `coat`\n- a hat\n\n"
        "| Port | Fare |\n|-|-|\n| Bergen | 40 euros |\n| Oslo | 55 euros |\n"
        "\n## By road\n```\nbus --to <Oslo>\n```\n"
    )
    assert [(x.text, x.heading, x.line) for x in read(tmp_path / "a.md", text).passages] == [
        ("It sails from Bergen. Bring:\n\na coat\n\na hat", "Travel > By sea", 7),
        (ROWS[0], "Travel > By sea", 15),
        (ROWS[1], "Travel > By sea", 16),
        ("bus --to <Oslo>", "Travel > By road", 19),
    ]


def test_a_heading_with_nothing_under_it_is_kept(tmp_path):
    found = read(tmp_path / "a.md", "# Fares\n## Oslo is 55\n## Bergen\nIt is 40.\n# End")
    assert [(x.text, x.line) for x in found.passages] == [
        ("Oslo is 55", 2),
        ("It is 40.", 4),
        ("End", 5),
    ]


def test_html_is_read_as_a_browser_shows_it(tmp_path):
    html = (
        '<meta charset="windows-1252"><style>p {}</style><nav>Home<script>x</script></nav>'
        f"<h1>Caf\xe9 <i>menu</i></h1><p>{FERRY}<!-- no --><p hidden>No<div>Un<b>sold</b><br>&lt;3"
    )
    found = read(tmp_path / "a.html", html.encode("cp1252"))
    assert (texts(found), found.problem) == ([FERRY, "Unsold <3"], None)
    assert found.passages[0].heading == "Caf\xe9 menu"
    assert "encoding" in read(tmp_path / "b.html", b"<p>Caf\xe9 menu").problem


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (
            "<tr><th>Port<th colspan=2>Fare<tr><td rowspan=2>Oslo<td>5<td>6<tr><td>7<td>",
            ["Port: Oslo; Fare: 5; Fare: 6", "Port: Oslo; Fare: 7"],
        ),
        ("<tr><th>Port<td>Oslo<tr><th>Fare<td>5", ["Port: Oslo", "Fare: 5"]),
        ("<tr><th><th><tr><td>Port<td>Oslo<tr><td>Free<td>", ["Port: Oslo", "Free"]),
        ("<tr><td>Menu<tr><td><h1>Title</h1><p>Text", ["Menu", "Text"]),
    ],
)
def test_merged_cells_row_headers_and_layout_tables(tmp_path, rows, expected):
    assert texts(read(tmp_path / "a.html", f"<table>{rows}</table>")) == expected


def test_word(tmp_path):
    document = docx.Document()
    document.add_heading("By sea", 1)
    document.add_paragraph(FERRY)
    for row, values in zip(document.add_table(3, 2).rows, TABLE, strict=True):
        row.cells[0].text, row.cells[1].text = values
    Image.new("L", (8, 8)).save(tmp_path / "picture.png")
    document.add_picture(str(tmp_path / "picture.png"))
    document.save(tmp_path / "a.docx")
    found = read(tmp_path / "a.docx")
    assert texts(found) == [FERRY, *ROWS]
    assert {passage.heading for passage in found.passages} == {"By sea"}


def test_pdf_has_paragraphs_rows_and_pages(tmp_path):
    table = Table(TABLE, style=[("GRID", (0, 0), (-1, -1), 1, "black")])
    broken = "The time-<br/>table of Bergen-<br/>Oslo."
    parts = FERRY, Spacer(0, 14), BUS, PageBreak(), broken, Spacer(0, 14), table
    found = read(write_pdf(tmp_path / "a.pdf", *parts))
    assert texts(found) == [FERRY, BUS, "The timetable of Bergen-Oslo.", *ROWS]
    assert [passage.page for passage in found.passages] == [1, 1, 2, 2, 2]


def test_scanned_pages_are_named(tmp_path):
    Image.new("L", (80, 80)).save(scan := str(tmp_path / "scan.png"))
    whole = read(write_pdf(tmp_path / "a.pdf", Picture(scan)))
    assert whole.passages == [] and "OCR" in whole.problem
    part = read(write_pdf(tmp_path / "b.pdf", FERRY, PageBreak(), Picture(scan)))
    assert texts(part) == [FERRY] and "no text on page 2." in part.problem


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.pdf", b"%PDF-1.4 cut short", "damaged"),
        ("a.docx", b"PK cut short", "damaged"),
        ("a.docx", b"\xd0\xcf\x11\xe0 and so on", "encrypted"),
        ("a.txt", "Caf\xe9".encode("cp1252"), "UTF-8"),
        ("a.txt", "Cafe".encode("utf-16-le"), "UTF-8"),
        ("a.md", b" \n", "no text"),
        ("a.png", b"", "not a text"),
    ],
)
def test_a_file_that_cannot_be_read_gives_its_cause(tmp_path, name, content, cause):
    found = read(tmp_path / name, content)
    assert found.passages == [] and cause in found.problem


def test_an_encrypted_pdf_is_named(tmp_path):
    assert "encrypted" in read(write_pdf(tmp_path / "a.pdf", FERRY, encrypt="secret")).problem


def test_oversized_files_are_refused_unread(tmp_path, monkeypatch):
    with open(tmp_path / "a.txt", "wb") as file:
        file.truncate(formats.TEXT_BYTES + 1)
    assert "the limit is" in read(tmp_path / "a.txt").problem
    with zipfile.ZipFile(tmp_path / "a.docx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed:
        packed.write(tmp_path / "a.txt", "word/document.xml")
    assert "Unpacked" in read(tmp_path / "a.docx").problem
    monkeypatch.setattr(pdf, "PAGES", 1)
    assert "2 pages" in read(write_pdf(tmp_path / "a.pdf", FERRY, PageBreak(), BUS)).problem
