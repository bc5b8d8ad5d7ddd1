"""From text to what a model takes."""

import itertools
import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from spanreader import runtime, storage
from spanreader.errors import UserError
from spanreader.models.config import Config
from spanreader.preprocessing import limits
from spanreader.preprocessing.batches import (
    Inputs,
    Padder,
    batches_per_epoch,
    input_shapes,
    target_spans,
    training_batches,
)
from spanreader.preprocessing.cache import cached_vectors
from spanreader.preprocessing.downloads import given_or_official, glove_width
from spanreader.preprocessing.examples import Example, read_examples
from spanreader.preprocessing.formats.locating import Locator
from spanreader.preprocessing.pairs import Pair, Selection, gold_tokens, training_pairs
from spanreader.preprocessing.text.tokens import TokenTable, is_blank, token_offsets
from spanreader.preprocessing.vectors.vocabulary import RESERVED, Vocabulary, fold

Text = tuple[str, str]  # This is a question and its passage.
Data = storage.PathLike | Iterable[tuple[str, str, str]]


class Encoder:
    """Encodes text as ids: a configuration's tokenizer, and a vocabulary with its vectors.

    It has no trained weights. The network's stage that reads words in context is always called
    the contextual encoder.

    `vectors` has a row for padding, one for unknown words, and then one for each of `words`.
    """

    def __init__(self, config: Config, words: Sequence[str], vectors: np.ndarray) -> None:
        if np.ndim(vectors) != 2 or len(vectors) != RESERVED + len(words):
            raise UserError(
                f"{len(words):,} words need {RESERVED + len(words):,} rows of vectors, not "
                f"{np.shape(vectors)}. Put rows for padding and for unknown words first."
            )
        self.config, self.vectors = config, vectors
        self._vocabulary = Vocabulary(words)

    @classmethod
    def from_data(
        cls,
        config: Config,
        data: Data,
        glove: storage.PathLike | None = None,
        cache_dir: storage.PathLike | None = None,
    ) -> "Encoder":
        """Its vocabulary is the frequent words of `glove`, and the rarer ones that `data` has.

        `data` is a file, or (question, passage, answer) texts.
        """
        texts = (text for x in _examples(data) for text in (x.question, x.passage))
        words, vectors = cached_vectors(
            given_or_official(glove, "glove", cache_dir),
            set(map(fold, TokenTable.of(texts, config.tokenizer).forms)),
            config.frequent_words,
            glove_width(glove) or config.glove_size,
            storage.cache_folder(cache_dir),
        )
        return cls(config, words, np.pad(vectors, [(RESERVED, 0), (0, 0)]))

    @property
    def words(self) -> list[str]:
        return self._vocabulary.words

    def offsets(self, text: str) -> list[tuple[int, int]]:
        """Each token's `[start, end)` in the text."""
        return token_offsets(text, self.config.tokenizer)

    def encode(self, pairs: Iterable[Text]) -> Inputs:
        """One padded batch, of each whole (question, passage)."""
        texts = checked(pairs)
        if not texts or any(map(is_blank, itertools.chain(*texts))):
            raise UserError("A question or a passage is empty. Give each at least one word.")
        table, padder = tokenize(self, texts)
        return padder.inputs([Pair(table[p].forms, table[q].forms) for q, p in texts])

    def dataset(self, data: Data) -> Any:
        """A `tf.data.Dataset` of (inputs, gold spans) for `model.fit`, shuffled anew each epoch.

        Its batch size, seed and cuts are the configuration's.
        """
        runtime.load_keras("A tf.data set")
        import tensorflow as tf

        from spanreader.inference.backends.datasets import generated_dataset

        config, examples = self.config, _examples(data)
        table, padder = tokenize(self, [(x.question, x.passage) for x in examples])
        spans = [gold_tokens(example, table) for example in examples]
        if not (pairs := training_pairs(examples, spans, table, selection(config))):
            raise UserError("No example is left to train on. See the warnings.")
        batches = training_batches(pairs, config.batch_size, config.seed)
        shapes = input_shapes(config.extra_inputs)
        inputs = {name: tf.TensorSpec(shape, tf.int32) for name, shape in shapes.items()}
        return generated_dataset(
            ((padder.inputs(batch), target_spans(batch)) for batch in batches),
            (inputs, tf.TensorSpec((None, None, 2), tf.int32)),
            batches_per_epoch(len(pairs), config.batch_size),
        )


def tokenize(encoder: Encoder, texts: Sequence[Text]) -> tuple[TokenTable, Padder]:
    table = TokenTable.of(itertools.chain(*texts), encoder.config.tokenizer)
    return table, Padder(table.forms, encoder._vocabulary, encoder.config.extra_inputs)


def checked(pairs: Iterable[Text]) -> list[Text]:
    texts, passages, given = [], set(), list(pairs)
    for number, (question, passage) in enumerate(given, start=1):
        place = f"Input {number}" if len(given) > 1 else "Cannot read the input"
        for name, text in (("question", question), ("passage", passage)):
            if not isinstance(text, str):
                raise UserError(
                    f"{place}: the {name} is {text!r:.40}, not text. Fill it in, or leave "
                    "that row out."
                )
        limits.check_question(question, place)
        if passage not in passages:
            limits.check_passage(passage, place)
        passages.add(passage)
        texts.append((question, passage))
    return texts


def selection(config: Config) -> Selection:
    return Selection(
        max_passage_tokens=config.max_passage_tokens,
        max_question_tokens=config.max_question_tokens,
        windows=config.long_passages == "windows",
        drop_longest=config.drop_longest,
        # Only a joint softmax has no place for an answer that is longer than the limit.
        max_answer_tokens=config.joint_length,
        spread_target=config.spread_target,
        no_answer=config.no_answer,
        teacher_share=config.teacher_share,
    )


def _examples(data: Data) -> list[Example]:
    if isinstance(data, str | os.PathLike):
        return read_examples(data)
    rows = list(data)
    checked(row[:2] for row in rows)
    return [
        Example(str(number), question, passage, "", (answer,), Locator(passage).find(answer, None))
        for number, (question, passage, answer) in enumerate(rows, start=1)
    ]
