"""Folds runs that differ in their seed alone, and chooses among a sweep's on validation."""

import functools
import os
import statistics
import string
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from spanreader.experiments.study.records import Record, Records, read_passage_totals
from spanreader.models.config import Config
from spanreader.models.parts import CLASS_KEYS
from spanreader.models.presets import PRESETS, preset


@dataclass
class Variant:
    """The runs of one configuration, which differ in their seed alone."""

    name: str
    runs: list[Record]
    keys: list[str]  # the folders of those records
    settings: dict[str, Any]
    chosen: bool = True  # only then is its dev score shown
    base: "Variant | None" = None  # the one that it is set against

    @property
    def title(self) -> str:
        """The chosen one of a sweep stands for its entry."""
        is_unique = self.name == self["variant"]  # or another study has one of that name
        return self["entry"] if self["swept"] and self.chosen and is_unique else self.name

    def __getitem__(self, key: str) -> Any:
        """What its runs have in common; None if they lack it."""
        return self.runs[0].get(key)

    def scores(self, part: str, measure: str = "f1", rule: str | None = None) -> list[Any]:
        """One for each seed that has it. Without `rule`, spans are picked by the record's own."""
        found = (run["scores"].get(part, {}).get(rule or run["main"], {}) for run in self.runs)
        return [scores[measure] for scores in found if measure in scores]

    def mean(self, part: str, rule: str | None = None) -> float:
        return statistics.fmean(self.scores(part, "f1", rule))

    def shares_dev_with(self, other: "Variant") -> bool:
        """Whether both were scored on one file, as far as their records tell."""
        files = [(each["data"] or {}).get("data_file") for each in (self, other)]
        sizes = {*self.scores("dev", "questions"), *other.scores("dev", "questions")}
        return len({file["sha256"] for file in files if file}) < 2 and len(sizes) == 1

    @functools.cached_property
    def passage_totals(self) -> Any:
        """The seeds' mean of `bootstrap.passage_totals`, or None if a record lacks them."""
        seeds = [read_passage_totals(Path(key)) for key in self.keys]
        shapes = {None if totals is None else totals.shape for totals in seeds}
        is_whole = len(shapes) == 1 and None not in shapes
        return np.mean(np.array(seeds), axis=0) if is_whole else None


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
    for each in variants:
        place = (each["study"], each["against"])
        bases = [x for x in variants if each["against"] and (x["study"], x["entry"]) == place]
        each.base = max(bases, key=lambda x: x.chosen, default=None)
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
    recipe, sources = dict(record.get("recipe", {})), record.get("sources", {})
    for key in recipe.keys() & sources.keys() & CLASS_KEYS.keys():
        recipe[key] += f" ({sources[key][:6]})"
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
