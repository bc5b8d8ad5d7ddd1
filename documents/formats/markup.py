"""Finds the paragraphs, headings and table rows of HTML, which Markdown and Word become too."""

from collections.abc import Iterator
from dataclasses import replace

from selectolax.lexbor import LexborHTMLParser, LexborNode

from spanreader.documents.passages import Passage, table_row

_UNSEEN = "head, script, style, template, noscript, svg, nav, [hidden]"
_HEADINGS = {f"h{level}" for level in range(1, 7)}
_BLOCKS = _HEADINGS | set(
    "address article aside blockquote body caption dd details div dl dt fieldset figcaption figure "
    "footer form header hr li main ol p pre section summary table td th tr ul".split()
)
_WIDEST_CELL = 100  # columns


def html_paragraphs(html: str | bytes, numbered: bool = False) -> list[Passage]:
    """`numbered`: an element's `data-line` is its line in the source."""
    tree = LexborHTMLParser(html, encoding=True)
    for node in reversed(tree.css(_UNSEEN)):  # the inner ones first
        node.decompose()
    walk = _Walk(numbered)
    if tree.body:
        walk.visit(tree.body)
    walk.end_section("h1")
    return walk.paragraphs


class _Walk:
    def __init__(self, numbered: bool) -> None:
        self.numbered = numbered
        self.paragraphs: list[Passage] = []
        self.headings: dict[str, str] = {}
        self.pending: list[str] = []  # the text since the last edge of a block
        self.line: int | None = None
        self.bare_heading: str | None = None  # its tag, while no text has followed it

    def visit(self, node: LexborNode) -> None:
        tag = node.tag or ""
        if node.is_text_node or tag == "br":
            self.pending.append(node.text_content or " ")
            return
        if tag in _BLOCKS:
            self.end_paragraph()
            if tag in _HEADINGS:
                self.end_section(tag)
            self.move_to(node.child if tag == "pre" and node.child else node)
        if tag in _HEADINGS:
            above = {level: text for level, text in self.headings.items() if level < tag}
            self.headings = above | {tag: _words(node)}
            self.bare_heading = tag
        elif tag == "pre":
            self.add(Passage(node.text().strip()))
        elif tag == "table" and len(rows := _data_rows(node)) > 1:
            for caption in node.css("caption"):
                self.visit(caption)
            for row, passage in _row_passages(rows):
                self.move_to(row)
                self.add(passage)
        else:
            for child in node.iter(include_text=True):
                self.visit(child)
            if tag in _BLOCKS:
                self.end_paragraph()

    def move_to(self, node: LexborNode) -> None:
        if self.numbered and node.is_element_node:
            self.line = _number(node, "data-line") or self.line

    def end_paragraph(self) -> None:
        self.add(Passage(" ".join("".join(self.pending).split())))
        self.pending = []

    def end_section(self, next_heading: str) -> None:
        """A heading with nothing under it would be in no passage, so it becomes one."""
        if self.bare_heading and next_heading <= self.bare_heading:
            self.add(Passage(self.headings[self.bare_heading]))

    def add(self, passage: Passage) -> None:
        if passage.text:
            heading = " > ".join(filter(None, self.headings.values())) or None
            self.paragraphs.append(replace(passage, heading=heading, line=self.line))
            self.bare_heading = None


def _words(node: LexborNode) -> str:
    walk = _Walk(numbered=False)
    for child in node.iter(include_text=True):
        walk.visit(child)
    walk.end_paragraph()
    walk.end_section("h1")
    return " ".join(paragraph.text for paragraph in walk.paragraphs)


def _number(node: LexborNode, attribute: str) -> int:
    value = node.attributes.get(attribute) or ""
    return int(value) if value.isdecimal() else 0


def _data_rows(table: LexborNode) -> list[LexborNode]:
    """None of a table that only lays out the page."""
    return [] if table.css_first("td table, td :is(h1, h2, h3, h4)") else table.css("tr")


def _row_passages(rows: list[LexborNode]) -> Iterator[tuple[LexborNode, Passage]]:
    """Word marks no header, so the first row is one, unless each row starts with its own."""
    cells = _cells(rows)
    if [cell.tag for cell in rows[0].iter()] == ["th", "td"]:
        headers = []
    else:
        headers, cells, rows = cells[0], cells[1:], rows[1:]
    return zip(rows, (table_row(row, headers) for row in cells), strict=True)


def _cells(rows: list[LexborNode]) -> list[list[str]]:
    """A merged cell's text is repeated in each row and column that it covers."""
    grid: list[dict[int, str]] = [{} for _ in rows]
    for top, row in enumerate(rows):
        left = 0
        for cell in row.iter():
            while left in grid[top]:
                left += 1
            columns = range(left, left + min(_number(cell, "colspan") or 1, _WIDEST_CELL))
            text = _words(cell)
            for covered in grid[top : top + (_number(cell, "rowspan") or 1)]:
                covered.update(dict.fromkeys(columns, text))
    return [[row.get(left, "") for left in range(max(row, default=-1) + 1)] for row in grid]
