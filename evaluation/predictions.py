"""The official predictions file: one JSON object from id to answer."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from spanreader import storage
from spanreader.errors import UserError
from spanreader.inference.search import Answer
from spanreader.preprocessing.examples import Example, name_some, repeated_ids
from spanreader.preprocessing.files import json_values, read_text

log = logging.getLogger(__name__)

Prediction = Answer | str | None  # a reader's, a predictions file's, or missing from that file


def text_of(prediction: Prediction) -> str | None:
    return prediction.text if isinstance(prediction, Answer) else prediction


def read_predictions(
    path: storage.PathLike, examples: Sequence[Example], data_file: storage.PathLike
) -> list[str | None]:
    """The file's answer to each example."""
    by_id = _read_answers(path)
    require_distinct_ids(examples, data_file)
    if strangers := sorted(by_id.keys() - {example.id for example in examples}):
        if len(strangers) == len(by_id):
            raise UserError(f"No id of {path} is in {data_file}. Check that they belong together.")
        count, ids = len(strangers), name_some(strangers)
        log.warning("%s: %d predictions match no question (%s).", path, count, ids)
    if missing := [x.id for x in examples if x.is_labelled and x.id not in by_id]:
        count, ids = len(missing), name_some(missing)
        log.warning("%s: %d questions are unanswered and score 0 (%s).", path, count, ids)
    return [by_id.get(example.id) for example in examples]


def _read_answers(path: storage.PathLike) -> dict[str, str]:
    file = Path(path).expanduser()

    def without_repeats(items: list[tuple[str, Any]]) -> dict[str, Any]:
        if repeats := [id_ for id_, count in Counter(id_ for id_, _ in items).items() if count > 1]:
            raise UserError(f"{file} answers {name_some(repeats)} more than once. Keep one each.")
        return dict(items)

    values = json_values(read_text(file), file, object_pairs_hook=without_repeats)
    if len(values) != 1 or not isinstance(values[0], dict):
        raise UserError(f'{file} is not a predictions file. Give one object, {{"id": "answer"}}.')
    if wrong := [id_ for id_, answer in values[0].items() if not isinstance(answer, str)]:
        raise UserError(
            f"{file}: the answer to {name_some(wrong)} is not text. Put it in quotes, or write "
            '"" for no answer.'
        )
    return values[0]


def write_predictions(
    path: storage.PathLike, examples: Sequence[Example], answers: Sequence[Answer]
) -> None:
    texts = {example.id: answer.text for example, answer in zip(examples, answers, strict=True)}
    storage.write_json(Path(path).expanduser(), texts)


def require_distinct_ids(examples: Sequence[Example], path: storage.PathLike) -> None:
    if repeats := repeated_ids(examples):
        raise UserError(
            f"{path} repeats the id {name_some(repeats)}, and a predictions file holds one answer "
            "for each id. Give every question its own."
        )
