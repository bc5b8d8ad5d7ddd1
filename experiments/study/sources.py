"""All that a run is made from, by content: data, vectors, labels, other readers and custom code."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from spanreader import storage
from spanreader.errors import UserError
from spanreader.experiments.study.declared import READER_KEYS, Experiment, Finished, Study
from spanreader.experiments.study.records import Records
from spanreader.experiments.study.source_code import SourceCode
from spanreader.inference.locating import reader_digest

# SHA-256 by key. None says that there is no such source; a key is absent if nobody can tell.
Digests = dict[str, str | None]


def present_sources(study: Study, run: Experiment | Finished, records: Records) -> Digests:
    """The sources as they are now. Another entry's reader is known by that entry's record."""
    files = run.files
    columns = ",".join(map("=".join, sorted((files.columns or {}).items())))
    digests = _of_files(data_file=files.data_file) | {
        "columns": storage.digest(columns) if columns else None
    }
    if isinstance(run, Finished):
        if run.kind == "predictions":
            return digests | _of_files(predictions=Path(run.source))
        return digests | ({"reader": x} if (x := _reader_digest(run.source)) else {})
    digests |= _of_files(train_file=files.train_file, glove=run.glove_file(required=False))
    validation = files.validation_file
    digests |= _of_files(validation_file=validation) if validation else {"validation_file": None}
    if files.labels and all(file.is_file() for file in files.labels):
        digests["labels"] = storage.digest([file_digest(file) for file in files.labels])
    for key in run.recipe.keys() & READER_KEYS:
        if study.trains(source := run.recipe[key]):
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


def _of_files(**files: Path | None) -> Digests:
    return {key: file_digest(file) for key, file in files.items() if file and file.is_file()}


def _reader_digest(source: str) -> str | None:
    """Of one reader, or of several with commas between them. None if one cannot be found."""
    try:
        digests = [reader_digest(member) for member in source.split(",")]
    except UserError:
        return None
    return storage.digest(digests) if digests[1:] else digests[0]


def _sources_of_format_1(stored: Mapping[str, Any]) -> Digests:
    data = stored["data"]
    known = {"train_file", "data_file", "init_from"}
    known |= set() if "vectors" in stored.get("recipe", {}) else {"glove"}
    optional = dict.fromkeys(["validation_file", "columns"])
    return optional | {key: data[key]["sha256"] for key in {*known, *optional} if data.get(key)}
