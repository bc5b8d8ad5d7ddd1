"""Switches off the text on layers that a PDF does not show. PDFium only hides it when drawing."""

import ctypes
import io
from typing import Any

import pypdf
import pypdfium2 as pdfium
from pypdfium2 import raw

_PICTURE_SIDE = 600  # pixels


def has_layers(content: bytes) -> bool:
    try:
        return "/OCProperties" in pypdf.PdfReader(io.BytesIO(content)).root_object
    except Exception:  # Only PDFium can open it, so every page has to be checked.
        return True


def switch_off_hidden_text(page: pdfium.PdfPage) -> None:
    """Draws each layer's text alone. A layer is hidden if the picture stays empty."""
    parts = [x for x in page.get_objects() if x.type != raw.FPDF_PAGEOBJ_FORM]
    layers: dict[tuple[int, bytes], list[Any]] = {}
    for part in filter(_is_drawn_text, parts):
        # A whole form can be on a layer too, and PDFium does not tell which are.
        layer = (id(part.container), _layer_names(part))
        if part.container or layer[1]:
            layers.setdefault(layer, []).append(part)
    _activate(parts, False)
    hidden = []
    for texts in layers.values():
        _activate(texts, True)
        scale = _PICTURE_SIDE / max(*page.get_size(), 1)
        picture = page.render(scale, fill_color=(0,) * 4, draw_annots=False, may_draw_forms=False)
        if not picture.to_numpy().any():
            hidden += texts
        _activate(texts, False)
    _activate(parts, True)
    _activate(hidden, False)


def _is_drawn_text(part: Any) -> bool:
    """The text that OCR lays over a scan is never drawn, whether or not its layer is shown."""
    return bool(
        part.type == raw.FPDF_PAGEOBJ_TEXT
        and raw.FPDFTextObj_GetTextRenderMode(part) != raw.FPDF_TEXTRENDERMODE_INVISIBLE
    )


def _layer_names(part: Any) -> bytes:
    names, size = b"", ctypes.c_ulong()
    for index in range(raw.FPDFPageObj_CountMarks(part)):
        mark, text = raw.FPDFPageObj_GetMark(part, index), (raw.FPDF_WCHAR * 128)()
        raw.FPDFPageObjMark_GetName(mark, text, ctypes.sizeof(text), size)
        if bytes(text)[: size.value] == "OC\0".encode("utf-16-le"):
            raw.FPDFPageObjMark_GetParamStringValue(mark, b"Name", text, ctypes.sizeof(text), size)
            names += bytes(text)
    return names


def _activate(parts: list[Any], is_active: bool) -> None:
    for part in parts:
        raw.FPDFPageObj_SetIsActive(part, is_active)
