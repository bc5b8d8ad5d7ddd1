"""Starts Keras on a backend. A command tunes its whole process for that; the library does not."""

import contextlib
import ctypes
import functools
import gc
import importlib.util
import logging
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from spanreader import storage
from spanreader.errors import UserError, option
from spanreader.extras import requiring_extra

log = logging.getLogger(__name__)

BACKENDS = ("tensorflow", "jax", "torch")

_NVIDIA_DRIVER = Path("/dev/nvidiactl")
_GPU_PACKAGES = {"tensorflow": "tensorflow[and-cuda]", "jax": "jax[cuda13]", "torch": "torch"}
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
    _script_start = functools.partial(start_keras, threads)


def backend_name() -> str:
    """The backend that Keras runs on, or will: KERAS_BACKEND, or else the first one installed."""
    if "keras" in sys.modules:
        return str(sys.modules["keras"].backend.backend())
    installed = (name for name in BACKENDS if importlib.util.find_spec(name))
    return os.environ.get("KERAS_BACKEND") or next(installed, BACKENDS[0])


def choose_backend(name: str | None) -> None:
    """None leaves the choice to `backend_name`."""
    chosen = backend_name() if name is None else name
    if chosen not in BACKENDS:
        setting = "KERAS_BACKEND" if name is None else option("backend")
        raise UserError(f"{setting} must be one of {', '.join(BACKENDS)}, not {chosen!r}.")
    if "keras" in sys.modules and chosen != backend_name():
        raise UserError(
            f"Keras already runs on {backend_name()} in this process. Start a new one for {chosen}."
        )
    os.environ["KERAS_BACKEND"] = chosen


def require_backend(purpose: str) -> None:
    """Fails before any work, without the wait for the backend's import."""
    choose_backend(None)
    backend = backend_name()
    with requiring_extra(backend, purpose):
        if importlib.util.find_spec(backend) is None:
            raise ModuleNotFoundError(name=backend)


def load_keras(purpose: str) -> None:
    """Call it before importing anything that imports Keras."""
    claim_keras()
    require_backend(purpose)
    with requiring_extra("training", purpose):
        if _script_start is not None:
            _script_start()
        _import_quietly()


@functools.cache
def _import_quietly() -> None:
    # Each backend would otherwise take most of the GPU's memory at once.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    with _silenced_stderr():
        import keras

        gpu_names()  # TensorFlow complains here when there is no GPU.
    if keras.backend.backend() == "jax":
        import jax

        if jax.config.jax_compilation_cache_dir is None:  # type: ignore[attr-defined]
            jax.config.update("jax_compilation_cache_dir", str(storage.cache_folder() / "jax"))


def gpu_names() -> list[str]:
    """The GPUs that the backend can use. It imports the backend."""
    backend = importlib.import_module(backend_name())
    if backend_name() == "jax":
        return [device.device_kind for device in backend.devices() if device.platform == "gpu"]
    if backend_name() == "torch":
        return [backend.cuda.get_device_name(n) for n in range(backend.cuda.device_count())]
    details = backend.config.experimental.get_device_details
    return [details(x).get("device_name", "GPU") for x in backend.config.get_visible_devices("GPU")]


def warn_of_unused_gpu() -> None:
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if _NVIDIA_DRIVER.exists() and not hidden and not gpu_names():
        log.warning(
            "This machine has an NVIDIA GPU, but %s did not find its CUDA libraries, so it trains "
            "on the CPU. Install them with: pip install --upgrade '%s'",
            backend_name(),
            _GPU_PACKAGES[backend_name()],
        )


def claim_keras() -> None:
    """A fork inherits TensorFlow's locks without its threads, and would wait for ever."""
    global _keras_process
    _keras_process = _keras_process or os.getpid()
    if _keras_process != os.getpid():
        raise UserError(f"Keras cannot run in a process forked after its first use. {EXPORT_IT}")


def start_keras(threads: int | None = None, *, tuned: bool = True) -> None:
    """Imports the backend quietly, and sets up its threads, which it allows only once."""
    global _started
    check_threads(threads)
    if _started:
        return
    require_backend("This command")
    gc.set_threshold(100_000)  # Importing, reading data and tracing make many objects, few cycles.
    if tuned:
        _keep_freed_memory()
    if backend_name() == "tensorflow":
        _start_tensorflow(threads, tuned)
    elif threads and backend_name() == "torch":
        importlib.import_module("torch").set_num_threads(threads)
    elif threads:
        os.environ["NPROC"] = str(threads)  # XLA sizes its pool of threads by this.
    _import_quietly()
    _started = True


def _start_tensorflow(threads: int | None, tuned: bool) -> None:
    """When tuned, each op takes one thread, and `threads` ops run at once.

    These matrices are too small to share out well, but the shards of a batch are independent.
    """
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    if tuned:
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    with _silenced_stderr():
        import tensorflow as tf

        tf.get_logger().setLevel("ERROR")
        if tuned:
            tf.config.threading.set_intra_op_parallelism_threads(1)
            tf.config.threading.set_inter_op_parallelism_threads(threads or usable_cores())


def machine_strategy() -> Any:
    """Several workers if `TF_CONFIG` names them, several GPUs if there are, and otherwise None."""
    if backend_name() != "tensorflow":
        return None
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
