"""What all formats do with text: decoding, tidying, and spelling out superscripts."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace

import webencodings

from spanreader.documents.passages import Block, Kind, Passage, cut_into_passages
from spanreader.errors import UserError

TEXT_BYTES = 20 * 2**20

# A format puts these noncharacters round raised and lowered text. Whether raised text is a power
# or a note's mark is decided when the whole document is known.
RAISED, LOWERED, LEVEL = "\ufdd0", "\ufdd1", "\ufdd2"

BULLETS = "•◦▪▫‣⁃●○■□◆◇►▶➢➤✓·∙"  # noqa: RUF001
LIST_MARKER = re.compile(
    rf"(?:[-*+\u2013\u2014{BULLETS}]|\(?(?:\d{{1,3}}|[a-z]|[ivx]{{2,4}})[.)])\s+(?=\S)"
)
LABEL = re.compile(r"[^\W\d_][\w/()'&.-]*(?: [\w/()'&.-]+){0,3} ?:\s+\S")

_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\0-\x08\x0e-\x1b\x7f\xad\u200b\u2060\ufeff]")
_LIGATURE = re.compile("[\ufb00-\ufb06]")
_SCRIPT = re.compile(f"([{RAISED}{LOWERED}])([^{RAISED}{LOWERED}{LEVEL}]*){LEVEL}")
_NOTE = re.compile(f"^{RAISED}([^{RAISED}{LEVEL}]*){LEVEL}", re.MULTILINE)
_SEAM = re.compile(f"{RAISED}([^{RAISED}{LEVEL}]*)(?:{LEVEL}{RAISED}[^{RAISED}{LEVEL}]*)+")
_STRAY_MARK = re.compile(f"[{RAISED}{LOWERED}{LEVEL}]")
_ADMONITION = re.compile(r"(?i)(note|tip|hint|warning|caution|important):?")
_SUFFIX = re.compile(r"st|nd|rd|th|er|re|[èe]me|[®™©°ºª+\u2212-]")
_UNIT_OR_VARIABLE = re.compile(r"(?<![^\W\d])(?:[^\W\d]|[cdkmnµ]m|ft|yd|mi|mc|kg|mol|sin|cos)\Z")


def check_size(size: int, limit: int, subject: str) -> None:
    if size > limit:
        raise UserError(f"{subject} is larger than the limit of {limit:,} bytes. Split it.")


def decode(content: bytes) -> str:
    """Reads UTF-8, or the UTF-16 that a byte order mark announces. Lines end in "\\n"."""
    try:
        text, _ = webencodings.decode(content, "utf-8", errors="strict")
    except UnicodeError:
        text = None
    if b"\0" in content if text is None else "\0" in text:
        raise UserError(
            "It holds NUL characters, so it is not text, or is UTF-16 with no byte order mark. "
            "Save it again as UTF-8."
        )
    if text is None:
        raise UserError(
            "It is not UTF-8 text, but perhaps ANSI (Windows-1252). Save it again as UTF-8."
        )
    return text.replace("\r\n", "\n").replace("\r", "\n")


def tidy(text: str) -> str:
    """One line with single spaces, whole letters for ligatures, and no soft hyphens."""
    text = _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    return " ".join(_INVISIBLE.sub("", text).split())


def tidy_prose(text: str) -> str:
    """Keeps a forced line break, as in an address, unless it falls within a sentence."""
    pieces = []
    for line in filter(None, map(tidy, text.split("\n"))):
        pieces += [" " if line[0].islower() and not starts_own_line(line) else "\n", line]
    return "".join(pieces[1:])


def tidy_code(text: str) -> str:
    return "\n".join(line.rstrip() for line in _INVISIBLE.sub("", text).split("\n")).strip("\n")


def starts_own_line(line: str) -> bool:
    return bool(LIST_MARKER.match(line) or LABEL.match(line))


def is_contents_label(block: Block) -> bool:
    """The words above a table of contents, which are left out with it."""
    return bool(re.fullmatch(r"(?i)\W*(table of contents|contents|list of tables)", block.text))


def passages_of(blocks: Iterable[Block]) -> list[Passage]:
    """Cuts blocks into passages, with a power written as "10^6" and a note's mark as " [2]"."""
    # "Note" heads one paragraph only, and must not claim the rest of its section.
    blocks = [
        replace(x, text=f"{x.text.rstrip(':')}:", kind=Kind.PARAGRAPH)
        if _ADMONITION.fullmatch(x.text)
        else x
        for x in blocks
    ]
    notes = {(x.page, mark.strip()) for x in blocks for mark in _NOTE.findall(x.text)}

    def spelled(text: str, page: int | None) -> str:
        text = _SEAM.sub(lambda found: found[0].replace(LEVEL + RAISED, ""), text)
        text = _SCRIPT.sub(lambda found: _script(found, (page, found[2].strip()) in notes), text)
        return _STRAY_MARK.sub("", text)

    return cut_into_passages(
        replace(x, text=spelled(x.text, x.page), headers=[spelled(y, x.page) for y in x.headers])
        if LEVEL in x.text
        else x
        for x in blocks
    )


def _script(found: re.Match[str], has_note: bool) -> str:
    script = found[2].strip()
    before = _STRAY_MARK.sub("", found.string[max(0, found.start() - 12) : found.start()])
    following = found.string[found.end() : found.end() + 1]
    space = " " if found[2].endswith(" ") or following.isalnum() else ""
    if found[1] == LOWERED:  # H2O is written so, but the digits of a number must stay apart.
        return f"_{found[2]}" if before[-1:].isdigit() and script[:1].isdigit() else found[2]
    if not script or _SUFFIX.fullmatch(script) or len(script) > 20:
        return found[2]
    if _is_power(before, script, has_note):
        return (f"^{script}" if re.fullmatch(r"\W?[\w.]+", script) else f"^({script})") + space
    mark = script if script[0] in "[(" else f"[{script}]"
    return (" " if before[-1:].strip() else "") + mark + space


def _is_power(before: str, script: str, has_note: bool) -> bool:
    if script[0] in "[*†‡§" or re.fullmatch(r"\d+(, ?\d+)+|\w+\)", script):
        return False
    if number := re.search(r"[$€£]?\d[\d.,]*(?<=\d)\Z", before):
        is_year_or_price = re.fullmatch(r"(1[5-9]|20)\d\d|[$€£].*", number[0])
        return number[0] == "10" or not (has_note or is_year_or_price or script == "1")
    if before.endswith(")"):
        return not has_note
    if not script.isalnum() and before[-1:].isalpha():
        return True
    return bool(_UNIT_OR_VARIABLE.search(before)) and not (has_note and script not in ("2", "3"))


def spell_number(number: int, style: str) -> str:
    """A list's number in one of Word's styles, such as "upperRoman". Others give digits."""
    if style.endswith("Letter") and 0 < number < 800:
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif style.endswith("Roman") and 0 < number < 4000:
        text = "m" * (number // 1000)
        for digit, numerals in zip(f"{number % 1000:03}", ("cdm", "xlc", "ivx"), strict=True):
            pattern = ["", "0", "00", "000", "01", "1", "10", "100", "1000", "02"][int(digit)]
            text += "".join(numerals[int(place)] for place in pattern)
    else:
        return f"{number:02}" if style == "decimalZero" else str(number)
    return text.upper() if style.startswith("upper") else text
