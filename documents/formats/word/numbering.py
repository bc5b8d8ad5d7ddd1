"""Works out the numbers that Word shows before paragraphs, which the file does not store."""

import re
from xml.etree.ElementTree import Element

from spanreader.documents.formats.text import spell_number
from spanreader.documents.formats.word.package import Package, first_value, value

_LEVELS = 9


class Numbering:
    def __init__(self, package: Package) -> None:
        self._package = package
        elements = [element for part in package.parts("numbering") for element in part]
        self._lists = {x.get("numId"): x for x in elements if x.tag == "num"}
        self._schemes = {x.get("abstractNumId"): x for x in elements if x.tag == "abstractNum"}
        # Lists that share a scheme count on from each other, unless one says where it starts.
        self._counts: dict[Element, dict[int, int]] = {}
        self._started: set[tuple[Element, int]] = set()

    def next_marker(self, paragraph_and_styles: list[Element]) -> str:
        """Counts the paragraph, and gives its marker, such as "-", "2.1" or "Rule 3"."""
        numbered_list = self._lists.get(first_value(paragraph_and_styles, "pPr/numPr/numId"))
        if numbered_list is None or (scheme := self._scheme(numbered_list)) is None:
            return ""
        level = _level(paragraph_and_styles, scheme)

        def setting(level: int, name: str) -> str | None:
            override = value(numbered_list, f"lvlOverride[@ilvl='{level}']/lvl/{name}")
            return value(scheme, f"lvl[@ilvl='{level}']/{name}") if override is None else override

        counts = self._counts.setdefault(scheme, {})
        restart = value(numbered_list, f"lvlOverride[@ilvl='{level}']/startOverride")
        if restart and (numbered_list, level) not in self._started:
            counts[level] = int(restart) - 1
        self._started.add((numbered_list, level))
        for above in range(level):
            counts.setdefault(above, int(setting(above, "start") or 1))
        counts[level] = counts.get(level, int(setting(level, "start") or 1) - 1) + 1
        for below in range(level + 1, _LEVELS):
            if below in counts and setting(below, "lvlRestart") != "0":
                del counts[below]

        def number(found: re.Match[str]) -> str:
            shown = int(found[1]) - 1
            style = None if setting(level, "isLgl") else setting(shown, "numFmt")
            return "" if style == "none" else spell_number(counts.get(shown, 1), style or "decimal")

        if setting(level, "numFmt") == "bullet":
            return "-"
        return re.sub(r"%([1-9])", number, setting(level, "lvlText") or "").strip()

    def _scheme(self, numbered_list: Element) -> Element | None:
        scheme = self._schemes.get(value(numbered_list, "abstractNumId"))
        if style_id := value(scheme, "numStyleLink"):  # The levels are those of a list style.
            list_id = first_value(list(self._package.styles(style_id)), "pPr/numPr/numId")
            return self._schemes.get(value(self._lists.get(list_id), "abstractNumId"))
        return scheme


def _level(paragraph_and_styles: list[Element], scheme: Element) -> int:
    level = first_value(paragraph_and_styles, "pPr/numPr/ilvl")
    if level is None and (style_id := value(paragraph_and_styles[0], "pPr/pStyle")):
        level = next((x.get("ilvl") for x in scheme if value(x, "pStyle") == style_id), None)
    return min(max(int(level or 0), 0), _LEVELS - 1)
