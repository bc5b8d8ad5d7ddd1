"""Changes training text in the ways that people's typing differs from SQuAD's."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from spanreader.preprocessing.augment.randomness import seeded, some_changed
from spanreader.preprocessing.pairs import Pair

# Of the rows that vary, the share that gets each change.
_NO_QUESTION_MARK, _LOWER_QUESTION, _TYPO = 0.6, 0.5, 0.15
_LOWER_BOTH, _OTHER_QUOTES, _NO_STOPS, _FEW_WORDS = 0.3, 0.2, 0.1, 0.12
_FEW_WORDS_MARGINS = (1, 4, 10)  # the most tokens left on each side of the answer
_QUOTES = str.maketrans("'\"\u2018\u2019\u201c\u201d", "\u2019\u201d''\"\"")
_SALT = 1_000_002


class Variation:
    """Works on form ids. `forms` has the given ones first, and then those that it needs besides."""

    def __init__(self, forms: Sequence[str], no_answer: bool = False) -> None:
        self._no_answer = no_answer
        ids = {form: number for number, form in enumerate(forms)}
        random = np.random.default_rng(_SALT)

        def changed(change: Callable[[str], str]) -> np.ndarray:
            return np.array([ids.setdefault(change(x), len(ids)) for x in list(ids)], np.int32)

        # Each table also covers the forms that the ones before it have added.
        self._typo = changed(lambda form: _mistyped(form, random))
        self._quotes = changed(lambda form: form.translate(_QUOTES))
        self._lower = changed(str.lower)
        self.forms = list(ids)
        self._is_stop = np.array([form in (".", "?", "!") for form in self.forms])

    def varied(
        self, batches: Iterable[list[Pair]], share: float, seed: int, first_step: int
    ) -> Iterator[list[Pair]]:
        """The changes of a given step depend on the seed alone."""
        return some_changed(seeded(batches, seed, first_step, _SALT), share, self._vary)

    def _vary(self, pair: Pair, random: np.random.Generator) -> Pair:
        question = pair.question.copy()
        if random.random() < _TYPO:
            word = random.integers(len(question))
            question[word] = self._typo[question[word]]
        if random.random() < _NO_QUESTION_MARK and len(question) > 1:
            question = question[: len(question) - self._is_stop[question[-1]]]
        if random.random() < _OTHER_QUOTES:
            pair = _mapped(pair, self._quotes.take)
        if lower_both := random.random() < _LOWER_BOTH:
            pair = _mapped(pair, self._lower.take)
        if lower_both or random.random() < _LOWER_QUESTION:
            question = self._lower[question]
        if random.random() < _FEW_WORDS and pair.is_sure:
            pair = self._few_words(pair, random)
        if random.random() < _NO_STOPS:
            pair = self._without_stops(pair)
        return dataclasses.replace(pair, question=question)

    def _few_words(self, pair: Pair, random: np.random.Generator) -> Pair:
        """With none of the question's words they support no answer, though they hold its text."""
        before, after = random.integers(random.choice(_FEW_WORDS_MARGINS) + 1, size=2).tolist()
        few = pair.cut(max(0, pair.spans[0][0] - before), pair.spans[0][1] + 1 + after)
        if self._no_answer and not self._openings(few.passage) & self._openings(few.question):
            few = dataclasses.replace(few, spans=(), shares=())
        return _mapped(few, lambda forms: forms[: len(few.passage)])

    def _openings(self, forms: np.ndarray) -> set[str]:
        """A rough stem for each word but the smallest."""
        return {word[:4].lower() for x in forms if len(word := self.forms[x]) > 2} - {"the", "and"}

    def _without_stops(self, pair: Pair) -> Pair:
        kept = ~self._is_stop[pair.passage]
        kept[[0, *(token for span in pair.spans for token in span)]] = True
        places = (np.cumsum(kept) - 1).tolist()
        return dataclasses.replace(
            pair,
            passage=pair.passage[kept],
            spans=tuple((places[first], places[last]) for first, last in pair.spans),
            others=tuple(np.append(x[:1], x[1:][~self._is_stop[x[1:]]]) for x in pair.others),
        )


def _mapped(pair: Pair, change: Callable[[np.ndarray], np.ndarray]) -> Pair:
    others = tuple(map(change, pair.others))
    return dataclasses.replace(pair, passage=change(pair.passage), others=others)


def _mistyped(form: str, random: np.random.Generator) -> str:
    """Two letters swapped, one left out, or one doubled."""
    if len(form) < 4 or not form.isalpha():
        return form
    at = int(random.integers(1, len(form) - 1))
    one, other = form[at], form[at + 1]
    return form[:at] + (other + one, other, one + one + other)[random.integers(3)] + form[at + 2 :]
