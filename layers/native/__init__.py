"""Chooses between the native CPU kernels and stock Keras. Both use the same weights."""

import contextlib
import functools
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import keras

if TYPE_CHECKING:
    from spanreader.layers.native.bindings import Kernels


@dataclass(frozen=True)
class _Choice:
    native: bool = True
    bfloat16: bool = False


# Not thread-local: tf.distribute traces each replica in a thread of its own.
_choice = _Choice()


@contextlib.contextmanager
def choose(*, native: bool = True, bfloat16: bool = False) -> Iterator[None]:
    """Sets the path for whatever is run eagerly, or traced, inside the block."""
    global _choice
    before = _choice
    _choice = replace(before, native=before.native and native, bfloat16=bfloat16)
    try:
        yield
    finally:
        _choice = before


def kernels() -> "Kernels | None":
    """The native kernels, compiled on first use, or None where the stock path should run."""
    if not _choice.native or os.environ.get("SPANREADER_NATIVE") == "0":
        return None
    return _load(_choice.bfloat16)


@functools.cache
def _load(bfloat16: bool) -> "Kernels | None":
    if keras.backend.backend() != "tensorflow":
        return None
    from spanreader.layers.native.bindings import load_kernels

    return load_kernels(bfloat16)
