"""Readers for the tests of `ask` and `serve`. Nothing here imports TensorFlow."""

import functools
import threading
from dataclasses import replace
from pathlib import Path

from spanreader import Reader, UserError

ROOT = Path(__file__).parents[1]
DOCUMENTS = ROOT / "sample" / "documents"


@functools.cache
def shipped():
    return Reader.load(threads=1)


class Judging:
    """The shipped reader with its score as its confidence, or with none, whichever it has itself.

    It answers only while `gate` is set.
    """

    def __init__(self, has_confidence):
        self.has_confidence = has_confidence
        self.attention = shipped().attention
        self.gate, self.arrivals = threading.Event(), threading.Semaphore(0)
        self.gate.set()

    def answer_batch(self, pairs, top_k=1, *, distinct=False, min_confidence=None):
        if min_confidence is not None and not self.has_confidence:
            raise UserError("This reader has no confidence.")
        if not self.gate.is_set():
            self.arrivals.release()
            self.gate.wait(60)
        return [
            [
                replace(answer, confidence=answer.score if self.has_confidence else None)
                for answer in answers
                if answer.score >= (min_confidence or 0)
            ]
            for answers in shipped().answer_batch(pairs, top_k, distinct=distinct)
        ]

    def answers(self, question, passage, top_k, **options):
        shipped().answers(question, passage[:50])  # for its refusals
        return self.answer_batch([(question, passage)], top_k, **options)[0]
