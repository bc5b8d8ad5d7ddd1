"""HTML, and through it the rules for tables and superscripts that all formats share."""

import pytest

from spanreader.documents.formats import tables
from spanreader.documents.formats.reading import read_folder
from tests.documents.formats.helpers import FERRY, ROWS, headed, read, texts


@pytest.fixture
def html(tmp_path):
    return lambda content: read(tmp_path / "a.html", content)


@pytest.mark.parametrize("declared", ["iso-8859-1", "windows-1252", "us-ascii", "none"])
def test_the_declared_encoding_is_read_as_a_browser_reads_it(html, declared):
    page = f"<meta charset={declared}><h1>Café <i>menu</i></h1>“Tea” is €3"
    assert headed(html(page.encode("cp1252"))) == [("Café menu", "“Tea” is €3")]


def test_letters_that_cannot_be_decoded_are_reported(html):
    assert "encoding" in html(b"<meta charset=utf-8><p>Caf\xe9 menu").problem


@pytest.mark.parametrize(
    "unseen",
    [
        "<span hidden>not</span>",
        "<span style='color: red; DISPLAY : none !important'>not</span>",
        "<span style='visibility: hidden'>not</span>",
        "<span style='text-decoration: underline line-through'>not</span>",
        "<style>/* */ .a, #b { display: none } i { display: inline }</style><i class=a>not</i>",
        "<del>not</del><s>not</s><strike>not</strike>",
        "<script>not</script><!-- not --><template>not</template>",
        "<a class=headerlink href='#x'>¶</a>",
    ],
)
def test_hidden_and_withdrawn_text_is_left_out(html, unseen):
    assert texts(html(f"<p>It is {unseen} <ins>open</ins>.")) == ["It is open."]


def test_text_that_another_rule_shows_or_only_printing_hides_is_read(html):
    style = ".tab.on { display: block } .tab { display: none } @media print { p { display: none } }"
    assert texts(html(f"<style>{style}</style><p class='tab on'>Open<p class=tab>Shut")) == ["Open"]


def test_navigation_and_contents_are_left_out(html):
    links = "".join(f"<li><a href='#s{n}'>Part {n}</a>" for n in range(3))
    assert texts(html(f"<nav>Home</nav><p>Contents<ul>{links}</ul><p>{FERRY}")) == [FERRY]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("10<sup>6</sup> cells", "10^6 cells"),
        ("3 x 10<sup>-4</sup> g and 2<sup>n+1</sup>", "3 x 10^-4 g and 2^(n+1)"),
        ("40 m<sup>2</sup> of H<sub>2</sub>O<p><sup>2</sup>Or so", "40 m^2 of H2O\n\n[2] Or so"),
        ("It is 45<sup>3</sup> now<p><sup>3</sup> Was 40", "It is 45 [3] now\n\n[3] Was 40"),
        ("256<sup>4</sup> hosts in 1999<sup>4</sup>", "256^4 hosts in 1999 [4]"),
        ("It seats 10<sup><a href='#n'>2</a></sup>.", "It seats 10 [2]."),
        ("the 21<sup>st</sup> fare<sup>*</sup>", "the 21st fare [*]"),
        ("Time&shy;ta&#8203;ble of&nbsp;o\ufb03ces", "Timetable of offices"),
        ("Un<b>sold</b><br>and &lt;3<br>Oslo", "Unsold and <3\nOslo"),
        (
            "<ol type=i start=3><li>Row<ul><li>hard</ul><li><p>Moor</ol>",
            "iii. Row\n- hard\niv. Moor",
        ),
        (
            "<dl><dt>-q<dt>--quiet<dd><p>Say less.<dt>-v<dd>More.",
            "-q, --quiet: Say less.\n-v: More.",
        ),
    ],
)
def test_words_and_numbers_keep_their_meaning(html, content, expected):
    assert texts(html(content)) == [expected]


