"""Gathers a run's examples from its files and its teacher, and holds some out for validation."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from spanreader.errors import UserError, option
from spanreader.models.config import Config
from spanreader.preprocessing.augment.near_misses import NearMisses
from spanreader.preprocessing.examples import (
    Example,
    read_examples,
    read_model_labelled,
    with_soft_label,
)
from spanreader.preprocessing.formats.soft_labels import (
    answer_share,
    is_soft_label_file,
    reference,
)
from spanreader.preprocessing.split import split_validation
from spanreader.training.teacher import taught_by

if TYPE_CHECKING:
    from spanreader.training.data import Sources

log = logging.getLogger(__name__)

_TRAIN_SAMPLE = 1000
_UNCONFIRMED = 0.15  # A near miss that no teacher has seen leaves the old answer this share.
_SURELY_ABSENT = 0.1  # A near miss is validated on if the teacher gives its spans less than this.


class LabelledData(NamedTuple):
    training: list[Example]
    validation: list[Example]
    train_sample: list[Example]  # It is scored beside validation, to show overfitting.
    near_misses: list[Example]  # These are model-labelled, and on validation's passages.


def labelled_data(config: Config, sources: "Sources", cache: Path) -> LabelledData:
    """Neither the teacher nor the files of labels change which questions are held out."""
    own = read_examples(sources.train_file, sources.columns)
    unlabelled = [x for x in own if not x.is_labelled] if sources.teacher else []
    if unlabelled and sources.validation_file and not any(x.is_labelled for x in own):
        examples = []
    else:
        offered = [x for x in own if x.is_labelled or not sources.teacher]
        examples = _usable(offered, sources.train_file, config)
    if sources.validation_file is None:
        examples, validation, unit = split_validation(examples, str(sources.train_file))
        log.info("Held out %s questions for validation, by %s.", f"{len(validation):,}", unit)
    else:
        path = sources.validation_file
        validation = _usable(read_examples(path, sources.columns), path, config)

    held = {example.passage for example in validation}
    examples += [x for x in unlabelled if x.passage not in held]
    if sources.teacher is not None:
        examples = taught_by(sources.teacher, examples, cache)
    added = _read_labels(sources.labels, [*own, *validation])
    if sources.teacher or added:
        log.info("If the teacher has seen the validation questions, their scores flatter this run.")
    examples = _joined(examples, [x for x in added if x.passage not in held])

    near_misses = []
    if config.no_answer:
        asked = {(x.question, x.passage) for x in validation}
        near_misses = [
            x
            for x in added
            if x.passage in held
            and answer_share(x.soft_label) < _SURELY_ABSENT
            and (x.question, x.passage) not in asked
        ]
    training = _usable(examples, sources.train_file, config)
    gold = [example for example in training if not example.is_model_labelled]
    if config.no_answer and config.near_misses:
        maker = NearMisses(dict.fromkeys(example.passage for example in gold))
        training += _near_misses_of(_some(gold, round(config.near_misses * len(gold))), maker)
        near_misses = near_misses or _near_misses_of(validation, maker)
    if len(gold) < len(training):
        training += gold * (config.gold_repeats - 1)
    sample = _some(gold or training, min(_TRAIN_SAMPLE, len(validation)))
    return LabelledData(training, validation, sample, _some(near_misses, len(validation)))


def _near_misses_of(examples: Sequence[Example], maker: NearMisses) -> list[Example]:
    return [
        with_soft_label(
            Example(f"{x.id}, changed", question, x.passage, x.title), ((*x.span, _UNCONFIRMED),)
        )
        for x in examples
        if x.span and (question := maker.make(x.question, x.passage, 0))
    ]


def _some(examples: Sequence[Example], count: int) -> list[Example]:
    return [examples[n] for n in np.random.default_rng(0).permutation(len(examples))[:count]]


def _read_labels(paths: Sequence[Path], examples: Sequence[Example]) -> list[Example]:
    if not paths:
        return []
    for path in paths:
        if path.exists() and not is_soft_label_file(path):
            raise UserError(
                f"{path} holds no soft labels. Make such a file with `spanreader write-questions`."
            )
    texts = {text for x in examples for text in (x.question, x.passage)}
    known = {reference(text): text for text in texts}
    return [example for path in paths for example in read_model_labelled(path, known)]


def _joined(examples: Sequence[Example], added: Sequence[Example]) -> list[Example]:
    """An added question that is there already gives that one its soft label."""
    labels = {(x.question, x.passage): x for x in added}
    joined = [
        with_soft_label(x, match.soft_label)
        if (match := labels.get((x.question, x.passage)))
        else x
        for x in examples
    ]
    present = {(x.question, x.passage) for x in examples}
    return joined + [example for key, example in labels.items() if key not in present]


def _usable(examples: Sequence[Example], path: Path, config: Config) -> list[Example]:
    """Those that the configuration can learn from."""
    usable = [x for x in examples if x.answers or (x.unanswerable and config.no_answer)]
    if not any(x.answers for x in usable):
        raise UserError(f"{path} has no answers. Training and validation need them.")
    if left_out := len(examples) - len(usable):
        could = not config.no_answer and any(example.unanswerable for example in examples)
        hint = f" ({option('no_answer')} learns from the unanswerable ones)" if could else ""
        log.warning(
            "%s: %s questions have no answer, and are left out%s.", path, f"{left_out:,}", hint
        )
    return usable
