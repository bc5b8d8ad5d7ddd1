"""Word files."""

import zipfile

import docx
import pytest
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from spanreader.documents.formats.word import package
from tests.documents.formats.helpers import FERRY, ROWS, TABLE, headed, read, texts

NAMESPACES = nsdecls("w", "m") + ' xmlns:mc="urn:compatibility"'


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def field(code, result):
    begin, separate, end = (
        f'<w:r><w:fldChar w:fldCharType="{step}"/></w:r>' for step in ("begin", "separate", "end")
    )
    return f"{begin}<w:r><w:instrText>{code}</w:instrText></w:r>{separate}{run(result)}{end}"


def element(tag, inside, attributes=""):
    return parse_xml(f"<{tag} {NAMESPACES} {attributes}>{inside}</{tag}>")


@pytest.fixture
def document():
    return docx.Document()


@pytest.fixture
def saved(document, tmp_path):
    """Adds paragraphs that are given as XML, and reads the document."""

    def save(*paragraphs):
        for inside in paragraphs:
            document.element.body.sectPr.addprevious(element("w:p", inside))
        document.save(tmp_path / "a.docx")
        return read(tmp_path / "a.docx")

    return save


def fill(table, rows):
    for row, values in zip(table.rows, rows, strict=True):
        for cell, value in zip(row.cells, values, strict=True):
            cell.text = value
    return table


def test_headings_lists_and_tables(document, saved):
    document.add_heading("Travel", 0)
    document.add_heading("By sea", 1)
    document.add_paragraph(FERRY)
    fill(document.add_table(3, 2), TABLE)
    for text, style in ("Coat", "List Bullet"), ("Pay", "List Number"), ("Board", "List Number"):
        document.add_paragraph(text, style)
    expected = [FERRY, *ROWS, "- Coat\n1. Pay\n2. Board"]
    assert headed(saved()) == [("Travel > By sea", text) for text in expected]


def test_merged_cells_and_a_header_that_only_the_tables_style_marks(document, saved):
    rows = [["Port", "Boat"], ["Ask", "Tern"], ["", "Gull"]]
    table = fill(document.add_table(3, 2, "Light Shading"), rows)
    table.cell(1, 0).merge(table.cell(2, 0))
    assert texts(saved()) == ["Port: Ask | Boat: Tern", "Port: Ask | Boat: Gull"]


RAISED = '<w:vertAlign w:val="superscript"/>'
MATH = "<m:r><m:t>{}</m:t></m:r>".format


@pytest.mark.parametrize(
    ("inside", "expected"),
    [
        (run("10") + run("1", RAISED) + run("2", RAISED), "10^12"),
        (run("10") + run("6", '<w:position w:val="8"/><w:sz w:val="19"/>'), "10^6"),
        (run("€45") + run("2", RAISED), "€45 [2]"),
        (run("six", "<w:vanish/>") + run("two", "<w:strike/>") + run("ten"), "ten"),
        (run("ten", '<w:strike w:val="0"/>'), "ten"),
        (run("six", '<w:rStyle w:val="Aside"/>') + run("ten"), "ten"),
        (f"<w:del>{run('six')}</w:del><w:ins>{run('ten')}</w:ins>", "ten"),
        (f"<w:moveFrom>{run('six')}</w:moveFrom><w:moveTo>{run('ten')}</w:moveTo>", "ten"),
        (f'<w:fldSimple w:instr="DATE">{run("2 May")}</w:fldSimple>', "2 May"),
        (field("REF total", "ten"), "ten"),
        (f"<w:sdt><w:sdtContent>{run('ten')}</w:sdtContent></w:sdt>", "ten"),
        (
            "<w:r><w:t>8</w:t><w:noBreakHyphen/><w:t>9</w:t>"
            '<w:sym w:font="Symbol" w:char="F0B0"/></w:r>',
            "8-9°",
        ),
        (
            f"<m:oMath><m:f><m:num>{MATH('a+1')}</m:num><m:den>{MATH(2)}</m:den></m:f>{MATH('=')}"
            f"<m:sSup><m:e>{MATH(10)}</m:e><m:sup>{MATH(3)}</m:sup></m:sSup></m:oMath>",
            "(a+1)/2=10^3",
        ),
    ],
    ids=lambda value: "" if "<" in value else value,
)
def test_a_sentence_reads_as_word_shows_it(document, saved, inside, expected):
    document.styles.add_style("Aside", docx.enum.style.WD_STYLE_TYPE.CHARACTER).font.hidden = True
    assert texts(saved(run("It is ") + inside + run(" now."))) == [f"It is {expected} now."]


