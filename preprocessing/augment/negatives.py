"""Passages that do not hold a question's answer, for one softmax over several.

After Clark and Gardner (2018). The hard ones are those of its article that share its rarest words.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from spanreader.preprocessing.augment.randomness import seeded
from spanreader.preprocessing.examples import Example
from spanreader.preprocessing.pairs import Pair
from spanreader.preprocessing.text.tokens import LINE_BREAK, TokenTable, covering
from spanreader.preprocessing.text.traits import traits
from spanreader.preprocessing.text.windows import windows

_HARD, _ORDINARY = 4, 4  # candidates for each question: by overlap, and by chance
_WITHHELD = 3  # The own passage without its answer counts as this many candidates.
_FOREIGN = 0.15  # the share that comes from another row of the batch, and so from any article
_GROUP = 200  # the most stretches that count as one article
_SALT = 1_000_001


class Stretch(NamedTuple):
    """A passage, or one window of a long one."""

    text: str
    forms: np.ndarray


class Negatives:
    """With `near_misses`, a passage without the sentence that answers is a negative too."""

    def __init__(self, table: TokenTable, near_misses: bool = False) -> None:
        self._table, self._near_misses = table, near_misses
        self._stems = traits(table.forms)[:, 2]
        counts = np.bincount(self._stems[table.arrays["forms"]])
        self._is_stop = np.array([form in (".", "?", "!", LINE_BREAK) for form in table.forms])
        self._rarity = 1 / np.maximum(counts, 1)

    def candidates(self, examples: Sequence[Example], size: int) -> list[list[Stretch]]:
        """For each example, stretches of at most `size` tokens that lack its answers' text."""
        found: list[list[Stretch]] = [[] for _ in examples]
        random = np.random.default_rng(_SALT)
        for numbers, stretches in self._articles(examples, size):
            words = np.unique(self._stems[np.concatenate([x.forms for x in stretches])])
            present = np.array([np.isin(words, self._stems[x.forms]) for x in stretches]).T
            weighted = present * np.log((1 + len(stretches)) / present.sum(axis=1, keepdims=True))
            folded = [stretch.text.casefold() for stretch in stretches]
            for number in numbers:
                example = examples[number]
                asked = np.unique(self._stems[self._table[example.question].forms])
                rows = words.searchsorted(asked).clip(max=len(words) - 1)
                ranked = np.argsort(
                    -weighted[rows[words[rows] == asked]].sum(axis=0), kind="stable"
                )
                held = [text.casefold() for text in example.answers or [example.passage.strip()]]
                holds = np.any([[answer in text for text in folded] for answer in held], axis=0)
                free = ranked[~holds[ranked]].tolist()
                chosen = free[:_HARD] + random.permutation(free[_HARD:])[:_ORDINARY].tolist()
                found[number] = [stretches[n] for n in chosen]
                if self._near_misses and (withheld := self._without_the_answer(example, size)):
                    found[number] += [withheld] * _WITHHELD
        return found

    def _without_the_answer(self, example: Example, size: int) -> Stretch | None:
        """The passage round the answer's sentence. None if it would still hold the answer."""
        if example.span is None:
            return None
        tokens = self._table[example.passage]
        first, last = covering(tokens.offsets, *example.span)
        ends = np.flatnonzero(self._is_stop[tokens.forms]) + 1
        start, stop = ends[ends <= first].max(initial=0), ends[ends > last].min(initial=len(tokens))
        sides = slice(max(0, start - size // 2), start), slice(stop, stop + size // 2)
        offsets = (tokens.offsets[side] for side in sides)
        text = " ".join(example.passage[x[0, 0] : x[-1, 1]] for x in offsets if len(x))
        if not text or any(answer.casefold() in text.casefold() for answer in example.answers):
            return None
        return Stretch(text, np.concatenate([tokens.forms[side] for side in sides]))

    def _articles(
        self, examples: Sequence[Example], size: int
    ) -> Iterator[tuple[list[int], list[Stretch]]]:
        """Examples' numbers, with the stretches of their article. Untitled passages are one."""
        articles: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for number, example in enumerate(examples):
            if not example.is_blank:
                articles[example.title][example.passage].append(number)
        numbers: list[int] = []
        stretches: list[Stretch] = []
        for passages in articles.values():
            for count, (passage, askers) in enumerate(passages.items(), start=1):
                tokens = self._table[passage]
                numbers += askers
                for read, _ in windows(len(tokens), size):
                    text = passage[tokens.offsets[read][0, 0] : tokens.offsets[read][-1, 1]]
                    stretches.append(Stretch(text, tokens.forms[read]))
                # An article that is too small to choose from joins the next.
                if len(stretches) >= (_HARD if count == len(passages) else _GROUP):
                    yield numbers, stretches
                    numbers, stretches = [], []
        if numbers:
            yield numbers, stretches

    def sampled(
        self, batches: Iterable[list[Pair]], mean: float, seed: int, first_step: int
    ) -> Iterator[list[Pair]]:
        """Leaves each row `mean` of its `others` on average. They depend on seed and step alone."""
        for batch, random in seeded(batches, seed, first_step, _SALT):
            yield [self._sample(pair, batch, int(mean + random.random()), random) for pair in batch]

    def _sample(
        self, pair: Pair, batch: list[Pair], count: int, random: np.random.Generator
    ) -> Pair:
        chosen = [pair.others[n] for n in random.permutation(len(pair.others))[:count]]
        if count and random.random() < _FOREIGN:
            foreign = batch[random.integers(len(batch))].passage
            if pair.spans and not (pair.answer[:, None] == foreign).any(axis=1).all():
                chosen[:1] = [foreign]
        # As long as the row's own passage, so that length gives nothing away.
        others = (self._likeliest(x, pair.question, len(pair.passage), random) for x in chosen)
        return dataclasses.replace(pair, others=tuple(others))

    def _likeliest(
        self, passage: np.ndarray, question: np.ndarray, size: int, random: np.random.Generator
    ) -> np.ndarray:
        """`size` tokens that hold the rarest of the question's words."""
        stems = self._stems[passage]
        centre = np.argmax(
            (stems[:, None] == self._stems[question]).any(axis=1) * self._rarity[stems]
        )
        start = max(0, min(int(centre - random.integers(size)), len(passage) - size))
        return passage[start : start + size]
