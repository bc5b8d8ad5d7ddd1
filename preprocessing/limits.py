"""The largest inputs that are read. `docs/data.md` lists them."""

import re

from spanreader.errors import UserError

DATA_FILE_BYTES = 2**30  # after decompression
VECTORS_FILE_CHARACTERS = 2**34
VECTORS_LINE_CHARACTERS = 2**17
JSON_DEPTH = 100
PASSAGE_CHARACTERS = 5_000_000
QUESTION_CHARACTERS = 2_000
WORD_CHARACTERS = 10_000

_LONG_WORD = re.compile(rf"(?<!\w)\w{{{WORD_CHARACTERS + 1}}}")


def check_question(question: str, place: str) -> None:
    # White space costs nothing, and one question of SQuAD has 25,000 blanks.
    words = " ".join(question.split())
    _check_length(words, QUESTION_CHARACTERS, f"{place}: the question", "Shorten it")


def check_passage(passage: str, place: str) -> None:
    _check_length(passage, PASSAGE_CHARACTERS, f"{place}: the passage", "Split it")
    if len(passage) > WORD_CHARACTERS and (word := _LONG_WORD.search(passage)):
        raise UserError(
            f"{place}: the word at character {word.start():,} of the passage is longer than the "
            f"limit of {WORD_CHARACTERS:,} characters. Remove or split it."
        )


def _check_length(text: str, limit: int, what: str, remedy: str) -> None:
    if len(text) > limit:
        raise UserError(
            f"{what} has {len(text):,} characters, and the limit is {limit:,}. {remedy}."
        )
