"""Gets the words, rules, filled-in fields and outline that a PDF shows, from PDFium."""

import ctypes
import itertools
import math
import re
import threading
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pypdfium2 as pdfium
from pypdfium2 import raw

from spanreader.documents.formats.pdf.annotations import add_annotations
from spanreader.documents.formats.pdf.drawings import Drawings, drawings_of, is_white, turned
from spanreader.documents.formats.pdf.layout import WIDE_GAP, Box, Page, Word
from spanreader.documents.formats.pdf.optional_content import has_layers, switch_off_hidden_text
from spanreader.documents.formats.text import tidy
from spanreader.errors import UserError

PAGES = 2_000

_PDFIUM_LOCK = threading.Lock()  # PDFium must never run in two threads at once.
_BOLD = re.compile(r"(?i:bold|black|heavy|demi)|-Medi(?!um)|BX|CMB\d|-B[dI]?$")
_MONOSPACED = re.compile(r"(?i:mono(?!type)|courier|consol|typewriter|menlo|NimbusMon|txtt)|TT\d+$")
_LINE_END_HYPHEN = 2  # PDFium's own code for it
# TeX prints an accent as a character of its own, and then the letter under it.
_ACCENTS = dict(zip("´`¨ˆ˜ˇ˚¸", "\u0301\u0300\u0308\u0302\u0303\u030c\u030a\u0327", strict=True))  # noqa: RUF001


class Bookmark(NamedTuple):
    title: str
    depth: int
    page: int


@dataclass
class Extraction:
    pages: list[Page] = field(default_factory=list)
    outline: list[Bookmark] = field(default_factory=list)
    # These three list the numbers of pages that could not be read.
    unopened: list[int] = field(default_factory=list)
    scanned: list[int] = field(default_factory=list)
    garbled: list[int] = field(default_factory=list)


class _Style(NamedTuple):
    angle: int  # of the baseline, in degrees
    baseline: float
    size: float
    is_bold: bool
    is_monospaced: bool
    is_unseen: bool


def extract(content: bytes) -> Extraction:
    found, is_layered = Extraction(), has_layers(content)
    with _PDFIUM_LOCK, _opened(content) as pdf:
        if len(pdf) > PAGES:
            raise UserError(f"It has {len(pdf):,} pages, and the limit is {PAGES:,}. Split it.")
        if pdf.get_formtype() == raw.FORMTYPE_ACRO_FORM:
            pdf.init_forms()
        for number in range(1, len(pdf) + 1):
            try:
                page = pdf[number - 1]
                if is_layered:
                    switch_off_hidden_text(page)
                _read_page(page, number, found)
                page.close()
            except pdfium.PdfiumError:
                found.unopened.append(number)
        for entry in pdf.get_toc():
            if (target := entry.get_dest()) and (index := target.get_index()) is not None:
                found.outline.append(Bookmark(tidy(entry.get_title()), entry.level, index + 1))
    return found


def _opened(content: bytes) -> pdfium.PdfDocument:
    try:
        return pdfium.PdfDocument(content)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise UserError("It is encrypted. Save a copy without the password.") from None
        raise


def _read_page(page: pdfium.PdfPage, number: int, found: Extraction) -> None:
    drawings = drawings_of(page)
    page.set_rotation(0)  # PDFium orders the text as if it were upright before the page is turned.
    text = page.get_textpage()
    words: dict[int, list[Word]] = {}
    for angle, word in _words(text.raw, drawings):
        words.setdefault(angle, []).append(word)
    letters = "".join(word.text for each in words.values() for word in each)
    if letters.count("\ufffd") * 4 > len(letters):
        found.garbled.append(number)
        return
    strikes = add_annotations(page, words.setdefault(0, []))
    has_outlined_letters = len(drawings.shaded) > 100
    if (drawings.pictures or has_outlined_letters) and not any(words.values()):
        found.scanned.append(number)
    for angle in sorted(filter(words.get, words), key=lambda angle: -len(words[angle])):
        edges = turned(page.get_bbox(), angle)
        rules = [turned(rule, angle) for rule in drawings.rules] if angle % 90 == 0 else []
        shown = [
            word
            for word in words[angle]
            if edges.left < word.right and word.left < edges.right
            if edges.top < word.baseline < edges.bottom + word.size
        ]
        shown = _not_struck(shown, rules, [turned(strike, angle) for strike in strikes])
        shown = _with_underscores(shown, rules)
        found.pages.append(Page(number, edges.top, edges.bottom, shown, rules))


def _words(text: Any, drawings: Drawings) -> Iterator[tuple[int, Word]]:
    """Each word with its angle. This loop runs once for each letter, so it does little."""
    box, fonts = raw.FS_RECTF(), dict[bytes, tuple[bool, bool]]()
    word, angle, follows_space = None, 0, False
    style, last_object = None, None
    for index in range(raw.FPDFText_CountChars(text)):
        code = raw.FPDFText_GetUnicode(text, index)
        if code in (9, 10, 13, 32, 0xA0):
            follows_space |= code not in (10, 13)  # PDFium also breaks a line at a superscript.
            continue
        if (text_object := bytes(raw.FPDFText_GetTextObject(text, index))) != last_object:
            style, last_object = _style(text, index, drawings, fonts), text_object
        if style is None or style.is_unseen:
            continue
        raw.FPDFText_GetLooseCharBox(text, index, box)
        left, right = box.left, box.right
        if style.angle:
            left, _, right, _ = turned((left, box.bottom, right, box.top), style.angle)
        letter = chr(code) if 32 < code < 0xD800 else _unusual_letter(code)
        if (
            word
            and not follows_space
            and (word.size, word.baseline, angle) == (style.size, style.baseline, style.angle)
            and word.left - word.size < left < word.right + 0.15 * word.size
        ):
            if word.text[-1] in _ACCENTS and left < word.right - 0.2 * word.size:
                letter = letter.replace("\u0131", "i") + _ACCENTS[word.text[-1]]
                word.text, letter = word.text[:-1], unicodedata.normalize("NFC", letter)
            word.text += letter
            word.left, word.right = min(left, word.left), max(right, word.right)
            continue
        if word:
            yield angle, _with_whole_letters(word)
        angle, baseline, size, is_bold, is_monospaced, _ = style
        word = Word(
            letter, left, right, baseline, size, is_bold, is_monospaced, follows_space, index
        )
        follows_space = False
    if word:
        yield angle, _with_whole_letters(word)


