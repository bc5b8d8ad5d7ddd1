"""The groups of questions by which scores are broken down."""

import functools
import re
from collections.abc import Sequence

from spanreader.preprocessing.examples import Example

QUESTION_WORDS = ("what", "who", "when", "where", "which", "how", "why", "other")
ANSWER_LENGTHS = ("1", "2", "3", "4", "5", "6-9", "10+")  # in words
PASSAGE_LENGTHS = ("0-99", "100-149", "150-199", "200-499", "500-1999", "2000+")
NO_LENGTH = "no answer"


def question_word(example: Example) -> str:
    found = re.search(r"\b(what|who|when|where|which|how|why)(?:m|se)?\b", example.question.lower())
    return found[1] if found else "other"


def answer_words(example: Example) -> int:
    """Of the first reference."""
    return len(example.answers[0].split()) if example.answers else 0


def answer_length(example: Example) -> str:
    return _group(answer_words(example), ANSWER_LENGTHS) if example.answers else NO_LENGTH


@functools.lru_cache(1)  # a passage's questions come together
def count_words(passage: str) -> int:
    return len(passage.split())


def passage_length(example: Example) -> str:
    return _group(count_words(example.passage), PASSAGE_LENGTHS)


def _group(words: int, ranges: Sequence[str]) -> str:
    return next(name for name in ranges[::-1] if words >= int(name.rstrip("+").split("-")[0]))
