"""Finds the elements that an HTML page's own styles hide, strike through or make bold."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import tinycss2
from selectolax.lexbor import LexborHTMLParser, SelectolaxError

# The properties that matter here, with the values that turn them on.
_HIDING = {
    "display": "none",
    "visibility": "hidden|collapse",
    "text-decoration": ".*line-through.*",
}
_BOLD = {"font-weight": "bold|bolder|[6-9]00"}
_MOST_RULES = 2_000  # Each rule is a pass over the page.


def hidden_and_bold(tree: LexborHTMLParser) -> tuple[set[int], set[int]]:
    """The `mem_id`s of such elements. Style sheets in other files are not read."""
    winners: dict[tuple[int, str], tuple[tuple[int, ...], str]] = {}
    for element, specificity, declarations in _styled_elements(tree):
        for name, value, is_important in declarations:
            rank = (is_important, *specificity)
            if rank >= winners.get((element, name), ((), ""))[0]:
                winners[element, name] = rank, value

    def having(values: dict[str, str]) -> set[int]:
        return {
            element
            for (element, name), (_, value) in winners.items()
            if name in values and re.fullmatch(values[name], value)
        }

    return having(_HIDING), having(_BOLD)


Declarations = list[tuple[str, str, bool]]


def _styled_elements(tree: LexborHTMLParser) -> Iterator[tuple[int, tuple[int, ...], Declarations]]:
    rules = [
        (selector, declarations)
        for sheet in tree.css("style:not([media=print]):not(noscript *)")
        for rule in tinycss2.parse_stylesheet(sheet.text())
        if rule.type == "qualified-rule" and (declarations := _declarations(rule.content))
        for selector in re.split(r",(?![^(]*\))", tinycss2.serialize(rule.prelude))
        if not re.search(r"::|:(before|after|first-l)", selector)
    ]
    for selector, declarations in rules[:_MOST_RULES]:
        specificity = 0, selector.count("#"), len(re.findall(r"[.:\[]", selector))
        with contextlib.suppress(SelectolaxError):  # Browsers too pass over what they cannot parse.
            for node in tree.css(selector.strip() or "none"):
                yield node.mem_id, specificity, declarations
    parsed: dict[str, Declarations] = {}
    for node in tree.css("[style]"):
        if (style := node.attributes.get("style") or "") not in parsed:
            parsed[style] = _declarations(style)
        yield node.mem_id, (1,), parsed[style]


def _declarations(source: Any) -> Declarations:
    return [
        (name, tinycss2.serialize(each.value).strip().lower(), each.important)
        for each in tinycss2.parse_blocks_contents(source)
        if each.type == "declaration"
        and (name := each.lower_name.removesuffix("-line")) in _HIDING | _BOLD
    ]
