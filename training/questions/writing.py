"""The work behind `spanreader write-questions`: write, label, add near misses, and label those."""

import dataclasses
import functools
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tqdm.auto import tqdm

from spanreader import hub, storage
from spanreader.errors import UserError
from spanreader.extras import requiring_extra
from spanreader.inference.locating import reader_digest
from spanreader.inference.reader import Reader
from spanreader.models.settings import check_settings, setting
from spanreader.preprocessing.augment.near_misses import NearMisses
from spanreader.preprocessing.formats.soft_labels import (
    LabelledPassage,
    SoftLabel,
    answer_share,
    read_soft_labels,
    reference,
    write_soft_labels,
)
from spanreader.training.teacher import load_teacher, soft_labels, teacher_digest

if TYPE_CHECKING:
    from spanreader.training.questions.writer import QuestionWriter

log = logging.getLogger(__name__)

_SURE = 0.8  # A question gets a near miss if the teacher gives its answer this share.
_PIECE_ON_A_CPU, _PIECE_ON_A_GPU = 32, 1024  # A piece's passages are kept as soon as they are done.


class Source(NamedTuple):
    """A passage to write questions about."""

    title: str  # Passages of one title are held out of training together.
    passage: str
    body_start: int = 0  # What stands before it is a heading, which holds no answer.
    questions: Sequence[str] = ()  # A data file has these already. They are labelled too.


@dataclasses.dataclass(frozen=True)
class Recipe:
    writer: str = setting(
        "hf://google/flan-t5-small", "Models", "The hub model or folder that writes questions."
    )
    teacher: str = setting(
        "hf://deepset/tinyroberta-squad2", "Models", "The reader that labels them."
    )
    questions_per_passage: int = setting(
        6, "Models", "How many the writer tries for each passage.", least=0, below=100
    )
    int8: bool = setting(True, "Models", "On a CPU, run both models with 8-bit weights.")
    seed: int = setting(0, "Models", "Decides what is sampled.", least=0, below=2**31)

    def __post_init__(self) -> None:
        check_settings(self)


def write_questions(
    sources: Sequence[Source],
    output: Path,
    recipe: Recipe,
    cache: Path,
    credits: Mapping[str, str] | None = None,
) -> None:
    """Writes a file of soft labels. The same call again takes what is done from the `cache`."""
    if not sources:
        raise UserError("There is no passage to write questions about. Check the path.")
    with requiring_extra("transformers", "Writing questions"):
        import torch

    on_gpu = torch.cuda.is_available()
    recipe = dataclasses.replace(recipe, int8=recipe.int8 and not on_gpu)
    labelling, size = _Labelling(recipe, sources), _PIECE_ON_A_GPU if on_gpu else _PIECE_ON_A_CPU
    key: list[object] = [reader_digest(recipe.writer), teacher_digest(recipe.teacher)]
    key += [recipe.questions_per_passage, recipe.int8, recipe.seed]
    rows: list[LabelledPassage] = []
    with tqdm(total=len(sources), desc="Writing questions", unit="passage", disable=None) as bar:
        for first in range(0, len(sources), size):
            piece = sources[first : first + size]
            file = cache / "written-questions" / f"{storage.digest([key, piece])[:24]}.jsonl"
            if not file.exists():
                write_soft_labels(file, labelling.labelled(piece), {})
            rows += read_soft_labels(file, {})
            bar.update(len(piece))

    names = {role: _model_name(getattr(recipe, role)) for role in ("writer", "teacher")}
    header = {"questions": "model-written", "labels": "model-labelled", **names, **(credits or {})}
    write_soft_labels(output, _with_references(rows, sources), header)
    shares = [answer_share(label) for row in rows for label in row.questions.values()]
    log.info(
        "%s has %s model-labelled questions on %s passages. The teacher answers %s of them.",
        output,
        *(f"{n:,}" for n in (len(shares), len(rows), sum(share >= 0.5 for share in shares))),
    )


