"""Reads one file into passages, by the ending of its name."""

import re
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import mammoth
from markdown_it import MarkdownIt
from mdit_py_plugins.front_matter import front_matter_plugin

from spanreader.documents.folder import list_files
from spanreader.documents.formats.markup import html_paragraphs
from spanreader.documents.formats.pdf import pdf_paragraphs
from spanreader.documents.passages import Passage, pack
from spanreader.errors import UserError

FILE_BYTES = 100 * 2**20  # of a PDF or Word file, which is mostly pictures
TEXT_BYTES = 20 * 2**20  # of any other file, and of the XML in a Word file

_UNWRAPPED_LINE = 200  # characters; nobody wraps lines this long, so each is a paragraph
_OFFICE_CONTAINER = b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True)
class Document:
    passages: list[Passage]
    problem: str | None = None  # why the file, or a part of it, was left out


def read_folder(folder: Path) -> Iterator[Passage]:
    """The passages of every file that can be read, as an index would hold them."""
    for entry in list_files(Path(folder)):
        if not entry.problem:
            for passage in read_document(Path(entry.path)).passages:
                yield replace(passage, source=entry.source)


def read_document(path: Path) -> Document:
    """Never fails: one bad file must not keep the others from being searched."""
    if (kind := _KINDS.get(path.suffix.lower())) is None:
        return Document([], "It is not a text, Markdown, HTML, PDF or Word (.docx) file.")
    read, limit = kind
    try:
        _check_size(path.stat().st_size, limit, "It has")
        document = read(path)
    except UserError as error:
        return Document([], str(error))
    except UnicodeError:
        return Document([], "It is not UTF-8 text. Save it again as UTF-8.")
    except PermissionError:
        return Document([], "You lack the right to read it.")
    except Exception as error:  # a parser may raise anything on a damaged file
        return Document([], f"It is damaged ({str(error)[:200] or type(error).__name__}).")
    return document if document.passages else Document([], document.problem or "It has no text.")


def _check_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise UserError(f"{what} {size:,} bytes, and the limit is {limit:,}. Split it.")


def _text_of(path: Path) -> str:
    if "\0" in (text := path.read_text(encoding="utf-8-sig")):
        raise UserError("It holds NUL characters, as UTF-16 does. Save it again as UTF-8.")
    return text


def _plain(path: Path) -> Document:
    text = _text_of(path)
    return Document(pack(_plain_paragraphs(text), text))


def _plain_paragraphs(text: str) -> Iterator[Passage]:
    lines = re.compile(rf"\S(?:.{{0,{_UNWRAPPED_LINE}}}\n[^\S\n]*\S)*+.*")
    line, counted = 1, 0
    for found in lines.finditer(text):
        line += text.count("\n", counted, found.start())
        counted = found.start()
        yield Passage(found[0], line=line, offset=found.start())


def _markdown(path: Path) -> Document:
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"]).use(front_matter_plugin)
    tokens = parser.parse(_text_of(path))
    for token in tokens:
        if token.map:
            token.attrSet("data-line", token.map[0] + 1)
    html = parser.renderer.render(tokens, parser.options, {})
    return Document(pack(html_paragraphs(html, numbered=True)))


def _html(path: Path) -> Document:
    passages = pack(html_paragraphs(path.read_bytes()))
    damaged = any("\ufffd" in passage.text for passage in passages)
    problem = "Some letters are not in its declared encoding. Save it again as UTF-8."
    return Document(passages, problem if damaged else None)


def _word(path: Path) -> Document:
    with path.open("rb") as file:
        if file.read(4) == _OFFICE_CONTAINER:
            raise UserError("It is encrypted, or an old .doc file. Save it again as plain .docx.")
        parts = zipfile.ZipFile(file).infolist()
        size = sum(part.file_size for part in parts if part.filename.endswith((".xml", ".rels")))
        _check_size(size, TEXT_BYTES, "Unpacked, its text has")
        converted = mammoth.convert_to_html(
            file,
            style_map="p.Title => h1:fresh",
            include_embedded_style_map=False,
            convert_image=lambda image: [],
        )
    return Document(pack(html_paragraphs(converted.value)))


def _pdf(path: Path) -> Document:
    paragraphs, scanned = pdf_paragraphs(path)
    if not scanned:
        return Document(pack(paragraphs))
    part = f"page{'s' * (len(scanned) > 1)} {', '.join(map(str, scanned))}"
    problem = f"It has pictures but no text{f' on {part}' if paragraphs else ''}."
    return Document(pack(paragraphs), f"{problem} If it is a scan, run OCR on it.")


_KINDS: dict[str, tuple[Callable[[Path], Document], int]] = {
    **dict.fromkeys([".txt", ".text", ".rst"], (_plain, TEXT_BYTES)),
    **dict.fromkeys([".md", ".markdown"], (_markdown, TEXT_BYTES)),
    **dict.fromkeys([".html", ".htm"], (_html, TEXT_BYTES)),
    ".docx": (_word, FILE_BYTES),
    ".pdf": (_pdf, FILE_BYTES),
}
