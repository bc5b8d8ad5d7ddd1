"""Sets a passage's answers out as documents do: in lists, in table rows and under headings.

"When was the ferry built?" with the answer "1994" gives "ferry built: 1994". The other lines come
from the other questions about the same passage, so that they are near misses.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from spanreader.preprocessing.augment.randomness import seeded, some_changed
from spanreader.preprocessing.pairs import Pair
from spanreader.preprocessing.text.tokens import LINE_BREAK

MARKS = (LINE_BREAK, ":", "|", "-")  # These forms must be among those that `Layouts` is given.

_ABSENT = 0.3  # This share lacks its own line, if the reader learns "no answer".
_MOST_LINES = 6
_COMMON_FORMS = 60  # The forms that questions use most, such as "what" and "of", make no label.
_SALT = 1_000_004


class Layouts:
    """Works on form ids."""

    def __init__(self, forms: Sequence[str], pairs: Sequence[Pair], no_answer: bool) -> None:
        self._no_answer = no_answer
        ids = {form: number for number, form in enumerate(forms)}
        self._break, self._colon, self._bar, self._dash = ([ids[mark]] for mark in MARKS)
        self._capital = np.array([ids.get(x[:1].upper() + x[1:], ids[x]) for x in forms], np.int32)
        self._is_stop = np.array([form == "." for form in forms])
        counts = np.bincount(np.concatenate([x.question for x in pairs]), minlength=len(forms))
        self._is_telling = np.array([form.isalnum() for form in forms])
        self._is_telling[np.argsort(-counts)[: min(_COMMON_FORMS, (counts > 0).sum() // 4)]] = False
        self._siblings: dict[bytes, list[Pair]] = defaultdict(list)
        for pair in filter(self._makes_a_line, pairs):
            self._siblings[pair.passage.tobytes()].append(pair)

    def laid_out(
        self, batches: Iterable[list[Pair]], share: float, seed: int, first_step: int
    ) -> Iterator[list[Pair]]:
        """The layouts of a given step depend on the seed alone."""
        return some_changed(seeded(batches, seed, first_step, _SALT), share, self._lay_out)

    def _makes_a_line(self, pair: Pair) -> bool:
        return pair.is_sure and bool(self._is_telling[pair.question].any())

    def _lay_out(self, pair: Pair, random: np.random.Generator) -> Pair:
        kind = random.choice(["lines", "items", "row", "heading", "sentences"])
        if kind == "sentences" or not self._makes_a_line(pair):
            return self._as_list(pair, random)
        count = 1 if kind == "heading" else int(random.integers(1, _MOST_LINES + 1))
        lines = self._other_lines(pair, random)[:count]
        if not (self._no_answer and lines and random.random() < _ABSENT):
            del lines[count - 1 :]
            lines.insert(random.integers(len(lines) + 1), pair)

        between = self._bar if kind == "row" else self._break
        marker = self._dash if kind == "items" else []
        after_label = self._break if kind == "heading" else self._colon
        forms: list[int] = []
        spans = []
        for line in lines:
            forms += [
                *(between if forms else []),
                *marker,
                *self._label(line, random),
                *after_label,
            ]
            if line is pair:
                spans.append((len(forms), len(forms) + len(pair.answer) - 1))
            forms += line.answer.tolist()
        return Pair(np.array(forms, np.int32), pair.question, tuple(spans), others=pair.others)

    def _other_lines(self, pair: Pair, random: np.random.Generator) -> list[Pair]:
        """Those siblings whose answers lie apart from this pair's, and from each other's."""
        siblings, chosen = self._siblings[pair.passage.tobytes()], [pair]
        for number in random.permutation(len(siblings)):
            first, last = siblings[number].spans[0]
            if all(last < x.spans[0][0] or x.spans[0][1] < first for x in chosen):
                chosen.append(siblings[number])
        return chosen[1:]

    def _label(self, pair: Pair, random: np.random.Generator) -> list[int]:
        """Two to four of the question's telling words, in their order."""
        words = pair.question[self._is_telling[pair.question]]
        label = words[np.sort(random.permutation(len(words))[: random.integers(2, 5)])].tolist()
        return [self._capital[label[0]], *label[1:]] if random.random() < 0.7 else label

    def _as_list(self, pair: Pair, random: np.random.Generator) -> Pair:
        """Each sentence begins a line, perhaps as an item. The passage grows no longer."""
        ends = self._is_stop[pair.passage]
        ends[-1] = False
        for first, last in pair.spans:
            ends[first : last + 1] = False
        passage = np.where(ends, np.int32(self._break[0]), pair.passage)
        places = np.flatnonzero(ends) + 1 if random.random() < 0.5 else np.zeros(0, int)
        spans = np.reshape(pair.spans, (-1, 2)).astype(int)
        spans += places.searchsorted(spans, side="right")
        moved = tuple(map(tuple, spans.tolist()))
        listed = np.insert(passage, places, self._dash[0])
        longer = Pair(listed, pair.question, moved, pair.shares, pair.others)
        return longer.cut(0, max(len(passage), spans.max(initial=0) + 1))
