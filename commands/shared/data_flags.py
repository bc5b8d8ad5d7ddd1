"""The flags of every command that scores on a labelled file."""

from pathlib import Path
from typing import Any

from spanreader.commands.shared.command import Command
from spanreader.preprocessing.downloads import given_or_official
from spanreader.preprocessing.formats.columns import parse_columns


def add_data_flags(command: Command) -> None:
    command.flag("Data", "data_file", str, "A labelled file, or squad-2.0. Unset: SQuAD 1.1's dev.")
    command.flag("Data", "columns", list, "The file's own names, as in passage=body,question=q.")
    command.flag("Data", "score_anyway", bool, "Even if most answers are not in their passages.")
    command.flag("Data", "cache_dir", str, "For the download. Unset: the user's cache.")


def find_data_file(command: Command) -> Path:
    return given_or_official(command.flags.data_file, "dev", command.flags.cache_dir)


def data_options(command: Command) -> dict[str, Any]:
    """The keywords with which to read that file."""
    flags = command.flags
    return {"columns": parse_columns(flags.columns), "score_anyway": bool(flags.score_anyway)}
