"""The passages and BM25 over their words, kept on disk by tantivy.

A file's record and its passages change in one commit, so that a kill leaves the two in step, and a
search sees either the old file or the new one.
"""

import contextlib
import json
import logging
import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from filelock import FileLock
from tantivy import Document, Index, IndexWriter, Occur, Query, Schema, SchemaBuilder

from spanreader.documents.folder import File
from spanreader.documents.passages import READING_VERSION, Passage
from spanreader.documents.search.hits import Hit, key_of
from spanreader.documents.search.index_files import (
    DamagedIndexError,
    IndexFiles,
    segments_with_deletions,
    system_error,
)
from spanreader.documents.search.terms import ANALYZER, question_terms, searchable
from spanreader.errors import UserError

log = logging.getLogger(__name__)

# Raise the first number when the fields or the terms change.
FORMAT = f"words-2-{READING_VERSION}"

_COMMIT_SECONDS = 5  # the most work that a kill loses
_FUNCTION_WORD_WEIGHT = 0.1
_WRITER_BYTES = 100_000_000

Change = tuple[str, File | None, Sequence[Passage]]  # a source, and what now stands for it, if any


def _schema() -> Schema:
    builder = SchemaBuilder()
    builder.add_text_field("terms", tokenizer_name="english", index_option="freq")
    for name in ("source", "within"):  # `within` has a passage's file, and each folder above it.
        builder.add_text_field(name, tokenizer_name="raw", index_option="basic")
    builder.add_integer_field("key", indexed=True)
    builder.add_boolean_field("is_file", indexed=True)
    builder.add_bytes_field("record", stored=True)
    builder.add_bytes_field("keys", stored=True)  # of a file's passages
    return builder.build()


_SCHEMA = _schema()


class Snapshot:
    """The index as one commit left it. Any number of threads may search it."""

    def __init__(self, index: Index) -> None:
        self._searcher = index.searcher()
        self.files: dict[str, File] = {}
        self._keys: dict[str, np.ndarray] = {}
        for stored in self._every("is_file", True):
            file = File(**_record(stored))
            self.files[file.source] = file
            self._keys[file.source] = np.frombuffer(stored["keys"][0], "<i8")
        if self._searcher.num_docs != sum(1 + file.passages for file in self.files.values()):
            raise DamagedIndexError("it miscounts its passages")

    def keys(self, within: str | None = None) -> np.ndarray:
        """Of every passage, or of those in one file or subfolder."""
        prefix = f"{within}/" if within else ""
        chosen = [keys for source, keys in self._keys.items() if f"{source}/".startswith(prefix)]
        return np.concatenate([np.zeros(0, np.int64), *chosen])

    def search(self, question: str, count: int, within: str | None = None) -> list[Hit]:
        return self._hits(_within(_any_term(question), within), count)

    def hit(self, key: int, question: str, within: str | None = None) -> Hit | None:
        """The passage with this key, and its score for the question's words."""
        scored = [(Occur.Must, _filter("key", key)), (Occur.Should, _any_term(question))]
        return next(iter(self._hits(_within(Query.boolean_query(scored), within), 1)), None)

    def passages(self, source: str) -> list[Passage]:
        return [Passage(**_record(stored)) for stored in self._every("within", source)]

    def sources_in(self, segments: set[int]) -> set[str]:
        found = self._searcher.search(Query.all_query(), max(1, self._searcher.num_docs)).hits
        stored = (self._searcher.doc(at) for _, at in found if at.segment_ord in segments)
        return {_record(each)["source"] for each in stored}

    def _hits(self, query: Query, count: int) -> list[Hit]:
        count = min(count, self._searcher.num_docs + 1)  # Tantivy allocates for the whole count.
        found = self._searcher.search(query, count, count=False).hits
        return [Hit(Passage(**_record(self._searcher.doc(at))), score) for score, at in found]

    def _every(self, field: str, value: Any) -> list[Document]:
        """In the order in which they were added."""
        found = self._searcher.search(
            _term(field, value), self._searcher.doc_freq(field, value) + 1
        )
        places = sorted((at for _, at in found.hits), key=lambda at: (at.segment_ord, at.doc))
        return [self._searcher.doc(at) for at in places]


