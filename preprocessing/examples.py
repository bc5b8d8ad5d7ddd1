"""Reads a data file into checked examples, and says aloud whatever it had to mend."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from spanreader.errors import UserError
from spanreader.preprocessing import limits
from spanreader.preprocessing.columns import check_columns
from spanreader.preprocessing.csv_layout import read_csv_records
from spanreader.preprocessing.files import read_text
from spanreader.preprocessing.json_layouts import read_json_records
from spanreader.preprocessing.record import Record
from spanreader.preprocessing.tokens import is_blank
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

    @property
    def is_labelled(self) -> bool:
        return bool(self.answers) or self.unanswerable

    @property
    def is_blank(self) -> bool:
        return is_blank(self.question) or is_blank(self.passage)


def read_examples(path: PathLike, columns: Mapping[str, str] | None = None) -> list[Example]:
    """Every question of a file in any layout of `docs/data.md`, in the file's order."""
    path = Path(path).expanduser()
    check_columns(columns or {})
    text = read_text(path)
    read = read_json_records if re.match(r"\s*[{\[]", text) else read_csv_records
    records = read(text, path, columns or {}) if text.strip() else []
    if not records:
        raise UserError(f"{path} holds no questions. Check the path.")

    passages = {record.passage: record.id for record in reversed(records)}
    for passage, first_id in passages.items():
        limits.check_passage(passage, f"{path}, question {first_id!r}")
    findings: dict[str, list[str]] = defaultdict(list)
    labelled = any(record.impossible or any(record.answers) for record in records)
    examples = [_example(record, labelled, path, findings) for record in records]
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


def _example(record: Record, labelled: bool, path: Path, findings: dict[str, list[str]]) -> Example:
    limits.check_question(record.question, f"{path}, question {record.id!r}")
    if is_blank(record.question):
        findings["questions are empty, and get no answer"].append(record.id)
    elif is_blank(record.passage):
        findings["questions have an empty passage, and get no answer"].append(record.id)

    spans = []
    for text, claimed in record.marks:
        if is_blank(text):
            continue
        if claimed is not None and claimed >= 0 and record.passage.startswith(text, claimed):
            spans.append((claimed, claimed + len(text)))
        elif span := _locate(text, record.passage, claimed):
            spans.append(span)
            findings[_MISSING if claimed is None else _MOVED].append(record.id)
        else:
            findings["answers are not in their passage"].append(record.id)
    answers = tuple(answer for answer in record.answers if not is_blank(answer))
    span = spans[0] if spans else None
    unanswerable = record.impossible or (labelled and record.no_answers)
    return Example(
        record.id, record.question, record.passage, record.title, answers, span, unanswerable
    )


_MISSING = "answers have no offset, and were placed at their first occurrence"
_MOVED = "answer offsets were wrong, and were moved to the nearest occurrence"


def _locate(text: str, passage: str, near: int | None) -> tuple[int, int] | None:
    """Any white space matches any other. Without a hint, whole words beat parts of words."""
    pattern = r"\s+".join(map(re.escape, text.split()))
    if near is None:
        match = re.search(rf"(?<!\w){pattern}(?!\w)", passage) or re.search(pattern, passage)
        return match.span() if match else None
    spans = (match.span(1) for match in re.finditer(f"(?=({pattern}))", passage))
    return min(spans, key=lambda span: abs(span[0] - near), default=None)
