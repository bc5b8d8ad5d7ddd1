"""Reads a PDF, which only says where each letter is printed.

The steps, each in a module: `extraction` gives each page's words and rules, `ruled_tables` takes
out the grids, `navigation` removes running headers and contents, `columns` puts the rest in
reading order, `aligned_tables` finds tables without rules, and `paragraphs` joins the lines.
"""

from collections.abc import Iterator, Sequence

from spanreader.documents.formats.pdf.aligned_tables import with_aligned_tables
from spanreader.documents.formats.pdf.columns import in_reading_order
from spanreader.documents.formats.pdf.damage import damaged_pages
from spanreader.documents.formats.pdf.extraction import extract
from spanreader.documents.formats.pdf.layout import Line, Page, Table, lines_of
from spanreader.documents.formats.pdf.navigation import remove_contents, remove_running_lines
from spanreader.documents.formats.pdf.paragraphs import blocks_of
from spanreader.documents.formats.pdf.ruled_tables import take_ruled_tables
from spanreader.documents.formats.text import passages_of
from spanreader.documents.passages import Document


def read(content: bytes) -> Document:
    found = extract(content)
    for page in found.pages:
        page.lines = lines_of(take_ruled_tables(page))
    remove_running_lines(found.pages)
    remove_contents(found.pages)
    flow = [part for page in found.pages for part in _parts(page)]
    passages = passages_of(blocks_of(flow, found.outline))
    problems = []
    if damaged := sorted({*found.unopened, *damaged_pages(content)}):
        problems.append(f"It is damaged on {_pages(damaged)}. Save or fetch it again.")
    if scanned := [number for number in found.scanned if number not in damaged]:
        where = f" on {_pages(scanned)}" if passages else ""
        problems.append(f"It has pictures but no text{where}. If it is a scan, run OCR on it.")
    if found.garbled:
        problems.append(
            f"Its fonts do not say which letters they show on {_pages(found.garbled)}. "
            "Run OCR on it."
        )
    return Document(passages, " ".join(problems) or None)


def _parts(page: Page) -> Iterator[Line | Table]:
    for column in in_reading_order(page):
        yield from with_aligned_tables(column, page.rules)


def _pages(numbers: Sequence[int]) -> str:
    more = f" and {len(numbers) - 10} more" if len(numbers) > 10 else ""
    return f"page{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:10]))}{more}"
