"""Turns the paragraphs and tables of a Word document's parts into blocks."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from spanreader.documents.formats.tables import Cell, check_cell_count, table_blocks
from spanreader.documents.formats.text import (
    LEVEL,
    LOWERED,
    RAISED,
    spell_number,
    tidy,
    tidy_code,
    tidy_prose,
)
from spanreader.documents.formats.word.numbering import Numbering
from spanreader.documents.formats.word.package import Package, first_value, is_on, value
from spanreader.documents.passages import Block, Kind

_LEFT_OUT = {"del", "moveFrom", "Fallback", "rt", "pPr", "rPr", "sdtPr", "instrText", "delText"}
_CHARACTERS = {"tab": " ", "ptab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_SCRIPTS = {"superscript": RAISED, "subscript": LOWERED}
_PAGE_FIELD = re.compile(r"\s*(PAGE|NUMPAGES|SECTIONPAGES)\b")
_PAGE_MARK = "\ufdd3"  # stands for a page's number, which the file does not know
_PAGE_PHRASE = re.compile(rf"(?i)(page\s+)?{_PAGE_MARK}+(\s*(of|/)\s*{_PAGE_MARK}+)?")
_NAVIGATION_STYLE = re.compile(r"toc |contents |index \d|table of figures")
_CODE_STYLE = re.compile(r"\bcode\b|preformatted|verbatim")
# Word stores these signs as codes of the fonts Symbol and Wingdings.
_SYMBOLS = {
    "Symbol": dict(zip("abdmpDW£³±´°®»", "αβδμπΔΩ≤≥±×°→≈", strict=True)),  # noqa: RUF001
    "Wingdings": dict(zip("üûþý¨oà", "✓✗☑☒☐☐→", strict=True)),
}
# An equation is written on one line. The names are those of each element's children.
_EQUATIONS = {
    "f": "{num}/{den}",
    "sSup": "{e}^{sup}",
    "sSub": "{e}_{sub}",
    "sSubSup": "{e}_{sub}^{sup}",
    "rad": "{deg}√{e}",
    "func": "{fName} {e}",
    "limLow": "{e}_{lim} ",
}


@dataclass
class _Paragraph:
    """What is gathered on the way through one paragraph."""

    styles: list[Element]
    pieces: list[str] = field(default_factory=list)
    asides: list[Block] = field(default_factory=list)  # its notes and text boxes


class BodyReader:
    def __init__(self, package: Package) -> None:
        self._package = package
        self._numbering = Numbering(package)
        self._notes = {
            (note.tag, note.get("id")): note
            for part in package.parts("footnotes") + package.parts("endnotes")
            for note in part
        }
        self._note_counts = {"footnote": 0, "endnote": 0}
        self._fields: list[tuple[str, bool]] = []  # each open field's code, and if its result began
        self._has_light_text = False  # whether any text was not bold, since a cell began

    def blocks(self, parent: Element) -> Iterator[Block]:
        carried: list[str] = []  # the text before a deleted paragraph mark
        for element in _descendants(parent, "p", "tbl"):
            if element.tag == "tbl":
                yield from self._table(element)
                continue
            paragraph = _Paragraph(
                list(self._package.styles(value(element, "pPr/pStyle"))), carried
            )
            self._gather(element, paragraph)
            if value(element, "pPr/rPr/del") or value(element, "pPr/rPr/moveFrom"):
                carried = paragraph.pieces
            else:
                carried = []
                yield from self._paragraph(element, paragraph)
            yield from paragraph.asides
        if text := tidy_prose("".join(carried)):
            yield Block(text)

    def _paragraph(self, element: Element, paragraph: _Paragraph) -> Iterator[Block]:
        text = _PAGE_PHRASE.sub("", "".join(paragraph.pieces))
        sources = [element, *paragraph.styles]
        is_hidden = not text.strip() and is_on(first_value(sources, "pPr/rPr/vanish"))
        marker = "" if is_hidden else self._numbering.next_marker(sources)
        names = [(value(style, "name") or "").lower() for style in paragraph.styles] or [""]
        if not re.search(r"\w", text) and (
            _PAGE_MARK in "".join(paragraph.pieces) or not tidy(text)
        ):
            return
        if _NAVIGATION_STYLE.match(names[0]):
            return
        if (level := _heading_level(sources, names)) is not None:
            yield Block(tidy(f"{marker.strip('-')} {text}"), Kind.HEADING, level)
        elif marker:
            yield Block(f"{marker} {tidy_prose(text)}", Kind.ITEM)
        elif _CODE_STYLE.search(names[0]):
            yield Block(tidy_code(text), Kind.CODE)
        else:
            yield from (Block(tidy_prose(part)) for part in re.split(r"\n[^\S\n]*\n", text))

    def _gather(self, parent: Element, paragraph: _Paragraph) -> None:
        for element in _descendants(parent, "r", "oMath", "fldSimple"):
            if element.tag == "r":
                self._run(element, paragraph)
            elif element.tag == "oMath":
                paragraph.pieces.append(_equation(element))
            elif _PAGE_FIELD.match(element.get("instr", "")):
                paragraph.pieces.append(_PAGE_MARK)
            else:
                self._gather(element, paragraph)

    def _run(self, run: Element, paragraph: _Paragraph) -> None:
        sources = [run, *self._package.styles(value(run, "rPr/rStyle")), *paragraph.styles]
        is_withdrawn = any(
            is_on(first_value(sources, f"rPr/{name}")) for name in ("vanish", "strike", "dstrike")
        )
        for element in run:
            if element.tag in ("fldChar", "instrText"):
                paragraph.pieces.append(self._follow_field(element))
            elif (
                is_withdrawn
                or not all(has_result for _, has_result in self._fields)
                or (self._fields and _PAGE_FIELD.match(self._fields[-1][0]))
            ):
                continue
            elif element.tag == "t":
                script = _script(sources)
                text = (element.text or "").replace("\n", " ")
                paragraph.pieces.append(f"{script}{text}{LEVEL}" if script else text)
                is_bold = is_on(first_value(sources, "rPr/b"))
                self._has_light_text |= bool(text.strip()) and not is_bold
            elif element.tag in _CHARACTERS:
                paragraph.pieces.append(_CHARACTERS[element.tag])
            elif element.tag == "sym":
                code = chr(int(element.get("char", "20"), 16) & 0xFF)
                paragraph.pieces.append(_SYMBOLS.get(element.get("font", ""), {}).get(code, " "))
            elif element.tag in ("footnoteReference", "endnoteReference"):
                self._note(element, paragraph)
            elif element.tag == "ruby":
                self._gather(element, paragraph)
            else:
                for box in _descendants(element, "txbxContent"):
                    paragraph.asides += self.blocks(box)

    def _follow_field(self, element: Element) -> str:
        """A field is its code, and then its last result. Gives what a form's field shows."""
        step = element.get("fldCharType")
        if step == "begin":
            self._fields.append(("", False))
            if (box := element.find("ffData/checkBox")) is not None:
                return "[x]" if is_on(value(box, "checked") or value(box, "default")) else "[ ]"
            if entries := element.findall("ffData/ddList/listEntry"):
                return entries[int(value(element, "ffData/ddList/result") or 0)].get("val", "")
        elif self._fields:
            code, has_result = self._fields.pop()
            if step == "end":
                return _PAGE_MARK if _PAGE_FIELD.match(code) else ""
            self._fields.append((code + (element.text or ""), has_result or step == "separate"))
        return ""

    def _note(self, reference: Element, paragraph: _Paragraph) -> None:
        """A note follows the paragraph that refers to it, so that they share a heading."""
        kind = reference.tag.removesuffix("Reference")
        if (note := self._notes.pop((kind, reference.get("id")), None)) is None:
            return
        self._note_counts[kind] += 1
        style = "lowerRoman" if kind == "endnote" else "decimal"
        mark = f"[{spell_number(self._note_counts[kind], style)}]"
        paragraph.pieces.append(f" {mark}")
        text = " ".join(block.text for block in self.blocks(note))
        paragraph.asides.append(Block(tidy(f"{mark} {text}"), Kind.ITEM))

    def _table(self, table: Element) -> Iterator[Block]:
        rows = [row for row in _descendants(table, "tr") if not value(row, "trPr/del")]
        cells = [list(_descendants(row, "tc")) for row in rows]
        if all(len(each) < 2 for each in cells) or table.find(".//tbl") is not None:
            for element in itertools.chain(*cells):  # This table only lays out the page.
                yield from self.blocks(element)
            return
        grid: list[list[Cell]] = []
        count = 0
        for row_element, elements in zip(rows, cells, strict=True):
            row = [Cell()] * min(int(value(row_element, "trPr/gridBefore") or 0), 100)
            for element in elements:
                cell = self._cell(element, table, is_first=(not grid, not row))
                cell.is_header = is_on(value(row_element, "trPr/tblHeader"))
                if value(element, "tcPr/vMerge") in ("1", "continue") and grid:
                    cell = grid[-1][len(row)] if len(row) < len(grid[-1]) else cell
                elif value(element, "tcPr/hMerge") in ("1", "continue") and row:
                    cell = row[-1]
                width = int(value(element, "tcPr/gridSpan") or 1)
                check_cell_count(count := count + width)
                row += [cell] * width
            grid.append(row)
        yield from table_blocks(grid)

    def _cell(self, element: Element, table: Element, is_first: tuple[bool, bool]) -> Cell:
        """`is_first` says whether the cell is in the first row, and in the first column."""
        self._has_light_text = False
        text = tidy(" ".join(block.text for block in self.blocks(element)))
        is_bold = bool(text) and not self._has_light_text
        look = table.find("tblPr/tblLook")
        styles = list(self._package.styles(value(table, "tblPr/tblStyle")))
        parts = ("firstRow", "firstRow", 0x20), ("firstCol", "firstColumn", 0x80)
        for applies, (part, switch, bit) in zip(is_first, parts, strict=True):
            if applies and look is not None:
                is_used = is_on(look.get(switch)) or int(look.get("val", "0"), 16) & bit
                is_bold_in_style = is_on(first_value(styles, f"tblStylePr[@type='{part}']/rPr/b"))
                is_bold |= bool(is_used) and is_bold_in_style
        return Cell(text, is_bold=is_bold)


