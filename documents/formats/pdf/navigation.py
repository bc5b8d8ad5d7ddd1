"""Removes what only helps to find a page: running headers, page numbers, contents and indexes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from spanreader.documents.formats.pdf.layout import Line, Page
from spanreader.documents.formats.text import RAISED

_MARGIN = 0.2  # Running lines lie within this share of the page's height from its edge.
_MOST_RUNNING_LINES = 3  # at the top, and again at the bottom
_PAGE_NUMBER = re.compile(r"(?i)\W*(?:page\s+)?(?:\d{1,4}|[ivx]{1,6})(?:\s*(?:of|/)\s*\d+)?\W*")
_CONTENTS_TITLE = re.compile(
    r"(?i)(?:\w+ ){0,3}(?:contents|index|ind[ei]ces|list of (?:tables|figures|examples))"
)
_PAGE_REFERENCES = re.compile(r"(?<![\w.])(?:\d{1,4}|[ivx]{1,6})(?:[,\u2013-] ?\d{1,4})*$")
_LEADER = re.compile(r"(?:[.·…_] ?){4}")


def remove_running_lines(pages: list[Page]) -> None:
    """A height on the page holds running lines if most lines there recur on the pages nearby."""
    edge_lines: dict[int, list[tuple[Page, Line]]] = defaultdict(list)
    all_lines: Counter[int] = Counter()
    sizes: Counter[float] = Counter()
    for page in pages:
        for line in page.lines:
            all_lines[round(line.baseline - page.top)] += 1
            sizes[line.size] += len(line.text)
        for line in _lines_in_margins(page):
            edge_lines[round(line.baseline - page.top)].append((page, line))
    body_size = max(sizes, key=lambda size: sizes[size], default=0)
    running: set[Line] = set()
    for height, lines in edge_lines.items():
        near = [pair for y in (height - 1, height, height + 1) for pair in edge_lines.get(y, [])]
        seen = {(page.number, key) for page, line in near for key in _keys(line, page.number)}
        recurring = {
            line
            for page, line in lines
            for key in _keys(line, page.number)
            if any((page.number + step, key) in seen for step in (-2, -1, 1, 2))
        }
        if len(recurring) < 0.6 * all_lines[height] and len(recurring) < 0.3 * len(pages) + 1:
            recurring = set()
        elif len(recurring) >= 0.6 * all_lines[height]:
            recurring = {line for _, line in lines}
        running |= {line for line in recurring if line.size < 1.3 * body_size}
        running |= {
            line
            for page, line in lines
            if _PAGE_NUMBER.fullmatch(line.text) and line.size < 1.3 * body_size
            if line.text == str(page.number)
            or not 0.12 < (line.baseline - page.top) / (page.bottom - page.top) < 0.85
        }
    for page in pages:
        page.lines = [line for line in page.lines if line not in running]


def _lines_in_margins(page: Page) -> Iterator[Line]:
    """The outermost lines, if a gap sets them off from the body."""
    reach = _MARGIN * (page.bottom - page.top)
    for lines, edge in ((page.lines, page.top), (page.lines[::-1], page.bottom)):
        count = 0
        for number, line in enumerate(lines[:_MOST_RUNNING_LINES], start=1):
            if abs(line.baseline - edge) > reach:
                break
            following = lines[number] if number < len(lines) else None
            if following and _is_table_row(line, following):
                break
            if not following or abs(following.baseline - line.baseline) > 1.6 * line.size:
                count = number
        yield from lines[:count]


def _is_table_row(line: Line, neighbour: Line) -> bool:
    """A table's header also recurs on each page, but its cells stand over those of a row."""
    return (
        1 < len(line.spans) == len(neighbour.spans)
        and all(
            one.left < other.right and other.left < one.right
            for one, other in zip(line.spans, neighbour.spans, strict=True)
        )
        and abs(line.baseline - neighbour.baseline) < 2.5 * line.size
    )


def _keys(line: Line, page: int) -> Iterator[str | int]:
    """What stays the same from page to page: the text, or a number's distance from the page's."""
    yield line.text
    if not line.text.startswith(RAISED):  # Footnotes are numbered in sequence too.
        for span in line.spans:
            for number in re.findall(
                r"(?i)(?:^\W*|\bpage |\s(?=\d+\W*$))(\d{1,4})(?![.,]?\w)", span.text
            ):
                yield int(number) - page


def remove_contents(pages: list[Page]) -> None:
    """A price list has dots and numbers too, so entries need a title or must name headings."""
    lines = [line for page in pages for line in page.lines]
    printed = {_letters(line.text) for line in lines if not _entry_title(line, False)} - {""}
    follows_contents = False
    for page in pages:
        titles = [line for line in page.lines if _CONTENTS_TITLE.fullmatch(line.text)]
        is_announced = follows_contents or bool(titles)
        entries = {
            number: title
            for number, line in enumerate(page.lines)
            if (title := _entry_title(line, is_announced))
        }
        named = sum(_letters(title) in printed for title in entries.values())
        first, last = min(entries, default=0), max(entries, default=0)
        is_dense = len(entries) * 2 > last - first
        has_leaders = any(_LEADER.search(page.lines[number].text) for number in entries)
        if len(entries) >= 3 and named * 2 > len(entries):
            is_contents = True
        else:
            is_contents = is_announced and is_dense and (has_leaders or len(entries) >= 8)
        follows_contents = is_contents and last >= len(page.lines) - 3
        if is_contents:
            gone = {*titles, *(page.lines[first : last + 1] if is_dense else [])}
            gone |= {page.lines[number] for number in entries}
            page.lines = [
                line
                for line in page.lines
                if line not in gone and not _LEADER.search(line.text)
                if re.search(r"[^\W\d_]{2}", line.text)  # An index has a letter above each part.
            ]


def _entry_title(line: Line, may_be_index: bool) -> str | None:
    """The text before the page number, if the line is set like an entry."""
    if reference := _PAGE_REFERENCES.search(line.text[-80:]):
        title = line.text[: -len(reference[0])]
        if line.spans[-1].text == reference[0] or _LEADER.search(title[-10:]):
            # A table's row has further cells between its first and its last.
            return title if len(line.spans) <= 3 or _LEADER.search(title) else None
        if may_be_index and title.endswith(", "):
            return title
    in_left_column = may_be_index and re.search(r"(?:\. ?\. ?\.|\w,) ?\d+$", line.spans[0].text)
    return line.text if in_left_column else None


def _letters(text: str) -> str:
    return re.sub(r"[\W\d_]+", "", text).lower()
