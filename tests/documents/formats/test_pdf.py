"""PDF files."""

import io
import textwrap

import pypdf
import pytest
from PIL import Image
from pypdf.generic import ArrayObject, DictionaryObject, NameObject, TextStringObject
from reportlab.lib.enums import TA_JUSTIFY
from reportlab.lib.styles import ParagraphStyle, getSampleStyleSheet
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Paragraph, SimpleDocTemplate, Spacer, Table

from spanreader.documents.formats.pdf import extraction
from tests.documents.formats.helpers import BUS, FERRY, ROWS, TABLE, headed, read, texts

GRID = ("GRID", (0, 0), (-1, -1), 1, "black")
STORY = (
    "The first ferry was a rowing boat, which took two hours to cross the sound and could carry "
    "no more than six people, so that on market days the farmers had to wait on the shore from "
    "dawn, and many of them walked round by the bridge instead, until the parish bought a steamer "
    "in 1911 from a yard in Bergen that had built it for a customer who never paid for it."
)
LINES = textwrap.wrap(STORY, 42)


class Sheet(Canvas):
    def write(self, lines, x=72, y=740, step=12, font="Helvetica", size=10):
        self.setFont(font, size)
        for number, line in enumerate(lines):
            self.drawString(x, y - number * step, line)

    def read(self):
        self.path.write_bytes(self.getpdfdata())
        return read(self.path)


@pytest.fixture
def sheet(tmp_path):
    canvas = Sheet(None)
    canvas.path = tmp_path / "a.pdf"
    return canvas


@pytest.fixture
def flowed(tmp_path):
    def build(*parts, **options):
        style = getSampleStyleSheet()["Normal"]
        flow = [Paragraph(part, style) if isinstance(part, str) else part for part in parts]
        SimpleDocTemplate(str(tmp_path / "a.pdf"), **options).build(flow)
        return read(tmp_path / "a.pdf")

    return build


def test_paragraphs_and_rows(flowed):
    parts = FERRY, Spacer(0, 8), BUS, Spacer(0, 14), Table(TABLE, style=[GRID])
    assert texts(flowed(*parts)) == [FERRY, BUS, *ROWS]


def test_powers_and_the_marks_of_notes(flowed):
    parts = "It holds 10<super>5</super> litres for 45<super>2</super> homes.", Spacer(0, 20)
    found = flowed(*parts, "<super>2</super> As of May.")
    assert texts(found) == ["It holds 10^5 litres for 45 [2] homes.\n\n[2] As of May."]


@pytest.mark.parametrize(
    ("start", "end", "expected"),
    [
        ("time-", "table", "timetable"),
        ("har-", "bour", "harbour"),
        ("one-", "way", "one-way"),
        ("late-", "night", "late-night"),
        ("Bergen-", "Oslo", "Bergen-Oslo"),
        ("6-", "10", "6-10"),
        ("2030\u2013", "2032", "2030\u20132032"),
        ("pre-", "and", "pre- and"),
    ],
)
def test_a_hyphen_at_a_lines_end(sheet, start, end, expected):
    sheet.write(["The timetable shows a one-way trip that leaves late at night."], y=780)
    sheet.write([f"You should ask for the {start}", f"{end} ticket."])
    assert texts(sheet.read())[0].endswith(f"You should ask for the {expected} ticket.")


def test_text_printed_twice_counts_once(sheet):
    for shift in (0, 0.3):
        sheet.write([*LINES, "All 1100 seats sold."], x=72 + shift)
    assert texts(sheet.read()) == [f"{STORY} All 1100 seats sold."]


@pytest.mark.parametrize("step", [12, 18, 24])
def test_any_spacing_of_lines_gives_whole_paragraphs(sheet, step):
    sheet.write([*LINES, "", *LINES], step=step)
    assert texts(sheet.read()) == [STORY, STORY]


@pytest.mark.parametrize("angle", [90, 180, 270])
def test_sideways_text(sheet, angle):
    sheet.translate(300, 400)
    sheet.rotate(angle)
    sheet.write(LINES, x=0, y=0)
    assert texts(sheet.read()) == [STORY]


def test_columns_are_read_in_turn_whatever_the_order_of_drawing(sheet):
    sheet.write([FERRY[:70]], y=780)
    for row in range(5):
        for x, lines in (300, LINES[5:]), (72, LINES[:5]):
            sheet.write(lines[row : row + 1], x, 740 - 12 * row)
    assert texts(sheet.read()) == [f"{FERRY[:70]}\n\n{STORY}"]


def test_three_narrow_columns(sheet):
    lines = textwrap.wrap(STORY, 24)
    for column in range(3):
        sheet.write(lines[6 * column : 6 * column + 6], x=72 + 130 * column)
    assert texts(sheet.read()) == [STORY]


def test_where_no_word_is_divided_every_hyphen_was_typed(sheet):
    sheet.write(["Ask for the x-", *["ray and then for the x-"] * 5, "ray."])
    assert texts(sheet.read())[0].count("x-ray") == 6


