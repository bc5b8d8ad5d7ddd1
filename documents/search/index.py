"""BM25 over passages, kept on disk by tantivy.

A file's record and its passages change in one commit, so that a kill leaves the two in step, and a
search sees either the old file or the new one.
"""

import contextlib
import json
import logging
import shutil
import time
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from tantivy import (
    Document,
    Filter,
    Index,
    Occur,
    Query,
    SchemaBuilder,
    TextAnalyzerBuilder,
    Tokenizer,
)

from spanreader.documents.folder import File
from spanreader.documents.passages import Passage
from spanreader.documents.search.ranking import Hit
from spanreader.errors import UserError

log = logging.getLogger(__name__)

# Raise it when the fields, the terms or the way that files become passages change.
FORMAT = "spanreader-index-1"

_COMMIT_SECONDS = 5  # the most work that a kill loses
_WRITER_BYTES = 100_000_000
_QUESTION_WORDS = "what which who whom whose when where why how many much do does did".split()
_HELPING_WORDS = "were has have had from".split()  # which tantivy's own list lacks
_ANALYZER = (
    TextAnalyzerBuilder(Tokenizer.simple())
    .filter(Filter.lowercase())
    .filter(Filter.ascii_fold())
    .filter(Filter.stopword("english"))
    .filter(Filter.custom_stopword(_QUESTION_WORDS + _HELPING_WORDS))
    .filter(Filter.stemmer("english"))
    .build()
)


Replace = Callable[[str, File | None, Sequence[Passage]], None]


class PassageIndex:
    def __init__(self, folder: Path) -> None:
        self.folder = folder / FORMAT
        try:
            self._open()
        except ValueError as error:
            log.warning("The index %s is damaged (%s), and is being rebuilt.", self.folder, error)
            shutil.rmtree(self.folder)
            self._open()

    def _open(self) -> None:
        builder = SchemaBuilder()
        builder.add_text_field("terms", tokenizer_name="english", index_option="freq")
        builder.add_text_field("source", tokenizer_name="raw", index_option="basic")
        builder.add_boolean_field("is_file", indexed=True)
        builder.add_bytes_field("record", stored=True)
        self._schema = builder.build()
        self.folder.mkdir(0o700, parents=True, exist_ok=True)  # it holds the documents' text
        self._index = Index(self._schema, str(self.folder))
        self._index.register_tokenizer("english", _ANALYZER)
        self._index.config_reader("manual")

    def files(self) -> dict[str, File]:
        """As of the last commit by any process, which searches see from now on too."""
        self._index.reload()
        query = Query.term_query(self._schema, "is_file", True)
        count = self._index.searcher().doc_freq("is_file", True)
        records = self._find(query, count) if count else []
        return {record["source"]: File(**record) for _, record in records}

    def search(self, question: str, count: int) -> list[Hit]:
        terms = dict.fromkeys(_ANALYZER.analyze(_composed(question)))
        any_term = [(Occur.Should, Query.term_query(self._schema, "terms", x)) for x in terms]
        found = self._find(Query.boolean_query(any_term), count)
        return [Hit(Passage(**record), score) for score, record in found]

    def _find(self, query: Query, count: int) -> list[tuple[float, dict[str, Any]]]:
        searcher = self._index.searcher()
        try:
            hits = searcher.search(query, count, count=False).hits
            return [(score, json.loads(searcher.doc(at)["record"][0])) for score, at in hits]
        except ValueError as error:
            raise UserError(f"{self.folder} is damaged ({error}). Delete that folder.") from None

    @contextlib.contextmanager
    def writing(self) -> Iterator[Replace]:
        """Yields a function that replaces what is known of a source; with None, by nothing.

        Raises `BlockingIOError` if another process or thread is writing.
        """
        committed = time.monotonic()

        def replace(source: str, file: File | None, passages: Sequence[Passage]) -> None:
            nonlocal committed
            writer.delete_documents_by_term("source", source)
            if file:
                writer.add_document(_document(file, source=source, is_file=True))
            for each in passages:
                terms = f"{source.rpartition('.')[0]} {each.heading or ''} {each.text}"
                writer.add_document(_document(each, source=source, terms=_composed(terms)))
            if time.monotonic() - committed > _COMMIT_SECONDS:
                writer.commit()
                committed = time.monotonic()

        try:
            writer = self._index.writer(_WRITER_BYTES, 1)
            try:
                yield replace
                writer.commit()
            finally:
                writer.wait_merging_threads()  # and gives up the lock
        except UserError:
            raise
        except ValueError as error:  # tantivy's only kind of error
            if "LockBusy" in str(error):
                raise BlockingIOError from None
            raise UserError(
                f"Cannot write to {self.folder} ({error}). Check the rights and free space."
            ) from None


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text).encode(errors="replace").decode()


def _document(record: File | Passage, **fields: Any) -> Document:
    document = Document(**fields)
    document.add_bytes("record", json.dumps(vars(record)).encode())
    return document