def test_numbering_counts_as_word_does(document, saved):
    levels = "".join(
        f'<w:lvl w:ilvl="{level}"><w:start w:val="{start}"/><w:numFmt w:val="{style}"/>'
        f'<w:lvlText w:val="{text}"/></w:lvl>'
        for level, start, style, text in [
            (0, 3, "upperRoman", "Part %1"),
            (1, 1, "lowerLetter", "%1(%2)"),
        ]
    )
    scheme = '<w:abstractNumId w:val="90"/>'
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="9"/></w:lvlOverride>'
    document.part.numbering_part.element.extend(
        [
            element("w:abstractNum", levels, 'w:abstractNumId="90"'),
            element("w:num", scheme, 'w:numId="90"'),
            element("w:num", scheme + restart, 'w:numId="91"'),
        ]
    )
    items = [
        (90, 0, ""),
        (90, 1, ""),
        (90, 1, "<w:del/>"),
        (90, 1, ""),
        (90, 0, ""),
        (90, 1, ""),
        (91, 0, ""),
    ]
    paragraphs = [
        f'<w:pPr><w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="{number}"/></w:numPr>'
        f"<w:rPr>{deleted}</w:rPr></w:pPr>{'' if deleted else run('x')}"
        for number, level, deleted in items
    ]
    expected = "Part III x\nIII(a) x\nIII(b) x\nPart IV x\nIV(a) x\nPart IX x"
    assert texts(saved(*paragraphs)) == [expected]


def test_footnotes_text_boxes_headers_and_footers_are_read_once(document, saved):
    note = f'<w:footnote w:id="7"><w:p>{run("Tax is extra.")}</w:p></w:footnote>'
    notes = f"<w:footnotes {NAMESPACES}>{note}</w:footnotes>".encode()
    part = Part(PackURI("/word/footnotes.xml"), "application/xml", notes, document.part.package)
    document.part.relate_to(part, docx.opc.constants.RELATIONSHIP_TYPE.FOOTNOTES)
    section = document.sections[0]
    section.header.paragraphs[0].text = section.first_page_header.paragraphs[0].text = "Form K-4"
    numbers = run("Page ") + field("PAGE", "1") + run(" of ") + field("NUMPAGES", "2")
    section.footer._element.append(element("w:p", run("Valid until May ") + numbers))
    box = f"<w:txbxContent><w:p>{run('No dogs.')}</w:p></w:txbxContent>"
    boxes = f"<mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback>"
    found = saved(
        run("It costs 45") + '<w:r><w:footnoteReference w:id="7"/></w:r>',
        f"<w:r><mc:AlternateContent>{boxes}</mc:AlternateContent></w:r>",
    )
    assert headed(found) == [
        (None, "It costs 45 [1]\n\n[1] Tax is extra.\n\nNo dogs."),
        ("Page header", "Form K-4"),
        ("Page footer", "Valid until May"),
    ]


def test_the_limit_holds_for_the_unpacked_text(saved, tmp_path, monkeypatch):
    saved(run(FERRY * 5000))
    monkeypatch.setattr(package, "TEXT_BYTES", 1_000_000)
    assert zipfile.ZipFile(tmp_path / "a.docx").getinfo("word/document.xml").compress_size < 10_000
    assert "Unpacked" in read(tmp_path / "a.docx").problem
