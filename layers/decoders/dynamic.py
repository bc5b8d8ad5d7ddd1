"""The dynamic pointing decoder of Xiong, Zhong and Socher."""

from collections.abc import Sequence
from typing import Any

from keras import ops

from spanreader.layers import native, portable
from spanreader.layers.base import serializable
from spanreader.layers.contracts import Features, Shape, Targets, Tensor
from spanreader.layers.decoders.base import Decoder, Logits, word_logits
from spanreader.layers.decoders.loss import span_loss
from spanreader.layers.decoders.scorers import HighwayMaxout, MLPScorer
from spanreader.layers.features import join, width
from spanreader.layers.masking import pick
from spanreader.layers.recurrent import STATES, make_cell


@serializable
class DynamicDecoder(Decoder):
    """Revises its estimates s and e, which begin on the first word.

        g = cell([U_s; U_e], g)        s, e = argmax_t of two scorers of (U_t, [g; U_s; U_e])

    With a `pool`, the scorers are highway maxout networks and a row stops once an iteration repeats
    the one before, as in the paper. With `pool=None` they are MLPs and every iteration runs, as in
    King, Mandlekar and Ranalli. The loss sums over the iterations that a row ran. With
    `end_sees_start`, the end's scorer is given the new s in place of the one before.
    """

    def __init__(
        self,
        units: int,
        cell: str = "lstm",
        iterations: int = 4,
        pool: int | None = 16,
        dropout: float = 0.0,
        end_sees_start: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.iterations = iterations
        self.end_sees_start = end_sees_start
        self.stops_early = pool is not None
        self.units, self.state_count = units, STATES[cell]
        self.cell = make_cell(cell, units)
        self.scorers = [
            MLPScorer(units, name=name)
            if pool is None
            else HighwayMaxout(units, pool, dropout, name=name)
            for name in ("start", "end")
        ]

    def build(self, passage_shape: Shape) -> None:
        for scorer in self.scorers:
            scorer.build((None, None, width(passage_shape)))

    def call(
        self, passage: Features, attended: Features, passage_mask: Tensor, training: bool = False
    ) -> Logits:
        words = join(passage)
        batch = ops.shape(words)[0]
        prepared = [scorer.prepare(words) for scorer in self.scorers]
        state = [ops.zeros((batch, self.units), words.dtype)] * self.state_count
        before = estimates = ops.zeros((batch, 2), "int32")
        running = ops.ones((batch,), "bool")

        history: list[Tensor] = []
        ran = []
        for iteration in range(self.iterations):
            ends = [pick(words, estimates[:, 0]), pick(words, estimates[:, 1])]
            output, state = self.cell(join(ends), state)
            inputs = (words, passage_mask, output, *ends, *prepared)
            if self.stops_early and iteration >= 2:  # It takes two iterations to see a repeat.
                running = ops.any(estimates != before, axis=1)
                logits = self._revised(history[-1], running, inputs)
            else:
                logits = self._logits(inputs)
            history.append(logits)
            ran.append(running)
            before, estimates = estimates, portable.argmax(logits)

        return {
            "start_logits": history[-1][:, 0],
            "end_logits": history[-1][:, 1],
            "iteration_logits": ops.stack(history, axis=1),
            "iteration_ran": ops.cast(ops.stack(ran, axis=1), "float32"),
        }

    def _logits(self, inputs: Sequence[Tensor]) -> Tensor:
        """(batch, start or end, words)"""
        words, mask, state, first, last, for_start, for_end = inputs
        start = word_logits(self.scorers[0](words, for_start, join([state, first, last])), mask)
        if self.end_sees_start:
            first = pick(words, portable.argmax(start))
        end = word_logits(self.scorers[1](words, for_end, join([state, first, last])), mask)
        return ops.stack([start, end], axis=1)

    def _revised(self, logits: Tensor, running: Tensor, inputs: Sequence[Tensor]) -> Tensor:
        """New logits for the rows that still run."""
        if native.kernels() is None:  # XLA needs static shapes, so every row is computed.
            return ops.where(running[:, None, None], self._logits(inputs), logits)
        rows = ops.nonzero(running)[0]
        revised = self._logits([ops.take(tensor, rows, axis=0) for tensor in inputs])
        return ops.scatter_update(logits, rows[:, None], revised)

    def loss(self, logits: Logits, targets: Targets | Tensor, *options: Any) -> Tensor:
        each = logits["iteration_logits"]
        losses = [
            span_loss(each[:, iteration, 0], each[:, iteration, 1], targets, *options)
            for iteration in range(self.iterations)
        ]
        # A row's own passage decides how many iterations count, and its negatives do not.
        ran = logits["iteration_ran"][: ops.shape(losses[0])[0]]
        return ops.sum(ops.stack(losses, axis=1) * ran, axis=1)