class PassageIndex:
    """One thread at a time may call `refresh` and `write`."""

    snapshot: Snapshot

    def __init__(self, folder: Path) -> None:
        self._folder = folder / FORMAT
        self.files = IndexFiles(self._folder)
        self._commit: bytes | None = None
        for other in set(folder.glob("words-*")) - {self._folder}:
            shutil.rmtree(other, ignore_errors=True)  # Nothing would erase deleted text from it.
        self.refresh()

    @property
    def holds_deleted_text(self) -> bool:
        return bool(segments_with_deletions(self._commit))

    def refresh(self) -> None:
        """Moves on to the last commit of any process. A missing or damaged index starts empty."""
        if self._commit and self._commit == self.files.last_commit() and self.files.are_intact():
            return
        with self._reporting_write_errors():
            self._folder.parent.mkdir(0o700, parents=True, exist_ok=True)  # It holds private text.
            # Otherwise one process could take another's half-made index for a damaged one.
            with FileLock(self._folder.with_name("opening.lock")):
                try:
                    self._open_last_commit()
                except DamagedIndexError as error:
                    log.warning("The index %s is damaged (%s). It is rebuilt.", self._folder, error)
                    shutil.rmtree(self._folder)
                    self._open_last_commit()

    def _open_last_commit(self) -> None:
        if (commit := self.files.checked_commit()) is None:
            shutil.rmtree(self._folder, ignore_errors=True)  # Nothing else would erase stray files.
        self._folder.mkdir(exist_ok=True)
        try:
            self.snapshot, self._commit = Snapshot(self._open()), commit
        except BaseException as error:  # A panic in Rust is not an `Exception`.
            if isinstance(error, ValueError) and not system_error(error, self._folder):
                raise DamagedIndexError(str(error)) from None
            if type(error).__name__ == "PanicException":
                raise DamagedIndexError(str(error)) from None
            raise

    def _open(self) -> Index:
        index = Index(_SCHEMA, str(self._folder))
        index.register_tokenizer("english", ANALYZER)
        index.config_reader("manual")
        return index

    def write(self, changes: Iterable[Change]) -> None:
        """Raises `BlockingIOError` if another process is writing."""
        with self._writer() as writer:
            committed = time.monotonic()
            for change in changes:
                _replace(writer, *change)
                if time.monotonic() - committed > _COMMIT_SECONDS:
                    writer.commit()
                    self.refresh()
                    committed = time.monotonic()
        # Tantivy only marks a passage as deleted, until nothing else is left in its segment. So
        # the rest of that segment is moved. The edited files are in a newer one, which makes
        # their next edit cheap.
        while self.holds_deleted_text:
            with self._writer() as writer:
                snapshot = self.snapshot
                for source in sorted(snapshot.sources_in(segments_with_deletions(self._commit))):
                    _replace(writer, source, snapshot.files[source], snapshot.passages(source))

    @contextlib.contextmanager
    def _writer(self) -> Iterator[IndexWriter]:
        with self._reporting_write_errors():
            writer = self._open().writer(_WRITER_BYTES, 1)
            try:
                self.refresh()
                yield writer
                writer.commit()
            finally:
                writer.wait_merging_threads()  # This also gives up the lock.
        self.refresh()

    @contextlib.contextmanager
    def _reporting_write_errors(self) -> Iterator[None]:
        try:
            yield
        except (UserError, BlockingIOError):
            raise
        except (ValueError, OSError) as error:  # Tantivy raises only `ValueError`.
            if "LockBusy" in str(error):
                raise BlockingIOError from None
            raise cannot_write(self._folder.parent, error) from None


def cannot_write(folder: Path, error: Exception) -> UserError:
    cause = system_error(error, folder) or error
    return UserError(f"Cannot write the index {folder}: {cause}. Check the free space and rights.")


def _replace(
    writer: IndexWriter, source: str, file: File | None, passages: Sequence[Passage]
) -> None:
    writer.delete_documents_by_term("source", source)
    if file is None:
        return
    keys, path = [key_of(each) for each in passages], PurePosixPath(source)
    document = _document(file, source=source, is_file=True)
    document.add_bytes("keys", np.array(keys, "<i8").tobytes())
    writer.add_document(document)
    within, name = [source, *map(str, path.parents[:-1])], path.parent / path.stem
    for key, each in zip(keys, passages, strict=True):
        terms = searchable(f"{name} {each.heading or ''} {each.text}")
        document = _document(each, source=source, within=within, terms=terms)
        document.add_integer("key", key)
        writer.add_document(document)


def _document(record: File | Passage, **fields: Any) -> Document:
    document = Document(**fields)
    document.add_bytes("record", json.dumps(vars(record)).encode())
    return document


def _record(stored: Document) -> dict[str, Any]:
    return json.loads(stored["record"][0])


def _term(field: str, value: Any) -> Query:
    return Query.term_query(_SCHEMA, field, value)


def _filter(field: str, value: Any) -> Query:
    return Query.const_score_query(_term(field, value), 0.0)


def _any_term(question: str) -> Query:
    main, function_words = (
        Query.boolean_query([(Occur.Should, _term("terms", term)) for term in terms])
        for terms in question_terms(question)
    )
    lesser = Query.boost_query(function_words, _FUNCTION_WORD_WEIGHT)
    return Query.boolean_query([(Occur.Must, main), (Occur.Should, lesser)])


def _within(query: Query, within: str | None) -> Query:
    if within is None:
        return query
    return Query.boolean_query([(Occur.Must, query), (Occur.Must, _filter("within", within))])
