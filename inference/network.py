"""One model and its vocabulary, reading text of any length."""

import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import keras
import numpy as np

from spanreader.inference.search import Reading
from spanreader.layers import lone_row, native
from spanreader.models.span_model import SpanModel
from spanreader.preprocessing.batches import Inputs, Padder, answering_batches, input_shapes
from spanreader.preprocessing.pairs import Pair
from spanreader.preprocessing.tokens import TokenTable
from spanreader.preprocessing.vocabulary import Vocabulary
from spanreader.preprocessing.windows import windows


def parallel_tasks() -> int:
    """How many single-threaded computations should be in flight."""
    if keras.backend.backend() != "tensorflow":
        return 1
    import tensorflow as tf

    return tf.config.threading.get_inter_op_parallelism_threads() or os.cpu_count() or 1


class Network:
    def __init__(self, model: SpanModel, vocabulary: Vocabulary) -> None:
        self.model = model
        self.vocabulary = vocabulary
        self.config = model.config
        self._unused = True

    def read(self, texts: Sequence[tuple[str, str]]) -> list[Reading | None]:
        """Logits for each (question, passage), or None if one of the two has no token.

        A long passage is read in windows. Each token takes its logits from the window in which it
        is most central, so the search sees one whole passage.
        """
        table, padder = self._tokenize(texts)
        readings: list[Reading | None] = []
        pairs, places, joint = [], [], self.config.joint_length
        for question_text, passage_text in texts:
            question, passage = table[question_text], table[passage_text]
            if not (len(question) and len(passage)):
                readings.append(None)
                continue
            logits = np.empty((2, len(passage)), np.float32)
            readings.append(Reading(passage_text, passage.offsets, logits[0], logits[1], joint))
            for window in windows(len(passage), self.config.max_passage_tokens):
                pairs.append(Pair(passage.forms[window.read], question.forms))
                places.append((logits[:, window.kept], window.kept.start - window.read.start))

        def run(batch: list[int]) -> None:
            outputs = np.asarray(forward(padder.inputs([pairs[index] for index in batch])))
            for index, row in zip(batch, outputs, strict=True):
                kept, skip = places[index]
                kept[:] = row[:, skip : skip + kept.shape[1]]

        forward = self._forward_for(len(texts), len(pairs))
        batches = list(answering_batches(pairs))
        with ThreadPoolExecutor(parallel_tasks()) as pool:
            # Starting a thread would be a large part of one question's time.
            list(map(run, batches) if len(batches) == 1 else pool.map(run, batches))
        return readings

    def attention(
        self, question: str, passage: str, window: slice
    ) -> tuple[list[str], list[str], np.ndarray]:
        """The question's tokens, those of the passage in `window`, and the weights between."""
        table, padder = self._tokenize([(question, passage)])
        pair = Pair(table[passage].forms[window], table[question].forms)
        weights = np.asarray(self._run_eagerly(padder.inputs([pair]))["attention"])[0]
        spell = table.forms.__getitem__
        return list(map(spell, pair.question)), list(map(spell, pair.passage)), weights

    def _tokenize(self, texts: Sequence[tuple[str, str]]) -> tuple[TokenTable, Padder]:
        table = TokenTable.of((text for pair in texts for text in pair), self.config.tokenizer)
        return table, Padder(table.forms, self.vocabulary, self.config.extra_inputs)

    def _forward_for(self, questions: int, rows: int) -> Callable[[Inputs], Any]:
        """A lone question never waits for the compiler, and the first not for tracing either."""
        if questions > 1 or "forward" in vars(self):
            return self.forward
        first, self._unused = self._unused, False
        if first and rows == 1:
            return lambda inputs: _logits(self._run_eagerly(inputs))
        return self.forward if native.is_compiled() else self._stock_forward

    def _run_eagerly(self, inputs: Inputs) -> dict[str, Any]:
        # A plain LSTM reads a lone row in one op, which is done before the kernels have loaded.
        c = self.config
        loops = "gru" in (c.cell, c.modeling_cell) or c.attention == "match_lstm"
        with native.choose(native=loops and native.is_compiled()), lone_row.without_gradients():
            return self.model(inputs)

    @functools.cached_property
    def forward(self) -> Callable[[Inputs], Any]:
        """Inputs -> (batch, start or end, words). Traced once, for every size."""
        return self._trace()

    @functools.cached_property
    def _stock_forward(self) -> Callable[[Inputs], Any]:
        with native.choose(native=False):
            return self._trace()

    def _trace(self) -> Callable[[Inputs], Any]:
        def forward(inputs: Inputs) -> Any:
            return _logits(self.model(inputs))

        if keras.backend.backend() != "tensorflow":
            return forward
        import tensorflow as tf

        shapes = input_shapes(self.config.extra_inputs)
        signature = {name: tf.TensorSpec(shape, tf.int32) for name, shape in shapes.items()}
        traced = tf.function(forward, input_signature=[signature], autograph=False)
        traced.get_concrete_function()
        return traced


def _logits(outputs: dict[str, Any]) -> Any:
    return keras.ops.stack([outputs["start_logits"], outputs["end_logits"]], axis=1)
