"""What is left of a study, and how long that will take."""

import functools
import math
import re
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from spanreader import storage
from spanreader.errors import UserError, option
from spanreader.experiments.study.declared import Ensemble, Experiment, Study
from spanreader.experiments.study.records import RANKINGS_FILE, Record, Records, load_records
from spanreader.models.config import Config, given
from spanreader.preprocessing.examples import read_examples
from spanreader.training.run_folder import History, RunFolder
from spanreader.training.schedule import Budget

ORIGIN_FILE = "origin.json"
_SQUAD_EXAMPLES = 83_000  # without the part for validation


def remaining(study: Study, names: Sequence[str], records: Records) -> list[Experiment | Ensemble]:
    """What has no record of its present declaration, each after all that it needs."""
    digest = functools.cache(storage.file_digest)
    left: dict[str, Experiment | Ensemble] = {}

    def add(name: str, anyway: bool = False) -> None:
        each, needs = study.declared[name], study.needs(name)
        for need in needs:
            add(need)
        done = not anyway and left.keys().isdisjoint(needs) and is_recorded(each, records)
        # The project's records stand, whichever copy of SQuAD and GloVe is at hand.
        if done and (study.is_ours or not _other_file(each, records[name], digest)):
            return
        for need in needs:
            add(need, anyway=not _can_serve(study, need, each))
        left.setdefault(name, each)

    for name in names:
        add(name)
    return list(left.values())


def _can_serve(study: Study, name: str, user: Experiment | Ensemble) -> bool:
    """An ensemble needs a run's best spans, and a later stage its weights."""
    if isinstance(user, Ensemble):
        return (study.results_dir / name / RANKINGS_FILE).exists()
    return RunFolder(study.runs_dir / name).reader_file.exists()


def is_recorded(each: Experiment | Ensemble, records: Records) -> bool:
    record = records.get(each.name, {})
    if isinstance(each, Experiment):
        return "config" in record and not _other_setting(each, record) and has_budget(each, record)
    return (
        (record.get("members"), bool(record.get("weights"))) == (each.members, each.weighted)
        and records.keys() >= set(each.members)
        # A member that was trained again has other minutes.
        and math.isclose(record["minutes"], sum(records[x]["minutes"] for x in each.members))
    )


def has_budget(experiment: Experiment, record: Record) -> bool:
    budget = experiment.budget
    if not (budget.max_minutes or budget.epochs):
        return bool(record["steps"] == budget.max_steps)
    if "budget" in record:
        return bool(record["budget"] == asdict(budget))
    return not budget.epochs and record.get("budget_minutes") == budget.max_minutes


def check_run_folders(study: Study, runs: Sequence[Experiment]) -> None:
    """A run that was begun under another declaration must not be recorded as this one."""
    digest, changed = functools.cache(storage.file_digest), {}
    for experiment in runs:
        folder = RunFolder(study.runs_dir / experiment.name)
        if stored := folder.read_settings():
            stored |= {"recipe": experiment.recipe} | read_origin(folder)  # older ones have none
            if key := _other_setting(experiment, stored) or _other_file(experiment, stored, digest):
                changed[experiment.name] = key
    if changed:
        raise UserError(
            f"{study.runs_dir} holds runs that were begun with another "
            f"{' or '.join(dict.fromkeys(changed.values()))}: {', '.join(changed)}. "
            "Delete those folders, or give the entry a new name."
        )


def read_origin(run: RunFolder) -> Record:
    """What a study notes in a run folder: the commit, hardware, cores and recipe."""
    file = run.path / ORIGIN_FILE
    return storage.read_json(file) if run.settings_file.exists() and file.exists() else {}


