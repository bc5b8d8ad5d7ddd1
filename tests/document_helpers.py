"""Readers for the tests of `ask` and `serve`. Nothing here imports TensorFlow."""

import functools
from dataclasses import replace
from pathlib import Path

from spanreader import Reader

ROOT = Path(__file__).parents[1]
DOCUMENTS = ROOT / "sample" / "documents"


@functools.cache
def shipped():
    return Reader.load(threads=1)


class WithoutConfidence:
    """The shipped reader, as if it had been trained without "no answer"."""

    def answer_batch(self, *arguments, **options):
        found = shipped().answer_batch(*arguments, **options)
        return [[replace(answer, confidence=None) for answer in answers] for answers in found]
