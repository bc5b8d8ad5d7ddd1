"""Scores a model during training."""

from collections.abc import Sequence

import numpy as np

from spanreader.inference.evaluation import score_texts
from spanreader.inference.network import Network
from spanreader.preprocessing.examples import Example
from spanreader.preprocessing.tokens import covering


def measure(network: Network, examples: Sequence[Example]) -> dict[str, float]:
    """Loss, and EM and F1 both by span search and by separate argmax.

    The loss is the start's plus the end's cross-entropy for every model, so that curves compare.
    """
    readings = network.read([(example.question, example.passage) for example in examples])
    limit = network.config.answer_limit
    losses = [
        reading.loss(*covering(reading.offsets, *example.span))
        for example, reading in zip(examples, readings, strict=True)
        if reading and example.span
    ]
    scores = {"loss": float(np.mean(losses or [0]))}
    if not np.isfinite(scores["loss"]):
        raise FloatingPointError
    searched = [r.best_spans(limit)[0].text if r else None for r in readings]
    separate = [(r.separate_argmax().text or None) if r else None for r in readings]
    scores |= score_texts(examples, searched)
    return scores | {f"argmax_{name}": x for name, x in score_texts(examples, separate).items()}
