"""The shipped reader's word vectors, which the trained readers share and anybody can train with.

Stored readers refer to these vectors, so every later shipped reader must have the same ones.
"""

import functools
import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spanreader import storage
from spanreader.preprocessing.vectors.vocabulary import RESERVED

SHIPPED = "shipped"  # in place of a path: the reader inside the package, or its vectors
SHIPPED_FILE = Path(__file__).parents[2] / "inference" / "shipped.onnx"
DIGEST = "da5636fefb9dee5e5c4f74c9f834cafdeaf2ebb05ccd775a1be38f3ff5188473"

# The numbers that onnx.proto gives to the fields of a model, a graph, a tensor and an entry.
_GRAPH, _METADATA, _INITIALIZER, _NAME, _RAW_DATA, _KEY, _VALUE = 7, 14, 5, 8, 9, 1, 2


class WordVectors(NamedTuple):
    words: list[str]
    vectors: np.ndarray  # float16, with the reserved rows first


@functools.cache
def shipped_vectors() -> WordVectors:
    """Reads them without the onnx package, which a machine that only trains may lack."""
    model = list(_fields(memoryview(SHIPPED_FILE.read_bytes())))
    try:
        entries = [dict(_fields(value)) for number, value in model if number == _METADATA]
        manifest = {bytes(x[_KEY]): x[_VALUE] for x in entries}[b"spanreader"]
        graph = _fields(dict(model)[_GRAPH])
        tensors = [dict(_fields(value)) for number, value in graph if number == _INITIALIZER]
        contents = {bytes(x[_NAME]): x.get(_RAW_DATA, memoryview(b"")) for x in tensors}
        rounded, scales = contents[b"stored/vectors"], contents[b"stored/vector_scales"]
        words = json.loads(bytes(manifest))["words"]
        digest = hashlib.sha256(json.dumps(words).encode())
        digest.update(scales)
        digest.update(rounded)
        if digest.hexdigest() != DIGEST:
            raise ValueError(digest.hexdigest())
    except (LookupError, ValueError) as error:
        raise storage.DamagedFileError(
            f"The word vectors in {SHIPPED_FILE} are damaged. Install spanreader again."
        ) from error
    table = np.frombuffer(rounded, np.int8).reshape(RESERVED + len(words), -1)
    vectors = np.empty(table.shape, np.float16)
    np.multiply(table, np.frombuffer(scales, "<f2").astype(np.float32)[:, None], out=vectors)
    vectors.flags.writeable = False  # every reader in the process has this one array
    return WordVectors(words, vectors)


def shipped_vectors_file(cache_dir: storage.PathLike | None = None) -> Path:
    """A file for `read_vectors`, whose digest stays the same when the shipped reader changes."""
    path = storage.cache_folder(cache_dir) / "vectors" / DIGEST[:24] / "shipped.200d.npz"
    try:
        storage.read_archive(path)
    except (FileNotFoundError, storage.DamagedFileError):
        words, vectors = shipped_vectors()
        storage.write_archive(path, {"words": words}, {"vectors": vectors[RESERVED:]})
    return path


def _fields(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    """The number and the content of each field of a protocol buffer that is not an integer."""
    place = 0
    while place < len(message):
        tag, place = _varint(message, place)
        size, place = _varint(message, place)
        if tag % 8 == 2:  # otherwise `size` was the field's whole value
            yield tag // 8, message[place : place + size]
            place += size


def _varint(message: memoryview, place: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(message[place : place + 10]):
        value |= (byte % 128) << 7 * count
        if byte < 128:
            return value, place + count + 1
    return value, len(message)
