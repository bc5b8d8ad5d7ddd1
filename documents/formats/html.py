"""Reads HTML as a browser shows it, without the navigation round the text."""

import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from selectolax.lexbor import LexborHTMLParser, LexborNode
from w3lib.encoding import html_to_unicode

from spanreader.documents.formats.css import NO_SHEETS, StyleSheets, hidden_and_bold
from spanreader.documents.formats.tables import Cell, check_cell_count, table_blocks
from spanreader.documents.formats.text import (
    LEVEL,
    LOWERED,
    RAISED,
    is_contents_label,
    passages_of,
    spell_number,
    tidy,
    tidy_code,
    tidy_prose,
)
from spanreader.documents.passages import Block, Document, Kind

_UNSEEN = """
    script, style, title, template, noscript, noframes, iframe, svg, datalist, rp, annotation,
    del, s, strike, dialog:not([open]), option:not([selected]), [hidden]:not([hidden=until-found])
"""
_NAVIGATION = """
    nav, [role=navigation], [role=search], [role=doc-toc], div.toc, ul.toc, div#toc, .navheader,
    .navfooter, .nav-panel, .navbar, .breadcrumb, .breadcrumbs, .headerlink, .copiable-anchor,
    .copiable-link, div.header:has(> p > a[rel=up]), [role=doc-backlink], .footnote-back,
    table.nav, table[summary^=Navigation], table:has(> * > tr > td > a.summary-letter)
"""
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_BLOCKS = set(
    "address article aside blockquote body caption center dd details div dl dt fieldset figcaption "
    "figure footer form h1 h2 h3 h4 h5 h6 header hr legend li main menu ol p pre section summary "
    "table td th tr ul".split()
)
_NUMBER_STYLES = {"a": "lowerLetter", "A": "upperLetter", "i": "lowerRoman", "I": "upperRoman"}
_SCRIPTS = {"sup": RAISED, "sub": LOWERED}
_WIDEST_CELL = 100  # columns
_SHORTEST_CONTENTS = 3  # This many links to sections in a row are a table of contents.
_LONGEST_TERM = 200


def read(content: bytes, sheets: StyleSheets = NO_SHEETS) -> Document:
    _, html = html_to_unicode(None, content)
    passages = passages_of(html_blocks(html, sheets=sheets))
    is_garbled = "\ufffd".encode() not in content and any("\ufffd" in x.text for x in passages)
    problem = "Some letters are not in its declared encoding. Save it again as UTF-8."
    return Document(passages, problem if is_garbled else None)


def html_blocks(html: str, has_lines: bool = False, sheets: StyleSheets = NO_SHEETS) -> list[Block]:
    """`has_lines` says that each element's `data-line` is its line in a Markdown source."""
    tree = LexborHTMLParser(html)
    if tree.body is None:
        return []
    hidden, bold = hidden_and_bold(tree, sheets)
    hidden |= {node.mem_id for node in tree.css(f"{_UNSEEN}, {_NAVIGATION}")}
    bold |= {node.mem_id for node in tree.css("b, strong")}
    walk = _Walk(hidden, bold, has_lines)
    walk.read_children(tree.body)
    blocks = []
    for are_links, group in itertools.groupby(walk.blocks, lambda pair: pair[1]):
        run = [block for block, _ in group]
        if not (are_links and len(run) >= _SHORTEST_CONTENTS):
            blocks += run
    return [block for block in blocks if not is_contents_label(block)]


