"""A folder of documents that answers questions."""

import itertools
import logging
import threading
from collections.abc import Iterator
from pathlib import Path, PurePath, PurePosixPath
from typing import TYPE_CHECKING, NamedTuple

from tqdm import tqdm

from spanreader import runtime
from spanreader.documents.folder import Entry, File, LinkedFiles, list_files
from spanreader.documents.location import IndexLocation
from spanreader.documents.passages import Passage
from spanreader.documents.search.hits import Hit, key_of
from spanreader.documents.search.models import search_models
from spanreader.documents.search.ranking import (
    DocumentAnswer,
    best_answers,
    check_options,
    check_question,
    reranked,
)
from spanreader.documents.search.vectors import VectorStore
from spanreader.documents.status import Status
from spanreader.errors import UserError, option
from spanreader.extras import requiring_extra
from spanreader.inference.reader import Reader
from spanreader.preprocessing.examples import name_some
from spanreader.storage import PathLike

if TYPE_CHECKING:
    from spanreader.documents.search.index import Change

log = logging.getLogger(__name__)

PASSAGES_RERANKED = 12
PASSAGES_READ = 6
_NEAREST = 3


class FolderMissingError(UserError):
    """The folder of documents was there when the collection was opened, and is gone."""


class Found(NamedTuple):
    answers: list[DocumentAnswer]
    nearest: list[Passage]  # given only when there is no answer


