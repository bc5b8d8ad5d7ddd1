"""All that a run is made from, by content: data, vectors, labels, other readers and custom code."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from spanreader import storage
from spanreader.errors import UserError
from spanreader.experiments.study.declared import READER_KEYS, Experiment, Study
from spanreader.experiments.study.records import Records
from spanreader.experiments.study.source_code import SourceCode
from spanreader.inference.saved import find_reader

# SHA-256 by key. None says that there is no such source; a key is absent if nobody can tell.
Digests = dict[str, str | None]


def present_sources(study: Study, run: Experiment, records: Records) -> Digests:
    """The sources as they are now. Another entry's reader is known by that entry's record."""
    files = run.files
    named = {
        "train_file": files.train_file,
        "validation_file": files.validation_file,
        "data_file": files.data_file,
        "glove": run.glove_file(required=False),
    }
    digests: Digests = {key: file_digest(x) for key, x in named.items() if x and x.is_file()}
    if not files.validation_file:
        digests["validation_file"] = None
    if files.labels and all(file.is_file() for file in files.labels):
        digests["labels"] = storage.digest([file_digest(file) for file in files.labels])
    columns = ",".join(map("=".join, sorted((files.columns or {}).items())))
    digests["columns"] = storage.digest(columns) if columns else None
    for key in run.recipe.keys() & READER_KEYS:
        if (source := run.recipe[key]) in study.declared:
            digest = records.get(source, {}).get("reader")
        else:
            digest = _reader_digest(study.beside(source))
        digests |= {key: digest} if digest else {}
    for key, code in source_code(study, run).items():
        digests |= {key: code.digest} if code.digest else {}
    return digests


def source_code(study: Study, run: Experiment) -> dict[str, SourceCode]:
    folders = [study.file.resolve().parent, Path.cwd()]
    return {key: SourceCode(target, folders) for key, target in run.classes.items()}


def changed_source(present: Digests, stored: Mapping[str, Any]) -> str | None:
    """The first key whose content differs from that in a record, or in a run's settings."""
    before = stored.get("sources") or _sources_of_format_1(stored)
    return next((key for key in present if before.get(key, present[key]) != present[key]), None)


def file_digest(path: Path) -> str:
    """Many entries share their files, so each is read once for as long as it stays the same."""
    status = path.stat()
    return _cached_digest(path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@functools.cache
def _cached_digest(path: Path, *_version: int) -> str:
    return storage.file_digest(path)


def _reader_digest(source: str) -> str | None:
    """Of saved readers with commas between them, or of a model's folder. None for a hub name."""
    try:
        files = [find_reader(member) for member in source.split(",")]
    except UserError:
        files = sorted(file for file in Path(source).expanduser().glob("*") if file.is_file())
    digests = [file_digest(file) for file in files]
    return storage.digest(digests) if digests[1:] else next(iter(digests), None)


def _sources_of_format_1(stored: Mapping[str, Any]) -> Digests:
    data = stored["data"]
    known = {"train_file", "data_file", "init_from"}
    known |= set() if "vectors" in stored.get("recipe", {}) else {"glove"}
    optional = dict.fromkeys(["validation_file", "columns"])
    return optional | {key: data[key]["sha256"] for key in {*known, *optional} if data.get(key)}