def test_thousands_of_unclosed_tags(html):
    assert texts(html("<font><div>" * 3000 + FERRY)) == [FERRY]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("<tr><th>Port<th>Fare<tr><td>Bergen<td>40 euros<tr><td>Oslo<td>55 euros", ROWS),
        ("<tr><td>Port<td>Fare<tr><td>Bergen<td>40 euros<tr><td>Oslo<td>55 euros", ROWS),
        ("<tr><td><b>Port<td><b>Boat<tr><td><b>Ask<td>Tern", ["Port: Ask | Boat: Tern"]),
        ("<tr><th>Port<td>Oslo<tr><th>Fare<td>5", ["Port: Oslo\nFare: 5"]),
        (
            "<tr><td><b>Port<td>Oslo<tr><td><b>Fare<td>5<tr><td><b>Tax<td>1",
            ["Port: Oslo\nFare: 5\nTax: 1"],
        ),
        (
            "<tr><td>Port<td>Oslo<tr><td>Fare<td>5<tr><td>Boat<td>Tern",
            ["Port: Oslo\nFare: 5\nBoat: Tern"],
        ),
        ("<tr><td>A:<td>x<td>B:<td>y<tr><td>C:<td>z<td>D:<td>", ["A: x\nB: y\nC: z\nD:"]),
        ("<tr><td>Ask<td>5<td>6<tr><td>Oslo<td>7<td>8", ["Ask | 5 | 6", "Oslo | 7 | 8"]),
        ("<tr><td><td>2030<td>2031<tr><td>Ask<td>7<td>8", ["Ask | 2030: 7 | 2031: 8"]),
        (
            "<tr><td rowspan=2>Port<td colspan=2>May<tr><td>Day<td>Night<tr><td>Ask<td>5<td>6"
            "<tr><td>Oslo<td colspan=2>free",
            ["Port: Ask | May Day: 5 | May Night: 6", "Port: Oslo | May Day, May Night: free"],
        ),
        (
            "<tr><th colspan=3>Boats<tr><th>Port<th>Pier<th>At<tr><td colspan=3>North"
            "<tr><td rowspan=2>Ask<td>A<td>9:10<tr><td>B<td>",
            [
                "Boats | North | Port: Ask | Pier: A | At: 9:10",
                "Boats | North | Port: Ask | Pier: B",
            ],
        ),
        ("<tr><td>Menu<td>Top<tr><td><td><h1>Title</h1><p>Text", ["Menu\n\nTop", "Text"]),
    ],
)
def test_each_value_stands_with_its_own_header(html, rows, expected):
    assert texts(html(f"<table>{rows}</table>")) == expected


def test_a_caption_heads_only_its_rows(html):
    table = "<table><caption>Fares</caption><tr><th>Port<th>Fare<tr><td>Bergen<td>40 euros</table>"
    assert headed(html(f"<h1>Sea</h1>{table}{FERRY}")) == [("Sea > Fares", ROWS[0]), ("Sea", FERRY)]


def test_merged_cells_cannot_make_a_table_endless(html, monkeypatch):
    monkeypatch.setattr(tables, "MOST_CELLS", 10_000)
    rows = "<tr><td colspan=100 rowspan=0>a<td>b" * 1000
    assert "limit of 10,000 cells" in html(f"<table>{rows}").problem


@pytest.mark.parametrize(
    ("sheet", "is_hidden"),
    [
        (".old { display: none }", True),
        ('@import url("more/b.css");', True),
        ("@import 'more/b.css' print;", False),
        ('@import "my%20look.css";', False),
        ("@media screen { .old { text-decoration: line-through } }", True),
        ("@media print, (max-width: 600px) { .old { display: none } }", False),
        (".old { display: none } @media (min-width: 600px) { .old { display: inline } }", False),
        ("@import '../../outside.css'; @import 'link.css'; @import '//a/more/b.css';", False),
    ],
)
def test_a_linked_style_sheet_hides_text_as_in_a_browser(tmp_path, sheet, is_hidden):
    (styles := tmp_path / "site/styles/more").mkdir(parents=True)
    for hiding in (tmp_path / "outside.css", styles / "b.css"):
        hiding.write_text("\ufeff.old { display: none }")
    (styles.parent / "link.css").symlink_to(tmp_path / "outside.css")
    (styles.parent / "my look.css").write_text(sheet)
    (page := tmp_path / "site/a.html").write_text(
        "<link rel=Stylesheet href='styles/my%20look.css?v=2'><p>It is <i class=old>not</i> open."
    )
    for given in (page.parent, page):
        (passage,) = read_folder(given)
        assert passage.text == ("It is open." if is_hidden else "It is not open.")


@pytest.mark.parametrize(
    "selector", [r".md\:OLD", "b, p .é", "i:not(.new)", ":is(.a, i:not(.b))", "[id]"]
)
def test_a_rule_after_thousands_for_other_pages_still_hides(html, selector):
    others = "".join(f".other-{number} {{ display: none }}" for number in range(2500))
    style = f"<meta charset=utf-8><style>{others} {selector} {{ display: none }}</style>"
    assert texts(html(f"{style}<p>It is <i id=a class='md:OLD é'>not</i> open.")) == ["It is open."]


@pytest.mark.parametrize(
    ("style", "most", "limit"),
    [
        ("<link rel=stylesheet href={}.css>", 500, "500 style sheets"),
        ("<style>[id='{}'] {{ display: none }}</style>", 2000, "2,000 style rules"),
    ],
)
def test_a_page_with_more_styles_than_are_read_is_refused(html, style, most, limit):
    page = "".join(map(style.format, range(most))) + "<p>It is open."
    assert texts(html(page)) == ["It is open."]
    refused = html(style.format(most) + page)
    assert limit in refused.problem
    assert not refused.passages


def test_a_closed_tab_is_read(html):
    page = "<style>div { display: none }</style><div role=tabpanel>Open.</div><div>Shut.</div>"
    assert texts(html(page)) == ["Open."]
