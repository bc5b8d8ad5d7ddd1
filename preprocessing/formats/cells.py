"""Reads a list or dictionary that was printed into a table's cell. Nothing in it is ever run."""

import ast
import contextlib
import json
import re
from typing import Any

from spanreader.preprocessing import limits

# Python's own parser will not do, because it takes NumPy's ['a' 'b'] for ['ab'].
_TOKEN = r"""(?x) [\s,:]*+ (?:
      (?P<string> '(?:[^'\\\n]|\\[\\'nrtxuU])*+' | "(?:[^"\\\n]|\\.)*+" )
    | (?P<option> dtype=[^,)]*+ | shape=\([\d,\ ]*+\) )
    | (?P<open> [\[{(] | (?:array|np\.\w++)\( )
    | (?P<close> [\]})] )
    | (?P<word> [^\s,:'"()\[\]{}]++ )
    )"""
_WORDS = {"none": None, "null": None, "<na>": None, "true": True, "false": False}
_CLOSERS = {"[": "]", "{": "}", "(": ")"}


def parse_cell(cell: str) -> Any:
    """The value, as JSON, Python or NumPy printed it. Anything else is a `ValueError`."""
    if len(cell) > limits.LIST_CELL_CHARACTERS:
        raise ValueError(f"it is past the limit of {limits.LIST_CELL_CHARACTERS:,} characters")
    cell, position, pattern = cell.strip(), 0, re.compile(_TOKEN)
    items: list[Any] = []
    around: list[tuple[str, list[Any]]] = []  # each open bracket, and the items before it
    while token := pattern.match(cell, position):
        position = token.end()
        if token["string"]:
            items.append(_string(token["string"]))
        elif token["word"]:
            items.append(_word(token["word"]))
        elif token["open"]:
            around.append((token["open"], items))
            items = []
            if len(around) > limits.JSON_DEPTH:
                raise ValueError(f"it nests deeper than {limits.JSON_DEPTH} levels")
        elif token["close"]:
            if not around or _CLOSERS[around[-1][0][-1]] != token["close"]:
                raise ValueError("its brackets do not match")
            opener, outer = around.pop()
            outer.append(_container(opener, items))
            items = outer
    if around or position < len(cell) or len(items) != 1:
        raise ValueError("it is not one whole value")
    return items[0]


def _container(opener: str, items: list[Any]) -> Any:
    if opener in ("[", "("):
        return items
    if opener == "{" and len(items) % 2 == 0 and all(isinstance(key, str) for key in items[::2]):
        return dict(zip(items[::2], items[1::2], strict=True))
    if opener != "{" and len(items) == 1:  # array(...), np.int64(...)
        return items[0]
    raise ValueError(f"what follows {opener!r} does not fit it")


def _string(quoted: str) -> str:
    with contextlib.suppress(ValueError):
        return json.loads(quoted)
    with contextlib.suppress(SyntaxError):
        return ast.literal_eval(quoted)
    raise ValueError("a backslash in it is astray")


def _word(word: str) -> Any:
    if word.lower() in _WORDS:
        return _WORDS[word.lower()]
    for number in (int, float):
        with contextlib.suppress(ValueError):
            return number(word)
    raise ValueError(f"{word[:20]!r} in it has no quotes")
