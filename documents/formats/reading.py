"""Reads a file or a folder into passages, choosing each file's format by its name."""

import functools
import gzip
import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from spanreader.documents.folder import Entry, File, LinkedFiles, list_files
from spanreader.documents.formats import csv, html, markdown, pdf, plain, word
from spanreader.documents.formats.css import NO_SHEETS, StyleSheets
from spanreader.documents.formats.text import TEXT_BYTES, check_size
from spanreader.documents.passages import Document, Passage
from spanreader.errors import UserError
from spanreader.storage import PathLike

log = logging.getLogger(__name__)

FILE_BYTES = 100 * 2**20  # PDF and Word files may be larger than text, as they hold pictures.


class Format(NamedTuple):
    name: str
    endings: tuple[str, ...]
    read: Callable[[bytes], Document]
    most_bytes: int = TEXT_BYTES


PLAIN_TEXT = Format("text", (".txt", ".text", ".rst", ""), plain.read)
HTML = Format("HTML", (".html", ".htm", ".xhtml"), html.read)
FORMATS = (  # After changing these, raise READING_VERSION, so that indexes are built again.
    PLAIN_TEXT,
    Format("Markdown", (".md", ".markdown"), markdown.read),
    HTML,
    Format("CSV", (".csv", ".tsv"), csv.read),
    Format("PDF", (".pdf",), pdf.read, FILE_BYTES),
    Format("Word (.docx)", (".docx",), word.read, FILE_BYTES),
)

# In README.Debian, COPYING.LIB and Apache-2.0, what follows the dot does not name a format.
_PLAIN_TEXT_NAME = re.compile(
    r"(?:README|LICEN[CS]E|COPYING|NEWS|INSTALL|TODO|(?i:changelog))\..*|.*\d\.\d+"
)


def read_folder(folder: PathLike) -> Iterator[Passage]:
    """The passages of every file that can be read, as an index would hold them."""
    for entry in list_files(Path(folder)):
        yield from read_entry(entry, Path(folder))[1]


def read_entry(entry: Entry, root: Path) -> tuple[File, list[Passage]]:
    linked = LinkedFiles(root)
    sheets = StyleSheets(entry.source, lambda name: linked.read(name, TEXT_BYTES))
    path = Path(entry.path)
    document = Document([], entry.problem) if entry.problem else read_document(path, sheets)
    passages = [replace(each, source=entry.source) for each in document.passages]
    return File(entry.source, entry.stamp, len(passages), document.problem, linked.stamps), passages


def read_document(path: Path, sheets: StyleSheets = NO_SHEETS) -> Document:
    """Never fails, because one bad file must not keep the others from being searched."""
    is_packed = path.suffix.lower() == ".gz"
    if (format := _format_of(path.with_suffix("") if is_packed else path)) is None:
        *names, last = (each.name for each in FORMATS)
        return Document([], f"It is not a {', '.join(names)} or {last} file.")
    try:
        check_size(path.stat().st_size, format.most_bytes, "It")
        with gzip.open(path) if is_packed else path.open("rb") as file:
            content = file.read(format.most_bytes + 1 if is_packed else -1)
        check_size(len(content), format.most_bytes, "Unpacked, it")
        read = functools.partial(html.read, sheets=sheets) if format is HTML else format.read
        document = read(content) if content else Document([])
    except UserError as error:
        return Document([], str(error))
    except PermissionError:
        return Document([], "You lack the right to read it.")
    except Exception as error:  # A parser may raise anything, in words that help no user.
        log.debug("Reading %s failed.", path, exc_info=True)
        if isinstance(error, OSError) and error.strerror:
            return Document([], f"It cannot be opened ({error.strerror}).")
        name = f"gzipped {format.name}" if is_packed else format.name
        return Document([], f"It is damaged, or is no {name} file. Save or fetch it again.")
    if document.passages or document.problem:
        return document
    return Document([], "It has no text, or only headings and links.")


def _format_of(path: Path) -> Format | None:
    for format in FORMATS:
        if path.suffix.lower() in format.endings:
            return format
    return PLAIN_TEXT if _PLAIN_TEXT_NAME.fullmatch(path.name) else None