class _Labelling:
    """Loads each model at its first use, so that finished work needs neither."""

    def __init__(self, recipe: Recipe, sources: Sequence[Source]) -> None:
        self._recipe, self._sources = recipe, sources

    @functools.cached_property
    def _writer(self) -> "QuestionWriter":
        with requiring_extra("transformers", "Writing questions"):
            from spanreader.training.questions.writer import QuestionWriter

            return QuestionWriter(self._recipe.writer, self._recipe.int8)

    @functools.cached_property
    def _teacher(self) -> Reader:
        return load_teacher(self._recipe.teacher, self._recipe.int8)

    @functools.cached_property
    def _near_misses(self) -> NearMisses:
        return NearMisses(source.passage for source in self._sources)

    def labelled(self, piece: Sequence[Source]) -> Iterator[LabelledPassage]:
        count, seed = self._recipe.questions_per_passage, self._recipe.seed
        questions = [list(source.questions) for source in piece]
        if count:
            written = self._writer.write([source.passage for source in piece], count, seed)
            questions = [given + new for given, new in zip(questions, written, strict=True)]
        labels = list(map(_balanced, self._labels(piece, questions), piece))

        changed = []
        for source, labelled in zip(piece, labels, strict=True):
            sure = [question for question in labelled if answer_share(labelled[question]) >= _SURE]
            made = (self._near_misses.make(question, source.passage, seed) for question in sure)
            # A teacher that always answers could confirm none of them.
            changed.append([x for x in made if x] if self._teacher.has_confidence else [])
        for source, labelled, misses in zip(
            piece, labels, self._labels(piece, changed), strict=True
        ):
            confirmed = {x: label for x, label in misses.items() if answer_share(label) < 0.5}
            yield LabelledPassage(source.title, source.passage, labelled | confirmed)

    def _labels(
        self, piece: Sequence[Source], questions: Sequence[Sequence[str]]
    ) -> list[dict[str, SoftLabel]]:
        asked = [(number, x) for number, each in enumerate(questions) for x in dict.fromkeys(each)]
        found = soft_labels(self._teacher, [(x, piece[number].passage) for number, x in asked])
        labels: list[dict[str, SoftLabel]] = [{} for _ in piece]
        for (number, question), label in zip(asked, found, strict=True):
            if (in_body := _in_body(label, piece[number].body_start)) is not None:
                labels[number][question] = in_body
        return labels


def _balanced(labels: dict[str, SoftLabel], source: Source) -> dict[str, SoftLabel]:
    """Keeps one of the writer's unanswered questions for every two that are answered.

    The writer fails most on unfamiliar text, which a reader would otherwise learn to refuse.
    """
    written = [question for question in labels if question not in source.questions]
    failed = [question for question in written if answer_share(labels[question]) < 0.5]
    surplus = failed[(len(written) - len(failed)) // 2 :]
    return {question: label for question, label in labels.items() if question not in surplus}


def _in_body(label: SoftLabel, body_start: int) -> SoftLabel | None:
    """The heading's share goes to the best other span. None if the heading is the main answer."""
    body = tuple(span for span in label if span[0] >= body_start)
    if body == label or answer_share(label) < 0.5:
        return body
    if answer_share(body) < answer_share(label) / 4:
        return None
    start, end, _ = body[0]
    return ((start, end, round(answer_share(label) - answer_share(body[1:]), 2)), *body[1:])


def _with_references(
    rows: Sequence[LabelledPassage], sources: Sequence[Source]
) -> Iterator[LabelledPassage]:
    """What a data file holds already is not copied."""
    for row, source in zip(rows, sources, strict=True):
        if source.questions:
            labels = row.questions.items()
            questions = {reference(x) if x in source.questions else x: y for x, y in labels}
            row = LabelledPassage(row.title, reference(row.passage), questions)
        if row.questions:
            yield row


def _model_name(model: str) -> str:
    if model.startswith(hub.PREFIX):
        return "@".join(hub.name_and_revision(model))
    return ",".join(Path(member).name for member in model.split(","))
