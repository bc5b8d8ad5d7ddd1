"""Finds an answer whose offset is missing or wrong, in time linear in the passage."""

import functools
import itertools
import re
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable

from spanreader.preprocessing.text.tokens import TOKENIZERS
from spanreader.preprocessing.vectors.vocabulary import fold

Span = tuple[int, int]


class Locator:
    """Searches one passage. Any white space matches any other."""

    def __init__(self, passage: str) -> None:
        self.passage = passage

    def confirms(self, text: str, at: int) -> bool:
        """Whether the text is at that offset. As 0 is also a placeholder, it must cut no word."""
        if at < 0 or not self.passage.startswith(text, at):
            return False
        if at > 0 or not self.passage[len(text) - 1 : len(text) + 1].isalnum():  # it cuts no word
            return True
        return self._words.whole(text, 0) in (None, (0, len(text)))

    def find(self, text: str, near: int | None) -> Span | None:
        """Looks for whole words, then for another case or Unicode form, then inside words."""
        near = near or 0
        if near > 0 and not self.passage.isascii():  # browsers count an emoji as two
            units = self.passage[:near].encode("utf-16-le", "surrogatepass")[: 2 * near]
            start = len(units.decode("utf-16-le", "replace"))
            if self.passage.startswith(text, start):
                near = start
        return (
            self._words.whole(text, near)
            or self._folded_words.whole(text, near)
            or self._chunks.inside(text, near)
        )

    def has_word(self, text: str) -> bool:
        return self._words.whole(text, 0) is not None

    @functools.cached_property
    def _words(self) -> "_Pieces":
        return _Pieces(self.passage, TOKENIZERS["words-1"], str)

    @functools.cached_property
    def _folded_words(self) -> "_Pieces":
        return _Pieces(self.passage, TOKENIZERS["words-1"], fold)

    @functools.cached_property
    def _chunks(self) -> "_Pieces":
        return _Pieces(self.passage, r"\S+", str)


class _Pieces:
    """A passage's pieces with one space round each, so that any search is one `str.find`."""

    def __init__(self, passage: str, pattern: str, spell: Callable[[str], str]) -> None:
        self._pattern, self._spell = re.compile(pattern), spell
        self._starts, self._ends, pieces = array("q"), array("q"), []
        for match in self._pattern.finditer(passage):
            self._starts.append(match.start())
            self._ends.append(match.end())
            pieces.append(spell(match[0]))
        self._line = f" {' '.join(pieces)} "
        self._spaces = array("q", itertools.accumulate((len(x) + 1 for x in pieces), initial=0))

    def whole(self, text: str, near: int) -> Span | None:
        needle = f" {self._joined(text)} "
        spans = [
            (self._starts[self._piece(at + 1)], self._ends[self._piece(at + len(needle) - 1)])
            for at in self._around(needle, near)
        ]
        return _nearest(spans, near)

    def inside(self, text: str, near: int) -> Span | None:
        needle = self._joined(text)
        found = self._around(needle, near)
        return _nearest([(self._offset(x), self._offset(x + len(needle))) for x in found], near)

    def _joined(self, text: str) -> str:
        return " ".join(map(self._spell, self._pattern.findall(text)))

    def _around(self, needle: str, near: int) -> list[int]:
        """Where the needle last starts before the passage's offset `near`, and first from there."""
        if not needle.strip():
            return []
        piece = bisect_right(self._ends, near)
        middle = self._spaces[piece]
        if piece < len(self._starts) and near > self._starts[piece]:
            middle += 1 + near - self._starts[piece]
        # Unlike `find`, `rfind` can take quadratic time.
        before = self._line[: middle + len(needle) - 1]
        back = before[::-1].find(needle[::-1])
        found = [len(before) - back - len(needle)] if back >= 0 else []
        return [at for at in (*found, self._line.find(needle, middle)) if at >= 0]

    def _piece(self, at: int) -> int:
        return bisect_left(self._spaces, at) - 1

    def _offset(self, at: int) -> int:
        piece = self._piece(at)
        return self._starts[piece] + at - self._spaces[piece] - 1


def _nearest(spans: list[Span], near: int) -> Span | None:
    return min(spans, key=lambda span: abs(span[0] - near), default=None)
