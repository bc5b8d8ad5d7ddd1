"""Asks SQuAD's questions of a folder that holds its articles, one text file each."""

import itertools
import logging
import random
import re
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from tqdm import tqdm

from spanreader.documents.collection import PASSAGES_READ, Collection
from spanreader.documents.search.ranking import (
    SPANS_PER_PASSAGE,
    Candidate,
    Weights,
    rank,
    read_hits,
    shares,
)
from spanreader.evaluation.metrics import score_answer
from spanreader.experiments.study.table_formats import Table
from spanreader.inference.reader import Reader
from spanreader.preprocessing.examples import Example

_TIMED_QUESTIONS = 200
_COUNTS_TRIED = sorted({1, 2, 3, 4, 6, 8, PASSAGES_READ})
_GRID = [np.arange(0, 20.1, 0.5), np.arange(-0.5, 1.51, 0.05), np.arange(-0.5, 1.51, 0.05)]

T = TypeVar("T")
Readings = list[list[Candidate]]  # of one question's hits, best hit first


def measure_documents(
    reader: Reader,
    corpus: Sequence[Example],
    questions: Sequence[Example],
    choose_weights: bool = False,
) -> Table:
    """Searches the paragraphs of `corpus`. Times are CPU times, so other work disturbs them little.

    With `choose_weights`, give validation questions: the table has the ranking weights that suit
    this reader, and what each count of passages scores with them.
    """
    logging.getLogger("spanreader.documents").setLevel(logging.WARNING)
    articles: dict[str, dict[str, None]] = {}
    for example in corpus:
        articles.setdefault(example.title, {})[example.passage] = None
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        files = {title: _write(root / "all", title, texts) for title, texts in articles.items()}

        def opened(path: Path) -> Collection:
            return Collection(path, root / "indexes" / path.name, reader=reader)

        own = {title: opened(files[title]) for title in {x.title for x in questions}}
        whole, indexing = _timed(opened, root / "all")
        paragraphs = sum(map(len, articles.values()))
        scopes: dict[str, Callable[[Example], Collection]] = {
            "its own article": lambda example: own[example.title],
            f"all {paragraphs:,} paragraphs": lambda example: whole,
        }
        if choose_weights:
            return _weights_table(scopes, questions)

        rows = [["Figure", "Measured"]]
        for name, scope in scopes.items():
            found = (scope(x).ask(x.question) for x in _progress(questions))
            rows.append([f"F1, searching {name}", _f1(found, questions)])
        _write_tenfold(root / "tenfold", articles)
        tenfold, indexing_tenfold = _timed(opened, root / "tenfold")
        reopened, reopening = _timed(opened, root / "all")
        alone, asked, asked_tenfold = _question_seconds(whole, tenfold, questions)
        return [
            *rows,
            ["Reading one paragraph", f"{alone * 1e3:.1f} ms"],
            ["A warm question", f"{asked * 1e3:.1f} ms, {asked / alone:.1f} times that"],
            ["A warm question, at ten times the paragraphs", f"{asked_tenfold / asked:.2f} times"],
            ["Indexing", f"{indexing:.1f} s"],
            ["Indexing ten times the paragraphs", f"{indexing_tenfold / indexing:.1f} times"],
            ["Reopening", f"{reopening * 1e3:.0f} ms, {reopened.files_read} documents read"],
        ]


def _write(folder: Path, title: str, paragraphs: Iterable[str]) -> Path:
    folder.mkdir(exist_ok=True)
    path = folder / (re.sub(r"[/\\]|^\.|^$", "_", title) + ".txt")
    path.write_text("\n\n".join(paragraphs), encoding="utf-8")
    return path


def _write_tenfold(folder: Path, articles: dict[str, dict[str, None]]) -> None:
    """Nine tenths are sentences drawn at random, so that each word stays as common as it was."""
    draw = random.Random(0)
    split = {t: [re.split(r"(?<=\.) ", x) for x in texts] for t, texts in articles.items()}
    sentences = [each for texts in split.values() for text in texts for each in text]
    for title, texts in split.items():
        _write(folder, title, articles[title])
        for copy in range(9):
            drawn = (" ".join(draw.choices(sentences, k=len(text))) for text in texts)
            _write(folder, f"{title} {copy}", drawn)


def _timed(action: Callable[..., T], *arguments: Any) -> tuple[T, float]:
    started = time.process_time()
    return action(*arguments), time.process_time() - started


def _question_seconds(
    whole: Collection, tenfold: Collection, questions: Sequence[Example]
) -> list[float]:
    """Timed in turn, so that a change in the machine's speed falls on all alike."""
    seconds = [
        [
            _timed(whole.reader.answer, x.question, x.passage)[1],
            _timed(whole.ask, x.question)[1],
            _timed(tenfold.ask, x.question)[1],
        ]
        for x in questions[:_TIMED_QUESTIONS]
    ]
    return np.mean(seconds, axis=0).tolist()


def _progress(questions: Sequence[Example]) -> Iterable[Example]:
    return tqdm(questions, "Asking", unit=" questions", leave=False, disable=None)


def _f1(found: Iterable[Sequence[Any]], questions: Sequence[Example]) -> str:
    pairs = zip(found, questions, strict=True)
    f1 = [score_answer(answers[0].text if answers else None, x.answers)[1] for answers, x in pairs]
    return f"{100 * np.mean(f1):.1f}"


def _weights_table(
    scopes: dict[str, Callable[[Example], Collection]], questions: Sequence[Example]
) -> Table:
    readings = [[_read(scope(x), x) for x in _progress(questions)] for scope in scopes.values()]
    weights = likeliest_weights(
        (_first(PASSAGES_READ, reading), example.answers)
        for each in readings
        for reading, example in zip(each, questions, strict=True)
    )
    rows = [[f"Passages read, with {weights}", *(f"F1, searching {name}" for name in scopes)]]
    for count in _COUNTS_TRIED:
        ranked = ([rank(_first(count, x), weights) for x in each] for each in readings)
        rows.append([str(count), *(_f1(found, questions) for found in ranked)])
    return rows


def _read(documents: Collection, example: Example) -> Readings:
    hits = documents.hits(example.question, max(_COUNTS_TRIED))
    found = read_hits(documents.reader, example.question, hits, SPANS_PER_PASSAGE)
    return [[x for x in found if x.passage is hit.passage] for hit in hits]


def _first(count: int, readings: Readings) -> list[Candidate]:
    return [candidate for reading in readings[:count] for candidate in reading]


def likeliest_weights(cases: Iterable[tuple[list[Candidate], Sequence[str]]]) -> Weights:
    """The point of the grid that gives the right answers the most probability.

    That varies more smoothly than F1 does, and makes an answer's `score` a fair share.
    """
    grid = np.array(list(itertools.product(*_GRID)))
    log_likelihood = np.zeros(len(grid))
    for candidates, references in cases:
        f1 = np.array([score_answer(x.answer.text, references)[1] for x in candidates])
        if len(f1) and f1.max() >= 0.5:
            log_likelihood += np.log(shares(candidates, grid) @ (f1 == f1.max()) + 1e-9)
    return Weights(*grid[log_likelihood.argmax()].round(2).tolist())
