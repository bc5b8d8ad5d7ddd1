"""The process-wide settings that scripts make, and that the library never touches."""

import contextlib
import ctypes
import gc
import os
import sys
from collections.abc import Iterator
from typing import Any

from spanreader.errors import UserError

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def start_tensorflow(threads: int | None = None, *, tuned: bool = True) -> None:
    """Imports TensorFlow quietly, and sets up its threads and GPUs.

    Tuned, each op takes one thread and `threads` ops run at once: these matrices are too small to
    share out well, but the shards of a batch are independent.
    """
    if threads is not None and threads < 1:
        raise UserError(f"--threads must be at least 1, not {threads}.")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    gc.set_threshold(100_000)  # importing, reading data and tracing make many objects, few cycles
    if tuned:
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
        _keep_freed_memory()
    with _silenced_stderr():
        import tensorflow as tf

        tf.get_logger().setLevel("ERROR")
        if tuned:
            tf.config.threading.set_intra_op_parallelism_threads(1)
            tf.config.threading.set_inter_op_parallelism_threads(threads or usable_cores())
        for gpu in tf.config.list_physical_devices("GPU"):
            tf.config.experimental.set_memory_growth(gpu, True)


def machine_strategy() -> Any:
    """Several workers if `TF_CONFIG` names them, several GPUs if there are, and otherwise None."""
    import tensorflow as tf

    if os.environ.get("TF_CONFIG"):
        try:
            return tf.distribute.MultiWorkerMirroredStrategy()
        except (ValueError, TypeError, AttributeError) as error:
            raise UserError(f"TF_CONFIG is not a cluster ({error}). See docs/scaling.md.") from None
    if len(tf.config.get_visible_devices("GPU")) > 1:
        return tf.distribute.MirroredStrategy()
    return None


def _keep_freed_memory() -> None:
    """By default glibc hands each large tensor back, and pays page faults to get it again."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
        mallopt(_M_ARENA_MAX, 1)


@contextlib.contextmanager
def _silenced_stderr() -> Iterator[None]:
    """Some start-up lines come from C++ before any log level applies."""
    sys.stderr.flush()
    saved = os.dup(2)
    try:
        with open(os.devnull, "wb") as null:
            os.dup2(null.fileno(), 2)
        yield
    finally:
        sys.stderr.flush()
        os.dup2(saved, 2)
        os.close(saved)
