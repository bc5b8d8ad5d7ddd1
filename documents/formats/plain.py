"""Reads plain text, and finds its headings, lists and paragraphs from how it is typed.

Each passage keeps the length and the place that it has in the file, so that an answer's offsets
slice the file. The only change is that a line break within a paragraph becomes a space.
"""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from spanreader.documents.formats.text import LABEL, LIST_MARKER, decode, is_contents_label
from spanreader.documents.passages import Block, Document, Kind, cut_into_passages

_UNWRAPPED_LINE = 200  # Nobody wraps lines at this many characters, so each is a paragraph.
_LONGEST_TITLE = 80
_NUMBERED_LEVEL, _CAPITALS_LEVEL = 20, 10  # below underlined headings, which count from 1

_RULE = re.compile(r"([-=~^*#+_.\"'`\u2500\u2501\u2550])\1{2,}")
_SECTION_NUMBER = re.compile(
    r"(?:(?:Chapter|Part|Appendix|Section|Article)\s+\w+[.:]?|(\d+|[A-Z](?=\.\d))((?:\.\d+)*)\.?)\s+"
)
_PAGE_REFERENCE = re.compile(r"(?:(?:\. ?){4}|\s\s)\s?\d+$")
_COLUMNS_OR_CODE = re.compile(r"[^\s.:?!] {3,}\S|\S\t|^[|+$#>]\s|^[|+][-=]|[{}\\|]$|\);$")


class _Line(NamedTuple):
    text: str  # without the white space round it
    offset: int
    indent: int

    @property
    def end(self) -> int:
        return self.offset + len(self.text)

    @property
    def width(self) -> int:
        return self.indent + len(self.text)


def read(content: bytes) -> Document:
    text = decode(content)
    blocks = list(_blocks(text))
    pieces, position = [], 0
    for block in blocks:
        pieces += [text[position : block.offset], block.text]
        position = block.offset + len(block.text)
    passages, line, counted = [], 1, 0
    for passage in cut_into_passages(_without_contents(blocks), whole="".join(pieces)):
        line += text.count("\n", counted, passage.offset)
        counted = passage.offset
        breaks = re.finditer("\n", text[counted : counted + len(passage.text)])
        wraps = tuple(found.start() for found in breaks if passage.text[found.start()] == " ")
        passages.append(replace(passage, line=line, wraps=wraps))
    return Document(passages)


def _blocks(text: str) -> Iterator[Block]:
    groups = list(_groups_of_lines(text))
    underlines: dict[tuple[str, bool], int] = {}  # the level of each style, in the order of use
    has_hash_headings = bool(re.match(r"\s*# \w.*\n\n", text))
    next_step = None  # the number that would go on with a list in this section
    for number, lines in enumerate(groups):
        following = groups[number + 1][0] if number + 1 < len(groups) else None
        has_overline = len(lines) > 2 and _is_rule(lines[0]) and lines[0].text == lines[2].text
        lines = lines[has_overline:]
        title, level = lines[0], None
        if len(lines) > 1 and _underlines(lines[1], title):
            level = underlines.setdefault((lines[1].text[0], has_overline), len(underlines) + 1)
            lines = lines[1:]
        elif has_hash_headings and (hashes := re.match(r"(#{1,6}) +", title.text)):
            level = len(hashes[1])
            title = _Line(title.text[hashes.end() :], title.offset + hashes.end(), 0)
        elif len(lines) == 1 and following:
            is_next_step = title.text.startswith(f"{next_step}. ")
            level = None if is_next_step else _level_of_lone_line(title, following, number == 0)
        elif len(lines) > 1 and title.indent == 0 < lines[1].indent and _is_in_capitals(title.text):
            level = _CAPITALS_LEVEL  # as in a manual page
        if level is not None:
            yield Block(title.text, Kind.HEADING, level, offset=title.offset)
            lines, next_step = lines[1:], None
        for line in lines:
            if step := re.match(r"(\d{1,3})\. ", line.text):
                next_step = int(step[1]) + 1
        if not all(map(_is_rule, lines)):
            yield from _paragraphs(lines, text)


def _groups_of_lines(text: str) -> Iterator[list[_Line]]:
    group: list[_Line] = []
    for found in re.finditer(r"^([^\S\n]*+)(.*)", text, re.MULTILINE):
        if words := found[2].rstrip():
            group.append(_Line(words, found.start(2), len(found[1].expandtabs())))
        if group and (not words or len(words) > _UNWRAPPED_LINE):
            yield group
            group = []
    if group:
        yield group


def _is_rule(line: _Line) -> bool:
    return bool(_RULE.fullmatch(line.text))


def _underlines(rule: _Line, title: _Line) -> bool:
    """A rule under a table's header, or a fence under a sentence, makes no heading."""
    if not _is_rule(rule) or _is_rule(title) or re.search(r"\S {3}|\|", title.text):
        return False
    if title.text.endswith(".") and len(rule.text) != len(title.text):
        return False
    is_long_enough = len(rule.text) >= len(title.text) - 2 or rule.text[0] in "=-"
    return is_long_enough and len(title.text) <= 2 * _LONGEST_TITLE and rule.text != "```"


