"""What word features need to know of each form."""

from collections.abc import Sequence

import numpy as np

from spanreader.preprocessing.stems import stem
from spanreader.preprocessing.vocabulary import fold

TRAITS = 6


def traits(forms: Sequence[str]) -> np.ndarray:
    """(forms, TRAITS): three ids and three flags, all 0 for padding, which is the first form.

    The ids are equal for forms that are the same, the same in lower case, and of one Porter stem.
    The flags mark a capital first letter, a first digit, and four digits.
    """
    folded = [fold(form) for form in forms]
    columns = [
        range(len(forms)),
        _numbered(folded),
        _numbered(list(map(stem, folded))),
        [form[:1].isupper() for form in forms],
        [form[:1].isdigit() for form in forms],
        [len(form) == 4 and form.isdigit() for form in forms],
    ]
    return np.array(columns, np.int32).T.copy()


def _numbered(words: Sequence[str]) -> list[int]:
    numbers: dict[str, int] = {}
    return [numbers.setdefault(word, len(numbers)) for word in words]
