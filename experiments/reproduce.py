"""Trains and scores the named experiments of experiments.toml, or all of them.

  spanreader reproduce sos baseline --results_dir=runs/records

An experiment that has a record in --results_dir is skipped, and a broken-off one resumes.
"""

import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from spanreader import runtime, storage
from spanreader.command import Command
from spanreader.errors import UserError
from spanreader.experiments import recording
from spanreader.experiments.declared import Ensemble, Experiment, declared_experiments
from spanreader.experiments.machine import describe_machine
from spanreader.experiments.records import LENGTHS_FILE, RESULTS, Record, load_records
from spanreader.models.config import Config
from spanreader.preprocessing.downloads import given_or_official
from spanreader.preprocessing.examples import read_examples
from spanreader.training.data import Sources, prepare_data
from spanreader.training.loop import train_reader
from spanreader.training.run_folder import Progress, RunFolder

Declared = Mapping[str, Experiment | Ensemble]


def define_flags() -> Command:
    command = Command(__doc__, takes_names=True)
    command.flag("Data", "train_file", str, "Unset: SQuAD 1.1 train, downloaded.")
    command.flag("Data", "data_file", str, "Unset: SQuAD 1.1 dev, downloaded.")
    command.flag(
        "Data", "glove", list, "A zip, or a file for each width (*.100d.*). Unset: GloVe 6B."
    )
    command.flag("Data", "cache_dir", str, "Unset: the user's cache.")
    command.flag("Runs", "results_dir", str, "Where records go. Unset: beside the project's own.")
    command.flag("Runs", "runs_dir", str, "Where the run folders go.", "runs/experiments")
    command.flag("Runs", "threads", int, "CPU cores to use. Unset: all.")
    command.flag(
        "Runs", "dry_run", bool, "Only say what is left, and how long it will take.", False
    )
    return command


def remaining(
    names: Sequence[str], declared: Declared, records: Mapping[str, Record]
) -> list[Experiment | Ensemble]:
    """What has no record of its present declaration. Members come before their ensemble."""
    left: dict[str, Experiment | Ensemble] = {}
    for name in names:
        if name not in declared:
            raise UserError(f"There is no experiment {name!r}. Name one of {', '.join(declared)}.")
        entry, record = declared[name], records.get(name, {})
        if isinstance(entry, Ensemble):
            members = remaining(entry.members, declared, records)
            left |= {member.name: member for member in members}
            recorded = Ensemble(name, record.get("members", []), bool(record.get("weights")))
            if members or recorded != entry:
                left[name] = entry
        elif not record or not _is_record_of(entry, record):
            left[name] = entry
    return list(left.values())


def _is_record_of(experiment: Experiment, record: Record) -> bool:
    recorded = Config().replace(**record["config"])
    limit = experiment.config.max_answer_tokens or recorded.max_answer_tokens
    same = experiment.config.replace(max_answer_tokens=limit) == recorded
    if experiment.budget.max_minutes:
        return same and record.get("budget_minutes") == experiment.budget.max_minutes
    return same and record["steps"] == experiment.budget.max_steps


def _minutes_left(experiment: Experiment, runs_dir: Path) -> float:
    checkpoint = RunFolder(runs_dir / experiment.name).load_checkpoint(repair=False)
    progress = checkpoint[0] if checkpoint else Progress()
    done = experiment.budget.spent(progress.step, progress.seconds, steps_per_epoch=1)
    return experiment.about_minutes * max(0, 1 - done)


def _vectors_for(experiment: Experiment, files: Sequence[str] | None) -> str | None:
    """None stands for the official download."""
    size = experiment.config.glove_size
    for file in files or []:
        if re.search(rf"\b{size}d\b|\.zip$", Path(file).name):
            return file
    if files:
        raise UserError(
            f"{experiment.name} needs {size}d vectors. Add a *.{size}d.* file to --glove."
        )
    return None


def _commit() -> str | None:
    command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
    checkout = Path(__file__).resolve().parents[1]
    if not (checkout / ".git").exists():
        return None
    return subprocess.check_output(command, cwd=checkout, text=True).strip()


def _note_origin(run: RunFolder, cores: int) -> Record:
    """The commit and hardware of the run's start, and the most cores that any resume has had."""
    file = run.path / "origin.json"
    if run.settings_file.exists() and file.exists():
        origin: Record = storage.read_json(file)
    else:
        origin = {"commit": _commit(), "hardware": describe_machine(), "cores": cores}
    origin["cores"] = max(origin["cores"], cores)
    storage.write_json(file, origin)
    return origin


def _run(experiment: Experiment, command: Command, results_dir: Path, is_member: bool) -> None:
    flags = command.flags
    glove = given_or_official(_vectors_for(experiment, flags.glove), "glove", flags.cache_dir)
    sources = Sources(given_or_official(flags.train_file, "train", flags.cache_dir), glove)
    dev = read_examples(given_or_official(flags.data_file, "dev", flags.cache_dir))
    run = RunFolder(Path(flags.runs_dir) / experiment.name)
    origin = _note_origin(run, flags.threads or runtime.usable_cores())
    train_reader(
        experiment.config,
        run.path,
        train_file=sources.train_file,
        glove=sources.glove,
        max_steps=experiment.budget.max_steps,
        max_minutes=experiment.budget.max_minutes,
        evaluations=experiment.evaluations,
        cache_dir=flags.cache_dir,
    )
    data = prepare_data(experiment.config, sources, storage.cache_folder(flags.cache_dir))
    provenance = {**origin, "vectors": glove.name}
    recording.record_run(run, data, dev, results_dir / experiment.name, provenance, is_member)
    if not (results_dir / LENGTHS_FILE).exists():
        examples = read_examples(sources.train_file)
        recording.record_lengths(examples, experiment.config.tokenizer, results_dir)


def reproduce(command: Command) -> None:
    flags, declared = command.flags, declared_experiments()
    results_dir = Path(flags.results_dir or RESULTS)
    left = remaining(command.names or list(declared), declared, load_records(results_dir))
    if not left:
        print(f"All are recorded in {results_dir}. To redo them, name a new --results_dir.")
        return
    runs = [entry for entry in left if isinstance(entry, Experiment)]
    for experiment in runs:
        _vectors_for(experiment, flags.glove)
    minutes = sum(_minutes_left(experiment, Path(flags.runs_dir)) for experiment in runs)
    names = ", ".join(entry.name for entry in left)
    print(f"About {minutes:.0f} minutes on one core for: {names}.", flush=True)
    if flags.dry_run:
        return

    runtime.start_tensorflow(flags.threads)
    members = {name for x in declared.values() if isinstance(x, Ensemble) for name in x.members}
    for entry in left:
        if isinstance(entry, Experiment):
            _run(entry, command, results_dir, entry.name in members)
        else:
            dev = read_examples(given_or_official(flags.data_file, "dev", flags.cache_dir))
            recording.record_ensemble(entry, dev, results_dir / entry.name)
        record = load_records(results_dir)[entry.name]
        scores = record["scores"]["dev"][record["main"]]
        print(
            f"{entry.name}: dev F1 {scores['f1']:.1f}, EM {scores['exact_match']:.1f}", flush=True
        )


def main(arguments: Sequence[str] | None = None) -> int:
    command = define_flags()
    return command.run(lambda: reproduce(command), arguments)
