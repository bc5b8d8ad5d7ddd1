"""What word features need to know of each form."""

import functools
from collections.abc import Sequence

import numpy as np

from spanreader.preprocessing.text.stems import stem
from spanreader.preprocessing.vectors.vocabulary import fold

TRAITS = 6


def traits(forms: Sequence[str]) -> np.ndarray:
    """(forms, TRAITS): three ids and three flags, all 0 for padding, which is the first form.

    The ids are equal for forms that are the same, the same in lower case, and of one Porter stem.
    The flags mark a capital first letter, a first digit, and four digits.
    """
    folded, stems, *flags = zip(*map(_facts, forms), strict=True)
    columns = [range(len(forms)), _numbered(folded), _numbered(stems), *flags]
    return np.array(columns, np.int32).T.copy()


@functools.lru_cache(2**16)
def _facts(form: str) -> tuple[str, str, bool, bool, bool]:
    folded, year = fold(form), len(form) == 4 and form.isdigit()
    return folded, stem(folded), form[:1].isupper(), form[:1].isdigit(), year


def _numbered(words: Sequence[str]) -> list[int]:
    numbers: dict[str, int] = {}
    return [numbers.setdefault(word, len(numbers)) for word in words]