class _Walk:
    """Goes through elements in order. It keeps its own stack, as unclosed tags nest deeply."""

    def __init__(self, hidden: set[int], bold: set[int], has_lines: bool = False) -> None:
        self.hidden, self.bold, self.has_lines = hidden, bold, has_lines
        self.blocks: list[tuple[Block, bool]] = []  # with whether it is only a link to a section
        self.has_light_text = False  # whether any text was not bold
        self._pieces: list[str] = []  # the text since the last edge of a block
        self._has_own_words = False  # whether any of those pieces is outside a link to a section
        self._cells_are_links = False  # as in an index that is set as a table
        self._marker = ""  # of a list's item, until its first text comes
        self._term: Block | None = None  # of a definition list, until its definition comes
        self._lists: list[Iterator[str]] = []  # the markers of each open list
        self._open = {"bold": 0, "link": 0, "pre": 0, "heading": 0}
        self._line: int | None = None

    def read_children(self, root: LexborNode) -> None:
        stack: list[LexborNode | Callable[[], object]] = []
        stack += [*root.iter(include_text=True)][::-1]
        while stack:
            node = stack.pop()
            if not isinstance(node, LexborNode):
                node()
            elif node.is_text_node:
                self._add_text(node.text_content or "")
            elif node.is_element_node and node.mem_id not in self.hidden:
                if node.tag == "table" and (rows := self._data_rows(node)):
                    self._add_table(node, rows)
                else:
                    stack += self._enter(node)
                    stack += [*node.iter(include_text=True)][::-1]
        self._end_block()
        self._release_term()

    def _add_text(self, text: str) -> None:
        if re.search(r"\w", text):
            self.has_light_text |= not self._open["bold"]
            self._has_own_words |= not self._open["link"] and bool(re.search(r"[^\W\d]", text))
        self._pieces.append(text if self._open["pre"] else text.replace("\n", " "))

    def _enter(self, node: LexborNode) -> list[Callable[[], object]]:
        """Gives what must be done on leaving the element, the last thing first."""
        tag, attributes = node.tag or "", node.attributes
        leave: list[Callable[[], object]] = []
        if node.mem_id in self.bold:
            leave.append(self._count_open("bold"))
        if tag in _BLOCKS and not (self._open["pre"] or self._open["heading"]):
            self._end_block()
            leave += self._enter_block(node)
        elif tag == "br" or tag in _BLOCKS:
            self._pieces.append("\n")
        elif tag == "a" and _leads_to_section(node):
            leave.append(self._count_open("link"))
        elif tag in _SCRIPTS or (node.prev and node.parent and node.parent.tag == "msup"):
            is_bare = tag == "sup" and _is_bare_link_to_note(node)
            self._pieces.append(_SCRIPTS.get(tag, RAISED) + "[" * is_bare)
            leave.append(lambda: self._pieces.append("]" * is_bare + LEVEL))
        elif tag == "input" and attributes.get("type") in ("checkbox", "radio"):
            self._add_text("[x] " if "checked" in attributes else "[ ] ")
        elif tag == "input" and attributes.get("type") in (None, "text", "number", "date", "email"):
            self._add_text(f" {attributes.get('value') or ''} ")
        elif tag in ("button", "option", "label"):
            self._pieces.append(" ")
            leave.append(lambda: self._pieces.append(" "))
        if self.has_lines and tag != "a":
            self._line = _number(node, "data-line") or self._line
        return leave

    def _enter_block(self, node: LexborNode) -> list[Callable[[], object]]:
        tag = node.tag
        if tag in _HEADINGS:
            self._marker = ""
            return [
                lambda: self._end_block(Kind.HEADING, _HEADINGS[tag]),
                self._count_open("heading"),
            ]
        if tag == "pre":
            return [lambda: self._end_block(Kind.CODE), self._count_open("pre")]
        if tag == "dt":
            return [self._end_term]
        if tag == "dl":
            return [self._release_term, self._end_block]
        if tag in ("ul", "ol", "menu"):
            self._lists.append(_markers(node))
            return [self._lists.pop, self._end_block]
        if tag == "li":
            if (value := _number(node, "value")) and self._lists and node.parent:
                self._lists[-1] = _markers(node.parent, value)
            self._marker = next(self._lists[-1]) if self._lists else "-"
        elif self.has_lines and (marker := node.attributes.get("data-marker")):
            self._marker = marker
        else:
            return [self._end_block]
        return [lambda: setattr(self, "_marker", ""), self._end_block]

    def _count_open(self, name: str) -> Callable[[], None]:
        def close() -> None:
            self._open[name] -= 1

        self._open[name] += 1
        return close

    def _end_block(self, kind: Kind = Kind.PARAGRAPH, level: int = 0) -> None:
        if not self._pieces:
            return
        raw, is_link = "".join(self._pieces), not self._has_own_words
        self._pieces, self._has_own_words = [], False
        if kind is Kind.PARAGRAPH:  # Two line breaks in a row stand for a new paragraph.
            texts = [tidy_prose(part) for part in re.split(r"\n[^\S\n]*\n", raw)]
        else:
            texts = [tidy_code(raw) if kind is Kind.CODE else tidy(raw)]
        for text in filter(None, texts):
            block = Block(text, kind, level, line=self._line)
            if kind is Kind.PARAGRAPH and self._term:
                joint = " " if self._term.text[-1] in ":?." else ": "
                block = replace(self._term, text=self._term.text + joint + text)
                self._term = None
            elif kind is Kind.PARAGRAPH and self._marker:
                block = replace(block, text=f"{self._marker} {text}", kind=Kind.ITEM)
            self._release_term()
            self._marker = ""
            is_entry = is_link and kind is Kind.PARAGRAPH and bool(re.search(r"[^\W\d]", text))
            self.blocks.append((block, is_entry))

    def _end_term(self) -> None:
        text = tidy("".join(self._pieces))
        is_link = not self._has_own_words and re.search(r"[^\W\d]", text)
        if is_link or len(text) > _LONGEST_TERM:
            self._release_term()
            self._end_block()
        elif text:
            if self._term and len(self._term.text) > _LONGEST_TERM:
                self._release_term()
            text = f"{self._term.text}, {text}" if self._term else text
            self._term = Block(text, Kind.ITEM, line=self._line)
            self._pieces, self._has_own_words = [], False

    def _release_term(self) -> None:
        if self._term:
            self.blocks.append((self._term, False))
            self._term = None

    def _data_rows(self, table: LexborNode) -> list[LexborNode]:
        """The table's own rows, or none if it only lays out the page."""
        parts = [x for x in table.iter() if x.tag != "caption" and x.mem_id not in self.hidden]
        parts.sort(key=lambda part: {"thead": 0, "tfoot": 2}.get(part.tag or "", 1))
        rows = [x for part in parts for x in part.iter() if x.mem_id not in self.hidden]
        if table.attributes.get("role") == "presentation" or self._open["pre"]:
            return []
        if all(len(list(row.iter())) < 2 for row in rows):
            return []
        has_header = any(cell.tag == "th" for cell in rows[0].iter())
        for node in itertools.islice(table.traverse(), 1, None):
            # A table with headers may hold small tables, as long as those hold none.
            if node.tag == "table" and (not has_header or len(node.css("table")) > 1):
                return []
            if node.tag in ("h1", "h2", "h3", "h4", "pre") and not has_header:
                return []
        return rows

    def _add_table(self, table: LexborNode, rows: list[LexborNode]) -> None:
        self._end_block()
        self._release_term()
        caption = " ".join(self._cell(x, None).text for x in table.iter() if x.tag == "caption")
        self._cells_are_links = table.css_first("td a") is not None
        blocks = table_blocks(self._grid(rows), caption)
        self.blocks += [(block, self._cells_are_links) for block in blocks]
        self.has_light_text = True

    def _grid(self, rows: list[LexborNode]) -> list[list[Cell]]:
        grid: list[dict[int, Cell]] = [{} for _ in rows]
        count = 0
        for top, row in enumerate(rows):
            left, line = 0, _number(row, "data-line") if self.has_lines else 0
            for node in row.iter():
                if node.tag not in ("td", "th") or node.mem_id in self.hidden:
                    continue
                while left in grid[top]:
                    left += 1
                cell = self._cell(node, line or self._line)
                cell.is_header = node.tag == "th" or bool(row.parent and row.parent.tag == "thead")
                cell.is_bold |= row.mem_id in self.bold
                columns = range(left, left + min(_number(node, "colspan") or 1, _WIDEST_CELL))
                height = len(rows) if node.attributes.get("rowspan") == "0" else 1
                for covered in grid[top : top + (_number(node, "rowspan") or height)]:
                    covered.update(dict.fromkeys(columns, cell))
                    check_cell_count(count := count + len(columns))
        return [[row.get(x) or Cell() for x in range(max(row, default=-1) + 1)] for row in grid]

    def _cell(self, node: LexborNode, line: int | None) -> Cell:
        walk = _Walk(self.hidden, self.bold)
        walk.read_children(node)
        text = tidy(" ".join(block.text for block, _ in walk.blocks))
        self._cells_are_links &= node.tag != "td" or all(
            is_link or not re.search(r"\w", block.text) for block, is_link in walk.blocks
        )
        if (
            not text
            and "rowspan" not in node.attributes
            and (picture := node.css_first("img[alt]"))
        ):
            text = tidy(picture.attributes["alt"] or "")
        is_bold = node.mem_id in self.bold or (
            not walk.has_light_text and any(map(str.isalnum, text))
        )
        return Cell(text, is_bold=is_bold and bool(walk.blocks), line=line)


