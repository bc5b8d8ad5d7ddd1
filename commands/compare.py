"""Tests whether B scores differently from A, by a paired bootstrap over passages.

spanreader compare A B --data_file=dev-v1.1.json --report=differences.html

A and B are each a predictions file, any reader (a run, a file, a name or hf://owner/name), or a
record (its folder, or the name of one of ours). Seeds of one system are joined by commas or by a
quoted pattern: "runs/gru-seed-*".
"""

import json
import textwrap
from collections.abc import Mapping
from typing import Any

from spanreader import runtime
from spanreader.commands.shared.command import Command
from spanreader.commands.shared.data_flags import add_data_flags, data_options, find_data_file
from spanreader.commands.shared.reader_flags import add_part_flags, named_parts
from spanreader.errors import UserError
from spanreader.experiments.comparing import compare_systems, find_system
from spanreader.outputs import printable


def _text(result: Mapping[str, Any]) -> str:
    """The seeds, a table, and the words."""
    lines = []
    for letter in "AB":
        seeds = result[letter.lower()]["seed_f1"]
        names = [f"{name} (F1 {f1:.2f})" for name, f1 in seeds.items()]
        lines.append(f"{letter}: {'the mean of ' if len(names) > 1 else ''}{', '.join(names)}")
    lines.append(f"\n{'':11}{'A':>8}{'B':>8}{'B - A':>8}{'95% interval':>20}{'p':>8}")
    for label, key, p in (
        ("F1", "f1", "p_value"),
        ("Exact match", "exact_match", "exact_match_p_value"),
    ):
        interval = "{:+z.2f} to {:+z.2f}".format(*result[f"{key}_interval"])
        lines.append(
            f"{label:11}{result['a'][key]:8.2f}{result['b'][key]:8.2f}"
            f"{result[f'{key}_difference']:+z8.2f}{interval:>20}{result[p]:8.3f}"
        )
    paragraphs = (result["verdict"], " ".join(result["notes"]))
    return "\n\n".join(["\n".join(lines), *(textwrap.fill(each, 80) for each in paragraphs)])


def define_flags() -> Command:
    command = Command(__doc__, takes_names=True)
    add_data_flags(command)
    add_part_flags(command, "Readers")
    command.flag("Readers", "threads", int, "CPU cores to use. Unset: all.")
    command.flag("Output", "json", bool, "Print one JSON object.")
    command.flag("Output", "report", str, "Write an HTML page about where they differ here.")
    return command


def run(command: Command) -> None:
    flags = command.flags
    if len(command.names) != 2:
        raise UserError(
            f"Name two systems, A and B, not {len(command.names)}. "
            "Join seeds with commas, or put their pattern in quotes."
        )
    for name in command.names:  # A wrong name is reported before any download.
        find_system(name)
    data_file = find_data_file(command)
    runtime.as_script(flags.threads)
    a, b = command.names
    options = {"report": flags.report, "parts": named_parts(command), "threads": flags.threads}
    result = compare_systems(a, b, data_file, **options, **data_options(command))
    print(json.dumps(result) if flags.json else printable(_text(result)))
