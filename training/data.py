"""Runs the preprocessing that a configuration asks for."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from spanreader import storage
from spanreader.errors import UserError
from spanreader.inference.new_words import with_new_words
from spanreader.inference.saved import SavedReader
from spanreader.inference.text_encoder import Encoder, selection
from spanreader.models.config import Config
from spanreader.preprocessing import pairs as selecting
from spanreader.preprocessing.augment.cropping import cropped
from spanreader.preprocessing.augment.decoys import Decoys
from spanreader.preprocessing.augment.layouts import MARKS, Layouts
from spanreader.preprocessing.augment.negatives import Negatives
from spanreader.preprocessing.augment.variation import Variation
from spanreader.preprocessing.batches import Padder, training_batches
from spanreader.preprocessing.cache import cached_tokens, cached_vectors
from spanreader.preprocessing.examples import Example
from spanreader.preprocessing.files import reporting_read_errors
from spanreader.preprocessing.garbage_collection import pausing_collection
from spanreader.preprocessing.text.tokens import TokenTable
from spanreader.preprocessing.vectors.vocabulary import RESERVED, UNKNOWN, Vocabulary, fold
from spanreader.training.labelled import labelled_data
from spanreader.training.teacher import teacher_digest
from spanreader.training.widening import extends, widened

log = logging.getLogger(__name__)

_FILES = ("train_file", "glove", "validation_file", "init_from")

Described = dict[str, dict[str, str] | None]


@dataclass(frozen=True)
class Sources:
    train_file: Path
    glove: Path | None  # It may be None if a saved reader to start from brings its vectors.
    validation_file: Path | None = None
    init_from: Path | None = None
    teacher: str | None = None
    columns: Mapping[str, str] | None = None
    labels: Sequence[Path] = ()


@dataclass(frozen=True)
class TrainingData:
    config: Config  # Its `max_answer_tokens` is set.
    pairs: list[selecting.Pair]
    padder: Padder
    encoder: Encoder
    train_sample: list[Example]  # It is scored beside validation, to show overfitting.
    validation: list[Example]
    start: SavedReader | None = None  # Training starts from its weights.
    negatives: Negatives | None = None
    decoys: Decoys | None = None
    variation: Variation | None = None
    layouts: Layouts | None = None
    near_misses: list[Example] = field(default_factory=list)  # These are on validation's passages.

    @property
    def vectors(self) -> np.ndarray:
        return self.encoder.vectors

    def batches(self, step: int, cropping: bool) -> Iterator[list[selecting.Pair]]:
        """From `step` on, without end. Each depends on the seed and its step alone."""
        c = self.config
        batches = training_batches(self.pairs, c.examples_per_step, c.seed, step)
        if self.layouts is not None:
            batches = self.layouts.laid_out(batches, c.layouts, c.seed, step)
        if cropping:
            batches = cropped(batches, c.seed, step, c.crop_tokens)
        if self.negatives is not None:
            batches = self.negatives.sampled(batches, c.negatives, c.seed, step)
        if self.decoys is not None:
            batches = self.decoys.added(batches, c.decoys, c.seed, step)
        if self.variation is not None:
            batches = self.variation.varied(batches, c.vary_text, c.seed, step)
        return batches


@pausing_collection()
def prepare_data(config: Config, sources: Sources, cache: Path) -> TrainingData:
    examples, validation, sample, near_misses = labelled_data(config, sources, cache)
    texts = [text for example in examples for text in (example.passage, example.question)]
    texts += MARKS if config.layouts else []
    table = cached_tokens(texts, config.tokenizer, cache)
    spans = [selecting.gold_tokens(example, table) for example in examples]
    if config.max_answer_tokens is None:
        usual = min(selecting.usual_answer_length(spans), config.max_passage_tokens)
        config = config.replace(max_answer_tokens=usual)

    negatives, others = None, None
    if config.negatives:
        negatives = Negatives(table, near_misses=config.near_misses > 0)
        candidates = negatives.candidates(examples, config.max_passage_tokens)
        others = [tuple(stretch.forms for stretch in each) for each in candidates]
    pairs = selecting.training_pairs(examples, spans, table, selection(config), others)
    if not pairs:
        raise UserError(f"{sources.train_file} has no example left to train on. See the warnings.")

    start = None if sources.init_from is None else SavedReader.read(sources.init_from)
    start, words, vectors = _word_vectors(config, sources.glove, start, table, cache)
    decoys = Decoys(table.forms, pairs) if config.decoys else None
    variation = Variation(table.forms, config.no_answer) if config.vary_text else None
    layouts = Layouts(table.forms, pairs, config.no_answer) if config.layouts else None
    forms = variation.forms if variation else table.forms
    padder = Padder(forms, Vocabulary(words), config.extra_inputs)
    log.info(
        "Training on %s examples, with answers of up to %d tokens. %s: kept %s words of %d "
        "dimensions; %.1f%% of tokens are unknown.",
        f"{len(pairs):,}",
        config.max_answer_tokens,
        sources.init_from or sources.glove,
        f"{len(words):,}",
        vectors.shape[1],
        100 * np.mean(padder.rows[table.arrays["forms"]] == UNKNOWN),
    )
    encoder = Encoder(config, words, vectors)
    augmenters = (negatives, decoys, variation, layouts)
    return TrainingData(
        config, pairs, padder, encoder, sample, validation, start, *augmenters, near_misses
    )


def describe_sources(sources: Sources) -> Described:
    """Names and digests, by which a resume knows its data."""
    described: Described = {}
    for flag in _FILES:
        with reporting_read_errors(path := getattr(sources, flag)):
            described[flag] = path and {"name": path.name, "sha256": storage.file_digest(path)}
    if sources.teacher is not None:
        name = ",".join(Path(member).name for member in sources.teacher.split(","))
        described["teacher"] = {"name": name, "sha256": teacher_digest(sources.teacher)}
    if sources.labels:
        digests = []
        for path in sources.labels:
            with reporting_read_errors(path):
                digests.append(storage.file_digest(path))
        name = ",".join(path.name for path in sources.labels)
        described["labels"] = {"name": name, "sha256": storage.digest(digests)}
    if sources.columns:
        name = ",".join(map("=".join, sorted(sources.columns.items())))
        described["columns"] = {"name": name, "sha256": storage.digest(name)}
    return described


def _word_vectors(
    config: Config, path: Path | None, start: SavedReader | None, table: TokenTable, cache: Path
) -> tuple[SavedReader | None, list[str], np.ndarray]:
    """Also the reader to start from, fitted to their width."""
    if path is None:
        assert start is not None
        return start, start.words, start.vectors
    needed = set(map(fold, table.forms))
    words, vectors = cached_vectors(path, needed, config.frequent_words, config.glove_size, cache)
    if start is None:
        return None, words, np.pad(vectors, [(RESERVED, 0), (0, 0)])
    if extends(start, words, vectors):
        start = widened(start, words, vectors, path)
        return start, start.words, start.vectors
    return start, *with_new_words(start, words, vectors, path)