def _is_in_capitals(text: str) -> bool:
    return bool(re.fullmatch(r"[^\W\d_]{2}[^\d:.,=_]{1,60}", text)) and text.isupper()


def _level_of_lone_line(line: _Line, following: _Line, is_first: bool) -> int | None:
    text = line.text
    if len(text) > _LONGEST_TITLE or _COLUMNS_OR_CODE.search(text) or text[-1] in ",;:":
        return None
    if number := _SECTION_NUMBER.match(text):
        title = text[number.end() :]
        is_sentence = text.endswith(".") and len(title.split()) > 5
        # "2. Add the flour" is a list's item if the next item follows it at once.
        is_item = not number[2] and (line.indent > 3 or LIST_MARKER.match(following.text))
        if is_sentence or (number[1] and (is_item or not re.match(r"\d+\.|[A-Z]\.", text))):
            return None
        if title[:1].islower() and not number[2]:
            return None
        return _NUMBERED_LEVEL + ((number[2].count(".") + 1) if number[1] else 0)
    if text[-1] in ".!" or LABEL.match(text) or LIST_MARKER.match(text) or not text[0].isalpha():
        return None
    if is_first:
        is_title = len(text.split()) <= 8 and not re.search("[;=]", text)
        return 0 if is_title and not following.text[0].islower() else None
    is_set_as_title = _is_in_capitals(text) and (line.indent == 0 or " " in text)
    return _CAPITALS_LEVEL if is_set_as_title else None


def _paragraphs(lines: list[_Line], text: str) -> Iterator[Block]:
    """Cuts a group of lines at each list item, and unwraps the lines that were wrapped."""
    width = max(line.width for line in lines)
    are_labels = sum(bool(LABEL.match(line.text)) for line in lines) * 2 > len(lines)
    pieces, first = [lines[0].text], lines[0]
    for line, following in itertools.pairwise(lines):
        gap = text[line.end : following.offset]
        is_marked = LIST_MARKER.match(following.text) and (
            LIST_MARKER.match(first.text) or line.text[-1] in ":." or following.indent > line.indent
        )
        if is_marked or (are_labels and LABEL.match(following.text)):
            yield _block(pieces, first)
            pieces, first = [following.text], following
        else:
            is_wrapped = _is_wrapped(line, following, width)
            pieces += [gap.replace("\n", " ") if is_wrapped else gap, following.text]
    yield _block(pieces, first)


def _block(pieces: list[str], first: _Line) -> Block:
    kind = Kind.PARAGRAPH
    if LIST_MARKER.match(first.text) or (len(pieces) == 1 and LABEL.match(first.text)):
        kind = Kind.ITEM
    return Block("".join(pieces), kind, offset=first.offset)


def _is_wrapped(line: _Line, following: _Line, width: int) -> bool:
    """Whether the line ends because the next word did not fit, or at least within a sentence."""
    if any(_COLUMNS_OR_CODE.search(LIST_MARKER.sub("", x.text, 1)) for x in (line, following)):
        return False
    if _is_rule(line) or _is_rule(following):
        return False
    words = line.text.split()
    if len(words) < 3 and len(line.text) < 30:
        return False
    if line.width + len(following.text.split(maxsplit=1)[0]) >= max(0.8 * width, 50):
        return True
    is_prose = sum(word.rstrip(",").isalpha() for word in words) * 4 >= len(words) * 3
    return is_prose and following.indent <= line.indent + 4 and following.text[0].islower()


def _without_contents(blocks: list[Block]) -> list[Block]:
    """Leaves out runs of lines that only repeat the headings, with or without page numbers."""
    titles = {_title_key(x.text) for x in blocks if x.kind is Kind.HEADING} - {""}

    def count_entries(block: Block) -> int:
        if block.kind is Kind.HEADING:
            return 0
        lines = re.split(r"\n\s*|(?<=\S)\s++(?=\d+(?:\.\d+)+\.?\s)", block.text.lstrip("*- "))
        entries = sum(_title_key(line) in titles for line in lines)
        return entries if entries * 2 > len(lines) else 0

    kept: list[Block] = []
    for are_entries, group in itertools.groupby(blocks, lambda block: count_entries(block) > 0):
        run = list(group)
        if not are_entries or sum(map(count_entries, run)) < 3:
            kept += run
        elif kept and kept[-1].text.lower().endswith("contents:"):
            kept.pop()
    return [block for block in kept if not is_contents_label(block)]


def _title_key(text: str) -> str:
    if len(text) > 2 * _UNWRAPPED_LINE:
        return ""
    title = _SECTION_NUMBER.sub("", _PAGE_REFERENCE.sub("", text.lstrip("*- ")), 1)
    return re.sub(r"\W+", "", title).lower()
