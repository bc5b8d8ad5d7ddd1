"""Scores a model during training, and calibrates its confidence."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from spanreader.evaluation.metrics import score_answer
from spanreader.evaluation.scoring import score_texts
from spanreader.inference.calibration import RIGHT_F1, Calibration
from spanreader.inference.network import Network
from spanreader.inference.text_encoder import Text
from spanreader.preprocessing.augment.negatives import Negatives
from spanreader.preprocessing.examples import Example
from spanreader.preprocessing.text.tokens import TokenTable, covering

# These are shares of the questions that have no answer. Many near misses look answerable, so a
# confidence that expected many would be too low everywhere else. The threshold is set against them.
_NEAR_MISSES_FOR_CONFIDENCE, _NEAR_MISSES_FOR_THRESHOLD = 1 / 16, 1 / 2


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

    Some of those are `near_misses`. The rest are asked of a passage that lacks their answer,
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
    drawn = [misplaced[n] for n in random.permutation(len(misplaced))[: len(examples)]]
    own = _outcomes(network, [(x.question, x.passage) for x in examples], examples)
    near = _outcomes(network, [(x.question, x.passage) for x in near_misses[: len(examples) // 2]])
    elsewhere = _outcomes(network, drawn)

    def mixed(near_miss_share: float) -> Iterator[tuple]:
        repeated = itertools.islice(itertools.cycle(near), int(near_miss_share * len(examples)))
        return zip(*own, *[*repeated, *elsewhere][: len(examples)], strict=True)

    calibration = Calibration.fit(*mixed(_NEAR_MISSES_FOR_CONFIDENCE))
    return calibration.with_best_threshold(*mixed(_NEAR_MISSES_FOR_THRESHOLD))


def _outcomes(
    network: Network, pairs: Sequence[Text], golds: Sequence[Example] = ()
) -> list[tuple[float, float, bool]]:
    """The score and the logit of each best span, and whether it is right."""
    outcomes = []
    for reading, gold in itertools.zip_longest(network.read(pairs), golds):
        if reading:
            best = reading.best_spans(network.config.answer_limit)[0]
            f1 = score_answer(best.text, gold.answers)[1] if gold and gold.answers else 0
            outcomes.append((best.score, best.logit, f1 >= RIGHT_F1))
    return outcomes