def _other_setting(experiment: Experiment, stored: Mapping[str, Any]) -> str | None:
    """A setting that is newer than the record counts as having had its default."""
    before = Config().replace(**stored["config"]).to_dict() | stored.get("recipe", {})
    now = experiment.config.to_dict() | experiment.recipe
    now["max_answer_tokens"] = now["max_answer_tokens"] or before["max_answer_tokens"]
    if "init_from" in now:  # fine-tuning fits these to the data, unless they are given
        now |= {
            key: before[key] for key in {"batch_size", "warmup_steps"} - given(experiment.config)
        }
    return next((key for key in before | now if before.get(key) != now.get(key)), None)


def _other_file(each: Experiment | Ensemble, stored: Mapping[str, Any], digest: Any) -> str | None:
    if isinstance(each, Ensemble):
        return None
    files = {key: path for key, path in vars(each.files).items() if isinstance(path, Path)}
    if (glove := glove_for(each)) and "vectors" not in each.recipe:
        files["glove"] = Path(glove).expanduser()
    if bool(stored["data"].get("validation_file")) != ("validation_file" in files):
        return "validation_file"
    for key, path in files.items():
        if (was := stored["data"].get(key)) and path.is_file() and was["sha256"] != digest(path):
            return key
    return None


def glove_for(experiment: Experiment) -> str | None:
    """The file whose name gives the right width, or else none at all. None: the official one."""
    size = 100 if "vectors" in experiment.recipe else experiment.config.glove_size
    files = experiment.files.glove
    for pattern in (rf".*\b{size}d\b", r"(?!.*\b\d+d\b)"):
        for file in files:
            if re.match(pattern, Path(file).name):
                return file
    if files:
        raise UserError(
            f"{experiment.name} needs {size}d vectors. Add a *.{size}d.* file to "
            f"{option('glove')}, "
            "or change its glove_size."
        )
    return None


def share_spent(budget: Budget, history: History) -> float:
    last = history[-1]
    steps_per_epoch = round(last["step"] / last["epoch"]) if last["step"] else 1
    return budget.spent(int(last["step"]), 60 * last["minutes"], steps_per_epoch)


class Forecast:
    """Minutes on one core: as measured so far, or as declared, or as the project's runs took."""

    def __init__(self, study: Study, threads: int) -> None:
        self._study, self._threads = study, threads
        self._examples: dict[Path | None, int] = {None: _SQUAD_EXAMPLES}  # by train file
        self._paces = {
            x["config"]["preset"]: x["minutes"]
            * x["cores"]
            / x["steps"]
            / x["config"]["batch_size"]
            for name, x in load_records().items()
            if "config" in x and name == x["config"]["preset"]
        }

    def minutes(self, runs: Sequence[Experiment]) -> float:
        progress = {run.name: self._progress(run) for run in self._study.runs}
        measured: dict[str, list[float]] = {}
        for run in self._study.runs:
            spent, minutes = progress[run.name]
            if spent:
                measured.setdefault(run.entry, []).append(minutes / spent)

        def whole(run: Experiment) -> float:
            if run.entry in measured:
                return statistics.mean(measured[run.entry])
            return self._guess(run)

        return sum(whole(run) * max(0, 1 - progress[run.name][0]) for run in runs)

    def _progress(self, run: Experiment) -> tuple[float, float]:
        """The share of its budget that it had spent when last validated, and the minutes."""
        file = RunFolder(self._study.runs_dir / run.name).history_file
        if not file.exists():
            return 0, 0
        history = storage.read_json(file)
        return share_spent(run.budget, history), history[-1]["minutes"] * self._threads

    def _guess(self, run: Experiment) -> float:
        budget, files = run.budget, run.files
        if budget.max_minutes:
            return budget.max_minutes * self._threads
        if run.about_minutes:
            return run.about_minutes
        examples = (budget.max_steps or math.inf) * run.config.examples_per_step
        if budget.epochs:
            if (file := files.train_file) and file not in self._examples:
                found = file.is_file() and len(read_examples(file, files.columns))
                self._examples[file] = found or _SQUAD_EXAMPLES
            examples = min(examples, budget.epochs * self._examples[file])
        return float(examples * self._paces.get(run.config.preset, self._paces["sos"]))
