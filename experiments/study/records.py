"""The record of an experiment. `docs/formats.md` describes its files."""

import gzip
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from spanreader import storage
from spanreader.inference.search import Answer

RESULTS = Path(__file__).parents[1] / "results"
LENGTHS_FILE = "lengths.json"
RECORD_FILE, RANKINGS_FILE = "run.json", "dev_top_spans.json.gz"
# Beside "dev" in the scores: dev again, with or without vectors for the words that only it has.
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
    return dict(record)


def whole_history(record: Record, records: Records) -> list[dict[str, Any]]:
    """That of the stages that it went on from, and then its own, counted on from their end."""
    earlier = records.get(record.get("recipe", {}).get("init_from"))
    if earlier is None:
        return list(record["history"])
    before = whole_history(earlier, records)
    return before + [
        row | {key: before[-1][key] + row[key] for key in ("step", "epoch", "minutes")}
        for row in record["history"]
    ]


def write_record(
    folder: Path,
    record: Record,
    answers: Sequence[Answer],
    rankings: Sequence[Sequence[Answer]] | None = None,
) -> None:
    _write_gzipped(folder / "dev_spans.json.gz", [[a.start, a.end] for a in answers])
    if rankings is not None:
        top = [[[a.start, a.end, float(f"{a.score:.4g}")] for a in ranking] for ranking in rankings]
        _write_gzipped(folder / RANKINGS_FILE, top)
    else:  # those of an earlier run must not pass for this one's
        (folder / RANKINGS_FILE).unlink(missing_ok=True)
    # Last, because it is what marks the experiment as finished.
    storage.write_json(folder / RECORD_FILE, {"format": _FORMAT, "version": _VERSION, **record})


def read_spans(folder: Path) -> list[list[int]]:
    return list(json.loads(gzip.decompress((folder / "dev_spans.json.gz").read_bytes())))


def read_rankings(folder: Path, passages: Sequence[str]) -> list[list[Answer]]:
    top = json.loads(gzip.decompress((folder / RANKINGS_FILE).read_bytes()))
    return [
        [Answer(passage[start:end], start, end, score) for start, end, score in ranking]
        for passage, ranking in zip(passages, top, strict=True)
    ]


def _write_gzipped(path: Path, value: Any) -> None:
    with storage.replacing(path) as partial:
        partial.write_bytes(
            gzip.compress(json.dumps(value, separators=(",", ":")).encode(), mtime=0)
        )
