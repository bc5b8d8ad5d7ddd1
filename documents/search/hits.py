"""A passage that a search found, and the text that the models are given for it."""

import hashlib
import re
from dataclasses import dataclass

from spanreader.documents.passages import Passage

_EXTENSION = re.compile(r"(\.[a-z]+)?(\.gz)?$", re.IGNORECASE)
_TITLE_CHARACTERS = 300  # so that a very long heading cannot crowd its passage out


@dataclass(frozen=True)
class Hit:
    passage: Passage
    score: float  # of the search by words: 0 or more, and higher is better
    relevance: float | None = None  # the cross-encoder's logit, if that model is at hand


def titled_text(passage: Passage) -> str:
    """The passage below a line with its file's name and its heading, which say what it is about.

    The line includes the nearest folder, because a name such as "faq.html" says little alone.
    """
    path = _EXTENSION.sub("", str(passage.source or "")).replace("_", " ").split("/")[-2:]
    title = " ".join(" > ".join(str(part) for part in (*path, passage.heading) if part).split())
    return f"{title[:_TITLE_CHARACTERS]}\n\n{passage.text}" if title else passage.text


def key_of(passage: Passage) -> int:
    """Names a passage by its content, so that its vector outlives an edit elsewhere in its file."""
    content = titled_text(passage).encode(errors="replace")
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest(), signed=True)


def is_heading_alone(passage: Passage) -> bool:
    """Such a passage matches a question well, but only the text below it can answer."""
    return passage.text.split() == str(passage.heading or "").rpartition(" > ")[2].split()
