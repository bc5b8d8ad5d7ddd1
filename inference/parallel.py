"""Shares answering out among threads. A backend computes without Python's lock."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_parallel(
    work: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> list[Result]:
    if min(threads, len(items)) <= 1:  # starting a thread would be much of one question's time
        return list(map(work, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


def portions(passages: Sequence[str], characters: int) -> Iterator[list[int]]:
    """Groups the passages' numbers, the longest first, so that a group has about that much text.

    Equal passages stay together, so that each is tokenized once.
    """
    numbers = defaultdict(list)
    for number, passage in enumerate(passages):
        numbers[passage].append(number)
    portion, size = [], 0
    for passage in sorted(numbers, key=len, reverse=True):
        portion += numbers[passage]
        size += len(passage) * len(numbers[passage])
        if size >= characters:
            yield portion
            portion, size = [], 0
    if portion:
        yield portion
