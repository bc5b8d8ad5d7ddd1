"""Tells headings from paragraphs, by the outline, the size of the type and bold type."""

import re
from collections import defaultdict

from spanreader.documents.formats.pdf.extraction import Bookmark
from spanreader.documents.formats.pdf.layout import Line
from spanreader.documents.formats.text import LABEL

_NUMBER = re.compile(
    r"(?:(?:Chapter|Appendix|Part|Section) \w+\.?|[IVX]+\.?|[A-Z\d]\d?((?:\.\d+)*)\.?)\s+"
)
_CAPTION = re.compile(r"(?:Table|Figure|Fig\.|Example|Listing) [A-Z\d]")
_LONGEST = 160
_UNKNOWN_DEPTH = 20


class Headings:
    def __init__(self, outline: list[Bookmark], lines: list[Line], body_size: float) -> None:
        # A cover sets its author and date in large type too, but only its title heads the rest.
        cover = [line for line in lines if line.page == lines[0].page]
        is_cover = len(cover) < 20 and bool(lines) and lines[-1].page > lines[0].page + 3
        largest = max((line.size for line in cover), default=0)
        self._small_on_cover = {line for line in cover if is_cover and line.size < largest}
        self._body_size = body_size
        self._depths: dict[tuple[int, str], list[int]] = defaultdict(list)
        self._depth_of_size: dict[float, int] = {}  # of the last bookmarked heading in each size
        for bookmark in outline:
            self._depths[bookmark.page, _key(bookmark.title)].append(bookmark.depth)

    def is_bookmarked(self, line: Line) -> bool:
        return bool(self._depths.get((line.page, _key(line.text))))

    def level(self, text: str, lines: list[Line]) -> int | None:
        """Larger type ranks higher. In one size, the outline or the section's number decides."""
        first = lines[0]
        if len(text) > _LONGEST or len(lines) > 3 or not re.search(r"[^\W\d_]{2}", text):
            return None
        if "://" in text or text.startswith("• "):
            return None
        number = _NUMBER.match(text)
        depth = (number[1] or "").count(".") if number else _UNKNOWN_DEPTH
        is_sentence = text[-1] in ".,;:!" or _CAPTION.match(text) or LABEL.match(text)
        if depths := self._depths.get((first.page, _key(text))):
            depth = self._depth_of_size[first.size] = depths.pop(0)
        elif first in self._small_on_cover:
            return None
        elif first.size > 1.14 * self._body_size:
            if (is_sentence and text[-1] in ".,;") or first.is_monospaced:
                return None
            depth = depth if number else self._depth_of_size.get(first.size, depth)
        elif (
            is_sentence
            or not all(line.is_bold for line in lines)
            or first.is_monospaced
            or first.size < 0.98 * self._body_size
            or not (number or (len(lines) == len(first.spans) == 1 and _is_title(text)))
        ):
            return None
        return min(depth, _UNKNOWN_DEPTH) - round(2 * first.size) * (_UNKNOWN_DEPTH + 1)


def _is_title(text: str) -> bool:
    """A bold line with figures or signs in it more likely states a fact, which must be kept."""
    return text[0].isupper() and bool(re.fullmatch(r"[^\d=()\[\]<>]{3,60}", text))


def _key(title: str) -> str:
    number = _NUMBER.match(title)
    return re.sub(r"[\W_]+", "", title[number.end() if number else 0 :]).lower()
