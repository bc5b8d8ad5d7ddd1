"""One answer as a page: where it lies, how sure the reader is, and what it attended to."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from spanreader.inference.attention import Attention
from spanreader.inference.search import Answer, Reading
from spanreader.preprocessing.text.tokens import covering


@dataclass(frozen=True, repr=False)
class Explanation:
    """Shows itself in Jupyter."""

    answers: list[Answer]
    _fragment: str

    @property
    def html(self) -> str:
        """A whole page, which loads nothing and runs no script."""
        return (
            '<!DOCTYPE html>\n<html lang="en"><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f"<title>How the reader answered</title>\n{self._fragment}</html>\n"
        )

    def _repr_html_(self) -> str:
        return self._fragment


class _Word(NamedTuple):
    gap: str  # the text since the word before
    text: str
    start: float
    end: float
    attention: Sequence[float]  # for each question word


def explain(
    question: str, reading: Reading, answers: list[Answer], attention: Attention
) -> Explanation:
    """Only the attention's window is shown word by word, so that the page stays small."""
    passage, offsets = reading.passage, attention.offsets.tolist()
    first, last = covering(attention.offsets, answers[0].start, answers[0].end)
    skipped = covering(reading.offsets, *offsets[0])[0]
    window = slice(skipped, skipped + len(offsets))
    gap_starts = [offsets[0][0], *(end for _, end in offsets[:-1])]
    gaps = [passage[since:start] for since, (start, _) in zip(gap_starts, offsets, strict=True)]
    starts, ends = (each[window].tolist() for each in reading.probabilities())
    fragment = _template().render(
        question=question,
        question_words=attention.question_words,
        answers=answers,
        before=passage[: offsets[0][0]],
        words=list(
            map(_Word, gaps, attention.passage_words, starts, ends, attention.weights.tolist())
        ),
        after=passage[offsets[-1][1] :],
        first=first,
        last=last,
        total=len(reading.offsets),
        strongest=max(float(attention.weights.max()), 1e-9),
    )
    # A lone surrogate, as from a command line that is not UTF-8, cannot be written to a file.
    return Explanation(answers, fragment.encode(errors="xmlcharrefreplace").decode())


@functools.cache
def _template() -> Any:
    import jinja2

    loader = jinja2.PackageLoader("spanreader.inference", ".")
    environment = jinja2.Environment(loader=loader, autoescape=True)
    environment.filters["enumerated"] = enumerate
    return environment.get_template("explanation.html")
