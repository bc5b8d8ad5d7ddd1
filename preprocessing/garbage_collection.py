"""Keeps Python's cycle collector out of bulk work."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def pausing_collection() -> Iterator[None]:
    """For making millions of objects that stay, which the collector would visit again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