def _descendants(parent: Element, *tags: str) -> Iterator[Element]:
    """The outermost elements with these tags, through wrappers such as links and insertions."""
    for child in parent:
        if child.tag in tags:
            yield child
        elif child.tag not in _LEFT_OUT and not is_on(value(child, "sdtPr/showingPlcHdr")):
            yield from _descendants(child, *tags)


def _script(run_and_styles: list[Element]) -> str | None:
    """Some programs write a superscript as smaller text that is moved up, in half points."""
    run = run_and_styles[0]
    if (shift := value(run, "rPr/position") or "").isdigit() and int(shift) >= 4:
        is_short = len(run.findtext("t", "")) <= 4
        return RAISED if is_short and value(run, "rPr/sz") else None
    return _SCRIPTS.get(first_value(run_and_styles, "rPr/vertAlign") or "")


def _heading_level(paragraph_and_styles: list[Element], style_names: list[str]) -> int | None:
    if style_names[0] == "title":
        return 0
    outline_level = first_value(paragraph_and_styles, "pPr/outlineLvl")
    if outline_level is not None:
        return int(outline_level) + 1 if int(outline_level) < 9 else None
    named = re.fullmatch(r"heading (\d)", style_names[0])
    return int(named[1]) if named else None


def _equation(element: Element) -> str:
    if element.tag == "t":
        return element.text or ""
    if element.tag in _LEFT_OUT:
        return ""
    texts = [(child.tag, _equation(child)) for child in element]
    operands = [text for tag, text in texts if tag in ("e", "mr")]
    parts = dict.fromkeys(["num", "den", "e", "sup", "sub", "deg", "fName", "lim"], "")
    parts |= {tag: x if re.fullmatch(r"[\w.]*|\([^()]*\)", x) else f"({x})" for tag, x in texts}
    if element.tag in _EQUATIONS:
        return _EQUATIONS[element.tag].format(**parts)
    if element.tag == "d":
        opening, closing = value(element, "dPr/begChr"), value(element, "dPr/endChr")
        inside = (value(element, "dPr/sepChr") or ", ").join(operands)
        return f"{'(' if opening is None else opening}{inside}{')' if closing is None else closing}"
    if element.tag == "nary":
        limits = "".join(sign + parts[x] for sign, x in (("_", "sub"), ("^", "sup")) if parts[x])
        return f"{value(element, 'naryPr/chr') or '∫'}{limits} {parts['e']}"
    if element.tag in ("m", "mr", "eqArr"):
        return (", " if element.tag == "mr" else "; ").join(operands)
    return "".join(text for _, text in texts)