def test_a_sentence_goes_on_past_a_footnote_a_footer_and_a_running_header(sheet):
    for page in range(3):
        sheet.write(["A history of the sound"], y=800)
        sheet.write(LINES[3 * page : 3 * page + 3 + 9 * (page == 2)])
        sheet.write(["* The boat is now in the museum."] * (page == 0), y=90, size=8)
        sheet.write([f"Second edition, page {page + 7} of 30"], y=40)
        sheet.showPage()
    found = sheet.read().passages
    assert [(x.text, x.page) for x in found] == [
        (STORY, 1),
        ("* The boat is now in the museum.", 1),
    ]


def test_lines_that_only_look_alike_are_no_running_footer(sheet):
    totals = ["Total: 40 euros", "Total: 55 euros", "Total: 12 euros"]
    for total in totals:
        sheet.write([total], y=60)
        sheet.showPage()
    assert texts(sheet.read()) == totals


def test_headings_come_from_size_bold_type_and_the_outline_and_contents_are_left_out(sheet):
    sheet.write([f"{title} {'. ' * 30}2" for title in ("Travel", "1.1 By sea", "By road")])
    sheet.showPage()
    sheet.write(["Travel"], y=780, size=18)
    sheet.write(["1.1 By sea"], y=756, font="Helvetica-Bold")
    sheet.write(LINES)
    sheet.write(["By road", *LINES], y=500)
    sheet.bookmarkPage("page")
    for title, level in ("Travel", 0), ("By road", 1):
        sheet.bookmarkPage(title)
        sheet.addOutlineEntry(title, title, level)
    assert headed(sheet.read()) == [("Travel > 1.1 By sea", STORY), ("Travel > By road", STORY)]


def test_a_price_list_is_not_taken_for_contents(sheet):
    sheet.write(
        [f"{dish} {'.' * 40} {price}" for dish, price in [("Tea", 2), ("Bun", 3), ("Pie", 5)]]
    )
    assert texts(sheet.read()) == ["Tea: 2\nBun: 3\nPie: 5"]


def test_lists_and_code_keep_their_lines(sheet):
    sheet.write(["Bring:", "• a coat", "• a hat"])
    sheet.write(["book --seat 4", "book --pay"], y=690, font="Courier")
    assert texts(sheet.read()) == ["Bring:\n- a coat\n- a hat\n\nbook --seat 4\nbook --pay"]


@pytest.mark.parametrize("style", [[GRID], [("BOX", *GRID[1:])], []], ids=["grid", "box", "bare"])
@pytest.mark.parametrize("repeated", [0, 1])
def test_a_table_keeps_its_header_over_pages(flowed, style, repeated):
    rows = [[f"Pier {n}", "Tern", f"{n} euros"] for n in range(50)]
    table = Table([["Stop", "Boat", "Fare"], *rows], style=style, repeatRows=repeated)
    found = flowed(table)
    assert texts(found) == [f"Stop: Pier {n} | Boat: Tern | Fare: {n} euros" for n in range(50)]
    assert (found.passages[0].page, found.passages[-1].page) == (1, 2)


def test_merged_cells(flowed):
    rows = [
        ["Boats", "", ""],
        ["Port", "Boat", "Trip"],
        ["Ask", "Tern", "2 h"],
        ["", "Gull", "3 h"],
    ]
    style = [GRID, ("SPAN", (0, 0), (2, 0)), ("SPAN", (0, 2), (0, 3))]
    assert texts(flowed(Table(rows, style=style))) == [
        "Boats | Port: Ask | Boat: Tern | Trip: 2 h",
        "Boats | Port: Ask | Boat: Gull | Trip: 3 h",
    ]


def test_wrapped_cells_in_a_table_without_rules(flowed):
    rows = [
        ["Port", "Note", "Fare"],
        ["Ask", "Calls only\non request", "4"],
        ["Oslo", "Daily", "9"],
    ]
    assert texts(flowed(Table(rows, style=[("VALIGN", (0, 0), (-1, -1), "TOP")]))) == [
        "Port: Ask | Note: Calls only on request | Fare: 4",
        "Port: Oslo | Note: Daily | Fare: 9",
    ]


def test_cells_that_are_centred_in_their_row(flowed):
    rows = [
        ["Port", "Note", "Day\nfare"],
        ["Ask", "Calls\nonly on\nSundays", "4"],
        ["Oslo", "Daily", "9"],
    ]
    assert texts(flowed(Table(rows, style=[("VALIGN", (0, 0), (-1, -1), "MIDDLE")]))) == [
        "Port: Ask | Note: Calls only on Sundays | Day fare: 4",
        "Port: Oslo | Note: Daily | Day fare: 9",
    ]


