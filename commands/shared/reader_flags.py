"""The flags with which any command names its reader."""

from collections.abc import Sequence
from pathlib import Path

from spanreader import runtime
from spanreader.commands.shared.command import Command
from spanreader.errors import UserError
from spanreader.inference import locating
from spanreader.inference.reader import Reader
from spanreader.inference.saved import SHIPPED_FILE
from spanreader.models.parts import CLASS_KEYS, Parts

_FLAGS = {
    "run_dir": (list, "Runs, saved readers, names as mpcm, or hf://NAME. Unset: shipped."),
    "weights": (list, "A number for each member of an ensemble. Unset: equal."),
    "glove": (str, "Word vectors, for the words that the reader lacks."),
    "max_answer_tokens": (int, "The longest answer. Unset: the reader's own."),
    "threads": (int, "CPU cores to use. Unset: all."),
}


def add_reader_flags(command: Command) -> None:
    for name, (kind, help) in _FLAGS.items():
        command.flag("Reader", name, kind, help)
    add_part_flags(command, "Reader")


def add_part_flags(command: Command, group: str) -> None:
    for name, stage in CLASS_KEYS.items():
        only = " Only training needs it." if stage == "loss" else ""
        command.flag(group, name, str, f"module:Class of your own {stage}.{only}")


def named_parts(command: Command) -> Parts:
    return Parts.named_in(command.flags.flag_values_dict())


def load_reader(command: Command, paths: Sequence[str] | None = None) -> Reader:
    """`paths` stand in for --run_dir."""
    flags = command.flags
    try:
        weights = flags.weights and list(map(float, flags.weights))
    except ValueError:
        raise UserError(f"--weights must be numbers, not {','.join(flags.weights)}.") from None
    runtime.as_script(flags.threads)
    return Reader.load(
        *paths or flags.run_dir or [],
        max_answer_tokens=flags.max_answer_tokens,
        parts=named_parts(command),
        threads=flags.threads,
        weights=weights,
        glove=flags.glove,
    )


def reader_files(command: Command) -> list[Path]:
    """The files of the readers and vectors that the flags name. No output may replace them."""
    flags = command.flags
    files = [file for path in flags.run_dir or [] for file in locating.reader_files(path)]
    return [SHIPPED_FILE, *files, *([Path(flags.glove).expanduser()] if flags.glove else [])]
