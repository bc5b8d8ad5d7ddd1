"""Starts TensorFlow. Scripts tune the whole process for it, and the library only keeps it quiet."""

import contextlib
import ctypes
import functools
import gc
import importlib.util
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

from spanreader.errors import UserError, option
from spanreader.extras import requiring_extra

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8
_MOST_THREADS = 1024

EXPORT_IT = "Make an ONNX reader of it with `spanreader export --output=reader.onnx`."

_script_start: Callable[[], None] | None = None  # waits until something needs Keras
_started = False
_keras_process: int | None = None


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def check_threads(threads: int | None) -> None:
    if threads is not None and not 1 <= threads <= _MOST_THREADS:
        raise UserError(f"{option('threads')} must be from 1 to {_MOST_THREADS:,}, not {threads}.")


def as_script(threads: int | None = None) -> None:
    """Lets `load_keras` tune the process, if it comes to that."""
    global _script_start
    check_threads(threads)
    _script_start = functools.partial(start_tensorflow, threads)


def require_tensorflow(purpose: str) -> None:
    """Fails before any work, without the wait for its import."""
    with requiring_extra("training", purpose):
        if importlib.util.find_spec("tensorflow") is None:
            raise ModuleNotFoundError(name="tensorflow")


def load_keras(purpose: str) -> None:
    """Call it before importing anything that imports Keras."""
    claim_keras()
    with requiring_extra("training", purpose):
        if _script_start is not None:
            _script_start()
        _import_quietly()


@functools.cache
def _import_quietly() -> None:
    with _silenced_stderr():
        import keras

        if keras.backend.backend() == "tensorflow":
            import tensorflow as tf

            tf.config.list_physical_devices()  # which complains where there is no GPU


def claim_keras() -> None:
    """A fork inherits TensorFlow's locks without its threads, and would wait for ever."""
    global _keras_process
    _keras_process = _keras_process or os.getpid()
    if _keras_process != os.getpid():
        raise UserError(f"Keras cannot run in a process forked after its first use. {EXPORT_IT}")


def start_tensorflow(threads: int | None = None, *, tuned: bool = True) -> None:
    """Imports TensorFlow quietly, and sets up its threads and GPUs, which it allows only once.

    Tuned, each op takes one thread and `threads` ops run at once: these matrices are too small to
    share out well, but the shards of a batch are independent.
    """
    global _started
    check_threads(threads)
    if _started:
        return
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
    _started = True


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
