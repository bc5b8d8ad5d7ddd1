"""The record of an experiment. `docs/formats.md` describes its files."""

import gzip
import json
import re
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from spanreader import storage
from spanreader.evaluation.bootstrap import passage_totals
from spanreader.evaluation.predictions import Prediction
from spanreader.evaluation.system import score_predictions
from spanreader.inference.search import Answer
from spanreader.preprocessing.examples import Example

RESULTS = Path(__file__).parents[1] / "results"
LENGTHS_FILE, RECORD_FILE = "lengths.json", "run.json"
ANSWERS_FILE, RANKINGS_FILE = "dev_spans.json.gz", "dev_top_spans.json.gz"
TOTALS_FILE = "dev_passage_scores.json.gz"
# Dev is scored a second time, with or without vectors for the words that only it has.
WITH_WORDS, WITHOUT_WORDS = "dev_with_its_words", "dev_without_its_words"
_FORMAT, _VERSION = "spanreader record", 2

Record = dict[str, Any]
Records = Mapping[str, Record]


def load_records(results_dir: storage.PathLike = RESULTS) -> dict[str, Record]:
    files = sorted(Path(results_dir).glob(f"*/{RECORD_FILE}"))
    return {file.parent.name: read_record(file.parent) for file in files}


def read_record(folder: Path) -> Record:
    record = storage.read_json(file := folder / RECORD_FILE)
    storage.check_format(record if isinstance(record, dict) else {}, file, _FORMAT, _VERSION)
    try:
        float(record["scores"]["dev"][record["main"]]["f1"])
    except (KeyError, TypeError, ValueError):
        raise _damaged(file, "it has no dev score") from None
    return dict(record)


def stages(record: Record, records: Records) -> list[Record]:
    """The runs that it went on from, in their order, and then itself."""
    start = record.get("recipe", {}).get("init_from", "")
    # The project keeps some stages' weights, each in a file that is named after its entry.
    earlier = records.get(re.sub(r"^stages/(.*)\.npz$", r"\1", start))
    return [record] if earlier is None else [*stages(earlier, records), record]


def whole_history(record: Record, records: Records) -> list[dict[str, Any]]:
    """The history of all its stages, each counted on from the end of the one before."""
    history: list[dict[str, Any]] = []
    for stage in stages(record, records):
        ends = {key: history[-1][key] if history else 0 for key in ("step", "epoch", "minutes")}
        history += [row | {key: ends[key] + row[key] for key in ends} for row in stage["history"]]
    return history


def write_record(
    folder: Path,
    record: Record,
    dev: Sequence[Example],
    answers: Sequence[Prediction],
    rankings: Sequence[Sequence[Answer]] | None = None,
) -> None:
    # The record's own file marks it as finished, so it goes first and comes back last.
    for name in (RECORD_FILE, RANKINGS_FILE):
        (folder / name).unlink(missing_ok=True)
    spans = [[x.start, x.end] if isinstance(x, Answer) else x for x in answers]
    _write_gzipped(folder / ANSWERS_FILE, spans)
    totals = passage_totals(dev, score_predictions(dev, answers))
    _write_gzipped(folder / TOTALS_FILE, totals.round(6).tolist())
    if rankings is not None:
        top = [[[a.start, a.end, float(f"{a.score:.4g}")] for a in ranking] for ranking in rankings]
        _write_gzipped(folder / RANKINGS_FILE, top)
    storage.write_json(folder / RECORD_FILE, {"format": _FORMAT, "version": _VERSION, **record})


def read_answers(folder: Path, passages: Sequence[str]) -> list[Prediction] | None:
    """None if the record has another number of questions."""
    stored = _read_gzipped(file := folder / ANSWERS_FILE)
    if len(stored) != len(passages):
        return None
    try:
        return [
            x if x is None or isinstance(x, str) else Answer(passage[slice(*x)], x[0], x[1], 0.0)
            for passage, x in zip(passages, stored, strict=True)
        ]
    except (TypeError, IndexError) as error:
        raise _damaged(file, error) from None


def read_rankings(folder: Path, passages: Sequence[str]) -> list[list[Answer]]:
    top = _read_gzipped(file := folder / RANKINGS_FILE)
    try:
        return [
            [Answer(passage[start:end], start, end, score) for start, end, score in ranking]
            for passage, ranking in zip(passages, top, strict=True)
        ]
    except (TypeError, ValueError) as error:
        raise _damaged(file, error) from None


def read_passage_totals(folder: Path) -> np.ndarray | None:
    """None for a record of format 1, which has none."""
    if not (file := folder / TOTALS_FILE).exists():
        return None
    rows = _read_gzipped(file)
    try:
        return np.array(rows, float).reshape(len(rows), 3)
    except (TypeError, ValueError) as error:
        raise _damaged(file, error) from None


def _write_gzipped(path: Path, value: Any) -> None:
    with storage.replacing(path) as partial:
        text = json.dumps(value, separators=(",", ":"))
        partial.write_bytes(gzip.compress(text.encode(), mtime=0))


def _read_gzipped(file: Path) -> list[Any]:
    try:
        rows = json.loads(gzip.decompress(file.read_bytes()))
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise _damaged(file, error) from None
    if not (rows and isinstance(rows, list)):
        raise _damaged(file, "it holds no list")
    return rows


def _damaged(file: Path, cause: object) -> storage.DamagedFileError:
    return storage.DamagedFileError(
        f"{file} is damaged ({cause}). Restore it, or delete its folder and run the entry again."
    )
