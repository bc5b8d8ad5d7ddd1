"""Gathers what the tables show: a study's records, or any records and run folders."""

import logging
from collections.abc import Iterable
from pathlib import Path

from spanreader import storage
from spanreader.errors import UserError
from spanreader.experiments.study.declared import Study
from spanreader.experiments.study.planning import read_origin, share_spent, why_stale
from spanreader.experiments.study.records import RECORD_FILE, Record, Records, read_record
from spanreader.training.run_folder import RunFolder, kept_row, load_history
from spanreader.training.schedule import Budget

log = logging.getLogger(__name__)


def retagged(study: Study, records: Records) -> dict[str, Record]:
    """The records in the study's order, and with the tags that it gives them now."""
    tags = {name: each.tags for name, each in study.declared.items()}
    names = dict.fromkeys(name for name in [*study.declared, *records] if name in records)
    return {name: {"variant": name} | records[name] | tags.get(name, {}) for name in names}


def current(study: Study, records: Records) -> dict[str, Record]:
    reasons = {name: why_stale(study, name, records) for name in study.declared}
    found = {name: records[name] for name, reason in reasons.items() if not reason}
    if records and (stale := [f"{name} ({why})" for name, why in reasons.items() if why]):
        log.warning("Not recorded as now declared, and so left out: %s.", ", ".join(stale))
    return retagged(study, found)


def collect_records(paths: Iterable[storage.PathLike]) -> dict[str, Record]:
    """By path. Each is a record, a run folder, or a folder of those."""
    found = {}
    for path in (Path(each).expanduser() for each in paths):
        if _holds_one(path):
            found[str(path)] = _read(path)
            continue
        if not (children := list(filter(_holds_one, sorted(path.glob("*/"))))):
            raise UserError(f"{path} holds no records or runs. Name a folder that has some.")
        for child in children:
            if (child / RECORD_FILE).exists() or RunFolder(child).history_file.exists():
                found[str(child)] = _read(child)
            else:
                log.warning("%s has no score yet, and is left out.", child)
    return found


def _holds_one(folder: Path) -> bool:
    return (folder / RECORD_FILE).exists() or RunFolder(folder).settings_file.exists()


def _read(folder: Path) -> Record:
    """A run folder gives as much of a record as it knows: its reader's validation score."""
    if (folder / RECORD_FILE).exists():
        return read_record(folder)
    history, settings = load_history(folder), RunFolder(folder).read_settings() or {}
    if (spent := share_spent(Budget(**settings["budget"]), history)) < 1:
        log.warning(
            "%s is unfinished: its scores are from %d%% of its budget.", folder, 100 * spent
        )
    best = kept_row(history)
    scores = {measure: best[f"validation_{measure}"] for measure in ("f1", "exact_match")}
    return {
        **settings,
        **read_origin(RunFolder(folder)),
        "seed": settings["config"]["seed"],
        "minutes": history[-1]["minutes"],
        "main": "search",
        "scores": {"validation": {"search": scores}},
        "history": history,
    }
