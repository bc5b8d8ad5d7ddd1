"""Chooses between the native CPU kernels and stock Keras. Both use the same weights."""

import contextlib
import contextvars
import functools
import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import keras

if TYPE_CHECKING:
    from spanreader.layers.native.bindings import Kernels


@dataclass(frozen=True)
class _Choice:
    native: bool = True
    sixteen_bit: bool = False


_USUAL = _Choice()
_choice = contextvars.ContextVar("choice", default=_USUAL)
_loading = threading.Lock()  # TensorFlow refuses to register an op twice.


@contextlib.contextmanager
def choose(*, native: bool = True, sixteen_bit: bool = False) -> Iterator[None]:
    """Sets the path for whatever this thread runs eagerly, or traces, inside the block.

    With `sixteen_bit`, products round their operands to bfloat16 or int16, if the CPU is faster so.
    """
    token = _choice.set(_Choice(_choice.get().native and native, sixteen_bit))
    try:
        yield
    finally:
        _choice.reset(token)


def stock_is_chosen() -> bool:
    return not _choice.get().native or os.environ.get("SPANREADER_NATIVE") == "0"


def kernels() -> "Kernels | None":
    """The native kernels, compiled on first use, or None where the stock path should run."""
    if stock_is_chosen():
        return None
    with _loading:
        return _load(_choice.get().sixteen_bit)


@functools.cache
def _load(sixteen_bit: bool) -> "Kernels | None":
    if keras.backend.backend() != "tensorflow":
        return None
    from spanreader.layers.native.bindings import load_kernels

    return load_kernels(sixteen_bit)
