"""Decides whether a command continues the run in a folder, and records what it changes."""

import dataclasses
from typing import Any

from spanreader.errors import UserError, option
from spanreader.inference.saved import SHIPPED_FILE
from spanreader.models.config import Config, given, with_given
from spanreader.models.settings import Role, settings_of
from spanreader.training.data import Described, Sources
from spanreader.training.run_folder import RunFolder

Settings = dict[str, Any]


def resumed_config(folder: RunFolder, config: Config) -> Config:
    """The run's own settings, with the user's where a resume may change them.

    So a run goes on as it began, whatever has become of its preset since.
    """
    stored = folder.read_settings()
    if stored is None:
        return config
    before = Config().replace(**stored["config"])
    chosen = {name: getattr(config, name) for name in given(config)}
    if chosen.get("max_answer_tokens") is None:
        chosen.pop("max_answer_tokens", None)

    free = {each.name for each in settings_of(Config) if each.role is Role.RESUMABLE}
    changed = [name for name in _differing(before.to_dict(), chosen) if name not in free]
    config = before.replace(**{name: chosen[name] for name in chosen.keys() & free})
    fixed = ["preset"] if "preset" in changed else sorted(changed)
    if config.learning_rate > before.learning_rate:
        fixed.append("learning_rate")
    if config.examples_per_step != before.examples_per_step:
        fixed += ["batch_size", "accumulation_steps"]
    if fixed:
        flags = " ".join(
            option("model" if name == "preset" else name, getattr(before, name)) for name in fixed
        )
        raise UserError(
            f"{folder.path} holds a run with {flags}. "
            f"Repeat its settings to resume it, or choose another {option('run_dir')}."
        )
    return with_given(config, config.to_dict())


def resumed_sources(
    folder: RunFolder, sources: Sources, described: Described
) -> tuple[Sources, Described]:
    """Refuses other data. A fine-tuning run goes on with the words of its own reader.

    So it also outlives the shipped reader that it began from.
    """
    stored = folder.read_settings()
    if stored is None:
        return sources, described
    before = stored["data"]
    if sources.init_from is not None and before.get("init_from") and folder.has_reader():
        if sources.init_from == SHIPPED_FILE and before["init_from"]["name"].startswith("shipped."):
            described = described | {"init_from": before["init_from"]}
        sources = dataclasses.replace(sources, init_from=folder.reader_file, glove=None)
    for flag in described | before:
        was, source = before.get(flag), described.get(flag)
        if (was and was["sha256"]) != (source and source["sha256"]):
            raise UserError(
                f"The content of {option(flag)} differs from what {folder.path} was trained with "
                f"({was['name'] if was else 'none'}). Restore it, or choose another "
                f"{option('run_dir')}."
            )
    return sources, described


def with_changes(stored: Settings | None, current: Settings, step: int) -> Settings:
    """`current`, with a list of everything that was ever changed on a resume."""
    if stored is None:
        return {**current, "changes": []}
    before, after = (
        {
            **Config().replace(**s["config"]).to_dict(),
            **s["budget"],
            "computed_on": s["computed_on"],
        }
        for s in (stored, current)
    )
    changes = [
        {"step": step, "setting": name, "from": before.get(name), "to": after[name]}
        for name in _differing(before, after)
    ]
    return {**current, "changes": stored["changes"] + changes}


def _differing(before: Settings, after: Settings) -> list[str]:
    return [name for name in after if before.get(name) != after[name]]
