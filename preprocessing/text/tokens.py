"""Splits text into tokens that know their place in it."""

import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

# White space, controls, the soft hyphen, and zero-width and direction marks.
_INVISIBLE = r"\s\x00-\x1f\x7f-\x9f\xad\u034f\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufe00-\ufe0f\ufeff"  # noqa: E501
_HAN_AND_KANA = r"\u3040-\u30ff\u3400-\u9fff"  # written without spaces: one token a character
# Accents stay on. The first branch adds nothing but speed.
_LETTER = rf"(?:[A-Za-z]++|[^\W{_HAN_AND_KANA}{_INVISIBLE}]|[\u0300-\u034e\u0350-\u036f])"
_AFTER_GAP = r"(?<![^\s(\[=:$\xa3\u20ac])"  # or after a bracket or a currency's sign
_SIGN = rf"{_AFTER_GAP}[-+\u2212]"
_WORDS = [
    r"(?:[A-Za-z]\.){2,}",
    rf"(?:{_SIGN}|[A-Za-z]*+)\d++(?:[.,]\d+)+",  # v2.10, USD1,250.75
    rf"(?:{_SIGN}|{_AFTER_GAP})\.\d+",  # .5, -.5
    rf"{_SIGN}\d+",  # -5, but not the end of 1914-18
    r"['\u2019][sS]\b",
    rf"{_LETTER}+",
    rf"[^{_INVISIBLE}]",
]

LINE_BREAK = "\xb6"  # This is the form of a token that `_LINE_END` matches.
_BLANKS = r"[^\S\n]*+"
_ITEM_OR_LABEL = r"(?:[-*+\u2022]|\d{1,3}[.)]|[A-Z][\w ()/-]{0,30}:)\s"
# A line that was only wrapped does not end. One ends if it is shorter than wrapped lines are, or if
# a blank line, a list's item or a label comes next.
_LINE_END = (
    rf"(?={_BLANKS}\n)(?<=[^{_INVISIBLE}])"
    rf"(?:(?<![^\n]{{40}})|(?={_BLANKS}\n{_BLANKS}(?:\n|{_ITEM_OR_LABEL})))\s++(?=[^{_INVISIBLE}])"
)
_BOUNDARY = re.compile(rf"{_LINE_END}|(?<=[^{_INVISIBLE}]) \| ")

# A stored reader names its tokenizer, so an entry here never changes: add another.
TOKENIZERS = {
    "words-1": "|".join(
        [
            r"(?:[A-Za-z]\.){2,}",  # U.S.
            r"\d+(?:[.,]\d+)+",  # 1,250.75
            r"['\u2019][sS]\b",
            rf"{_LETTER}+",
            rf"[^{_INVISIBLE}]",
        ]
    ),
    "words-2": "|".join(_WORDS),
    "words-3": "|".join([*_WORDS, _LINE_END]),
}

_VISIBLE = re.compile(rf"[^{_INVISIBLE}]")


def is_blank(text: str) -> bool:
    """Whether the text has no token."""
    return _VISIBLE.search(text) is None


def token_offsets(text: str, tokenizer: str) -> list[tuple[int, int]]:
    """`[start, end)` of each token, in characters."""
    return [token.span() for token in re.finditer(TOKENIZERS[tokenizer], text)]


def boundaries(text: str) -> list[tuple[int, int]]:
    """`[start, end)` of what parts paragraphs, headings, items and a table's cells."""
    if "\n" not in text and "|" not in text:
        return []
    return [found.span() for found in _BOUNDARY.finditer(text)]


@dataclass(slots=True)
class Tokens:
    """One text's tokens."""

    forms: np.ndarray  # (tokens,), indices into `TokenTable.forms`
    offsets: np.ndarray  # (tokens, 2)

    def __len__(self) -> int:
        return len(self.forms)


def covering(offsets: np.ndarray, start: int, end: int) -> tuple[int, int]:
    """The first and last of the tokens that overlap the characters `[start, end)`."""
    # Starts and ends alternate in rising order, so one search finds both.
    first, last = offsets.ravel().searchsorted((start + 1, end)).tolist()
    return first // 2, (last - 1) // 2


class TokenTable:
    """The tokens of many texts, in flat arrays. Each distinct spelling, or form, is kept once."""

    def __init__(self, texts: list[str], forms: list[str], arrays: dict[str, np.ndarray]) -> None:
        self.forms = forms  # the first is "", for padding
        self.arrays = arrays
        bounds = itertools.pairwise(arrays["bounds"].tolist())
        self._tokens = {
            text: Tokens(arrays["forms"][first:end], arrays["offsets"][first:end])
            for text, (first, end) in zip(texts, bounds, strict=True)
        }

    @classmethod
    def of(cls, texts: Iterable[str], tokenizer: str) -> "TokenTable":
        distinct = list(dict.fromkeys(texts))
        forms = {"": 0}
        form_ids, offsets = [np.zeros(0, np.int32)], [np.zeros((0, 2), np.int32)]
        for text in distinct:
            pieces = re.split(f"({TOKENIZERS[tokenizer]})", text)  # gaps and tokens in turn
            words = pieces[1::2]
            if "\n" in text:
                words = [LINE_BREAK if word.isspace() else word for word in words]
            ids = [forms.setdefault(form, len(forms)) for form in words]
            form_ids.append(np.array(ids, np.int32))
            offsets.append(np.cumsum(list(map(len, pieces)), dtype=np.int32)[:-1].reshape(-1, 2))
        arrays = {
            "forms": np.concatenate(form_ids),
            "offsets": np.concatenate(offsets),
            "bounds": np.cumsum([len(ids) for ids in form_ids]),
        }
        return cls(distinct, list(forms), arrays)

    def __getitem__(self, text: str) -> Tokens:
        return self._tokens[text]