class Collection:
    """Indexes a folder, or what changed in it since last time. Several threads may ask at once.

    Args:
        folder: holds the documents, at any depth. One file will do too.
        index: the folder that keeps the index. Unset: one in the user's cache.
        reader: reads the passages that the index finds. Unset: the shipped one.
        meaning: whether to search by meaning as well as by words, where the two models for that
            can be had. Unset: yes, unless the variable SPANREADER_MEANING is 0.
        wait: whether opening and `update` wait for the passages' vectors. If not, a thread computes
            them, and a passage that has none yet is found by its words.
        threads: how many passages are embedded or reranked at once. Unset: one for each core.
    """

    def __init__(
        self,
        folder: PathLike,
        index: PathLike | None = None,
        *,
        reader: Reader | None = None,
        meaning: bool | None = None,
        wait: bool = True,
        threads: int | None = None,
    ) -> None:
        with requiring_extra("documents", "Asking documents"):
            from spanreader.documents.search.embedding import VectorWorker
            from spanreader.documents.search.index import PassageIndex

        runtime.check_threads(threads)
        self.folder = existing(folder)
        self.reader = reader or Reader.load()
        self.files_read = 0  # by this object, since it was made
        self._waits, self._threads = wait, threads or runtime.usable_cores()
        self._location = IndexLocation(self.folder, index)
        self._index = PassageIndex(self._location.path)
        self._models, self._words_only = search_models(meaning)
        embedder = self._models.embedder.identity if self._models else None
        self._vectors = VectorStore(self._location.path / "vectors", embedder)
        self._worker = self._models and VectorWorker(
            self._index, self._vectors, self._models, self._threads
        )
        self._updating = threading.Lock()
        self._behind: str | None = None
        self._files_waiting = 0
        self._reported: set[File] = set()
        self.update()

    @property
    def files(self) -> list[File]:
        """With each one's count of passages, and any problem."""
        return sorted(self._index.snapshot.files.values(), key=lambda file: file.source)

    @property
    def subfolders(self) -> list[str]:
        """Those that hold a passage, at any depth."""
        paths = (PurePosixPath(file.source) for file in self.files if file.passages)
        return sorted({str(folder) for path in paths for folder in path.parents[:-1]})

    @property
    def status(self) -> Status:
        error = self._vector_error()
        return Status(
            folder_missing=not self.folder.exists(),
            behind=self._behind or (str(error) if error else None),
            files_waiting=self._files_waiting,
            passages=sum(file.passages for file in self._index.snapshot.files.values()),
            vectors_waiting=self._worker.waiting if self._worker else 0,
            words_only=self._words_only,
        )

    def ask(
        self,
        question: str,
        top_k: int = 1,
        *,
        min_confidence: float | None = None,
        subfolder: PathLike | None = None,
    ) -> list[DocumentAnswer]:
        """The answers that are likeliest to be right. Empty if none is likely enough.

        Args:
            min_confidence: the least chance of being right. Unset: 0.5. With 0, it always guesses.
            subfolder: search only this folder or file, named by its path below the documents.
        """
        found = self.look_up(question, top_k, min_confidence=min_confidence, subfolder=subfolder)
        return found.answers

    def look_up(
        self,
        question: str,
        top_k: int = 1,
        *,
        min_confidence: float | None = None,
        subfolder: PathLike | None = None,
    ) -> Found:
        """As `ask`, but where there is no answer it gives the passages that came nearest."""
        check_options(top_k, min_confidence)
        hits = self.hits(question, PASSAGES_READ, subfolder=subfolder)
        answers = best_answers(self.reader, question, hits, top_k, min_confidence)
        return Found(answers, [] if answers else [hit.passage for hit in hits[:_NEAREST]])

    def hits(
        self, question: str, count: int = 3, *, subfolder: PathLike | None = None
    ) -> list[Hit]:
        """The passages that match best, unread."""
        check_question(question)
        if count < 1:
            raise UserError(f"The count of passages must be at least 1, not {count}.")
        self._check_folder()
        if self._index.files.were_altered():
            self.update()
        snapshot, within = self._index.snapshot, self._within(subfolder)
        if self._models is None:
            return snapshot.search(question, count, within)

        most, among = max(count, PASSAGES_RERANKED), snapshot.keys(within) if within else None
        by_words = snapshot.search(question, most, within)
        keys = self._vectors.nearest(self._models.embed(question), most, among)
        by_meaning = [snapshot.hit(key, question, within) for key in keys]
        # The two searches take turns, since each finds passages that the other misses.
        in_turn = itertools.chain(*itertools.zip_longest(by_words, by_meaning))
        distinct = list({key_of(hit.passage): hit for hit in in_turn if hit}.values())
        return reranked(self._models, question, distinct[:most], self._threads)[:count]

    def update(self) -> None:
        """Follows added, changed and removed files, and rebuilds a deleted or damaged index."""
        self._check_folder()
        with self._updating:
            try:
                self._follow_folder()
                self._behind = None
            except BlockingIOError:
                notice = "Another process is updating the index. Its last commit is used."
                if self._behind != notice:
                    log.warning(notice)
                self._behind = notice
            except (UserError, OSError) as error:
                self._behind = str(error)
                raise
            files = set(self._index.snapshot.files.values())
            _report([file for file in files - self._reported if file.problem])
            self._reported = files
            if self._worker:
                self._worker.start()
        if self._waits:
            self.wait()

    def wait(self, seconds: float | None = None) -> None:
        """Waits, with a progress bar, until every passage has its vector or the time is up."""
        if self._worker:
            self._worker.wait(seconds)
        if error := self._vector_error():
            raise error

    def _vector_error(self) -> UserError | None:
        from spanreader.documents.search.index import cannot_write

        error = self._worker.error if self._worker else None
        return cannot_write(self._location.path, error) if error else None

    def _check_folder(self) -> None:
        if not self.folder.exists():
            raise FolderMissingError(
                f"The folder of documents, {self.folder.name!r}, has been moved or deleted. "
                "Put it back, or open it at its new place."
            )

    def _within(self, subfolder: PathLike | None) -> str | None:
        """The subfolder as the index spells it."""
        path = PurePath(subfolder or "")
        if path.is_relative_to(self.folder):
            path = path.relative_to(self.folder)
        if not path.parts:
            return None
        if not len(self._index.snapshot.keys(path.as_posix())):
            choices = f", such as {name_some(self.subfolders, 5)}" if self.subfolders else ""
            raise UserError(
                f"{option('subfolder', subfolder)} holds no document that was read. "
                f"Give a path below the folder of documents{choices}."
            )
        return path.as_posix()

    def _follow_folder(self) -> None:
        self._index.refresh()
        known = self._index.snapshot.files
        entries = list(list_files(self.folder, self._location.root))
        linked = LinkedFiles(self.folder)
        stale = [
            entry
            for entry in entries
            if (file := known.get(entry.source)) is None
            or file.stamp != entry.stamp
            or linked.differ_from(file.linked)
        ]
        removed = known.keys() - {entry.source for entry in entries}
        self._files_waiting = len(stale) + len(removed)
        if self._files_waiting or self._index.holds_deleted_text:
            self._index.write(self._changes(stale, removed))
            log.info("Indexed files: %s new or changed, %s removed.", len(stale), len(removed))
            self._files_waiting = 0
        self._vectors.refresh()
        self._vectors.keep_only(self._index.snapshot.keys())

    def _changes(self, stale: list[Entry], removed: set[str]) -> Iterator["Change"]:
        with requiring_extra("documents", "Reading documents"):  # slow to import, and seldom needed
            from spanreader.documents.formats.reading import read_entry

        yield from ((source, None, []) for source in removed)
        for entry in tqdm(stale, "Indexing", unit=" files", delay=1, leave=False, disable=None):
            file, passages = read_entry(entry, self.folder)
            self.files_read += 1
            yield entry.source, file, passages


def existing(folder: PathLike) -> Path:
    if not str(folder) or not (path := Path(folder).expanduser()).exists():
        raise UserError(f"{str(folder)!r}: no such folder of documents. Check the path.")
    return path.resolve()


def _report(files: list[File]) -> None:
    """One line for each kind of problem."""
    sources: dict[tuple[str, str | None], list[str]] = {}
    for file in sorted(files, key=lambda file: file.source):
        verb = "Skipped part of" if file.passages else "Skipped"
        sources.setdefault((verb, file.problem), []).append(file.source)
    for (verb, problem), names in sources.items():
        log.warning("%s %s. %s", verb, name_some(names), problem)
