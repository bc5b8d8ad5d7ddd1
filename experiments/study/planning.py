"""What is left of a study, and how long that will take."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from spanreader import hub, storage
from spanreader.errors import UserError
from spanreader.experiments.study.declared import Declared, Ensemble, Experiment, Finished, Study
from spanreader.experiments.study.records import RANKINGS_FILE, Record, Records, load_records
from spanreader.experiments.study.sources import changed_source, file_digest, present_sources
from spanreader.models.config import Config, given
from spanreader.preprocessing.downloads import given_or_official
from spanreader.preprocessing.examples import read_examples
from spanreader.training.run_folder import History, RunFolder
from spanreader.training.schedule import Budget

ORIGIN_FILE = "origin.json"
_SQUAD_EXAMPLES = 83_000  # without the part for validation


def remaining(study: Study, names: Sequence[str], records: Records) -> list[Declared]:
    """What has no record of its present declaration, each after all that it needs."""
    left: dict[str, Declared] = {}

    def add(name: str, anyway: bool = False) -> None:
        each, needs = study.declared[name], study.needs(name)
        for need in needs:
            add(need)
        if not anyway and left.keys().isdisjoint(needs) and not why_stale(study, name, records):
            return
        for need in needs:
            add(need, anyway=not _can_serve(study, need, each, records))
        left.setdefault(name, each)

    for name in names:
        add(name)
    return list(left.values())


def _can_serve(study: Study, name: str, user: Declared, records: Records) -> bool:
    """An ensemble needs a run's best spans, and a later stage the weights that were recorded."""
    if isinstance(user, Ensemble):
        return (study.results_dir / name / RANKINGS_FILE).exists()
    file = RunFolder(study.runs_dir / name).reader_file
    return file.exists() and records.get(name, {}).get("reader") in (None, file_digest(file))


def why_stale(study: Study, name: str, records: Records) -> str | None:
    """What has changed since the entry was recorded, or None if its record is current."""
    each, record = study.declared[name], records.get(name)
    if record is None:
        return "no record"
    if isinstance(each, Ensemble):
        is_current = (
            (record.get("members"), bool(record.get("weights"))) == (each.members, each.weighted)
            and not any(why_stale(study, member, records) for member in each.members)
            # A member that was trained again has other minutes.
            and math.isclose(record["minutes"], sum(records[x]["minutes"] for x in each.members))
            and record.get("member_sources", now := member_sources(each, records)) == now
        )
        return None if is_current else "other members"
    present = present_sources(study, each, records)
    if isinstance(each, Finished):
        is_same = record.get("source", {}).get(each.kind) == source_name(each)
        key = changed_source(present, record) if is_same else each.kind
        return key and f"another {key}"
    if "config" not in record or not has_budget(each, record):
        return "another budget"
    if study.is_ours:  # These records stand, whichever copy of SQuAD or GloVe is at hand.
        own = [key for key, source in each.recipe.items() if study.trains(source)]
        present = {key: present[key] for key in present.keys() & {"labels", *own}}
    key = _other_setting(each, record) or changed_source(present, record)
    for source in study.needs(name):
        if not key and not study.is_ours and source in records:
            key = why_stale(study, source, records) and source
    return key and f"another {key}"


def source_name(system: Finished) -> str:
    """A file's name leaves out its folder, so that a study can be moved."""
    return system.source if system.source.startswith(hub.PREFIX) else Path(system.source).name


def member_sources(ensemble: Ensemble, records: Records) -> str:
    """A digest of the readers in an ensemble, and of the file on which they were scored."""
    members = [records[name] for name in ensemble.members]
    return storage.digest([[x.get("reader"), x["data"].get("data_file")] for x in members])


def set_results_aside(
    study: Study, data_file: Path | None, cache_dir: storage.PathLike | None = None
) -> bool:
    """Gives scores on a second file, such as a test set, a folder of their own among the records.

    The first file is the one that the study names, or else the one that its records have.
    """
    if data_file is None or not (digest := _data_digest(data_file, cache_dir)):
        return False
    usual = {_data_digest(file, cache_dir) for file in study.own_data_files}
    if not usual or None in usual:
        described = (record.get("data", {}) for record in load_records(study.results_dir).values())
        usual = {data["data_file"]["sha256"] for data in described if "data_file" in data}
    if not usual or usual == {digest}:
        return False
    study.results_dir /= f"on-{data_file.name}-{digest[:8]}"
    return True


def _data_digest(name: Path, cache_dir: storage.PathLike | None) -> str | None:
    file = given_or_official(name, "dev", cache_dir)
    return file_digest(file) if file.is_file() else None


def has_budget(experiment: Experiment, record: Record) -> bool:
    budget = experiment.budget
    if not (budget.max_minutes or budget.epochs):
        return bool(record["steps"] == budget.max_steps)
    if "budget" in record:
        return bool(record["budget"] == asdict(budget))
    return not budget.epochs and record.get("budget_minutes") == budget.max_minutes


def check_run_folders(study: Study, runs: Sequence[Experiment], records: Records) -> None:
    """A run that was begun under another declaration must not be recorded as this one."""
    changed = {}
    for experiment in runs:
        folder = RunFolder(study.runs_dir / experiment.name)
        if stored := folder.read_settings():
            stored |= {"recipe": experiment.recipe} | read_origin(folder)  # older ones have none
            present = present_sources(study, experiment, records)
            if key := _other_setting(experiment, stored) or changed_source(present, stored):
                changed[experiment.name] = key
    if changed:
        raise UserError(
            f"{study.runs_dir} holds runs that were begun with another "
            f"{' or '.join(dict.fromkeys(changed.values()))}: {', '.join(changed)}. "
            "Delete those folders, or give the entry a new name."
        )


def read_origin(run: RunFolder) -> Record:
    """What a study notes in a run folder: the commit, the machine, the recipe and its sources."""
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


def share_spent(budget: Budget, history: History) -> float:
    last = history[-1]
    steps_per_epoch = round(last["step"] / last["epoch"]) if last["step"] else 1
    return budget.spent(int(last["step"]), 60 * last["minutes"], steps_per_epoch)


class Forecast:
    """Minutes on one core: as measured so far, or as declared, or as the project's runs took."""

    def __init__(self, study: Study, threads: int) -> None:
        self._study, self._threads = study, threads
        self._examples: dict[Path | None, int] = {None: _SQUAD_EXAMPLES}  # by train file
        self._paces: dict[str, float] = {}  # These are core-minutes for one example, by preset.
        for x in load_records().values():
            if "config" in x and not x.get("gpu"):
                pace = x["minutes"] * x["cores"] / x["steps"] / x["config"]["batch_size"]
                self._paces.setdefault(x["config"]["preset"], pace)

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
