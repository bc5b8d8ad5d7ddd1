"""Joins printed lines, and decides whether a hyphen at a line's end belongs to its word."""

import re
from collections.abc import Iterable

_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_LAST_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*(?=[-\u2010]$)")
_HYPHENATED_PREFIXES = {"well", "self", "non", "half", "cross", "third", "ill"}
_UNSPACED_SCRIPT = re.compile("[\u3000-\u9fff\uff00-\uffef]")


class LineJoiner:
    """The document's own spelling, where it has the word unbroken, is the best dictionary."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._words: set[str] = set()
        broken: list[tuple[str, str]] = []  # the halves of each word that a line's end divides
        start = None
        for line in lines:
            words = _WORD.findall(line.lower())
            if start and words:
                broken.append((start, words.pop(0)))
            start = words.pop() if words and line.endswith(("-", "\u2010", "\xad")) else None
            self._words.update(words)
        self._first_parts = {word.partition("-")[0] for word in self._words if "-" in word}
        # Word processors and browsers mostly break a line only at a hyphen that was typed.
        divided = sum(start + end in self._words for start, end in broken)
        self._divides_words = len(broken) < 5 or divided * 10 > len(broken)

    def pieces(self, lines: list[str]) -> list[str]:
        """Each line with the ending that joins it to the next."""
        return [*map(self._ending, lines, lines[1:]), *(x.rstrip("\xad") for x in lines[-1:])]

    def _ending(self, line: str, following: str) -> str:
        if line.endswith("\xad"):
            return line[:-1]
        if re.match(r"(and|or|to) ", following) and line.endswith("-"):  # pre- and post-war
            is_one_word = self._is_known(line, following)
            return line[:-1] if is_one_word else line + " "
        if (last := _LAST_WORD.search(line[-60:])) and (first := _WORD.match(following)):
            return line if self._keeps_hyphen(last[0], first[0]) else line[:-1]
        if re.search(r"\S[-\u2010\u2013\u2014/]$", line[-2:]) or _UNSPACED_SCRIPT.match(line[-1:]):
            return line
        is_in_address = re.search(r"(://|\bwww\.)\S*[._]$|https?:$", line[-100:])
        return line if is_in_address and not following[:1].isupper() else line + " "

    def _is_known(self, line: str, following: str) -> bool:
        last = _LAST_WORD.search(line[-60:])
        return bool(last and (last[0] + following.partition(" ")[0]).lower() in self._words)

    def _keeps_hyphen(self, start: str, end: str) -> bool:
        is_name = end[0].isupper() and not (start + end).isupper()
        start, end = start.lower(), end.lower()
        if start + end in self._words:
            return False
        if is_name or f"{start}-{end}" in self._words or start in _HYPHENATED_PREFIXES:
            return True
        if not self._divides_words:
            return True
        if "-" in start + end:  # A compound is usually broken at one of its own hyphens.
            return start.rpartition("-")[2] + end.partition("-")[0] not in self._words
        # Two words of their own, such as "long" and "term", are not the halves of one.
        is_word = start in self._words or start in self._first_parts
        return min(len(start), len(end)) > 3 and is_word and end in self._words
