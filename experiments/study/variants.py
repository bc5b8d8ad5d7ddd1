"""Folds runs that differ in their seed alone, and chooses among a sweep's on validation."""

import os
import statistics
import string
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from spanreader.experiments.study.records import Record, Records
from spanreader.models.config import Config
from spanreader.models.presets import PRESETS, preset


@dataclass
class Variant:
    name: str
    runs: list[Record]
    keys: list[str]  # of those records
    settings: dict[str, Any]
    chosen: bool = True  # only then is its dev score shown

    @property
    def title(self) -> str:
        """The chosen one of a sweep stands for its entry."""
        is_unique = self.name == self["variant"]  # or another study has one of that name
        return self["entry"] if self["swept"] and self.chosen and is_unique else self.name

    def __getitem__(self, key: str) -> Any:
        """What its runs have in common; None if they lack it."""
        return self.runs[0].get(key)

    def scores(self, part: str, measure: str = "f1") -> list[Any]:
        """One for each seed."""
        return [x["scores"][part][x["main"]][measure] for x in self.runs if part in x["scores"]]

    def mean(self, part: str) -> float:
        return statistics.fmean(self.scores(part))


def fold(records: Records) -> list[Variant]:
    """A record with a `variant` is shown by that name, and any other by its key."""
    groups: list[dict[str, Record]] = []
    for name, record in records.items():
        if group := next((x for x in groups if _is_further_seed(record, list(x.values()))), None):
            group[name] = record
        else:
            groups.append({name: record})
    uses = Counter(next(iter(group.values())).get("variant") for group in groups)
    variants = []
    for group in groups:
        first, *_ = runs = list(group.values())
        name = first.get("variant", "")
        name = name if name and uses[name] == 1 else _joined(list(group))
        variants.append(Variant(name, runs, list(group), _settings(first), not first.get("trial")))

    contests = defaultdict(list)
    for each in variants:
        if each["swept"] or (each["trial"] and each["row"]):
            contests[each["study"], each["entry"] if each["swept"] else each["row"]].append(each)
    for rivals in contests.values():
        max(rivals, key=lambda each: each.mean("validation")).chosen = True
    return variants


def differing_settings(variants: Sequence[Variant]) -> list[str]:
    """Those in which the runs differ, but for what only follows from their presets."""
    described = [each.settings for each in variants if each.settings]
    chosen = {"preset"}
    for each in described:
        usual = preset(each["preset"]).to_dict() if each["preset"] in PRESETS else {}
        chosen |= {key for key, value in each.items() if value != usual.get(key)}
    keys = dict.fromkeys(key for each in described for key in each)
    return [key for key in keys if key in chosen and len({x.get(key) for x in described}) > 1]


def _settings(record: Record) -> dict[str, Any]:
    if "config" not in record:
        return {}
    files = {key: f"{x['name']} ({x['sha256'][:6]})" for key, x in record["data"].items() if x}
    config = Config().replace(**record["config"]).to_dict()
    del config["seed"]
    recipe = record.get("recipe", {})
    if record.get("variant"):  # each seed goes on from a run of its own
        recipe = {key: source.partition("-seed=")[0] for key, source in recipe.items()}
        return config | record.get("budget", {}) | files | recipe
    return config | record.get("budget", {}) | recipe | files


def _is_further_seed(record: Record, group: Sequence[Record]) -> bool:
    def identity(run: Record) -> list[Any]:
        return [_settings(run), *map(run.get, ("study", "variant", "parameters"))]

    is_new = "seed" in record and all(record["seed"] != run.get("seed") for run in group)
    return is_new and identity(record) == identity(group[0])


def _joined(names: Sequence[str]) -> str:
    """As in runs/gru-{0,1,2}."""
    stem = os.path.commonprefix(list(names)).rstrip(string.digits)  # noqa: RUF071
    endings = ",".join(name.removeprefix(stem) for name in names)
    return f"{stem}{{{endings}}}" if names[1:] else names[0]
