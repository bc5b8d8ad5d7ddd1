"""Sentences that echo a question but are about something else, so that overlap alone misleads.

"When did Ada leave Leeds?" gives "Ada leave Oslo in 1921." After Wang and Bansal (2018).
"""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from spanreader.preprocessing.augment.randomness import seeded, some_changed
from spanreader.preprocessing.pairs import Pair
from spanreader.preprocessing.text.traits import traits

_ASKING = {"what", "which", "who", "whom", "whose", "when", "where", "why", "how"}
_DO, _BE = {"do", "does", "did"}, {"is", "are", "was", "were"}
_TRUE = 0.25  # the share that is true, or a reader would learn to distrust every echo
_IN_OTHER = 0.3  # the share of the rest that goes into a passage without the answer
_NAME_SWAPPED = 0.6
_SALT = 1_000_003


class Decoys:
    """Works on form ids. Stand-ins for names and answers come from the other `pairs`."""

    def __init__(self, forms: Sequence[str], pairs: Sequence[Pair]) -> None:
        self._words = [form.lower() for form in forms]
        self._is_stop = np.array([form in (".", "?", "!") for form in forms])
        self._stop, self._in = ([forms.index(x)] if x in forms else [] for x in (".", "in"))
        self._shapes = traits(forms)[:, 3:] @ [1, 2, 4]  # 0 for a plain word
        asked = np.concatenate([pair.question[1:] for pair in pairs])
        self._counts = np.bincount(asked, minlength=len(forms))
        shapes = self._shapes[asked]
        self._by_shape = {x: asked[shapes == x] for x in np.unique(shapes)}
        self._by_shape[0] = np.unique(self._by_shape.get(0, asked))
        self._answers: dict[tuple[str, ...], list[np.ndarray]] = defaultdict(list)
        for pair in pairs:
            if pair.is_sure and (at := self._question_word(pair)) is not None:
                for length in (1, 2):
                    self._answers[self._opening(pair, at, length)].append(pair.answer)

    def added(
        self, batches: Iterable[list[Pair]], share: float, seed: int, first_step: int
    ) -> Iterator[list[Pair]]:
        """The decoys of a given step depend on the seed alone."""
        return some_changed(seeded(batches, seed, first_step, _SALT), share, self._add)

    def _add(self, pair: Pair, random: np.random.Generator) -> Pair:
        if not pair.is_sure or (at := self._question_word(pair)) is None:
            return pair
        before, after = self._round_the_answer(pair.question, at)
        if random.random() < _TRUE:
            answer = pair.answer
            sentence = np.concatenate([before, answer, after])
            return self._inserted(pair, sentence, random, [len(before), len(answer)])

        kinds = [self._answers[self._opening(pair, at, length)] for length in (2, 1)]
        answers = kinds[0] if len(kinds[0]) > 1 else kinds[1]
        answer = answers[random.integers(len(answers))] if answers else pair.answer
        words = self._swapped(rest := np.concatenate([before, after]), random)
        if np.array_equal(words, rest) or np.array_equal(answer, pair.answer):
            return pair
        sentence = np.insert(words, len(before), answer)
        if pair.others and random.random() < _IN_OTHER:
            other = self._inserted(Pair(pair.others[0], pair.question), sentence, random)
            return dataclasses.replace(pair, others=(other.passage, *pair.others[1:]))
        return self._inserted(pair, sentence, random)

    def _question_word(self, pair: Pair) -> int | None:
        return next((n for n, x in enumerate(pair.question) if self._words[x] in _ASKING), None)

    def _opening(self, pair: Pair, at: int, length: int) -> tuple[str, ...]:
        return tuple(self._words[form] for form in pair.question[at : at + length])

    def _round_the_answer(self, question: np.ndarray, at: int) -> tuple[np.ndarray, np.ndarray]:
        """The question as a rough statement: what stands before its answer, and what after."""
        forms = question[: len(question) - self._is_stop[question[-1]]].tolist()
        words = [self._words[form] for form in forms]
        verb = next((n for n, x in enumerate(words[: at + 5]) if n > at and x in _DO | _BE), None)
        if verb is None or at > 1:
            skipped = 2 if words[at] in ("how", "which") else 1
            before, after = forms[:at], forms[at + skipped :]
        else:
            link = self._in if at or words[0] in ("when", "where") else [forms[verb]]
            before = forms[verb + 1 :] + (link if link == self._in or words[verb] in _BE else [])
            after = forms[2:verb] if words[0] == "how" else []
        return np.array(before, np.int32), np.array(after + self._stop, np.int32)

    def _swapped(self, forms: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """With other names and numbers or, where it has none, another for its rarest word."""
        words = np.flatnonzero(~self._is_stop[forms])
        if len(names := np.flatnonzero(self._shapes[forms])):
            chosen = random.permutation(names)[: max(1, random.binomial(len(names), _NAME_SWAPPED))]
        else:
            chosen = words[np.argsort(self._counts[forms[words]])[:1]]
        swapped = forms.copy()
        for place in chosen:
            swapped[place] = random.choice(self._by_shape.get(self._shapes[forms[place]], forms))
        return swapped

    def _inserted(
        self,
        pair: Pair,
        sentence: np.ndarray,
        random: np.random.Generator,
        answer: Sequence[int] = (),
    ) -> Pair:
        """Between two sentences. `answer` is the start and length of one that it holds."""
        size, added = len(pair.passage), len(sentence)
        places = [0, *(np.flatnonzero(self._is_stop[pair.passage]) + 1).tolist()]
        places = [x for x in places if not any(first < x <= last for first, last in pair.spans)]
        at = places[random.integers(len(places))]
        spans = [(a + added, b + added) if a >= at else (a, b) for a, b in pair.spans]
        shares = pair.shares
        if answer:
            spans.append((at + answer[0], at + sum(answer) - 1))
            shares = shares and (*(share / 2 for share in shares), sum(shares) / 2)
        passage = np.insert(pair.passage, at, sentence)
        # Cut back towards the old length, or the whole batch would be padded to this row.
        needed = [at, at + added - 1, *(token for span in spans for token in span)]
        start = min(min(needed), max(added // 2, max(needed) + 1 - size))
        longer = dataclasses.replace(pair, passage=passage, spans=tuple(spans), shares=shares)
        return longer.cut(start, max(start + size, max(needed) + 1))
