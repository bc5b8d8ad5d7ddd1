"""Reads and checks a study file, and fills in what each entry inherits. See `docs/study.md`."""

import difflib
import functools
import math
import re
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from spanreader.errors import UserError
from spanreader.experiments.published import PUBLISHED, SHIPPED
from spanreader.models.config import Config
from spanreader.models.parts import CLASS_KEYS
from spanreader.models.presets import PRESETS
from spanreader.models.settings import settings_of
from spanreader.preprocessing.files import read_text

OURS = Path(__file__).parents[1] / "experiments.toml"


Entry = dict[str, Any]
_Kind = tuple[str, Callable[[Any], bool]]  # what a value must be: in words, and as a test


def _one_of(*choices: str) -> _Kind:
    return f"one of {', '.join(choices)}", lambda value: value in choices


def _is_list(value: Any, *kinds: type) -> bool:
    is_full = type(value) is list and value and all(type(each) in kinds for each in value)
    return bool(is_full) and len(set(value)) == len(value)


_TEXT: _Kind = "text in quotes", lambda x: type(x) is str and bool(x)
_SWITCH: _Kind = "true or false", lambda x: type(x) is bool
_COUNT: _Kind = "an integer of at least 1", lambda x: type(x) is int and x >= 1
_AMOUNT: _Kind = "a number above 0", lambda x: type(x) in (int, float) and 0 < x < math.inf
_KEYS: dict[str, _Kind] = {
    **dict.fromkeys(["like", "init_from", "teacher", "against", "claim"], _TEXT),
    **dict.fromkeys(["reader", "predictions"], _TEXT),
    **dict.fromkeys(["train_file", "validation_file", "data_file"], _TEXT),
    **dict.fromkeys(["minutes", "epochs", "about_minutes"], _AMOUNT),
    **dict.fromkeys(["steps", "evaluations"], _COUNT),
    **dict.fromkeys(["trial", "weighted", "dev_words"], _SWITCH),
    "preset": _one_of(*PRESETS),
    "row": _one_of(*PUBLISHED, SHIPPED),
    "vectors": _one_of("glove", "built", "shipped"),
    "predicts": _one_of("loss", "difference", "no gain"),
    "seed": ("an integer", lambda x: type(x) is int),
    "seeds": ("different integers, as in [0, 1, 2]", lambda x: _is_list(x, int)),
    "members": ('different entries, as in ["a", "b"]', lambda x: _is_list(x, str)),
    "glove": ("a path in quotes, or a list of them", lambda x: type(x) is str or _is_list(x, str)),
    "labels": ('paths in quotes, as in ["labels.jsonl"]', lambda x: _is_list(x, str)),
    **dict.fromkeys(CLASS_KEYS, ('"module:Class"', lambda x: type(x) is str and ":" in x)),
    "settings": ("a table, as in { dropout = 0.2 }", lambda x: type(x) is dict),
    "columns": (
        'a table, as in { passage = "body" }',
        lambda x: type(x) is dict and all(type(name) is str for name in x.values()),
    ),
    "grid": (
        "a table of lists of different values, as in { dropout = [0.1, 0.2] }",
        lambda x: type(x) is dict and all(_is_list(v, int, float, bool, str) for v in x.values()),
    ),
}
_TABLES = ("settings", "grid", "columns")  # any other table is an entry
# An entry with one of these keys trains nothing. Each has a name, and the other keys that it takes.
UNTRAINED = {
    "members": ("an ensemble", {"weighted"}),
    "reader": ("a finished reader", {"data_file", "columns", "row"}),
    "predictions": ("a predictions file", {"data_file", "columns", "row"}),
}
_ONLY_FOR_OUR_TABLES = {"row", "against", "claim", "predicts", "trial"}
# An entry that gives one key of a group inherits none of that group.
_RIVALS = ({"steps", "minutes", "epochs"}, {"seed", "seeds"})