def test_the_wide_spaces_of_justified_text_make_no_table(flowed):
    narrow = ParagraphStyle("narrow", alignment=TA_JUSTIFY, rightIndent=330)
    assert texts(flowed(Paragraph(STORY, narrow))) == [STORY]


def test_an_option_stands_with_its_meaning(sheet):
    for y, option, meaning in (740, "--quiet", "Print nothing."), (710, "--all", "Print more."):
        sheet.write([option], y=y, font="Courier")
        sheet.write([meaning], x=100, y=y - 12)
    sheet.write(LINES, y=670)
    assert texts(sheet.read()) == [f"--quiet: Print nothing.\n--all: Print more.\n\n{STORY}"]


def test_a_frame_round_a_page_is_no_table(sheet):
    sheet.rect(40, 40, 500, 760)
    sheet.grid([40, 290, 540], [40, 100])
    sheet.write(LINES)
    sheet.write(["Signed"], y=70)
    sheet.write(["Stamp"], x=300, y=70)
    assert texts(sheet.read()) == [STORY, "Signed Stamp"]


def test_struck_and_unseen_text_is_left_out(flowed, sheet):
    text = (
        "It costs <strike>40 euros</strike> <u>45 euros</u> <font color=white>or less</font> now."
    )
    assert texts(flowed(text)) == ["It costs 45 euros now."]
    sheet.rect(60, 730, 200, 30, fill=True)
    sheet.setFillColor("white")
    sheet.write(["White on black."])
    sheet.setFillColor("black")
    sheet.write(["Off the page."], x=-300)
    assert texts(sheet.read()) == ["White on black."]


def test_what_was_filled_in_stands_with_its_label(sheet):
    sheet.write(["Name of boat:", "Insured:"], step=30)
    sheet.acroForm.textfield(name="f1", value="Tern", x=180, y=734, height=20)
    sheet.acroForm.checkbox(name="f2", checked=True, x=180, y=706, size=14)
    sheet.acroForm.textfield(name="f3", tooltip="Berth", value="B4", x=72, y=600, height=20)
    assert texts(sheet.read()) == ["Name of boat: Tern\nInsured: [x]\nBerth: B4"]


def test_a_scan_is_named_unless_it_has_been_through_ocr(sheet):
    for has_text in (True, False):
        sheet.drawImage(ImageReader(Image.new("L", (8, 8))), 0, 0, 595, 842)
        text = sheet.beginText(72, 740)
        text.setTextRenderMode(3)
        text.textLines(LINES * has_text)
        sheet.drawText(text)
        sheet.showPage()
    found = sheet.read()
    assert (
        headed(found) == [(None, STORY)] and "no text on page 2. If it is a scan" in found.problem
    )


def test_a_damaged_page_is_named_and_a_blank_one_is_not(sheet):
    for lines in ([], ["The bus is blue."], ["The ferry is red."]):
        sheet.write(lines)
        sheet.showPage()
    assert texts(sheet.read()) == ["The bus is blue.", "The ferry is red."]
    content = sheet.path.read_bytes()
    end = content.rindex(b"~>")
    found = read(sheet.path, content[: end - 70] + b"!" * 70 + content[end:])
    assert found.passages[0].text == "The bus is blue." and "damaged on page 3." in found.problem


def test_encrypted_and_overlong_files_are_refused(flowed, monkeypatch):
    assert "encrypted" in flowed(FERRY, encrypt="secret").problem
    assert texts(flowed(FERRY, encrypt="")) == [FERRY]
    monkeypatch.setattr(extraction, "PAGES", 1)
    assert "2 pages" in flowed(*[FERRY] * 30).problem


@pytest.mark.parametrize("is_shown", [True, False])
@pytest.mark.parametrize("is_form", [True, False])
def test_text_on_a_layer_is_read_only_if_the_layer_is_shown(sheet, is_shown, is_form):
    def dictionary(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    sheet.write(textwrap.wrap(FERRY))
    sheet.beginForm("draft") if is_form else sheet.addLiteral("/OC /draft BDC")
    sheet.write(textwrap.wrap(BUS), y=500)
    sheet.endForm() if is_form else sheet.addLiteral("EMC")
    if is_form:
        sheet.doForm("draft")
    pdf = pypdf.PdfWriter(clone_from=io.BytesIO(sheet.getpdfdata()))
    layer = pdf._add_object(dictionary(Type=NameObject("/OCG"), Name=TextStringObject("Draft")))
    resources = pdf.pages[0]["/Resources"]
    resources.update(dictionary(Properties=dictionary(draft=layer)))
    for form in resources.get("/XObject", {}).values():
        form.get_object().update(dictionary(OC=layer))
    view = dictionary(OFF=ArrayObject([] if is_shown else [layer]))
    pdf.root_object.update(dictionary(OCProperties=dictionary(OCGs=ArrayObject([layer]), D=view)))
    pdf.write(sheet.path)
    assert " ".join(texts(read(sheet.path))).split() == f"{FERRY} {BUS * is_shown}".split()
