"""Finds the paragraphs and the ruled tables' rows of a PDF file, from its layout."""

import logging
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pdfplumber
from pdfminer.layout import LTFigure, LTTextBox
from pdfminer.pdfdocument import PDFEncryptionError
from pdfplumber.page import Page
from pdfplumber.utils.exceptions import PdfminerException

from spanreader.documents.passages import Passage, table_row
from spanreader.errors import UserError

PAGES = 2_000

_LAYOUT = {"all_texts": True, "line_margin": 0.8}  # lines up to 1.8 apart are one paragraph
_BROKEN_WORD = re.compile(r"(?<=[a-z])[-\xad]\n(?=[a-z])")
_LIGATURE = re.compile("[\ufb00-\ufb06]")

logging.getLogger("pdfminer").addHandler(logging.NullHandler())  # it remarks on every odd font


def pdf_paragraphs(path: Path) -> tuple[list[Passage], list[int]]:
    """Also gives the numbers of the pages that hold only pictures."""
    paragraphs, scanned = [], []
    try:
        with pdfplumber.open(path, laparams=_LAYOUT) as pdf:
            if len(pdf.pages) > PAGES:
                raise UserError(
                    f"It has {len(pdf.pages):,} pages, and the limit is {PAGES:,}. Split it."
                )
            for page in pdf.pages:
                paragraphs += (found := list(_page_paragraphs(page)))
                if not found and page.images:
                    scanned.append(page.page_number)
                page.close()
    except PdfminerException as error:
        if isinstance(error.args[0], PDFEncryptionError):
            raise UserError("It is encrypted. Save a copy without the password.") from None
        raise
    return paragraphs, scanned


def _page_paragraphs(page: Page) -> Iterator[Passage]:
    tables = [table for table in page.find_tables() if min(len(table.rows), len(table.columns)) > 1]
    for box in _text_boxes(page.layout):
        x, y = (box.x0 + box.x1) / 2, page.height - (box.y0 + box.y1) / 2
        inside = any(t.bbox[0] < x < t.bbox[2] and t.bbox[1] < y < t.bbox[3] for t in tables)
        text = _joined(box.get_text())
        is_page_number = text.isdigit() and not 0.1 < y / page.height < 0.9
        if text and not (inside or is_page_number):
            yield Passage(text, page=page.page_number)
    for table in tables:
        headers, *rows = [[_joined(cell or "") for cell in row] for row in table.extract()]
        for row in rows:
            yield replace(table_row(row, headers), page=page.page_number)


def _text_boxes(items: Iterable[Any]) -> Iterator[LTTextBox]:
    for item in items:
        if isinstance(item, LTTextBox):
            yield item
        elif isinstance(item, LTFigure):
            yield from _text_boxes(item)


def _joined(lines: str) -> str:
    text = _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), lines)
    return " ".join(_BROKEN_WORD.sub("", text).replace("-\n", "-").split())
