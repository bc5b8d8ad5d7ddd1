"""A question as a file states it, before any check. Every layout is read into this."""

from dataclasses import dataclass, field


@dataclass(slots=True)
class Record:
    id: str
    question: str
    passage: str
    title: str = ""
    answers: list[str] = field(default_factory=list)  # the references for scoring
    marks: list[tuple[str, int | None]] = field(default_factory=list)  # text and claimed offset
    impossible: bool = False
    no_answers: bool = False  # the list of answers is there, and empty


def parse_offset(text: str) -> int | None:
    """None for a blank. Takes "12.0" and "1.2E+01" too, as pandas and spreadsheets write."""
    if not text.strip():
        return None
    if not (number := float(text)).is_integer():
        raise ValueError(text)
    return int(number)
