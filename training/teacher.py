"""A teacher's soft labels: its best spans for a question, and its belief that there is none."""

import logging
import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from tqdm.auto import tqdm

from spanreader import storage
from spanreader.inference.locating import is_transformer, reader_digest
from spanreader.inference.reader import Reader
from spanreader.inference.search import Answer
from spanreader.inference.text_encoder import Text
from spanreader.preprocessing.examples import Example, with_soft_label
from spanreader.preprocessing.formats.soft_labels import SoftLabel

log = logging.getLogger(__name__)

_SPANS = 4
_LEAST_SHARE = 0.03
_CHUNK = 1000  # The cache has this many examples to a file, so that an interruption loses little.


def teacher_digest(teacher: str) -> str:
    return storage.digest([reader_digest(member) for member in teacher.split(",")])


def load_teacher(teacher: str, int8: bool = False) -> Reader:
    """`teacher` names one reader, or several with commas between them.

    With `int8`, a single transformer runs in ONNX Runtime, on the CPU.
    """
    if int8 and "," not in teacher and is_transformer(teacher):
        from spanreader.inference.backends.int8_transformer import Int8Transformer

        return Reader([Int8Transformer(teacher)], name=teacher)
    return Reader.load(*teacher.split(","))


def soft_labels(teacher: Reader, pairs: Sequence[Text]) -> list[SoftLabel]:
    can_abstain = teacher.has_confidence
    return [_soft_label(answers, can_abstain) for answers in teacher.answer_batch(pairs, _SPANS)]


def _soft_label(answers: Sequence[Answer], can_abstain: bool) -> SoftLabel:
    if not answers:
        return ()
    # "No answer" has the logit 0, and `logit - log score` is that of all the spans together.
    log_odds = answers[0].logit - math.log(answers[0].score)
    present = math.exp(-np.logaddexp(0, -log_odds)) if can_abstain else 1.0
    kept = [x for x in answers if present * x.score >= _LEAST_SHARE]
    kept = kept or list(answers[:1] if present >= _LEAST_SHARE else [])
    scale = present / (sum(x.score for x in kept) or 1)
    # Shares are rounded down to hundredths, which keeps a file of them small and their sum in 1.
    return tuple((x.start, x.end, math.floor(100 * scale * x.score + 1e-6) / 100) for x in kept)


def taught_by(teacher: str, examples: Sequence[Example], folder: Path) -> list[Example]:
    """The same examples, each with the teacher's soft label."""
    load, digest, labels = cache(load_teacher), teacher_digest(teacher), []
    for first in tqdm(range(0, len(examples), _CHUNK), "Teacher", disable=None):
        pairs = [(x.question, x.passage) for x in examples[first : first + _CHUNK]]
        file = folder / "soft-labels" / f"{storage.digest([digest, pairs])[:24]}.json"
        if not file.exists():
            storage.write_json(file, soft_labels(load(teacher), pairs))
        labels += [tuple(map(tuple, label)) for label in storage.read_json(file)]
    return list(map(with_soft_label, examples, labels))
