"""Joins lines into paragraphs, and the parts of a table into one, across columns and pages."""

import itertools
import re
from collections import Counter, defaultdict
from dataclasses import replace

from spanreader.documents.formats.pdf.extraction import Bookmark
from spanreader.documents.formats.pdf.headings import Headings
from spanreader.documents.formats.pdf.hyphens import LineJoiner
from spanreader.documents.formats.pdf.layout import Line, Table, TableCell
from spanreader.documents.formats.tables import Cell, table_blocks
from spanreader.documents.formats.text import LABEL, LEVEL, LIST_MARKER, RAISED
from spanreader.documents.passages import Block, Kind

Paragraph = list[Line]

_SENTENCE_END = re.compile(f"[.!?:。][\"'\u201d\u2019)\\]]*(?:{RAISED}[^{LEVEL}]*{LEVEL})?$")
_OPEN_END = re.compile(r"(?:\w[-\xad\u2013]|[a-z],| (?:the|a|an|of|to|and|or|in|by|for))$")
_CHAPTER = re.compile(r"(?i)(?:chapter|part|appendix) \w{1,9}")
_FLOAT_CAPTION = re.compile(r"(?:Table|Figure|Fig\.) [A-Z\d][\d.]*[.:]")
_LEADER = re.compile(r" ?(?:[.·…_] ?){6,}")
_MOST_ASIDES = 12  # footnotes, tables and captions that may interrupt a sentence


def blocks_of(flow: list[Line | Table], outline: list[Bookmark]) -> list[Block]:
    lines = [part for part in flow if isinstance(part, Line)]
    cells = [cell for x in flow if isinstance(x, Table) for row in x.grid for cell in row]
    in_tables = [line for cell in dict.fromkeys(cells) for line in cell.lines]
    joiner = LineJoiner(line.text for line in lines + in_tables)
    setting = _Typesetting(lines, outline)
    parts = setting.join(flow)
    captions = _table_captions(parts)
    blocks: list[Block] = []
    for index, (previous, part) in enumerate(itertools.pairwise([None, *parts])):
        if isinstance(part, Table):
            caption = joiner.pieces([line.text for line in captions.get(index, [])])
            blocks += _table_blocks(part, "".join(caption), joiner)
        elif part and part is not captions.get(index - 1) and part is not captions.get(index + 1):
            block = setting.block(part, joiner)
            last = blocks[-1] if blocks and isinstance(previous, list) else None
            if last and block.kind is Kind.HEADING and _CHAPTER.fullmatch(last.text):
                block = replace(block, text=f"{blocks.pop().text} {block.text}")
            elif last and isinstance(previous, list) and _defines(previous, last, part, block):
                text = f"{blocks.pop().text.rstrip(':')}: {block.text}"
                block = replace(block, text=text, kind=Kind.ITEM)
            blocks.append(block)
    return blocks


def _defines(term: Paragraph, term_block: Block, meaning: Paragraph, block: Block) -> bool:
    """Manuals set an option or a term on a line of its own, and indent its meaning under it."""
    last, first = term[-1], meaning[0]
    if block.kind is not Kind.PARAGRAPH or term_block.kind not in (Kind.PARAGRAPH, Kind.CODE):
        return False
    return (
        len(term) <= (3 if term_block.kind is Kind.CODE else 1)
        and (last.words[0].is_bold or last.words[0].is_monospaced or last.text.count(" ") < 3)
        and not last.text.endswith(".")
        and _is_below(last, first)
        and first.baseline - last.baseline < 2.3 * first.size
        and all(line.left > last.left + first.size for line in meaning)
    )


