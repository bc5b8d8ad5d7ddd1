"""Finds the elements that an HTML page's styles hide, strike through or make bold."""

import contextlib
import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urljoin, urlsplit

import tinycss2
from selectolax.lexbor import LexborHTMLParser, SelectolaxError

from spanreader.errors import UserError

# The properties that matter here, with the values that turn them on.
_HIDING = {
    "display": "none",
    "visibility": "hidden|collapse",
    "text-decoration": ".*line-through.*",
}
_BOLD = {"font-weight": "bold|bolder|[6-9]00"}
_MOST_RULES = 2_000  # Each rule is a pass over the page.
_MOST_SHEETS = 500
_SHEETS = """
    style:not(noscript *), link[rel~=stylesheet i]:not([rel~=alternate i], [disabled], noscript *)
"""
# A page is read as a wide screen shows it.
_SHOWN_MEDIUM = re.compile(r"(?:only|all|screen|and|\s|\(\s*min-width:[^)]*\))*", re.IGNORECASE)
_OPENED_BY_A_CLICK = "[role=tabpanel], .tab-pane, .collapse"

Declarations = list[tuple[str, str, bool]]


class Rule(NamedTuple):
    selector: str
    classes: frozenset[str]  # It can match only on a page that has all of these.
    declarations: Declarations


class StyleSheets(NamedTuple):
    """Where a page's links lead."""

    page: str  # the page's path below the folder
    read: Callable[[str], bytes]  # takes another such path


NO_SHEETS = StyleSheets("", lambda name: b"")


def hidden_and_bold(tree: LexborHTMLParser, sheets: StyleSheets) -> tuple[set[int], set[int]]:
    """The `mem_id`s of such elements."""
    winners: dict[tuple[int, str], tuple[tuple[int, ...], str]] = {}
    for element, specificity, declarations in _styled_elements(tree, sheets):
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

    # A closed tab or fold is still part of what the page says.
    folded = {node.mem_id for node in tree.css(_OPENED_BY_A_CLICK)}
    return having(_HIDING) - folded, having(_BOLD)


def _styled_elements(
    tree: LexborHTMLParser, sheets: StyleSheets
) -> Iterator[tuple[int, tuple[int, ...], Declarations]]:
    # A site's sheets are mostly for its other pages.
    classes = {
        name
        for node in tree.css("[class]")
        for name in (node.attributes["class"] or "").lower().split()
    }
    rules = [rule for rule in _page_rules(tree, sheets) if rule.classes <= classes]
    if len(rules) > _MOST_RULES:
        raise _over_the_limit(f"{_MOST_RULES:,} style rules that may hide or stress its text")
    for selector, _, declarations in rules:
        specificity = 0, selector.count("#"), len(re.findall(r"[.:\[]", selector))
        with contextlib.suppress(SelectolaxError):  # Browsers too pass over what they cannot parse.
            for node in tree.css(selector.strip() or "none"):
                yield node.mem_id, specificity, declarations
    parsed: dict[str, Declarations] = {}
    for node in tree.css("[style]"):
        if (style := node.attributes.get("style") or "") not in parsed:
            parsed[style] = _declarations(style)
        yield node.mem_id, (1,), parsed[style]


def _page_rules(tree: LexborHTMLParser, sheets: StyleSheets) -> Iterator[Rule]:
    """Those of its own styles and of the sheets that it links to, in the cascade's order."""
    opened: set[str] = set()

    def expanded(parts: Iterable[Rule | str], base: str) -> Iterator[Rule]:
        for part in parts:
            if not isinstance(part, str):
                yield part
            elif (name := _path_of(part, base)) and name not in opened:
                opened.add(name)
                if len(opened) > _MOST_SHEETS:
                    raise _over_the_limit(f"{_MOST_SHEETS} style sheets")
                yield from expanded(_parsed(sheets.read(name)), name)

    for node in tree.css(_SHEETS):
        if _applies(node.attributes.get("media") or ""):
            link = [node.attributes.get("href") or ""]
            yield from expanded(link if node.tag == "link" else _parsed(node.text()), sheets.page)


def _over_the_limit(limit: str) -> UserError:
    return UserError(f"It is over the limit of {limit}. Print it to a PDF file.")


def _path_of(link: str, base: str) -> str | None:
    """Below the folder. An address on the web has none, and is never fetched."""
    if not link or re.match(r"\s*(\w+:|//)", link):
        return None
    return unquote(urlsplit(urljoin(f"file:///{quote(base)}", link.strip())).path).lstrip("/")


def _applies(media: str) -> bool:
    return any(map(_SHOWN_MEDIUM.fullmatch, media.split(",")))


@functools.lru_cache(50)  # A manual's pages share their sheets.
def _parsed(sheet: str | bytes) -> list[Rule | str]:
    """Its rules, and the link of each sheet that it imports."""
    if isinstance(sheet, bytes):
        return list(_parts(tinycss2.parse_stylesheet_bytes(sheet)[0]))
    return list(_parts(tinycss2.parse_stylesheet(sheet)))


def _parts(rules: Iterable[Any]) -> Iterator[Rule | str]:
    for rule in rules:
        if rule.type not in ("qualified-rule", "at-rule"):
            continue
        prelude = tinycss2.serialize(rule.prelude)
        if rule.type == "qualified-rule":
            if declarations := _declarations(rule.content):
                yield from _one_for_each_selector(rule.prelude, declarations)
        elif rule.lower_at_keyword == "import":
            found = re.fullmatch(r"""\s*(?:url\()?["']?([^"')]+)["']?\)?(.*)""", prelude, re.S)
            if found and _applies(found[2]):
                yield found[1]
        elif rule.content and (
            rule.lower_at_keyword == "layer"
            or (rule.lower_at_keyword == "media" and _applies(prelude))
        ):
            yield from _parts(tinycss2.parse_rule_list(rule.content))


def _one_for_each_selector(prelude: list[Any], declarations: Declarations) -> Iterator[Rule]:
    # What stands in brackets is one token, so `:not(.a, .b)` is not split and needs no class.
    for is_comma, group in itertools.groupby(prelude, lambda token: token == ","):
        selector = tinycss2.serialize(tokens := list(group))
        if not is_comma and not re.search(r"::|:(before|after|first-l)", selector):
            names = (token for before, token in itertools.pairwise(tokens) if before == ".")
            classes = frozenset(name.value.lower() for name in names if name.type == "ident")
            yield Rule(selector, classes, declarations)


def _declarations(source: Any) -> Declarations:
    return [
        (name, tinycss2.serialize(each.value).strip().lower(), each.important)
        for each in tinycss2.parse_blocks_contents(source)
        if each.type == "declaration"
        and (name := each.lower_name.removesuffix("-line")) in _HIDING | _BOLD
    ]
