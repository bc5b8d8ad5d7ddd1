"""A folder of documents that answers questions."""

import logging
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from spanreader import storage
from spanreader.documents.folder import Entry, File, list_files
from spanreader.documents.search.ranking import DocumentAnswer, Hit, best_answers, check_question
from spanreader.errors import UserError
from spanreader.extras import requiring_extra
from spanreader.inference.reader import Reader
from spanreader.preprocessing.examples import name_some
from spanreader.storage import PathLike

log = logging.getLogger(__name__)

PASSAGES_READ = 8


class Collection:
    """Indexes a folder, or what changed in it since last time. Several threads may ask at once.

    Args:
        folder: holds the documents, at any depth. One file will do too.
        index: the folder that keeps the index. Unset: one in the user's cache.
        reader: reads the passages that the index finds. Unset: the shipped one.
    """

    def __init__(
        self, folder: PathLike, index: PathLike | None = None, *, reader: Reader | None = None
    ) -> None:
        with requiring_extra("documents", "Asking documents"):
            from spanreader.documents.search.index import PassageIndex

        self.folder = existing(folder)
        cached = storage.cache_folder() / "indexes" / storage.digest(str(self.folder))[:24]
        self.reader = reader or Reader.load()
        self.files: list[File] = []  # with each one's count of passages, and any problem
        self.files_read = 0  # by this object, since it was made
        self._index = PassageIndex(Path(index or cached).expanduser().resolve())
        self.update()

    def ask(
        self, question: str, top_k: int = 1, *, min_confidence: float | None = None
    ) -> list[DocumentAnswer]:
        """The best answers, best first. Empty if no passage matches, or none is sure enough."""
        hits = self.hits(question, PASSAGES_READ)
        return best_answers(self.reader, question, hits, top_k, min_confidence)

    def hits(self, question: str, count: int = 3) -> list[Hit]:
        """The passages whose words match best, unread."""
        check_question(question)
        if count < 1:
            raise UserError(f"The count of passages must be at least 1, not {count}.")
        return self._index.search(question, count)

    def update(self) -> None:
        """Follows added, changed and removed files."""
        known = self._index.files()
        entries = list(list_files(self.folder, self._index.folder))
        stale = [x for x in entries if x.source not in known or known[x.source].stamp != x.stamp]
        removed = known.keys() - {entry.source for entry in entries}
        if stale or removed:
            try:
                self._write(stale, removed)
            except BlockingIOError:
                log.warning("Another process is updating the index. Its last commit is used.")
            known = self._index.files()
        files = sorted(known.values(), key=lambda file: file.source)
        _report([file for file in set(files) - set(self.files) if file.problem])
        self.files = files

    def _write(self, stale: list[Entry], removed: set[str]) -> None:
        with requiring_extra("documents", "Reading documents"):  # slow to import, and seldom needed
            from spanreader.documents.formats.reading import Document, read_document

        with self._index.writing() as put:
            for source in removed:
                put(source, None, [])
            for entry in tqdm(stale, "Indexing", unit=" files", delay=1, leave=False, disable=None):
                source, path = entry.source, Path(entry.path)
                document = Document([], entry.problem) if entry.problem else read_document(path)
                passages = [replace(each, source=source) for each in document.passages]
                put(source, File(source, entry.stamp, len(passages), document.problem), passages)
        self.files_read += len(stale)
        log.info("Indexed files: %s new or changed, %s removed.", len(stale), len(removed))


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