class _Typesetting:
    """How this document is set: the size of its body text, and how far apart its lines are."""

    def __init__(self, lines: list[Line], outline: list[Bookmark]) -> None:
        sizes: Counter[float] = Counter()
        for line in lines:
            sizes[line.size] += len(line.text)
        self._body_size = max(sizes, key=lambda size: sizes[size], default=0)
        monospaced = sum(len(line.text) for line in lines if line.is_monospaced)
        self._is_typewritten = monospaced > 0.9 * sizes.total()
        steps: dict[float, Counter[float]] = defaultdict(Counter)
        for line, following in itertools.pairwise(lines):
            step = round(following.baseline - line.baseline, 1)
            if (
                0 < step < 3.2 * line.size
                and _goes_on(line, following)
                and _is_full(line, following)
            ):
                steps[line.size][step] += 1
        self._steps = {size: counts.most_common(1)[0][0] for size, counts in steps.items()}
        self._headings = Headings(outline, lines, self._body_size)

    def join(self, flow: list[Line | Table]) -> list[Paragraph | Table]:
        parts: list[Paragraph | Table] = []
        current: Paragraph | None = None
        for part in flow:
            if isinstance(part, Table):
                if earlier := self._table_to_continue(parts, part):
                    earlier.grid += part.grid
                    earlier.page = part.page
                else:
                    parts.append(part)
                current = None
                continue
            if current and _is_below(current[-1], part):
                current = current if self._continues(current, part) else None
                current = current or self._after_float(parts, part)
            else:
                current = self._interrupted_paragraph(parts, part)
            if current:
                current.append(part)
            else:
                parts.append(current := [part])
        return parts

    def block(self, lines: Paragraph, joiner: LineJoiner) -> Block:
        page = lines[0].page
        if self._is_code(lines[0]) and all(map(self._is_code, lines)):
            return Block("\n".join(line.text for line in lines), Kind.CODE, page=page)
        pieces = joiner.pieces([_labelled(line) for line in lines])
        text = "".join(pieces)
        if (level := self._headings.level(text, lines)) is not None:
            return Block(text, Kind.HEADING, level, page)
        starts = itertools.accumulate(map(len, pieces))
        turns = [
            start
            for start, (line, following) in zip(starts, itertools.pairwise(lines), strict=False)
            for _ in range(following.page - line.page)
        ]
        is_item = LIST_MARKER.match(text) or (len(lines) == 1 and LABEL.match(text))
        kind = Kind.ITEM if is_item else Kind.PARAGRAPH
        return Block(re.sub("^• ", "- ", text), kind, page=page, page_turns=turns)

    def _is_code(self, line: Line) -> bool:
        return line.is_monospaced and not self._is_typewritten

    def _continues(self, paragraph: Paragraph, line: Line) -> bool:
        """Whether a line belongs to the paragraph just above it."""
        last, size = paragraph[-1], line.size
        step = line.baseline - last.baseline
        is_full, has_ended = _is_full(last, line), _has_ended(last)
        if self._is_code(line) and self._is_code(paragraph[0]):
            return step < 2.6 * size
        is_close = step < self._steps.get(size, 1.3 * size) + 0.18 * size
        if self._is_code(line) or (self._is_code(last) and len(paragraph) == 1):
            return is_close and is_full and not has_ended  # A long name fills a line of prose.
        if abs(size - last.size) > 0.11 * size or self._begins_item(paragraph, line):
            return False
        if size > 1.14 * self._body_size and not has_ended and line.is_bold == last.is_bold:
            return step < 1.5 * size and not re.match(r"\d+\.\d", line.text)  # a long heading
        if last.is_bold != line.is_bold and not (is_full and not has_ended):
            return False
        if len(paragraph) == 1 and not is_full and self._headings.is_bookmarked(last):
            return False
        is_indented = line.left > last.left + 0.6 * size
        if is_indented and not is_full and len(paragraph) == 1:
            return False  # This line gives the meaning of a term.
        if _goes_on(last, line):
            is_long = last.text.count(" ") >= (2 if last.text.endswith("-") else 4)
            is_long &= abs(line.left - last.left) < 4 * size
            return (is_full and step < 2.7 * size and (is_close or is_long)) or (
                is_close and is_long
            )
        if has_ended and is_indented and len(paragraph) > 1:
            return False
        if _LEADER.search(last.text):
            return False
        if LABEL.match(line.text) and LABEL.match(paragraph[0].text) and len(paragraph) == 1:
            return False
        return is_close and is_full

    def _begins_item(self, paragraph: Paragraph, line: Line) -> bool:
        if line.text.startswith(("• ", RAISED)):
            return True
        if not LIST_MARKER.match(line.text):
            return False
        # A wrapped line may begin with a dash or a number by chance.
        is_in_list = LIST_MARKER.match(paragraph[0].text) and line.left < paragraph[0].left + 2
        return bool(is_in_list) or _has_ended(paragraph[-1]) or not _is_full(paragraph[-1], line)

    def _interrupted_paragraph(
        self, parts: list[Paragraph | Table], line: Line
    ) -> Paragraph | None:
        """The paragraph whose sentence goes on in this line, after a column's or a page's end."""
        for part in parts[: -_MOST_ASIDES - 1 : -1]:
            if isinstance(part, Table) or self._is_aside(part, line):
                continue
            last = part[-1]
            if self._is_code(last) or self._is_code(line) or self._begins_item(part, line):
                return None
            is_alike = (
                abs(last.size - line.size) < 0.11 * line.size and last.is_bold == line.is_bold
            )
            if not is_alike or _has_ended(last) or line.page > last.page + 1:
                return None
            if _goes_on(last, line):
                return part if _is_full(last, line) or last.text.count(" ") >= 4 else None
            is_wrapped = _is_full(last, line) and not self._headings.is_bookmarked(line)
            return part if is_wrapped and last.text.count(" ") >= 3 else None
        return None

    def _after_float(self, parts: list[Paragraph | Table], line: Line) -> Paragraph | None:
        """A sentence from the last page may go on under a figure's or a table's caption."""
        if isinstance(last := parts[-1], list) and _FLOAT_CAPTION.match(last[0].text):
            return self._interrupted_paragraph(parts, line) if line.text[:1].islower() else None
        return None

    def _is_aside(self, paragraph: Paragraph, line: Line) -> bool:
        first = paragraph[0]
        is_note = first.size < 0.95 * line.size and line.size < 1.05 * self._body_size
        return is_note or first.text.startswith(RAISED) or bool(_FLOAT_CAPTION.match(first.text))

    def _table_to_continue(self, parts: list[Paragraph | Table], table: Table) -> Table | None:
        for part in parts[: -_MOST_ASIDES - 1 : -1]:
            if isinstance(part, Table):
                is_alike = len(part.grid[0]) == len(table.grid[0])
                is_next = table.page == part.page + 1 or (
                    table.page == part.page and table.box.left > part.box.right
                )
                return part if is_alike and is_next else None
            is_footnote = part[0].size < 0.95 * self._body_size and part[0].page < table.page
            if not (is_footnote or re.search(r"(?i)\bcontinued\b|cont'd", part[0].text)):
                return None
        return None


