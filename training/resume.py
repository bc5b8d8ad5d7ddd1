"""Decides whether a command continues the run in a folder, and records what it changes."""

from typing import Any

from spanreader.errors import UserError
from spanreader.models.config import Config
from spanreader.training.run_folder import RunFolder

Settings = dict[str, Any]

_MAY_CHANGE = ("learning_rate", "batch_size", "accumulation_steps", "mixed_precision")


def check_same_run(folder: RunFolder, config: Config, data: Settings | None = None) -> None:
    """`data` is `describe_sources`'s result, or None to check the configuration alone."""
    stored = folder.read_settings()
    if stored is None:
        return
    before = Config().replace(**stored["config"])
    if config.max_answer_tokens is None:
        config = config.replace(max_answer_tokens=before.max_answer_tokens)

    fixed = [
        name for name in _differing(before.to_dict(), config.to_dict()) if name not in _MAY_CHANGE
    ]
    if "preset" in fixed:
        fixed = ["preset"]
    if config.learning_rate > before.learning_rate:
        fixed.append("learning_rate")
    if config.examples_per_step != before.examples_per_step:
        fixed += ["batch_size", "accumulation_steps"]
    if fixed:
        flags = " ".join(f"--{name}={getattr(before, name)}" for name in fixed)
        raise UserError(
            f"{folder.path} holds a run with {flags.replace('--preset', '--model')}. "
            "Repeat its settings to resume it, or choose another --run_dir."
        )

    for flag, source in (data or {}).items():
        was = stored["data"].get(flag)
        if (was and was["sha256"]) != (source and source["sha256"]):
            raise UserError(
                f"The content of --{flag} differs from what {folder.path} was trained with "
                f"({was['name'] if was else 'none'}). Restore it, or choose another --run_dir."
            )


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
