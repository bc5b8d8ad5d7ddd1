"""Reads Markdown by turning it into HTML whose elements know their lines."""

import html as html_escapes
import re
from collections.abc import Iterator, Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, html_block
from markdown_it.token import Token
from mdit_py_plugins.deflist import deflist_plugin
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.front_matter import front_matter_plugin

from spanreader.documents.formats.html import html_blocks
from spanreader.documents.formats.text import LABEL, decode, passages_of
from spanreader.documents.passages import Document

_MOST_NESTING = 200  # A level of a list counts twice. Python's stack allows little more.
_TAG = re.compile(r"<(/?)([a-zA-Z][\w-]*)")
_NEEDS_NO_END_TAG = set("br hr img input wbr source a p li ul ol dt dd tr td th".split())
# Left open, each of these would hide or swallow all that follows it.
_SWALLOWING_TAG = re.compile(
    r"<(?:script|style|pre|textarea|title|template|noscript|noframes|iframe|xmp|plaintext|select"
    r"|svg|nav|dialog|del|s|strike|head)(?![\w-])|<!--|<\?|<!\[CDATA\[",
    re.IGNORECASE,
)
_ENDS = {"<!--": "-->", "<?": "?>", "<![cdata[": "]]>"}


def read(content: bytes) -> Document:
    parser = _parser()
    environment: dict[str, Any] = {}
    tokens = parser.parse(decode(content), environment)
    for token in tokens:
        if token.map:
            token.attrSet("data-line", token.map[0] + 1)
        if token.children:
            _show_unclosed_tags(token.children)
            _keep_labelled_lines(token.children)
    html = parser.renderer.render(tokens, parser.options, environment)
    is_cut = any(token.level >= _MOST_NESTING - 1 for token in tokens)
    problem = f"Its lists or quotations nest {_MOST_NESTING // 2} deep, which is the limit."
    return Document(passages_of(html_blocks(html, has_lines=True)), problem if is_cut else None)


def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"maxNesting": _MOST_NESTING})
    parser.enable(["table", "strikethrough"]).use(front_matter_plugin).use(deflist_plugin)
    parser.use(footnote_plugin, inline=False, move_to_end=False, always_match_refs=True)
    interrupts = ["paragraph", "reference", "blockquote"]
    parser.block.ruler.at("html_block", _closed_html_block, {"alt": interrupts})
    for name in ("footnote_ref", "footnote_reference_open", "footnote_reference_close"):
        parser.add_render_rule(name, _render_footnote)
    return parser


def _render_footnote(_: Any, tokens: Sequence[Token], index: int, *rest: Any) -> str:
    token = tokens[index]
    if token.nesting < 0:
        return "</div>"
    mark = f"[{html_escapes.escape(token.meta['label'])}]"
    return f'<div data-marker="{mark}">' if token.nesting else f" {mark}"


def _closed_html_block(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """CommonMark's rule, but a line that only mentions a tag such as <script> is prose."""
    position = state.bMarks[start] + state.tShift[start]
    if tag := _SWALLOWING_TAG.match(state.src, position):
        last_ends = state.env.setdefault("last_ends", {})
        if (end_tag := _end_of(tag[0])) not in last_ends:
            last_ends[end_tag] = state.src.lower().rfind(end_tag)
        line = state.src[position : state.eMarks[start]]
        goes_on_in_prose = re.match(r"<\w+> \w+ \w+ \w", line) and end_tag not in line
        if last_ends[end_tag] < position or goes_on_in_prose:
            return False
    if not html_block(state, start, end, silent):
        return False
    if not silent:
        token = state.tokens[-1]
        token.content = "".join(_escaping_unclosed(token.content))
    return True


def _end_of(start_tag: str) -> str:
    return _ENDS.get(start_tag.lower()) or f"</{start_tag[1:].lower()}>"


def _escaping_unclosed(html: str) -> Iterator[str]:
    """Elements that hold other blocks, such as <nav>, may be closed after a blank line."""
    lowered, position = html.lower(), 0
    last_ends: dict[str, int] = {}
    for tag in _SWALLOWING_TAG.finditer(html, 1):
        if (end_tag := _end_of(tag[0])) not in last_ends:
            last_ends[end_tag] = lowered.rfind(end_tag)
        if last_ends[end_tag] < tag.start() and end_tag not in ("</pre>", "</nav>", "</svg>"):
            yield html[position : tag.start()] + "&lt;"
            position = tag.start() + 1
    yield html[position:]


def _show_unclosed_tags(children: list[Token]) -> None:
    """A tag that its paragraph never closes is a mention or a placeholder, such as <name>."""
    unclosed: dict[str, list[Token]] = {}
    for child in children:
        if child.type == "html_inline" and (tag := _TAG.match(child.content)):
            name = tag[2].lower()
            if tag[1]:
                del unclosed.setdefault(name, [])[-1:]
            elif name not in _NEEDS_NO_END_TAG and not child.content.endswith("/>"):
                unclosed.setdefault(name, []).append(child)
    for tokens in unclosed.values():
        for token in tokens:
            token.type = "text"


def _keep_labelled_lines(children: list[Token]) -> None:
    """A paragraph whose every line reads "Label: value" keeps its line breaks."""
    lines = "".join("\n" if x.type == "softbreak" else x.content for x in children).split("\n")
    if all(map(LABEL.match, lines)):
        for child in children:
            if child.type == "softbreak":
                child.type = "hardbreak"
