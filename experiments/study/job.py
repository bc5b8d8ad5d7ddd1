"""Takes one declared run, ensemble or finished system from its files to its record."""

import contextlib
import importlib
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from spanreader import runtime, storage
from spanreader.errors import UserError
from spanreader.evaluation.predictions import Prediction, read_predictions
from spanreader.evaluation.scoring import answers_to_score, read_scorable
from spanreader.experiments.machine import describe_machine, source_commit
from spanreader.experiments.published import PAPERS
from spanreader.experiments.study import records
from spanreader.experiments.study.declared import Ensemble, Experiment, Finished, Study
from spanreader.experiments.study.planning import (
    ORIGIN_FILE,
    check_run_folders,
    has_budget,
    member_sources,
    read_origin,
    source_name,
)
from spanreader.experiments.study.recording import (
    RULES,
    ensemble_answers,
    member_weights,
    record_lengths,
    score_answers,
    score_part,
)
from spanreader.experiments.study.sources import Digests, file_digest, present_sources, source_code
from spanreader.inference.locating import reader_files
from spanreader.inference.network import Network, load_network
from spanreader.inference.reader import Reader
from spanreader.models.parts import Parts
from spanreader.preprocessing.batches import batches_per_epoch
from spanreader.preprocessing.downloads import given_or_official
from spanreader.preprocessing.examples import read_examples
from spanreader.preprocessing.files import reporting_read_errors
from spanreader.preprocessing.vectors.building import built_vectors
from spanreader.preprocessing.vectors.shipped import shipped_vectors_file
from spanreader.training.data import Sources
from spanreader.training.labelled import labelled_data
from spanreader.training.run_folder import RunFolder, load_history
from spanreader.training.trainer import train_reader


def make_job(study: Study, name: str, threads: int, cache_dir: storage.PathLike | None) -> "Job":
    """It finds or fetches the job's files now, so that a missing one stops no study midway."""
    each = study.declared[name]
    if isinstance(each, Ensemble):
        return EnsembleJob(study, each, threads, cache_dir)
    if isinstance(each, Finished):
        return ScoringJob(study, each, threads, cache_dir)
    return TrainingJob(study, each, threads, cache_dir)


class Job:
    def __init__(
        self, study: Study, entry: Any, threads: int, cache_dir: storage.PathLike | None
    ) -> None:
        self.study, self.entry, self.name = study, entry, entry.name
        self.threads, self.cache_dir = threads, cache_dir
        self.run = RunFolder(study.runs_dir / self.name)
        self.record_folder = study.results_dir / self.name
        self.data_file = self._found(entry.files.data_file, "dev")
        self._find_files()

    def __call__(self) -> None:
        self.dev = read_scorable(self.data_file, self.entry.files.columns)
        if not all(example.is_labelled for example in self.dev):
            raise UserError(f"{self.data_file} has questions without answers. Take them out.")
        self._work()

    def _find_files(self) -> None:
        pass

    def _work(self) -> None:
        raise NotImplementedError

    def _found(self, path: storage.PathLike | None, kind: str) -> Path:
        file = given_or_official(path, kind, self.cache_dir)
        with reporting_read_errors(file), file.open("rb"):
            return file

    def _write(
        self, record: records.Record, answers: Sequence[Prediction], rankings: Any = None
    ) -> None:
        """Adds what every record has. Without scores of its own, it gets those of `answers`."""
        digest = file_digest(self.data_file)
        data_file = {"data_file": {"name": self.data_file.name, "sha256": digest}}
        whole = {
            **({} if self.study.is_ours else {"study": self.study.file.name}),
            **self.entry.tags,
            "main": "search",
            **record,
            "sources": record.get("sources", {}) | {"data_file": digest},
            "data": record.get("data", {}) | data_file,
        }
        if "scores" not in whole:
            whole["scores"] = {"dev": {"search": score_answers(self.dev, answers)}}
        records.write_record(self.record_folder, whole, self.dev, answers, rankings)


