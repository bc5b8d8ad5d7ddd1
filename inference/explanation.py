"""One answer as a page: where it lies, how sure the reader is, and what it attended to."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from spanreader.inference.search import Answer, Reading
from spanreader.preprocessing.tokens import covering
from spanreader.preprocessing.windows import window_holding

if TYPE_CHECKING:
    from spanreader.inference.network import Network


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
    network: "Network", question: str, reading: Reading, answers: list[Answer]
) -> Explanation:
    """Only the window round the best answer is shown word by word, so that the page stays small."""
    passage, size = reading.passage, network.config.max_passage_tokens
    first, last = covering(reading.offsets, answers[0].start, answers[0].end)
    window = window_holding(first, last, len(reading.offsets), max(size, last - first + 1))
    assert window is not None
    question_words, texts, weights = network.attention(question, passage, window)
    offsets = reading.offsets[window].tolist()
    gap_starts = [offsets[0][0], *(end for _, end in offsets[:-1])]
    gaps = [passage[since:start] for since, (start, _) in zip(gap_starts, offsets, strict=True)]
    starts, ends = (each[window].tolist() for each in reading.probabilities())
    fragment = _template().render(
        question=question,
        question_words=question_words,
        answers=answers,
        before=passage[: offsets[0][0]],
        words=list(map(_Word, gaps, texts, starts, ends, weights.tolist())),
        after=passage[offsets[-1][1] :],
        first=first - window.start,
        last=last - window.start,
        total=len(reading.offsets),
        strongest=max(float(np.max(weights)), 1e-9),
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
