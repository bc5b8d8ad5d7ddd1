"""Tests whether B scores differently from A, by a paired bootstrap over passages.

spanreader compare A B --data_file=dev-v1.1.json --report=differences.html

A and B are each a predictions file, any reader (a run, a file, a name or hf://owner/name), or a
record (its folder, or the name of one of ours). Seeds of one system are joined by commas or by a
quoted pattern: "runs/gru-seed-*".
"""

import glob
import json
import logging
import math
import os
import sys
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from spanreader import hub, runtime
from spanreader.commands.base import Command
from spanreader.commands.data_flags import add_data_flags, data_options, find_data_file
from spanreader.commands.reader_flags import add_part_flags, named_parts
from spanreader.errors import UserError, option
from spanreader.evaluation.comparison import compare
from spanreader.evaluation.predictions import Prediction, read_predictions
from spanreader.evaluation.report import write_report
from spanreader.evaluation.scoring import answers_to_score, read_scorable
from spanreader.evaluation.system import System, score_predictions
from spanreader.experiments.study.records import RECORD_FILE, RESULTS, read_answers, read_record
from spanreader.inference.locating import reader_files
from spanreader.inference.reader import Reader, files_read
from spanreader.inference.saved import SHIPPED, TRAINED_NAMES
from spanreader.models.parts import Part, Parts, given_parts
from spanreader.outputs import check_outputs, printable
from spanreader.preprocessing.examples import Example
from spanreader.storage import PathLike

log = logging.getLogger(__name__)

Source = Reader | PathLike
_Seed = Reader | Path | str  # A str is the name of a reader that has no path of the user's.


def compare_systems(
    a: Source | Sequence[Source],
    b: Source | Sequence[Source],
    data_file: PathLike,
    *,
    report: PathLike | None = None,
    parts: Parts | None = None,
    attention: Part | None = None,
    threads: int | None = None,
    columns: Mapping[str, str] | None = None,
    score_anyway: bool = False,
) -> dict[str, Any]:
    """B minus A, as "f1_difference", "f1_interval" and "p_value", and the same for exact match.

    Args:
        a, b: each a `Reader`, a path or pattern as the command takes it, or a list of seeds.
        report: where to write an HTML page about where they differ.
        parts, attention, threads: for `Reader.load`.
        columns, score_anyway: as in `evaluate_reader`.
    """
    parts = given_parts(parts, attention)
    sides = [_seeds(a), _seeds(b)]
    check_outputs({"report": report}, {"data_file": data_file}, _files(sides))
    examples = read_scorable(data_file, columns, score_anyway)

    def predictions(seed: _Seed) -> Sequence[Prediction]:
        if isinstance(seed, Path) and not _is_reader(seed):
            read = _recorded_answers if _is_record(seed) else read_predictions
            return read(seed, examples, data_file)
        if isinstance(seed, Path | str):
            seed = Reader.load(seed, parts=parts, threads=threads)
        return answers_to_score(seed, examples)

    systems = [
        System.of(", ".join(seeds), examples, {name: predictions(x) for name, x in seeds.items()})
        for seeds in sides
    ]
    if report is not None:
        write_report(report, data_file, *systems)
    return compare(*systems)


def _seeds(side: Source | Sequence[Source]) -> dict[str, _Seed]:
    """By name. Every path is checked here, before any reader runs."""
    seeds: dict[str, _Seed] = {}
    sources = [side] if isinstance(side, str) or not isinstance(side, Sequence) else side
    for number, source in enumerate(sources, start=1):
        if isinstance(source, str | os.PathLike):
            seeds |= _find(os.fspath(source))
        else:
            seeds[f"reader {number}"] = source
    if not seeds:
        raise UserError("A list of seeds is empty. Give at least one on each side.")
    return seeds


def _find(given: str) -> dict[str, Path | str]:
    """A path that exists is itself, whatever commas or stars it holds."""
    path = Path(given).expanduser()
    if not given.strip():
        raise UserError("The name of a system or a seed is empty. Give a path.")
    found: dict[str, Path | str]
    if path.exists():
        found = {given: path}
    elif "," in given:
        return {name: x for part in given.split(",") for name, x in _find(part.strip()).items()}
    elif given.startswith(hub.PREFIX):
        found = {given: given}
    else:
        found = {name: Path(name) for name in sorted(glob.glob(str(path)))}
        ours = sorted(glob.glob(f"{path}/{RECORD_FILE}", root_dir=RESULTS))
        found = found or {str(Path(file).parent): (RESULTS / file).parent for file in ours}
        found = found or ({given: given} if given in (SHIPPED, *TRAINED_NAMES) else {})
    if not found:
        raise UserError(f"{given} is no predictions file, run, reader or record. Check the path.")
    _files([found])  # This refuses a folder that holds no reader.
    return found


def _files(sides: Sequence[Mapping[str, _Seed]]) -> list[Path]:
    files: list[Path] = []
    for seed in (seed for seeds in sides for seed in seeds.values()):
        if isinstance(seed, Path) and not _is_reader(seed):
            files += [seed, *seed.glob("*.json*")]
        else:
            files += reader_files(seed) if isinstance(seed, Path | str) else files_read(seed)
    return files


def _is_record(path: Path) -> bool:
    return (path / RECORD_FILE).is_file()


def _is_reader(path: Path) -> bool:
    return not _is_record(path) if path.is_dir() else path.suffix in (".npz", ".onnx")


def _recorded_answers(
    folder: Path, examples: Sequence[Example], data_file: PathLike
) -> list[Prediction]:
    """A record holds only offsets, so its own score shows whether they are into this file."""
    record = read_record(folder)
    recorded = record["scores"]["dev"][record["main"]]["f1"]
    answers = read_answers(folder, [example.passage for example in examples])
    if answers and math.isclose(100 * score_predictions(examples, answers)[:, 1].mean(), recorded):
        if "predictions" not in record.get("source", {}):
            rule = "separate argmax" if record["main"] == "argmax" else "span search"
            log.info("%s is a record, of answers by %s.", folder, rule)
        return answers
    raise UserError(
        f"The record {folder} was not scored on {data_file}. Give its own {option('data_file')}, "
        "or name its run folder."
    )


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


def print_comparison(command: Command) -> None:
    flags = command.flags
    if len(command.names) != 2:
        raise UserError(
            f"Name two systems, A and B, not {len(command.names)}. "
            "Join seeds with commas, or put their pattern in quotes."
        )
    for name in command.names:  # A wrong name is reported before any download.
        _find(name)
    data_file = find_data_file(command)
    runtime.as_script(flags.threads)
    a, b = command.names
    options = {"report": flags.report, "parts": named_parts(command), "threads": flags.threads}
    result = compare_systems(a, b, data_file, **options, **data_options(command))
    print(json.dumps(result) if flags.json else printable(_text(result)))


def main(arguments: Sequence[str] | None = None) -> int:
    command = define_flags()
    return command.run(lambda: print_comparison(command), arguments)


if __name__ == "__main__":
    sys.exit(main())
