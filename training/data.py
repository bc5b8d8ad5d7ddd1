"""Runs the preprocessing that a configuration asks for."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spanreader import storage
from spanreader.errors import UserError
from spanreader.inference.saved import SavedReader
from spanreader.models.config import Config
from spanreader.preprocessing import pairs as selecting
from spanreader.preprocessing.batches import Padder
from spanreader.preprocessing.cache import cached_tokens, cached_vectors
from spanreader.preprocessing.examples import Example, read_examples
from spanreader.preprocessing.files import explaining
from spanreader.preprocessing.split import split_validation
from spanreader.preprocessing.tokens import TokenTable
from spanreader.preprocessing.vocabulary import RESERVED, UNKNOWN, Vocabulary, fold
from spanreader.training.fine_tuning import with_new_words

log = logging.getLogger(__name__)

_TRAIN_SAMPLE = 1000


@dataclass(frozen=True)
class Sources:
    train_file: Path
    glove: Path | None  # a saved reader to start from brings vectors of its own
    validation_file: Path | None = None
    init_from: Path | None = None


@dataclass(frozen=True)
class TrainingData:
    config: Config  # with `max_answer_tokens` resolved
    pairs: list[selecting.Pair]
    padder: Padder
    vocabulary: Vocabulary
    vectors: np.ndarray
    train_sample: list[Example]  # scored beside validation, to show overfitting
    validation: list[Example]
    start: SavedReader | None = None  # has the first weights


def prepare_data(config: Config, sources: Sources, cache: Path) -> TrainingData:
    examples = _answerable(sources.train_file)
    if sources.validation_file is None:
        examples, validation, unit = split_validation(examples, str(sources.train_file))
        log.info("Held out %s questions for validation, by %s.", f"{len(validation):,}", unit)
    else:
        validation = _answerable(sources.validation_file)

    texts = (text for example in examples for text in (example.passage, example.question))
    table = cached_tokens(texts, config.tokenizer, cache)
    spans = [selecting.gold_tokens(example, table) for example in examples]
    if config.max_answer_tokens is None:
        usual = min(selecting.usual_answer_length(spans), config.max_passage_tokens)
        config = config.replace(max_answer_tokens=usual)
    pairs = selecting.training_pairs(examples, spans, table, _selection(config))
    if not pairs:
        raise UserError(f"{sources.train_file} has no example left to train on. See the warnings.")

    start = None if sources.init_from is None else SavedReader.read(sources.init_from)
    words, vectors = _word_vectors(config, sources.glove, start, table, cache)
    vocabulary = Vocabulary(words)
    padder = Padder(table.forms, vocabulary, config.extra_inputs)
    unknown = np.mean(padder.rows[table.arrays["forms"]] == UNKNOWN)
    log.info(
        "Training on %s examples, with answers of up to %d tokens. %s: kept %s words of %d "
        "dimensions; %.1f%% of tokens are unknown.",
        f"{len(pairs):,}",
        config.max_answer_tokens,
        sources.init_from or sources.glove,
        f"{len(vocabulary.words):,}",
        vectors.shape[1],
        100 * unknown,
    )
    chosen = np.random.default_rng(0).permutation(len(examples))[
        : min(_TRAIN_SAMPLE, len(validation))
    ]
    sample = [examples[index] for index in chosen]
    return TrainingData(config, pairs, padder, vocabulary, vectors, sample, validation, start)


def describe_sources(sources: Sources) -> dict[str, dict[str, str] | None]:
    """Names and digests, by which a resume knows its data."""
    described: dict[str, dict[str, str] | None] = {}
    for flag, path in vars(sources).items():
        with explaining(path):
            described[flag] = path and {"name": path.name, "sha256": storage.file_digest(path)}
    return described


def _answerable(path: Path) -> list[Example]:
    examples = read_examples(path)
    answerable = [example for example in examples if example.answers]
    if not answerable:
        raise UserError(f"{path} has no answers. Training and validation need them.")
    if left_out := len(examples) - len(answerable):
        log.warning("%s: %s questions have no answer, and are left out.", path, f"{left_out:,}")
    return answerable


def _selection(config: Config) -> selecting.Selection:
    return selecting.Selection(
        max_passage_tokens=config.max_passage_tokens,
        max_question_tokens=config.max_question_tokens,
        windows=config.long_passages == "windows",
        drop_longest=config.drop_longest,
        # Only the joint softmax has no place for a longer answer.
        max_answer_tokens=config.max_answer_tokens if config.span_softmax == "joint" else None,
        spread_target=config.spread_target,
    )


def _word_vectors(
    config: Config, path: Path | None, start: SavedReader | None, table: TokenTable, cache: Path
) -> tuple[list[str], np.ndarray]:
    if path is None:
        assert start is not None
        return start.words, start.vectors
    needed = set(map(fold, table.forms))
    words, vectors = cached_vectors(path, needed, config.frequent_words, config.glove_size, cache)
    if start is not None:
        return with_new_words(start, words, vectors, path)
    return words, np.pad(vectors, [(RESERVED, 0), (0, 0)])