class EnsembleJob(Job):
    """Joins the best spans that its members' records hold."""

    entry: Ensemble

    def _work(self) -> None:
        known, names = records.load_records(self.study.results_dir), self.entry.members
        members = [known[name] for name in names]
        weights = member_weights(members) if self.entry.weighted else None
        record = {
            "members": names,
            "weights": weights,
            "member_sources": member_sources(self.entry, known),
            **{key: sum(member[key] for member in members) for key in ("parameters", "minutes")},
        }
        folders = [self.study.results_dir / name for name in names]
        self._write(record, ensemble_answers(folders, weights, self.dev))


class ScoringJob(Job):
    """Scores a finished reader or a predictions file."""

    entry: Finished

    def _find_files(self) -> None:
        if self.entry.kind == "predictions":
            self._found(self.entry.source, "dev")
        else:
            reader_files(self.entry.source)

    def _work(self) -> None:
        system = self.entry
        sources = present_sources(self.study, system, {})
        answers: Sequence[Prediction]
        if system.kind == "predictions":
            answers = read_predictions(system.source, self.dev, self.data_file)
        else:
            answers = answers_to_score(Reader.load(system.source, threads=self.threads), self.dev)
        origin = {"commit": source_commit(), "source": {system.kind: source_name(system)}}
        self._write(origin | {"sources": sources}, answers)


