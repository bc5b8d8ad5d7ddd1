"""A teacher's best spans for the training examples, to distil it into a reader."""

import logging
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from spanreader import storage
from spanreader.extras import requiring_extra
from spanreader.inference.reader import Reader
from spanreader.inference.saved import FILE_NAME, SHIPPED, find_reader
from spanreader.preprocessing.examples import Example
from spanreader.preprocessing.pairs import Opinion

log = logging.getLogger(__name__)

_SPANS = 5
_CHUNK = 1000  # examples to a file of the cache, so that an interruption loses little


def teacher_digest(teacher: str) -> str:
    """Of our own readers' content, or of a hub model's name."""
    if not _is_ours(teacher):
        return storage.digest(teacher)
    return storage.digest([storage.file_digest(find_reader(x)) for x in teacher.split(",")])


def teacher_opinions(teacher: str, examples: Sequence[Example], folder: Path) -> list[Opinion]:
    """`teacher` names saved readers, with commas between them, or a Hugging Face model."""
    load, digest, opinions = cache(_load), teacher_digest(teacher), []
    for first in tqdm(range(0, len(examples), _CHUNK), "Teacher", disable=None):
        pairs = [(x.question, x.passage) for x in examples[first : first + _CHUNK]]
        file = folder / "teachers" / f"{storage.digest([digest, pairs])[:24]}.json"
        if not file.exists():
            rankings = load(teacher).answer_batch(pairs, _SPANS)
            storage.write_json(file, [[(a.start, a.end, a.score) for a in x] for x in rankings])
        opinions += storage.read_json(file)
    log.warning("If %s has seen the validation questions, their scores flatter this run.", teacher)
    return opinions


def _is_ours(teacher: str) -> bool:
    first = Path(teacher.split(",")[0]).expanduser()
    return "," in teacher or teacher == SHIPPED or first.is_file() or (first / FILE_NAME).exists()


def _load(teacher: str) -> Any:
    if _is_ours(teacher):
        return Reader.load(*teacher.split(","))
    with requiring_extra("teacher", f"{teacher} is no saved reader, and a hub model as teacher"):
        from spanreader.training.hub_reader import HubReader
    return HubReader(teacher)
