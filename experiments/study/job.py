"""Takes one declared run, or one ensemble, from its files to its record."""

import contextlib
import importlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spanreader import runtime, storage
from spanreader.errors import UserError
from spanreader.evaluation.scoring import read_scorable
from spanreader.experiments.machine import describe_machine, source_commit
from spanreader.experiments.reproduction.published import PAPERS
from spanreader.experiments.study import records
from spanreader.experiments.study.declared import Ensemble, Experiment, Study
from spanreader.experiments.study.planning import (
    ORIGIN_FILE,
    check_run_folders,
    has_budget,
    read_origin,
)
from spanreader.experiments.study.recording import (
    RULES,
    record_ensemble,
    record_lengths,
    score_part,
)
from spanreader.experiments.study.sources import Digests, file_digest, present_sources, source_code
from spanreader.inference.network import Network, load_network
from spanreader.models.stages import named_attention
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


@dataclass
class Job:
    """Making one finds or fetches its files, so that one that is missing stops no study midway."""

    study: Study
    name: str
    threads: int
    cache_dir: storage.PathLike | None

    def __post_init__(self) -> None:
        each = self.study.declared[self.name]
        if isinstance(each, Ensemble):
            each = self.study.declared[each.members[0]]
        assert isinstance(each, Experiment)
        self.experiment, files = each, each.files
        self.run = RunFolder(self.study.runs_dir / self.name)
        self.record_folder = self.study.results_dir / self.name
        self.data_file = self._found(files.data_file, "dev")
        if each.name != self.name:
            return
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

    def _found(self, path: storage.PathLike | None, kind: str) -> Path:
        file = given_or_official(path, kind, self.cache_dir)
        with reporting_read_errors(file), file.open("rb"):
            return file

    def __call__(self) -> None:
        self.dev = read_scorable(self.data_file, self.experiment.files.columns)
        if not all(example.is_labelled for example in self.dev):
            raise UserError(f"{self.data_file} has questions without answers. Take them out.")
        provenance = {} if self.study.is_ours else {"study": self.study.file.name}
        if isinstance(each := self.study.declared[self.name], Ensemble):
            record_ensemble(each, self.dev, self.record_folder, provenance)
        else:
            cores = 1 if self._is_trained() else self.threads
            runtime.load_keras("Training")
            provenance |= note_origin(self.run, cores, each.recipe, self._checked_sources())
            with _importing_afresh(self.study, each):
                self._train()
                self._record(provenance)

    def _checked_sources(self) -> Digests:
        """The digests of all that the run learns from, which must be those that it began with."""
        known = records.load_records(self.study.results_dir)
        check_run_folders(self.study, [self.experiment], known)
        sources = present_sources(self.study, self.experiment, known)
        sources.pop("data_file", None)
        sources["train_file"] = file_digest(self.train_file)
        sources["validation_file"] = self.validation_file and file_digest(self.validation_file)
        return sources | {"glove": self.base_glove and file_digest(self.base_glove)}

    def _is_trained(self) -> bool:
        """Whether scoring is all that is left."""
        checkpoint, settings = self.run.load_checkpoint(repair=False), self.run.read_settings()
        if not (checkpoint and settings):
            return False
        progress, batch_size = checkpoint[0], self.experiment.config.examples_per_step
        steps_per_epoch = batches_per_epoch(settings["examples"], batch_size)
        return self.experiment.budget.spent(progress.step, progress.seconds, steps_per_epoch) >= 1

    def _source(self, key: str) -> str | None:
        """Where `init_from` or `teacher` is."""
        if (source := self.experiment.recipe.get(key)) in self.study.declared:
            return str(self.study.runs_dir / source)
        return source and self.study.beside(source)

    def _train(self) -> None:
        experiment = self.experiment
        train_reader(
            experiment.config,
            self.run.path,
            train_file=self.train_file,
            validation_file=self.validation_file,
            glove=self.glove,
            columns=experiment.files.columns,
            init_from=self._source("init_from"),
            teacher=self._source("teacher"),
            attention=experiment.recipe.get("attention_class"),
            evaluations=experiment.evaluations,
            cache_dir=self.cache_dir,
            **vars(experiment.budget),
            **({"labels": self.labels} if self.labels else {}),
        )

    def _record(self, provenance: records.Record) -> None:
        experiment, results_dir = self.experiment, self.study.results_dir
        settings, history = self.run.read_settings() or {}, load_history(self.run.path)
        kept = ("config", "budget", "data", "parameters", "computed_on", "changes")
        record = {
            **provenance,
            **experiment.labels,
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
        digest = file_digest(self.data_file)
        record["sources"] = record["sources"] | {"data_file": digest}
        record["data"]["data_file"] = {"name": self.data_file.name, "sha256": digest}
        scores, rankings = self._scores()
        wanted = any(self.name in self.study.needs(name) for name in self.study.declared)
        records.write_record(
            self.record_folder,
            {**record, "scores": scores, "history": history},
            [ranking[0] for ranking in rankings[experiment.main]],
            rankings["search"] if wanted or experiment.row in PAPERS else None,
        )
        if not (results_dir / records.LENGTHS_FILE).exists():
            examples = read_examples(self.train_file, experiment.files.columns)
            record_lengths(examples, experiment.config.tokenizer, results_dir)

    def _scores(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """With built vectors, the words that only dev has get vectors too, as in the papers."""
        experiment, files = self.experiment, self.experiment.files
        own_words, teacher = self.run.reader_file, self._source("teacher")
        sources = Sources(
            self.train_file, None, self.validation_file, own_words, teacher, files.columns
        )
        data = labelled_data(experiment.config, sources, storage.cache_folder(self.cache_dir))

        def reader(glove: Path | None = None) -> Network:
            attention = named_attention(experiment.recipe.get("attention_class"))
            return load_network(own_words, attention, self.threads, glove)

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