def read_entries(file: Path) -> dict[str, Entry]:
    try:
        content = tomllib.loads(read_text(file))
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{file} is not valid TOML: {error}. Mend it there.") from None
    own = {name: x for name, x in content.items() if type(x) is dict and name not in _TABLES}
    shared = {key: value for key, value in content.items() if key not in own}
    _check_keys(shared, f"{file}, above the first entry")
    for key in shared.keys() & {"like", *UNTRAINED}:
        raise UserError(f"{file}: {key} cannot hold for every entry. Move it into one.")
    if not own:
        raise UserError(f'{file} has no entry. Add one, such as [mine] with preset = "sos".')
    for name, entry in own.items():
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise UserError(f"{file}: {name!r} must name a folder. Use letters, digits, _ and -.")
        _check_keys(entry, f"{file}, [{name}]")

    ours = functools.cache(lambda: {} if file.resolve() == OURS.resolve() else _our_recipes())
    names = list(own)

    def from_ours(name: str) -> Entry:
        """The file's shared keys go before the recipe's. An earlier stage joins the study."""
        recipe = ours()[name]
        if (stage := recipe.get("init_from")) in ours() and stage not in own:
            own[stage] = {"like": stage}
            names.append(stage)
        return _inheriting(recipe, {key: x for key, x in shared.items() if key != "preset"})

    def resolved(name: str, *heirs: str) -> Entry:
        entry, place = own[name], f"{file}, [{name}]"
        if (like := entry.get("like")) is None:
            parent = _inheriting({"settings": {}, "grid": {}}, shared)
        elif (like not in own or like == name) and like in ours():
            parent = from_ours(like)
        elif like not in own:
            remedy = nearest(like, [*own, *ours()])
            raise UserError(f"{place}: like names no entry {like!r}. {remedy}")
        elif like in (name, *heirs):
            raise UserError(f"{place}: like leads round in a circle. Name another entry.")
        else:
            parent = {key: x for key, x in resolved(like, name, *heirs).items() if key != "row"}
        whole = _inheriting(parent, entry)
        kind, idle = "an entry without members", entry.keys() & {"weighted"}
        if key := next((key for key in UNTRAINED if key in whole), None):
            kind, taken = UNTRAINED[key]
            idle = entry.keys() - {key, "like", "against", *taken}
        if idle:
            raise UserError(f"{place}: {min(idle)} has no effect on {kind}. Take it out.")
        return whole

    return {name: resolved(name) for name in names}  # Earlier stages join the list as it is read.


def _our_recipes() -> dict[str, Entry]:
    """The project's runs by name. A published row's name also stands for our last recipe for it."""
    recipes, of_rows = {}, {}
    for name, entry in read_entries(OURS).items():
        if entry.keys().isdisjoint(UNTRAINED):
            recipe = {key: x for key, x in entry.items() if key not in _ONLY_FOR_OUR_TABLES}
            if "labels" in recipe:
                recipe["labels"] = [str(OURS.parent / file) for file in recipe["labels"]]
            recipes[name] = recipe
            if "row" in entry and not name.endswith("_paper"):
                of_rows[entry["row"]] = recipe
    return of_rows | recipes


def nearest(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, names := list(known), n=1)
    listed = ", ".join(names[:20]) + " and others" * (len(names) > 20)
    return f"Did you mean {close[0]!r}?" if close else f"Name one of {listed}."


def _check_keys(entry: Entry, place: str) -> None:
    for key, value in entry.items():
        if key not in _KEYS:
            is_setting = key in {each.name for each in settings_of(Config)}
            remedy = f"Write settings = {{ {key} = ... }}." if is_setting else nearest(key, _KEYS)
            raise UserError(f"{place}: there is no key {key!r}. {remedy}")
        wanted, fits = _KEYS[key]
        if not fits(value):
            raise UserError(f"{place}: {key} must be {wanted}, not {value!r}.")
    settings, grid = entry.get("settings", {}).keys(), entry.get("grid", {}).keys()
    for key in (settings | grid) & {"seed", "preset"}:
        raise UserError(f"{place}: {key} is a key of its own. Take it out of settings and grid.")
    for key in settings & grid:
        raise UserError(f"{place}: {key} is in both settings and grid. Keep one.")
    if {"seed", "seeds"} <= entry.keys():
        raise UserError(f"{place}: seed and seeds are both given. Keep one.")


def _inheriting(parent: Entry, entry: Entry) -> Entry:
    replaced = {key for group in _RIVALS if group & entry.keys() for key in group}
    custom = {setting: "custom" for key, setting in CLASS_KEYS.items() if key in entry}
    settings = custom | entry.get("settings", {})
    grid = {name: values for name, values in parent["grid"].items() if name not in settings}
    return {
        **{key: value for key, value in parent.items() if key not in replaced},
        **entry,
        "settings": parent["settings"] | settings,
        "grid": grid | entry.get("grid", {}),
    }