def _labelled(line: Line) -> str:
    """Puts a colon for the dots between a label and its value, or for the gap after a term."""
    first = line.spans[0]
    is_term = (first.is_bold or first.is_monospaced) and len(line.spans) == 2
    if is_term and not line.is_bold and not LIST_MARKER.match(f"{first.text} x"):
        return f"{first.text.rstrip(':')}: {line.spans[1].text}"
    return _LEADER.sub(": ", line.text).replace(":: ", ": ")


def _is_below(last: Line, line: Line) -> bool:
    return (last.page, last.column) == (line.page, line.column) and last.baseline < line.baseline


def _has_ended(line: Line) -> bool:
    return bool(_SENTENCE_END.search(line.text[-20:]))


def _goes_on(line: Line, following: Line) -> bool:
    """Whether the words themselves show that a sentence runs from one line into the next."""
    if _OPEN_END.search(line.text[-12:]):
        return True
    return following.text[:1].islower() and not _has_ended(line)


def _is_full(line: Line, following: Line) -> bool:
    """Whether the next line's first word would not have fitted on this line."""
    word, width = following.words[0], line.column.right - line.column.left
    room = line.column.right - line.right
    return width > 8 * line.size and room < word.right - word.left + line.size + 0.08 * width


def _table_captions(parts: list[Paragraph | Table]) -> dict[int, Paragraph]:
    """Each table's caption, by the table's index. A document has them all above, or all below."""

    def captions_at(step: int) -> dict[int, Paragraph]:
        return {
            index - step: part
            for index, part in enumerate(parts)
            if isinstance(part, list) and len(part) < 3 and _FLOAT_CAPTION.match(part[0].text)
            if part[0].text.startswith("Table") and 0 <= index - step < len(parts)
            if isinstance(parts[index - step], Table)
        }

    return max(captions_at(-1), captions_at(1), key=len)


def _table_blocks(table: Table, caption: str, joiner: LineJoiner) -> list[Block]:
    def converted(cell: TableCell) -> Cell:
        if not cell.lines:
            return Cell()
        text = "".join(joiner.pieces([_LEADER.sub(" ", line.text).strip() for line in cell.lines]))
        is_bold = all(line.is_bold for line in cell.lines)
        return Cell(text, cell.is_header, is_bold, page=cell.lines[0].page)

    cells = {cell: converted(cell) for cell in {x for row in table.grid for x in row}}
    return table_blocks([[cells[cell] for cell in row] for row in table.grid], caption)