class TrainingJob(Job):
    entry: Experiment

    def _find_files(self) -> None:
        each, files = self.entry, self.entry.files
        self.train_file = self._found(files.train_file, "train")
        self.validation_file = files.validation_file and self._found(files.validation_file, "dev")
        self.labels = [self._found(file, "train") for file in files.labels]
        self.base_glove = self.glove = self.glove_with_dev = None
        if each.vectors == "shipped":
            self.base_glove = self.glove = shipped_vectors_file(self.cache_dir)
        elif files.glove or each.vectors == "built" or "init_from" not in each.recipe:
            # Otherwise the reader to start from brings its own vectors.
            self.base_glove = self._found(each.glove_file(), "glove")
            self.glove = self.glove_with_dev = self.base_glove
        if self.glove and each.vectors == "built":
            sources = (self.glove, self.train_file, self.cache_dir, each.config.glove_size)
            self.glove = built_vectors(*sources)
            self.glove_with_dev = built_vectors(*sources, more=[self.data_file])

    def _work(self) -> None:
        cores = 1 if self._is_trained() else self.threads
        runtime.load_keras("Training")
        origin = note_origin(self.run, cores, self.entry.recipe, self._checked_sources())
        with _importing_afresh(self.study, self.entry):
            self._train()
            self._record(origin)

    def _checked_sources(self) -> Digests:
        """The digests of all that the run learns from, which must be those that it began with."""
        known = records.load_records(self.study.results_dir)
        check_run_folders(self.study, [self.entry], known)
        sources = present_sources(self.study, self.entry, known)
        sources.pop("data_file", None)
        files = {"train_file": self.train_file, "validation_file": self.validation_file}
        for key, file in (files | {"glove": self.base_glove}).items():
            sources[key] = file_digest(file) if file else None
        return sources

    def _is_trained(self) -> bool:
        """Whether scoring is all that is left."""
        checkpoint, settings = self.run.load_checkpoint(repair=False), self.run.read_settings()
        if not (checkpoint and settings):
            return False
        progress, batch_size = checkpoint[0], self.entry.config.examples_per_step
        steps_per_epoch = batches_per_epoch(settings["examples"], batch_size)
        return self.entry.budget.spent(progress.step, progress.seconds, steps_per_epoch) >= 1

    def _source(self, key: str) -> str | None:
        """Where `init_from` or `teacher` is."""
        if (source := self.entry.recipe.get(key)) and self.study.trains(source):
            return str(self.study.runs_dir / source)
        return source and self.study.beside(source)

    def _train(self) -> None:
        experiment = self.entry
        train_reader(
            experiment.config,
            self.run.path,
            train_file=self.train_file,
            validation_file=self.validation_file,
            glove=self.glove,
            columns=experiment.files.columns,
            init_from=self._source("init_from"),
            teacher=self._source("teacher"),
            parts=Parts.named_in(experiment.recipe),
            evaluations=experiment.evaluations,
            cache_dir=self.cache_dir,
            **vars(experiment.budget),
            labels=self.labels,
        )

    def _record(self, origin: records.Record) -> None:
        experiment, results_dir = self.entry, self.study.results_dir
        settings, history = self.run.read_settings() or {}, load_history(self.run.path)
        kept = ("config", "budget", "data", "parameters", "computed_on", "changes")
        record = {
            **origin,
            **{key: settings[key] for key in kept},
            "vectors": (self.glove or Path(experiment.recipe["init_from"])).name,
            "reader": file_digest(self.run.reader_file),
            "seed": experiment.config.seed,
            "steps": history[-1]["step"],
            "minutes": history[-1]["minutes"],
            "main": experiment.main,
        }
        if not has_budget(experiment, record):
            raise UserError(f"{self.run.path} has trained beyond this budget. Delete that folder.")
        scores, rankings = self._scores()
        wanted = any(self.name in self.study.needs(name) for name in self.study.declared)
        self._write(
            {**record, "scores": scores, "history": history},
            [ranking[0] for ranking in rankings[experiment.main]],
            rankings["search"] if wanted or experiment.row in PAPERS else None,
        )
        if not (results_dir / records.LENGTHS_FILE).exists():
            examples = read_examples(self.train_file, experiment.files.columns)
            record_lengths(examples, experiment.config.tokenizer, results_dir)

    def _scores(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """With built vectors, the words that only dev has get vectors too, as in the papers."""
        experiment, files = self.entry, self.entry.files
        own_words, teacher = self.run.reader_file, self._source("teacher")
        sources = Sources(
            self.train_file, None, self.validation_file, own_words, teacher, files.columns
        )
        data = labelled_data(experiment.config, sources, storage.cache_folder(self.cache_dir))

        def reader(glove: Path | None = None) -> Network:
            return load_network(own_words, Parts.named_in(experiment.recipe), self.threads, glove)

        plain, built = reader(), experiment.vectors == "built" and experiment.dev_words
        parts = {"train": data.train_sample, "validation": data.validation}
        scores = {part: score_part(plain, examples, RULES)[0] for part, examples in parts.items()}
        scores["dev"], rankings = score_part(
            reader(self.glove_with_dev) if built else plain, self.dev, RULES, detailed=True
        )
        if built:
            scores[records.WITHOUT_WORDS] = score_part(plain, self.dev, [experiment.main])[0]
        elif experiment.row and self.glove_with_dev:
            wider = reader(self.glove_with_dev)
            scores[records.WITH_WORDS] = score_part(wider, self.dev, [experiment.main])[0]
        return scores, rankings


@contextlib.contextmanager
def _importing_afresh(study: Study, run: Experiment) -> Iterator[None]:
    """A user's module may lie beside the study file, and may have changed since its last import."""
    for code in source_code(study, run).values():
        for module in [] if code.is_installed else code.modules:
            sys.modules.pop(module, None)
    importlib.invalidate_caches()
    sys.path.append(folder := str(study.file.resolve().parent))
    try:
        yield
    finally:
        sys.path.remove(folder)


def note_origin(
    run: RunFolder, cores: int, recipe: dict[str, str], sources: Digests
) -> records.Record:
    """The commit and machine of the run's start, and the most cores that it has trained on."""
    origin = read_origin(run) or {
        "commit": source_commit(),
        "hardware": describe_machine(),
        "backend": runtime.backend_name(),
        "gpu": ", ".join(runtime.gpu_names()) or None,
    }
    origin |= {"cores": max(origin.get("cores", 1), cores), "recipe": recipe, "sources": sources}
    storage.write_json(run.path / ORIGIN_FILE, origin)
    return origin
