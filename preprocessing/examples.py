"""Reads a data file into checked examples, and says aloud whatever it had to mend."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from spanreader.preprocessing import limits
from spanreader.preprocessing.formats.columns import Columns
from spanreader.preprocessing.formats.layouts import read_raw_examples
from spanreader.preprocessing.formats.locating import Locator
from spanreader.preprocessing.formats.rows import MISSING, RawExample
from spanreader.preprocessing.formats.soft_labels import (
    SoftLabel,
    answer_share,
    is_soft_label_file,
    read_soft_labels,
)
from spanreader.preprocessing.garbage_collection import pausing_collection
from spanreader.preprocessing.text.tokens import is_blank
from spanreader.storage import PathLike

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Example:
    id: str
    question: str
    passage: str
    title: str = ""
    answers: tuple[str, ...] = ()  # every reference; none if unanswerable or unlabelled
    span: tuple[int, int] | None = None  # [start, end) of the first answer found in the passage
    unanswerable: bool = False  # labelled as having no answer, which is not the same as unlabelled
    soft_label: SoftLabel = ()  # A teacher's spans.
    is_model_labelled: bool = False  # Its answers follow from the soft label, and are not gold.

    @property
    def is_labelled(self) -> bool:
        return bool(self.answers) or self.unanswerable

    @property
    def is_blank(self) -> bool:
        return is_blank(self.question) or is_blank(self.passage)


def with_soft_label(example: Example, label: SoftLabel) -> Example:
    """A gold example keeps its answers. Any other takes the teacher's best span, or "no answer"."""
    if example.is_labelled and not example.is_model_labelled:
        return replace(example, soft_label=label)
    return _model_labelled(example.id, example.question, example.passage, example.title, label)


def _model_labelled(id_: str, question: str, passage: str, title: str, label: SoftLabel) -> Example:
    span = label[0][:2] if answer_share(label) >= 0.5 else None
    answers = (passage[slice(*span)],) if span else ()
    return Example(id_, question, passage, title, answers, span, span is None, label, True)


@pausing_collection()
def read_model_labelled(path: Path, known: Mapping[str, str]) -> list[Example]:
    """The questions of a file of soft labels. `known` has the texts that it may refer to."""
    examples: list[Example] = []
    for title, passage, labels in read_soft_labels(path, known):
        limits.check_passage(passage, f"{path}, {title!r}")
        for question, label in labels.items():
            id_ = f"{path.name}:{len(examples) + 1}"
            limits.check_question(question, id_)
            examples.append(_model_labelled(id_, question, passage, title, label))
    log.info("%s: %s model-labelled questions.", path, f"{len(examples):,}")
    return examples


@pausing_collection()
def read_examples(path: PathLike, columns: Mapping[str, str] | None = None) -> list[Example]:
    """Every question of a file in any layout of `docs/data.md`, in the file's order.

    `columns` gives the file's own names, such as `{"passage": "body"}`.
    """
    path = Path(path).expanduser()
    if is_soft_label_file(path):
        return read_model_labelled(path, {})
    findings: dict[str, list[str]] = defaultdict(list)
    passages: dict[str, str] = {}  # one copy of each
    examples: list[Example] = []
    empty_lists, locator = [], Locator("")
    for raw in read_raw_examples(path, Columns(columns)):
        place = f"{path}, question {raw.id!r}"
        limits.check_question(raw.question, place)
        if raw.passage not in passages:
            limits.check_passage(raw.passage, place)
        if raw.passage != locator.passage:
            locator = Locator(raw.passage)
        raw.passage = passages.setdefault(raw.passage, raw.passage)
        if raw.empty_list:
            empty_lists.append(len(examples))
        examples.append(_example(raw, locator, findings))

    if any(example.is_labelled for example in examples):
        for index in empty_lists:
            examples[index] = replace(examples[index], unanswerable=True)
        findings["questions are not labelled"] = [x.id for x in examples if not x.is_labelled]
    findings["ids are used more than once"] = repeated_ids(examples)

    log.info("%s: %s questions on %s passages.", path, f"{len(examples):,}", f"{len(passages):,}")
    for finding, ids in findings.items():
        if ids:
            log.warning("%s: %s %s (%s).", path, f"{len(ids):,}", finding, name_some(ids))
    return examples


def repeated_ids(examples: Sequence[Example]) -> list[str]:
    return [id_ for id_, count in Counter(example.id for example in examples).items() if count > 1]


def name_some(ids: Sequence[str], most: int = 10) -> str:
    names = ", ".join(map(repr, ids[:most]))
    return names if len(ids) <= most else f"{names} and {len(ids) - most:,} more"


def _example(raw: RawExample, locator: Locator, findings: dict[str, list[str]]) -> Example:
    if is_blank(raw.question):
        findings["questions are empty, and get no answer"].append(raw.id)
    elif is_blank(raw.passage):
        findings["questions have an empty passage, and get no answer"].append(raw.id)

    spans, mended = [], {}
    for text, claimed in raw.marks:
        if is_blank(text):
            continue
        if text.strip() in MISSING and not locator.has_word(text):
            mended[text], finding = "", "answers are a missing value, such as NaN"
        elif claimed is not None and locator.confirms(text, claimed):
            spans.append((claimed, claimed + len(text)))
            continue
        elif span := locator.find(text, claimed):
            spans.append(span)
            finding = _PLACED if claimed is None else _MOVED
            if (found := raw.passage[slice(*span)]).split() != text.split():
                mended[text], finding = found, _RESPELLED
        else:
            finding = "answers are not in their passage"
        findings[finding].append(raw.id)
    answers = tuple(x for text in raw.answers if not is_blank(x := mended.get(text, text)))
    span = spans[0] if spans else None
    return Example(raw.id, raw.question, raw.passage, raw.title, answers, span, raw.impossible)


_PLACED = "answers have no offset, and were placed at their first occurrence"
_MOVED = "answer offsets were wrong, and were moved to the nearest occurrence"
_RESPELLED = "answers differ from the passage in case, spacing or Unicode form, and now follow it"
