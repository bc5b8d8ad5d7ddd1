"""Pads pairs into the arrays that a model takes, in batches of like length."""

from collections.abc import Iterator, Sequence

import numpy as np

from spanreader.preprocessing.pairs import Pair
from spanreader.preprocessing.text.traits import TRAITS, traits
from spanreader.preprocessing.vectors.vocabulary import UNKNOWN, WORD_LENGTH, Vocabulary, spellings

Inputs = dict[str, np.ndarray]

_POOL_BATCHES = 50  # sorted together: enough to leave 3% padding, few enough to mix the epochs


# What a model may take beside each word's id: how to make it from the forms, and its width.
_EXTRAS = {"characters": (spellings, WORD_LENGTH), "traits": (traits, TRAITS)}


def input_shapes(extras: Sequence[str]) -> dict[str, tuple[int | None, ...]]:
    """The names and shapes of a model's inputs, all int32."""
    shapes: dict[str, tuple[int | None, ...]] = {"passage": (None, None), "question": (None, None)}
    return shapes | {f"{text}_{x}": (None, None, _EXTRAS[x][1]) for x in extras for text in shapes}


class Padder:
    """Looks up the forms of one `TokenTable` in one vocabulary."""

    def __init__(
        self, forms: Sequence[str], vocabulary: Vocabulary, extras: Sequence[str] = ()
    ) -> None:
        self.rows = np.array([vocabulary.row(form) for form in forms], np.int32)
        self.extras = {name: _EXTRAS[name][0](forms) for name in extras}

    def inputs(self, pairs: Sequence[Pair]) -> Inputs:
        """Each pair's own passage, and after them all the others."""
        texts = {
            "passage": [pair.passage for pair in pairs] + [x for p in pairs for x in p.others],
            "question": [pairs[row].question for row in owners(pairs)],
        }
        inputs = {}
        for text, rows in texts.items():
            forms = _pad(rows, 0)
            inputs[text] = self.rows[forms]
            inputs |= {f"{text}_{name}": table[forms] for name, table in self.extras.items()}
        return inputs


def owners(pairs: Sequence[Pair]) -> list[int]:
    """For each passage of `Padder.inputs`, the number of its pair."""
    return [*range(len(pairs)), *(row for row, pair in enumerate(pairs) for _ in pair.others)]


def target_spans(pairs: Sequence[Pair]) -> np.ndarray:
    return _pad([np.array(pair.spans or [(-1, -1)], np.int32) for pair in pairs], -1)


def target_shares(pairs: Sequence[Pair]) -> np.ndarray:
    rows = (pair.shares or [1 / len(pair.spans) for _ in pair.spans] or [0] for pair in pairs)
    return _pad([np.array(row, np.float32) for row in rows], 0)


def _pad(rows: Sequence[np.ndarray], filler: int) -> np.ndarray:
    padded = np.full((len(rows), max(map(len, rows)), *rows[0].shape[1:]), filler, rows[0].dtype)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return padded


def enlarged(array: np.ndarray, shape: tuple[int, ...], filler: int) -> np.ndarray:
    """The array in the corner of one whose first axes have these sizes."""
    larger = np.full(shape + array.shape[len(shape) :], filler, array.dtype)
    larger[tuple(map(slice, array.shape))] = array
    return larger


def enlarged_inputs(inputs: Inputs, rows: int, passage: int, question: int) -> Inputs:
    """Padded to a fixed shape. Each added row is one unknown word, since no text may be empty."""
    larger = {
        name: enlarged(array, (rows, passage if name.startswith("passage") else question), 0)
        for name, array in inputs.items()
    }
    for text in ("passage", "question"):
        larger[text][len(inputs[text]) :, 0] = UNKNOWN
    return larger


def batches_per_epoch(pair_count: int, batch_size: int) -> int:
    return -(-pair_count // batch_size)


def training_batches(
    pairs: Sequence[Pair], batch_size: int, seed: int, first_step: int = 0
) -> Iterator[list[Pair]]:
    """Batches without end. The one for a given step depends on the seed alone."""
    lengths = np.array([len(pair.passage) for pair in pairs])
    epoch, skip = divmod(first_step, batches_per_epoch(len(pairs), batch_size))
    while True:
        random = np.random.default_rng([seed, epoch])
        batches = []
        for pool in _chunks(random.permutation(len(pairs)), batch_size * _POOL_BATCHES):
            batches += _chunks(pool[np.argsort(lengths[pool], kind="stable")], batch_size)
        for index in random.permutation(len(batches))[skip:]:
            yield [pairs[row] for row in batches[index]]
        epoch, skip = epoch + 1, 0


def _chunks(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[first : first + size] for first in range(0, len(rows), size)]


def answering_batches(pairs: Sequence[Pair], tokens: int = 2048) -> Iterator[list[int]]:
    """Indices of pairs, sorted by length, with about `tokens` padded tokens in each batch."""

    def cost(index: int) -> int:  # a very long question multiplies the attention's memory
        return len(pairs[index].passage) * (1 + len(pairs[index].question) // 64)

    batch: list[int] = []
    longest = widest = 0
    for index in sorted(range(len(pairs)), key=cost):
        passage, question = len(pairs[index].passage), 1 + len(pairs[index].question) // 64
        if batch and (len(batch) + 1) * max(longest, passage, 32) * max(widest, question) > tokens:
            yield batch
            batch, longest, widest = [], 0, 0
        batch.append(index)
        longest, widest = max(longest, passage), max(widest, question)
    if batch:
        yield batch
