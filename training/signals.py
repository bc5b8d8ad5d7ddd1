"""Lets Ctrl-C and SIGTERM wait for a checkpoint."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from types import FrameType


@contextlib.contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Yields the list of signals received. The first takes its usual effect after the block.

    A second signal takes effect at once.
    """
    received: list[int] = []
    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    before = {number: signal.getsignal(number) for number in numbers}

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def defer(number: int, frame: FrameType | None) -> None:
        received.append(number)
        restore()

    for number in numbers:
        signal.signal(number, defer)
    try:
        yield received
    finally:
        restore()
    if received:
        signal.raise_signal(received[0])
