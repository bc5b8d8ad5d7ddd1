"""Overlapping windows over a passage that is too long to read at once."""

import itertools
from typing import NamedTuple


class Window(NamedTuple):
    read: slice  # the tokens that the model sees
    kept: slice  # those whose scores count; over all windows, each token once


def windows(length: int, size: int) -> list[Window]:
    """Evenly spaced windows that overlap by a quarter or more, and keep half of each overlap."""
    if length <= size:
        return [Window(slice(0, length), slice(0, length))]
    gaps = -((size - length) // (size - size // 4))
    starts = [index * (length - size) // gaps for index in range(gaps + 1)]
    cuts = [0, *((a + b + size) // 2 for a, b in itertools.pairwise(starts)), length]
    return [
        Window(slice(start, start + size), slice(*kept))
        for start, kept in zip(starts, itertools.pairwise(cuts), strict=True)
    ]


def window_holding(first: int, last: int, length: int, size: int) -> slice | None:
    """The window that answers for token `first`, slid on if need be to hold `last` too."""
    if last - first >= size:
        return None
    if length <= size:
        return slice(0, length)
    read = next(window.read for window in windows(length, size) if first < window.kept.stop)
    shift = max(0, last + 1 - read.stop)
    return slice(read.start + shift, read.stop + shift)
