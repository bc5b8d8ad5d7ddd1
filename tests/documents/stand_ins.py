"""What the tests of a collection share."""

import re
import threading
import zlib
from types import SimpleNamespace

import numpy as np

from spanreader import Collection
from tests.document_helpers import shipped

FERRY = "The ferry sails from Bergen at noon."
SYNONYMS = {"boat": "ferry", "leave": "sails", "sail": "sails", "midday": "noon"}


def opened(folder, **options):
    return Collection(folder, **{"reader": shipped()} | options)


def sources(documents, question, count=50, **options):
    return {hit.passage.source for hit in documents.hits(question, count, **options)}


class Thesaurus:
    """Stands in for `SearchModels`: a text means its longer words, and some words mean the same.

    It embeds passages only while `gate` is set.
    """

    def __init__(self):
        self.embedder, self.embedded = SimpleNamespace(identity="thesaurus"), []
        self.gate = threading.Event()
        self.gate.set()

    def embed(self, text):
        if "\n" in text:  # Only a passage has a title.
            self.gate.wait(60)
            self.embedded.append(text)
        vector = np.full(384, 1e-3, np.float32)
        vector[[zlib.crc32(word.encode()) % 384 for word in _meanings(text)]] = 1
        return vector / np.linalg.norm(vector)

    def relevance(self, question, text):
        asked = _meanings(question)
        return 20 * len(asked & _meanings(text)) / max(1, len(asked)) - 10


def _meanings(text):
    words = set(re.findall(r"\w{4,}", text.lower())) - {"when", "where", "does", "much"}
    return {SYNONYMS.get(word, word) for word in words}