def _unusual_letter(code: int) -> str:
    if code in (_LINE_END_HYPHEN, 0xFFFE):
        return "-"
    return chr(code) if 0xD800 <= code <= 0x10FFFF else "\ufffd"


def _with_whole_letters(word: Word) -> Word:
    if not word.text.isascii():  # PDFium gives a letter such as an emoji in two halves.
        word.text = word.text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return word


def _style(
    text: Any, index: int, drawings: Drawings, fonts: dict[bytes, tuple[bool, bool]]
) -> _Style | None:
    """The style of a letter, which holds for all letters of its text object."""
    if not (text_object := raw.FPDFText_GetTextObject(text, index)):
        return None
    matrix, x, y = raw.FS_MATRIX(), ctypes.c_double(), ctypes.c_double()
    raw.FPDFText_GetMatrix(text, index, matrix)
    raw.FPDFText_GetCharOrigin(text, index, x, y)
    size = raw.FPDFText_GetFontSize(text, index)
    angle = math.degrees(math.atan2(matrix.b, matrix.a)) + 180 * (size < 0)
    if abs(angle - 90 * round(angle / 90)) < 5:  # A scan is never quite straight.
        angle = 90 * round(angle / 90)
    angle = round(angle) % 360
    baseline = turned((x.value, y.value) * 2, angle).top if angle else -y.value
    size *= (matrix.a * matrix.d - matrix.b * matrix.c) / (math.hypot(matrix.a, matrix.b) or 1)
    if abs(size) < 2:  # A bitmap font states no true size.
        box = raw.FS_RECTF()
        raw.FPDFText_GetLooseCharBox(text, index, box)
        size = 10 if box.top - box.bottom > 0.5 else 0
    font = raw.FPDFTextObj_GetFont(text_object)
    if (traits := fonts.get(bytes(font))) is None:
        name = ctypes.create_string_buffer(256)
        raw.FPDFFont_GetBaseFontName(font, name, len(name))
        base_name = name.value.decode("latin-1").rpartition("+")[2]
        traits = bool(_BOLD.search(base_name)), bool(_MONOSPACED.search(base_name))
        fonts[bytes(font)] = traits
    mode = raw.FPDFTextObj_GetTextRenderMode(text_object)
    if mode == raw.FPDF_TEXTRENDERMODE_INVISIBLE:  # OCR lays such text over its picture.
        is_unseen = not _lies_on(drawings.pictures, x.value, y.value)
    else:
        is_unseen = (
            mode == raw.FPDF_TEXTRENDERMODE_FILL
            and is_white(raw.FPDFPageObj_GetFillColor, text_object)
            and not _lies_on(drawings.pictures + drawings.shaded, x.value, y.value)
        )
    return _Style(angle, round(baseline, 1), round(abs(size), 1), *traits, is_unseen or not size)


def _lies_on(areas: list[tuple[float, float, float, float]], x: float, y: float) -> bool:
    return any(left - 2 <= x <= right and low - 2 <= y <= high for left, low, right, high in areas)


def _not_struck(words: list[Word], rules: list[Box], strikes: list[Box]) -> list[Word]:
    """A line strikes words out if it runs through their middle, and begins and ends with text."""
    by_height: dict[int, list[Word]] = {}
    for word in words if rules or strikes else []:
        for y in range(
            round(word.baseline - 0.42 * word.size), round(word.baseline - 0.15 * word.size)
        ):
            by_height.setdefault(y, []).append(word)
    struck: set[int] = set()
    for rule in rules:
        if rule.bottom - rule.top < 0.5 and (near := by_height.get(math.floor(rule.top))):
            crossed = [x for x in near if rule.left < (x.left + x.right) / 2 < rule.right]
            if crossed and all(
                abs(overhang) < WIDE_GAP * crossed[0].size
                for overhang in (crossed[0].left - rule.left, crossed[-1].right - rule.right)
            ):
                struck.update(map(id, crossed))
    for box in strikes:
        near = [x for y in range(round(box.top), round(box.bottom)) for x in by_height.get(y, [])]
        struck.update(id(x) for x in near if box.left < (x.left + x.right) / 2 < box.right)
    return [word for word in words if id(word) not in struck]


def _with_underscores(words: list[Word], rules: list[Box]) -> list[Word]:
    """TeX draws an underscore as a short rule on the baseline."""
    short: dict[int, list[Box]] = {}
    for rule in rules:
        if 0 < rule.right - rule.left < 12:
            short.setdefault(round(rule.top), []).append(rule)
    for word, following in itertools.pairwise(words if short else []):
        for y in range(round(word.baseline) - 1, round(word.baseline) + 2):
            for rule in short.get(y, []):
                if 0 <= rule.left - word.right < 0.2 * word.size and rule.right < following.left:
                    word.text, word.right = f"{word.text}_", rule.right
                    following.follows_space = False
    return words
