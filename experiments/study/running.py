"""Runs what is left of a study: the function behind `spanreader reproduce`."""

import logging
import os
from collections.abc import Callable, Sequence
from concurrent import futures
from pathlib import Path

from spanreader import runtime
from spanreader.errors import UserError, option
from spanreader.experiments.machine import gpus_in_use
from spanreader.experiments.study.declared import Experiment, Study
from spanreader.experiments.study.job import Job, make_job
from spanreader.experiments.study.planning import (
    Forecast,
    check_run_folders,
    remaining,
    set_results_aside,
)
from spanreader.experiments.study.records import load_records, read_record
from spanreader.experiments.study.workers import LOG_FILE, Outcome, Workers, outcome, start_here
from spanreader.storage import PathLike

log = logging.getLogger(__name__)

_BYTES_FOR_A_RUN = 2 * 2**30
_FORECAST_SECONDS = 60


def run_study(
    experiments: PathLike | None = None,
    *names: str,
    train_file: PathLike | None = None,
    data_file: PathLike | None = None,
    glove: PathLike | Sequence[PathLike] | None = None,
    cache_dir: PathLike | None = None,
    results_dir: PathLike | None = None,
    runs_dir: PathLike | None = None,
    threads: int | None = None,
    jobs: int | None = None,
    dry_run: bool = False,
    backend: str | None = None,
) -> None:
    """Trains and records the named entries of a study file, or all, and prints their scores.

    The arguments are the flags of `spanreader reproduce`. One job runs in this process.
    If runs fail, it finishes the rest and then raises a `UserError`.
    """
    runtime.choose_backend(backend)
    paths = {"train_file": train_file, "data_file": data_file}
    files: dict = {key: Path(path).expanduser() for key, path in paths.items() if path is not None}
    if glove is not None:
        files["glove"] = list(map(str, [glove] if isinstance(glove, str | os.PathLike) else glove))
    study = Study(experiments, **files)
    study.results_dir = Path(results_dir or study.results_dir).expanduser()
    study.runs_dir = Path(runs_dir or study.runs_dir).expanduser()
    if set_results_aside(study, files.get("data_file"), cache_dir):
        log.info("The scores on %s are kept apart, in %s.", data_file, study.results_dir)
    wanted = [run for name in names for run in study.named(name)] or list(study.declared)
    jobs, threads = _share_cores(study, len(wanted), threads, jobs)

    records = load_records(study.results_dir)
    left = remaining(study, wanted, records)
    if not left:
        print(f"All are recorded in {study.results_dir}. To redo them, name a new --results_dir.")
        return
    runs = [each for each in left if isinstance(each, Experiment)]
    for run in runs:
        run.glove_file()
    check_run_folders(study, runs, records)
    forecast = Forecast(study, threads)

    def time_left(names: Sequence[str]) -> str:
        unfinished = [run for run in runs if run.name in names]
        cores = threads * max(1, min(jobs, len(unfinished)))
        minutes = forecast.minutes(unfinished) / cores
        return f"About {minutes:.0f} minutes on {'one core' if cores == 1 else f'{cores} cores'}"

    todo = [each.name for each in left]
    print(f"{time_left(todo)} for: {', '.join(todo)}.", flush=True)
    if dry_run:
        return
    if runs:
        runtime.require_backend("Training")
    waiting = [make_job(study, name, threads, cache_dir) for name in todo]
    if jobs == 1:
        failed = _work_through(waiting, start_here, jobs, time_left)
    else:
        log.info("%d at a time. Each run's progress is in its folder, in %s.", jobs, LOG_FILE)
        with Workers(threads) as workers:
            failed = _work_through(waiting, workers.start, jobs, time_left)
    if failed:
        raise UserError(
            f"{len(failed)} of {len(todo)} failed: {', '.join(failed)}. The causes are above, and "
            "the same command tries these again."
        )


def _share_cores(study: Study, runs: int, threads: int | None, jobs: int | None) -> tuple[int, int]:
    """How many runs at once, and the threads of each. Finished runs count, so a resume agrees."""
    runtime.check_threads(threads)
    if jobs is not None and jobs < 1:
        raise UserError(f"{option('jobs')} must be at least 1, not {jobs}.")
    cores = threads or runtime.usable_cores()
    room = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // _BYTES_FOR_A_RUN
    if jobs is None:
        # The project's records give each run's minutes, so each has the machine to itself.
        alone = study.is_ours or gpus_in_use()
        jobs = 1 if alone else max(1, min(cores, room))
    jobs = min(runs, jobs)
    return jobs, max(1, cores // jobs)


def _work_through(
    waiting: list[Job],
    start: Callable[[Job], futures.Future[Outcome]],
    at_once: int,
    time_left: Callable[[Sequence[str]], str],
) -> list[str]:
    """Starts each job once those that it needs are over, and returns the names that failed."""
    running: dict[futures.Future[Outcome], Job] = {}
    unfinished, failed, said = [job.name for job in waiting], [], set()

    def finish(job: Job, failure: str | None, warnings: Sequence[str] = ()) -> None:
        unfinished.remove(job.name)
        for warning in warnings:
            if warning not in said:
                said.add(warning)
                log.warning("%s", warning)
        if failure:
            failed.append(job.name)
            log.warning("%s failed: %s", job.name, failure)
        else:
            print(_summary(job), flush=True)

    forecast = time_left(unfinished)
    while unfinished:
        for job in list(waiting):
            needs = set(job.study.needs(job.name))
            if len(running) < at_once and needs.isdisjoint(unfinished):
                waiting.remove(job)
                if lacking := needs.intersection(failed):
                    finish(job, f"It needs {min(lacking)}.")
                else:
                    running[start(job)] = job
        for future in futures.wait(running, _FORECAST_SECONDS, futures.FIRST_COMPLETED).done:
            finish(running.pop(future), *outcome(future))
        if unfinished and forecast != (forecast := time_left(unfinished)):
            log.info("%s for the %d left.", forecast, len(unfinished))
    return failed


def _summary(job: Job) -> str:
    record = read_record(job.record_folder)
    part = "validation" if record.get("trial") else "dev"
    scores = record["scores"][part][record["main"]]
    return f"{job.name}: {part} F1 {scores['f1']:.1f}, EM {scores['exact_match']:.1f}"
