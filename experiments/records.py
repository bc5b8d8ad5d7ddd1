"""The committed record of an experiment. `docs/formats.md` describes its files."""

import gzip
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from spanreader import storage
from spanreader.inference.search import Answer

RESULTS = Path(__file__).with_name("results")
LENGTHS_FILE = "lengths.json"
_FORMAT, _VERSION = "spanreader record", 1

Record = dict[str, Any]
Records = Mapping[str, Record]


def load_records(results_dir: storage.PathLike = RESULTS) -> dict[str, Record]:
    records = {}
    for file in sorted(Path(results_dir).glob("*/run.json")):
        records[file.parent.name] = record = storage.read_json(file)
        storage.check_format(record, file, _FORMAT, _VERSION)
    return records


def write_record(
    folder: Path,
    record: Record,
    answers: Sequence[Answer],
    rankings: Sequence[Sequence[Answer]] | None = None,
) -> None:
    _write_gzipped(folder / "dev_spans.json.gz", [[a.start, a.end] for a in answers])
    if rankings is not None:
        top = [[[a.start, a.end, float(f"{a.score:.4g}")] for a in ranking] for ranking in rankings]
        _write_gzipped(folder / "dev_top_spans.json.gz", top)
    # Last, because it is what marks the experiment as finished.
    storage.write_json(folder / "run.json", {"format": _FORMAT, "version": _VERSION, **record})


def read_spans(folder: Path) -> list[list[int]]:
    return list(json.loads(gzip.decompress((folder / "dev_spans.json.gz").read_bytes())))


def read_rankings(folder: Path, passages: Sequence[str]) -> list[list[Answer]]:
    top = json.loads(gzip.decompress((folder / "dev_top_spans.json.gz").read_bytes()))
    return [
        [Answer(passage[start:end], start, end, score) for start, end, score in ranking]
        for passage, ranking in zip(passages, top, strict=True)
    ]


def _write_gzipped(path: Path, value: Any) -> None:
    with storage.replacing(path) as partial:
        partial.write_bytes(
            gzip.compress(json.dumps(value, separators=(",", ":")).encode(), mtime=0)
        )
