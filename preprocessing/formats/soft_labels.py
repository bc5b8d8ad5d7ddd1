"""The file of model-labelled questions: a header line, and then one passage a line.

    {"format": "spanreader soft labels", "version": 1, "teacher": "...", ...}
    {"title": "Lease", "passage": "The rent is 940 euros.", "questions": {
        "How much is the rent?": [[12, 21, 0.9], [12, 15, 0.06]], "Who pays the tax?": []}}

Each triple is a span's [start, end) and its share. What is left of 1 is the share of "no answer".
A text that another data file holds may stand here as a reference to it.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from spanreader import storage
from spanreader.errors import UserError, option
from spanreader.preprocessing.files import open_bytes, read_text, reporting_read_errors

SoftLabel = tuple[tuple[int, int, float], ...]  # The spans stand best first.

_FORMAT, _VERSION = "spanreader soft labels", 1
_MALFORMED = (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError)
_REFERENCE = re.compile(r"#[0-9a-f]{10}")


class LabelledPassage(NamedTuple):
    title: str
    passage: str
    questions: dict[str, SoftLabel]


def reference(text: str) -> str:
    return f"#{storage.digest(text)[:10]}"


def answer_share(label: SoftLabel) -> float:
    return sum(share for _, _, share in label)


def is_soft_label_file(path: Path) -> bool:
    if not path.is_file():  # A look into a pipe would use it up.
        return False
    with reporting_read_errors(path), open_bytes(path) as file:
        return re.search(rf'"format":\s*"{_FORMAT}"'.encode(), file.read(200)) is not None


def write_soft_labels(
    path: Path, rows: Iterable[LabelledPassage], credits: Mapping[str, str]
) -> None:
    header = {"format": _FORMAT, "version": _VERSION, **credits}
    with storage.replacing(path) as partial, open_bytes(partial, "wb") as file:
        for value in (header, *(row._asdict() for row in rows)):
            file.write(json.dumps(value, separators=(",", ":")).encode() + b"\n")


def read_soft_labels(path: Path, known: Mapping[str, str]) -> Iterator[LabelledPassage]:
    """`known` has the texts that the file may refer to, by their `reference`."""

    def resolved(text: str) -> str:
        if not _REFERENCE.fullmatch(text):
            return text
        if text not in known:
            raise UserError(
                f"{path} labels the questions of another file. Give that file as "
                f"{option('train_file')}, and this one as {option('labels')}."
            )
        return known[text]

    for number, line in enumerate(read_text(path).split("\n"), start=1):
        try:
            if number == 1:
                storage.check_format(json.loads(line), path, _FORMAT, _VERSION)
            elif line.strip():
                row = json.loads(line)
                passage = resolved(row["passage"])
                labels = {resolved(x): _checked(y, passage) for x, y in row["questions"].items()}
                yield LabelledPassage(str(row.get("title", "")), passage, labels)
        except UserError:
            raise
        except _MALFORMED as error:
            raise UserError(
                f"{path}, line {number}, is not a passage with soft labels ({error}). Mend it."
            ) from None


def _checked(spans: Any, passage: str) -> SoftLabel:
    label = [(int(start), int(end), float(share)) for start, end, share in spans]
    if not all(0 <= start < end <= len(passage) and share > 0 for start, end, share in label):
        raise ValueError("a span lies outside its passage, or has no share")
    if answer_share(tuple(label)) > 1.001:
        raise ValueError("a question's shares add up to more than 1")
    return tuple(sorted(label, key=lambda span: -span[2]))
