"""Scores a model during training, and calibrates its confidence."""

import itertools
from collections.abc import Sequence

import numpy as np

from spanreader.evaluation.metrics import score_answer
from spanreader.evaluation.scoring import score_texts
from spanreader.inference.calibration import RIGHT_F1, Calibration
from spanreader.inference.network import Network
from spanreader.preprocessing.augment.negatives import Negatives
from spanreader.preprocessing.examples import Example
from spanreader.preprocessing.text.tokens import TokenTable, covering


def measure(network: Network, examples: Sequence[Example]) -> dict[str, float]:
    """Loss, and EM and F1 both by span search and by separate argmax.

    The loss is the start's plus the end's cross-entropy for every model, so that curves compare.
    Where some questions are unanswerable, a span that scores below "no answer" is withheld.
    """
    readings = network.read([(example.question, example.passage) for example in examples])
    losses = [
        reading.loss(*covering(reading.offsets, *example.span))
        for example, reading in zip(examples, readings, strict=True)
        if reading and example.span
    ]
    scores = {"loss": float(np.mean(losses or [0]))}
    least = 0 if any(example.unanswerable for example in examples) else -np.inf
    for prefix, rankings in {
        "": [r.best_spans(network.config.answer_limit) if r else [] for r in readings],
        "argmax_": [r.separate_argmax() if r else [] for r in readings],
    }.items():
        texts = [x[0].text if x and x[0].logit > least else None for x in rankings]
        both = score_texts(examples, texts)
        scores |= {prefix + name: both[name] for name in ("exact_match", "f1")}
    return scores


def calibrate(
    network: Network, examples: Sequence[Example], near_misses: Sequence[Example] = ()
) -> Calibration:
    """Fits to `examples`, and to as many questions whose passage does not answer them.

    Up to half of those are `near_misses`. The rest are asked of a passage that lacks their answer,
    or of the bare answer to another question, as a passage of a few words.
    """
    config, random = network.config, np.random.default_rng(0)
    table = TokenTable.of(
        (text for x in examples for text in (x.question, x.passage)), config.tokenizer
    )
    candidates = Negatives(table, near_misses=True).candidates(examples, config.max_passage_tokens)
    misplaced = [
        (example.question, others[random.integers(len(others))].text)
        for example, others in zip(examples, candidates, strict=True)
        if others
    ]
    misplaced += [
        (x.question, other.answers[0])
        for x, other in zip(examples[::8], examples[::-8], strict=True)
        if other.answers and other.passage != x.passage
    ]
    absent = [(x.question, x.passage) for x in near_misses[: len(examples) // 2]]
    absent += [misplaced[n] for n in random.permutation(len(misplaced))]
    asked = [(x.question, x.passage) for x in examples] + absent[: len(examples)]
    golds = itertools.chain((x.answers for x in examples), itertools.repeat(()))
    found = [
        (reading.best_spans(config.answer_limit)[0], gold)
        for reading, gold in zip(network.read(asked), golds, strict=False)
        if reading
    ]
    return Calibration.fit(
        [answer.score for answer, _ in found],
        [answer.logit for answer, _ in found],
        [bool(gold) and score_answer(x.text, gold)[1] >= RIGHT_F1 for x, gold in found],
    )
