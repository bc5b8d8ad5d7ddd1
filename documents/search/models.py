"""The two small transformers of the search: one embeds texts, and one judges a passage's relevance.

Each is downloaded once, turned into an int8 graph, and kept in the cache.
"""

import contextlib
import functools
import logging
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import onnxruntime

from spanreader import hub, storage
from spanreader.errors import UserError, option
from spanreader.extras import requiring_extra

log = logging.getLogger(__name__)

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
CROSS_ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"

_GRAPH_VERSION = 1  # Raise it when `int8_graph` changes its results.
_EMBEDDED_PIECES = 254  # what the embedder's authors give it, less the two marks round a text
_QUESTION_PIECES = 125
_WINDOW_PIECES, _WINDOW_STEP = 384, 320
_loading = threading.Lock()


class Bert:
    def __init__(self, name: str) -> None:
        with requiring_extra("documents", "Search by meaning"):
            from tokenizers import Tokenizer

        self.identity = storage.digest([name, hub.name_and_revision(name), _GRAPH_VERSION])[:24]
        parts = _converted(name, self.identity)
        self._tokenizer = Tokenizer.from_buffer(parts["tokenizer"].tobytes())
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._first, self._separator = map(self._tokenizer.token_to_id, ("[CLS]", "[SEP]"))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Callers share texts out among threads of their own.
        options.enable_mem_pattern = False  # No two texts have the same length.
        self._session = onnxruntime.InferenceSession(
            parts["graph"].tobytes(), options, ["CPUExecutionProvider"]
        )

    def pieces(self, text: str) -> list[int]:
        valid = text.encode(errors="replace").decode()  # The tokenizer refuses a lone surrogate.
        return self._tokenizer.encode(valid, add_special_tokens=False).ids

    def run(self, *segments: Sequence[int]) -> np.ndarray:
        ids, types = [self._first], [0]
        for number, segment in enumerate(segments):
            ids += [*segment, self._separator]
            types += [number] * (len(segment) + 1)
        inputs = {"ids": np.array([ids], np.int64), "types": np.array([types], np.int64)}
        return self._session.run(None, inputs)[0][0]


@dataclass(frozen=True)
class SearchModels:
    embedder: Bert
    cross_encoder: Bert

    def embed(self, text: str) -> np.ndarray:
        """A vector of length 1, so that the product of two is their cosine."""
        vector = self.embedder.run(self.embedder.pieces(text)[:_EMBEDDED_PIECES])
        return vector / np.linalg.norm(vector)

    def relevance(self, question: str, text: str) -> float:
        """The logit of the text's answering the question. A long text counts as its best window."""
        model = self.cross_encoder
        asked, pieces = model.pieces(question)[:_QUESTION_PIECES], model.pieces(text)
        starts = range(0, max(1, len(pieces) - _WINDOW_PIECES + _WINDOW_STEP), _WINDOW_STEP)
        return max(float(model.run(asked, pieces[x : x + _WINDOW_PIECES])[0]) for x in starts)


def search_models(meaning: bool | None) -> tuple[SearchModels | None, str | None]:
    """The models, or else None and a sentence that says why search goes by words alone."""
    if not (os.environ.get("SPANREADER_MEANING") != "0" if meaning is None else meaning):
        return None, "Search goes by words alone, because search by meaning is switched off."
    with _loading:
        return _load(EMBEDDER, CROSS_ENCODER)


@functools.cache  # A process tries the network once, and gives its notice once.
def _load(embedder: str, cross_encoder: str) -> tuple[SearchModels | None, str | None]:
    try:
        return SearchModels(Bert(embedder), Bert(cross_encoder)), None
    except UserError as error:
        cause = str(error).partition(" Check the name")[0]
        notice = f"Search goes by words alone, so use the documents' own words. {cause}"
        log.warning("%s (%s skips this attempt.)", notice, option("meaning", False))
        return None, notice


def _converted(name: str, identity: str) -> dict[str, np.ndarray]:
    """The bytes of the model's int8 graph and of its tokenizer."""
    path = storage.cache_folder() / "models" / f"{identity}.npz"
    with contextlib.suppress(OSError, storage.DamagedFileError):
        return storage.read_archive(path)[1]
    with requiring_extra("documents", "Search by meaning"):
        import huggingface_hub  # noqa: F401 (so that its absence names this extra)
        from safetensors.numpy import load_file

    from spanreader.documents.search.bert import int8_graph

    folder = hub.model_folder(name)
    config, weights = folder / "config.json", load_file(folder / "model.safetensors")
    contents = {
        "graph": int8_graph(storage.read_json(config), weights),
        "tokenizer": (folder / "tokenizer.json").read_bytes(),
    }
    parts = {part: np.frombuffer(content, np.uint8) for part, content in contents.items()}
    with contextlib.suppress(OSError):  # Without a cache, the next start only takes a second more.
        storage.write_archive(path, {"model": name}, parts)
    return parts
