"""Reads `experiments.toml`."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spanreader.models.config import Config
from spanreader.models.presets import preset

_FILE = Path(__file__).with_name("experiments.toml")


@dataclass(frozen=True)
class Experiment:
    name: str
    config: Config
    steps: int
    about_minutes: float


@dataclass(frozen=True)
class Ensemble:
    name: str
    members: list[str]


def declared_experiments() -> dict[str, Experiment | Ensemble]:
    entries = tomllib.loads(_FILE.read_text(encoding="utf-8"))

    def resolved(name: str) -> dict[str, Any]:
        entry = entries[name]
        parent = resolved(entry["like"]) if "like" in entry else {"settings": {}, "seed": 0}
        return parent | entry | {"settings": parent["settings"] | entry.get("settings", {})}

    def experiment(name: str) -> Experiment | Ensemble:
        entry = resolved(name)
        if "members" in entry:
            return Ensemble(name, entry["members"])
        config = preset(entry["preset"], **entry["settings"], seed=entry["seed"])
        return Experiment(name, config, entry["steps"], entry["about_minutes"])

    return {name: experiment(name) for name in entries}
