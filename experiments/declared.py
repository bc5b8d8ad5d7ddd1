"""Reads `experiments.toml`."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spanreader.models.config import Config
from spanreader.models.presets import preset
from spanreader.training.schedule import Budget

_FILE = Path(__file__).with_name("experiments.toml")


@dataclass(frozen=True)
class Experiment:
    name: str
    config: Config
    budget: Budget
    about_minutes: float
    evaluations: int = 6
    against: str | None = None  # the experiment from which this one takes a piece away
    trial: bool = False  # too short for its dev score to be of interest
    claim: str = ""  # what a report says of the change
    predicts: str | None = None  # the claim as `ablations.verdict` can test it


@dataclass(frozen=True)
class Ensemble:
    name: str
    members: list[str]
    weighted: bool = False  # by validation F1


def declared_experiments() -> dict[str, Experiment | Ensemble]:
    entries = tomllib.loads(_FILE.read_text(encoding="utf-8"))

    def resolved(name: str) -> dict[str, Any]:
        entry = entries[name]
        parent = resolved(entry["like"]) if "like" in entry else {"settings": {}, "seed": 0}
        return parent | entry | {"settings": parent["settings"] | entry.get("settings", {})}

    def experiment(name: str) -> Experiment | Ensemble:
        entry = resolved(name)
        if "members" in entry:
            return Ensemble(name, entry["members"], entry.get("weighted", False))
        config = preset(entry["preset"], **entry["settings"], seed=entry["seed"])
        budget = Budget(max_steps=entry.get("steps"), max_minutes=entry.get("minutes"))
        about_minutes = budget.max_minutes or entry["about_minutes"]
        keys = entry.keys() & {"evaluations", "against", "trial", "claim", "predicts"}
        optional = {key: entry[key] for key in keys}
        return Experiment(name, config, budget, about_minutes, **optional)

    return {name: experiment(name) for name in entries}


def declared_runs() -> list[Experiment]:
    return [x for x in declared_experiments().values() if isinstance(x, Experiment)]
