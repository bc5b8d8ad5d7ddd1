"""Tokens and trimmed vectors, kept on disk under a digest of their content and settings."""

import logging
from collections.abc import Callable, Iterable, Set
from pathlib import Path
from typing import Any

import numpy as np

from spanreader import storage
from spanreader.preprocessing.files import reporting_read_errors
from spanreader.preprocessing.garbage_collection import pausing_collection
from spanreader.preprocessing.text.tokens import TOKENIZERS, TokenTable
from spanreader.preprocessing.vectors.reading import read_vectors

log = logging.getLogger(__name__)

_LAYOUT = 1  # raise it when an entry's meaning changes
_Entry = tuple[list[str], dict[str, np.ndarray]]


@pausing_collection()
def cached_tokens(texts: Iterable[str], tokenizer: str, folder: Path) -> TokenTable:
    distinct = list(dict.fromkeys(texts))

    def build() -> _Entry:
        table = TokenTable.of(distinct, tokenizer)
        return table.forms, table.arrays

    return TokenTable(
        distinct, *_cached(folder, "tokens", [distinct, TOKENIZERS[tokenizer]], build)
    )


def cached_vectors(
    path: Path, needed: Set[str], frequent: int, zip_width: int, folder: Path
) -> tuple[list[str], np.ndarray]:
    def build() -> _Entry:
        words, vectors = read_vectors(path, needed, frequent, zip_width)
        return words, {"vectors": vectors}

    with reporting_read_errors(path):
        key = [storage.file_digest(path), sorted(needed), frequent, zip_width]
    words, arrays = _cached(folder, "vectors", key, build)
    return words, arrays["vectors"]


def _cached(folder: Path, kind: str, key: Any, build: Callable[[], _Entry]) -> _Entry:
    path = folder / "preprocessed" / f"{kind}-{storage.digest([_LAYOUT, key])[:24]}.npz"
    try:
        manifest, arrays = storage.read_archive(path)
        return manifest["strings"], arrays
    except storage.DamagedFileError:
        log.warning("The cache entry %s is damaged, and is being rebuilt.", path)
    except OSError:
        pass
    strings, arrays = build()
    try:
        storage.write_archive(path, {"strings": strings}, arrays)
    except OSError as error:
        log.warning("Cannot cache the %s in %s: %s.", kind, path.parent, error.strerror)
    return strings, arrays