def _is_bare_link_to_note(superscript: LexborNode) -> bool:
    """A raised link is a note's mark. It is bare if it has no brackets of its own."""
    for link, inner in (superscript.parent, superscript), (superscript.child, superscript.child):
        if link and inner and link.tag == "a" and "href" in link.attributes:
            return inner.text(deep=False).strip().isalnum()
    return False


def _leads_to_section(link: LexborNode) -> bool:
    target = link.attributes.get("href")
    if not target or "//" in target:
        return False
    return "#" in target or bool(re.match(r"\s*(Chapter )?(\d+|[A-Z]\.)[\d.]*\s", link.text()))


def _markers(list_node: LexborNode, start: int | None = None) -> Iterator[str]:
    if list_node.tag != "ol":
        return itertools.repeat("-")
    style = _NUMBER_STYLES.get(list_node.attributes.get("type") or "", "decimal")
    if "reversed" in list_node.attributes:
        numbers = itertools.count(
            start or _number(list_node, "start") or len([*list_node.iter()]), -1
        )
    else:
        numbers = itertools.count(start or _number(list_node, "start") or 1)
    return (f"{spell_number(number, style)}." for number in numbers)


def _number(node: LexborNode, attribute: str) -> int:
    value = (node.attributes.get(attribute) or "").strip()
    return int(value) if value.isdecimal() and len(value) < 10 else 0
