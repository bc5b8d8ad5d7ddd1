"""Reads what was added to a page after it was set: filled-in fields, typed text and strikes."""

import ctypes
from collections.abc import Callable
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from spanreader.documents.formats.pdf.drawings import Bounds, turned
from spanreader.documents.formats.pdf.layout import Box, Word
from spanreader.documents.formats.text import tidy


def add_annotations(page: pdfium.PdfPage, words: list[Word]) -> list[Bounds]:
    """Adds what was filled in or typed onto the page, and gives the areas that were struck out."""
    strikes = []
    printed = list(words)
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kind, value, name = raw.FPDFAnnot_GetSubtype(annotation), "", ""
        if raw.FPDFAnnot_GetFlags(annotation) & raw.FPDF_ANNOT_FLAG_HIDDEN:
            kind = raw.FPDF_ANNOT_UNKNOWN
        if kind == raw.FPDF_ANNOT_WIDGET and page.formenv:
            name, value = _field(page.formenv, annotation)
        elif kind == raw.FPDF_ANNOT_FREETEXT:
            value = _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
        elif kind == raw.FPDF_ANNOT_STRIKEOUT:
            for part in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
                raw.FPDFAnnot_GetAttachmentPoints(annotation, part, quad := raw.FS_QUADPOINTSF())
                xs, ys = (quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4)
                strikes.append((min(xs), min(ys), max(xs), max(ys)))
        if value:
            raw.FPDFAnnot_GetRect(annotation, rect := raw.FS_RECTF())
            box = turned((rect.left, rect.bottom, rect.right, rect.top), 0)
            words.append(_typed_word(value, name, box, printed))
        raw.FPDFPage_CloseAnnot(annotation)
    return strikes


def _field(form: Any, widget: Any) -> tuple[str, str]:
    """A form field's name and value."""
    kind = raw.FPDFAnnot_GetFormFieldType(form, widget)
    name = _string(raw.FPDFAnnot_GetFormFieldAlternateName, form, widget)
    name = name or _string(raw.FPDFAnnot_GetFormFieldName, form, widget)
    if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
        return name, "[x]" if raw.FPDFAnnot_IsChecked(form, widget) else "[ ]"
    is_password = raw.FPDFAnnot_GetFormFieldFlags(form, widget) & raw.FPDF_FORMFLAG_TEXT_PASSWORD
    return name, "" if is_password else _string(raw.FPDFAnnot_GetFormFieldValue, form, widget)


def _typed_word(value: str, name: str, box: Box, printed: list[Word]) -> Word:
    """The value goes on the line of the label beside it. With no such label, its name is one."""
    beside = [word for word in printed if box.top < word.baseline < box.bottom + word.size / 3]
    if not beside:
        text = f"{name}: {value}" if name else value
        return Word(text, box.left, box.right, min(box.top + 10, box.bottom), 10)
    label = min(beside, key=lambda word: abs(word.right - box.left))
    return Word(
        value,
        box.left,
        box.right,
        label.baseline,
        label.size,
        follows_space=True,
        order=label.order,
    )


def _string(getter: Callable[..., int], *arguments: Any) -> str:
    buffer = ctypes.create_string_buffer(size := getter(*arguments, None, 0))
    getter(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return tidy(buffer.raw.decode("utf-16-le", "replace"))
