"""Asks SQuAD's questions of a folder that holds its articles, one text file each."""

import importlib.util
import logging
import random
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from tqdm import tqdm

from spanreader import storage
from spanreader.documents.collection import Collection
from spanreader.documents.location import IndexLocation
from spanreader.documents.search.index import PassageIndex
from spanreader.documents.search.models import SearchModels, search_models
from spanreader.documents.search.vectors import VectorStore
from spanreader.evaluation.metrics import score_answer
from spanreader.experiments.study.table_formats import Table
from spanreader.inference.reader import Reader
from spanreader.preprocessing.examples import Example

log = logging.getLogger(__name__)

_TIMED_QUESTIONS = 40
_PEER_PASSAGES = 8
_EMBEDDED_PARAGRAPHS = 100  # and ten times as many, to see how the time of their vectors grows
_VECTORS_A_FILE = 1000  # about what a collection saves at once

T = TypeVar("T")
Articles = dict[str, list[str]]


def open_articles(reader: Reader, corpus: Sequence[Example], cache: Path) -> Collection:
    """The folder and its index stay in the cache, because the vectors take minutes."""
    articles = _articles(corpus)
    root = cache / "benchmark" / storage.digest(articles)[:24]
    if not (root / "articles").is_dir():
        _write(root / "partial", articles).rename(root / "articles")
    return Collection(root / "articles", root, reader=reader, threads=1)


def accuracy_rows(documents: Collection, questions: Sequence[Example]) -> Table:
    """SQuAD has no unanswerable question, so every one is answered with a phrase."""
    scores = []
    for example in tqdm(questions, "Asking", unit=" questions", leave=False, disable=None):
        answers = documents.ask(example.question, min_confidence=0)
        scores.append(100 * score_answer(answers[0].text if answers else None, example.answers)[1])
    margin = 1.96 * np.std(scores) / np.sqrt(len(scores))
    name = f"F1, searching all {documents.status.passages:,} passages"
    return [[name, f"{np.mean(scores):.1f} (95% within {margin:.1f})"]]


def speed_rows(
    whole: Collection, corpus: Sequence[Example], questions: Sequence[Example], peer: str | None
) -> Table:
    """Times are one thread's CPU times, taken in turn, so that other work disturbs them little."""
    logging.getLogger("spanreader.documents").setLevel(logging.WARNING)
    articles, models = _articles(corpus), search_models(None)[0]
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)

        def opened(folder: Path, meaning: bool | None = None) -> Collection:
            return Collection(folder, root, reader=whole.reader, meaning=meaning, threads=1)

        larger = _write(root / "tenfold", _tenfold(articles))
        opened(_write(root / "warm-up", {"a": ["A word."]}))  # so that no import is timed
        words, words_tenfold = (_timed(opened, x, False)[1] for x in (whole.folder, larger))
        rows = [["Indexing words", _with_growth(words, words_tenfold)]]
        if models:
            rows.append(_embedding_row(articles, root, opened))
            _lend_vectors(whole, larger, root, models)
        reopened, reopening = _timed(
            lambda: Collection(whole.folder, whole.folder.parent, reader=whole.reader)
        )
        rows.append(
            ["Reopening", f"{reopening * 1e3:.0f} ms, {reopened.files_read} documents read"]
        )
        return [*rows, *_question_rows(whole, opened(larger), questions[:_TIMED_QUESTIONS], peer)]


def _embedding_row(articles: Articles, root: Path, opened: Callable[..., Any]) -> list[str]:
    paragraphs = [text for texts in articles.values() for text in texts]
    count = max(1, min(_EMBEDDED_PARAGRAPHS, len(paragraphs) // 10))
    drawn = random.Random(0).sample(paragraphs, min(10 * count, len(paragraphs)))
    folders = [_write(root / f"drawn-{n}", {"a": drawn[:n]}) for n in (count, 10 * count)]
    seconds = [_timed(opened, folder)[1] for folder in folders]
    return [f"Indexing {count:,} paragraphs with their vectors", _with_growth(*seconds)]


def _lend_vectors(whole: Collection, larger: Path, index: Path, models: SearchModels) -> None:
    """The added passages get random vectors, which take as long to search and no time to make."""
    source, target = IndexLocation(whole.folder, whole.folder.parent), IndexLocation(larger, index)
    shutil.copytree(source.path / "vectors", target.path / "vectors")
    store = VectorStore(target.path / "vectors", models.embedder.identity)
    store.refresh()
    missing, width = store.missing(PassageIndex(target.path).snapshot.keys()), len(models.embed(""))
    for first in range(0, len(missing), _VECTORS_A_FILE):
        keys = missing[first : first + _VECTORS_A_FILE].tolist()
        store.add(
            keys, list(np.random.default_rng(first).normal(0, width**-0.5, (len(keys), width)))
        )


def _question_rows(
    whole: Collection, tenfold: Collection, questions: Sequence[Example], peer: str | None
) -> Table:
    tasks: dict[str, Callable[[str], Any]] = {"whole": whole.ask, "tenfold": tenfold.ask}
    if peer and not all(map(importlib.util.find_spec, ("torch", "transformers"))):
        log.warning("The peer is left out. Install the 'benchmark' extra to compare with it.")
    elif peer:
        from spanreader.inference.backends.int8_transformer import Int8Transformer

        read = Reader([Int8Transformer(peer, threads=1)]).answer_batch
        found = {x.question: whole.hits(x.question, _PEER_PASSAGES) for x in questions}
        pairs = {asked: [(asked, x.passage.text) for x in hits] for asked, hits in found.items()}
        tasks["batched"] = lambda question: read(pairs[question])
        tasks["singly"] = lambda question: [read([pair]) for pair in pairs[question]]
    times = [
        [_timed(task, example.question)[1] for task in tasks.values()]
        for example in [questions[0], *questions]  # The first warms up.
    ]
    asked, asked_tenfold, *peers = np.mean(times[1:], axis=0).tolist()
    rows = [["A warm question", _with_growth(asked, asked_tenfold)]]
    if peers:  # The peer counts in whichever way is faster for it.
        name = f"The peer in int8, reading {_PEER_PASSAGES} passages"
        rows.append(
            [name, f"{min(peers):.3g} s; a question takes {asked / min(peers):.2f} of that"]
        )
    return rows


def _with_growth(seconds: float, tenfold: float) -> str:
    return f"{seconds:.3g} s; {tenfold / seconds:.2f} times that at ten times the passages"


def _articles(corpus: Iterable[Example]) -> Articles:
    articles: dict[str, dict[str, None]] = {}
    for example in corpus:
        articles.setdefault(example.title, {})[example.passage] = None
    return {title: list(texts) for title, texts in articles.items()}


def _tenfold(articles: Articles) -> Articles:
    """Nine tenths are sentences drawn at random, so that each word stays as common as it was."""
    draw = random.Random(0)
    split = {t: [re.split(r"(?<=\.) ", x) for x in texts] for t, texts in articles.items()}
    sentences = [each for texts in split.values() for text in texts for each in text]
    return articles | {
        f"{title} {copy}": [" ".join(draw.choices(sentences, k=len(text))) for text in texts]
        for title, texts in split.items()
        for copy in range(9)
    }


def _write(folder: Path, articles: Articles) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for title, paragraphs in articles.items():
        path = folder / (re.sub(r"[/\\]|^\.|^$", "_", title) + ".txt")
        path.write_text("\n\n".join(paragraphs), encoding="utf-8")
    return folder


def _timed(action: Callable[..., T], *arguments: Any) -> tuple[T, float]:
    started = time.process_time()
    return action(*arguments), time.process_time() - started
