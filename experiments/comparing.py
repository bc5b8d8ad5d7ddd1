"""Finds two systems by name, as readers, predictions or records, and tests their difference."""

import glob
import logging
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from spanreader import hub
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
from spanreader.outputs import check_outputs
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
            seeds |= find_system(os.fspath(source))
        else:
            seeds[f"reader {number}"] = source
    if not seeds:
        raise UserError("A list of seeds is empty. Give at least one on each side.")
    return seeds


def find_system(given: str) -> dict[str, Path | str]:
    """A path that exists is itself, whatever commas or stars it holds."""
    path = Path(given).expanduser()
    if not given.strip():
        raise UserError("The name of a system or a seed is empty. Give a path.")
    found: dict[str, Path | str]
    if path.exists():
        found = {given: path}
    elif "," in given:
        return {
            name: x for part in given.split(",") for name, x in find_system(part.strip()).items()
        }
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
