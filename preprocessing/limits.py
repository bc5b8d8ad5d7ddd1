"""The largest inputs that are read. `docs/data.md` lists them."""

import re
from pathlib import Path

from spanreader.errors import UserError

DATA_FILE_BYTES = 2**30  # after decompression
VECTORS_FILE_CHARACTERS = 2**34
VECTORS_LINE_CHARACTERS = 2**17
JSON_DEPTH = 100
# Each list or object takes 60 bytes or more of memory, however short its text.
JSON_FREE_CONTAINERS = 1_000_000
JSON_CHARACTERS_A_CONTAINER = 6
LIST_CELL_CHARACTERS = 1_000_000
PASSAGE_CHARACTERS = 5_000_000
QUESTION_CHARACTERS = 2_000
WORD_CHARACTERS = 10_000

# The most that any tokenizer keeps whole: letters and digits, joined by single points or commas.
_LETTER = r"(?:[^\W\u3040-\u30ff\u3400-\u9fff]|[\u0300-\u036f])"  # Han and kana stand alone
_LONG_WORD = (
    rf"(?<!{_LETTER})(?<!{_LETTER}[.,])(?:{_LETTER}|[.,](?={_LETTER})){{{WORD_CHARACTERS + 1}}}"
)


def check_size(size: int, path: Path) -> None:
    if size > DATA_FILE_BYTES:
        raise UserError(f"{path} holds more than the limit of {DATA_FILE_BYTES:,} bytes. Split it.")


def check_question(question: str, place: str) -> None:
    # White space costs nothing, and one question of SQuAD has 25,000 blanks.
    words = " ".join(question.split())
    _check_length(words, QUESTION_CHARACTERS, f"{place}: the question", "Shorten it")


def check_passage(passage: str, place: str) -> None:
    _check_length(passage, PASSAGE_CHARACTERS, f"{place}: the passage", "Split it")
    if len(passage) > WORD_CHARACTERS and (word := re.search(_LONG_WORD, passage)):
        raise UserError(
            f"{place}: the word at character {word.start():,} of the passage is longer than the "
            f"limit of {WORD_CHARACTERS:,} characters. Remove or split it."
        )


def _check_length(text: str, limit: int, what: str, remedy: str) -> None:
    if len(text) > limit:
        raise UserError(
            f"{what} has {len(text):,} characters, and the limit is {limit:,}. {remedy}."
        )
