"""Fast recurrences on JAX and PyTorch, where Keras's masked layers take many kernels for a word.

Each backend's module has a `recur` with the arguments and results of `portable.recur`.
"""

import importlib
from types import ModuleType

import keras

from spanreader.layers import native


def recurrences() -> ModuleType | None:
    """This backend's module, or None on TensorFlow and where stock Keras was asked for."""
    backend = keras.backend.backend()
    if backend not in ("jax", "torch") or native.stock_is_chosen():
        return None
    return importlib.import_module(f"{__name__}.{backend}_recurrences")
