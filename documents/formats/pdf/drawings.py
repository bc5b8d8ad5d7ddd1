"""Lists what a page draws besides text: straight rules, shaded areas and pictures."""

import ctypes
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from spanreader.documents.formats.pdf.layout import Box

Bounds = tuple[float, float, float, float]  # left, bottom, right and top, as PDF counts them

_THICKEST_RULE = 3.0
_MOST_RULES = 5_000  # A page with more is a chart or a map.


@dataclass
class Drawings:
    rules: list[Bounds] = field(default_factory=list)
    shaded: list[Bounds] = field(default_factory=list)
    pictures: list[Bounds] = field(default_factory=list)


def drawings_of(page: pdfium.PdfPage) -> Drawings:
    found = Drawings()
    objects = (raw.FPDFPage_GetObject(page, x) for x in range(raw.FPDFPage_CountObjects(page)))
    _collect(objects, pdfium.PdfMatrix(), found)
    if len(found.rules) > _MOST_RULES:
        found.rules = []
    return found


def turned(bounds: Bounds, angle: int) -> Box:
    """PDF's left, bottom, right and top, as seen by somebody who reads text at this angle."""
    left, bottom, right, top = bounds
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    corners = list(itertools.product((left, right), (bottom, top)))
    xs, ys = [x * cos + y * sin for x, y in corners], [x * sin - y * cos for x, y in corners]
    return Box(min(xs), min(ys), max(xs), max(ys))


def is_white(get_colour: Callable[..., bool], page_object: Any) -> bool:
    """Whether the colour is white or transparent, and so shows nothing on blank paper."""
    red, green, blue, alpha = (ctypes.c_uint() for _ in range(4))
    if not get_colour(page_object, red, green, blue, alpha):
        return False
    return min(red.value, green.value, blue.value) > 250 or alpha.value == 0


def _collect(objects: Iterator[Any], outer: pdfium.PdfMatrix, found: Drawings) -> None:
    for each in objects:
        kind = raw.FPDFPageObj_GetType(each)
        if kind == raw.FPDF_PAGEOBJ_FORM:
            count = raw.FPDFFormObj_CountObjects(each)
            inner = (raw.FPDFFormObj_GetObject(each, index) for index in range(count))
            _collect(inner, _matrix(each).multiply(outer), found)
        elif kind == raw.FPDF_PAGEOBJ_IMAGE:
            found.pictures.append(_bounds(each, outer))
        elif kind == raw.FPDF_PAGEOBJ_SHADING:
            found.shaded.append(_bounds(each, outer))
        elif kind == raw.FPDF_PAGEOBJ_PATH:
            fill, stroke = ctypes.c_int(), ctypes.c_int()
            raw.FPDFPath_GetDrawMode(each, fill, stroke)
            if fill.value and not is_white(raw.FPDFPageObj_GetFillColor, each):
                found.shaded.append(_bounds(each, outer))
            if len(found.rules) <= _MOST_RULES and (fill.value or stroke.value):
                for points in _outlines(each, _matrix(each).multiply(outer)):
                    found.rules += _rules(points, is_stroked=bool(stroke.value))


def _matrix(page_object: Any) -> pdfium.PdfMatrix:
    raw.FPDFPageObj_GetMatrix(page_object, matrix := raw.FS_MATRIX())
    return pdfium.PdfMatrix.from_raw(matrix)


def _bounds(page_object: Any, outer: pdfium.PdfMatrix) -> Bounds:
    edges = [ctypes.c_float() for _ in range(4)]
    raw.FPDFPageObj_GetBounds(page_object, *edges)
    return outer.on_rect(*(edge.value for edge in edges))


def _outlines(path: Any, matrix: pdfium.PdfMatrix) -> Iterator[list[tuple[float, float]]]:
    """The corners of each of the path's separate figures."""
    x, y = ctypes.c_float(), ctypes.c_float()
    points: list[tuple[float, float]] = []
    for index in range(min(raw.FPDFPath_CountSegments(path), _MOST_RULES)):
        segment = raw.FPDFPath_GetPathSegment(path, index)
        if points and raw.FPDFPathSegment_GetType(segment) == raw.FPDF_SEGMENT_MOVETO:
            yield points
            points = []
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        points.append(matrix.on_point(x.value, y.value))
    if points:
        yield points


def _rules(points: list[tuple[float, float]], is_stroked: bool) -> Iterator[Bounds]:
    """A rule is a straight stroke, or a filled shape that is long and thin."""
    for part in itertools.pairwise(points) if is_stroked else [points]:
        xs, ys = zip(*part, strict=True)
        left, low, right, high = min(xs), min(ys), max(xs), max(ys)
        thickest = 0.5 if is_stroked else _THICKEST_RULE
        if high - low <= thickest and right - left > _THICKEST_RULE:
            yield left, (low + high) / 2, right, (low + high) / 2
        elif right - left <= thickest and high - low > _THICKEST_RULE:
            yield (left + right) / 2, low, (left + right) / 2, high
