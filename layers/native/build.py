"""Compiles the kernels against the installed TensorFlow, once for each source, version and CPU."""

import hashlib
import logging
import os
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import tensorflow as tf

from spanreader import storage

log = logging.getLogger(__name__)

_SOURCES = Path(__file__).parent
_FLAGS = ["-std=c++17", "-O2", "-ffp-contract=fast", "-fno-strict-aliasing"]
_THIS_CPU = "-march=native"
_LIST_MACROS = ["-dM", "-E", "-x", "c++", os.devnull]


def load_library() -> Any | None:
    """The compiled ops, or None after one line that says why there are none."""
    compiler = shlex.split(os.environ.get("CXX") or "c++")
    try:
        compiler += _flags(compiler)
        path = _cached_path(compiler)
        if _is_whole(path):
            return tf.load_op_library(str(path))
        with tempfile.TemporaryDirectory() as scratch:
            built = Path(scratch) / path.name
            _compile(compiler, built)
            _keep(built, path)
            return tf.load_op_library(str(built))
    except FileNotFoundError:
        reason = f"no C++ compiler ({compiler[0]}) was found"
    except subprocess.CalledProcessError as error:
        lines = error.stderr.splitlines() or [f"exit status {error.returncode}"]
        reason = f"the build failed ({next((x for x in lines if 'error' in x), lines[-1])})"
    except (OSError, tf.errors.OpError) as error:
        reason = f"they could not be loaded ({str(error).splitlines()[0]})"
    log.warning("Using stock Keras, which is slower than the native kernels: %s.", reason)
    return None


def _flags(compiler: list[str]) -> list[str]:
    # Older Apple clang has no -march=native on ARM.
    probe = subprocess.run([*compiler, _THIS_CPU, *_LIST_MACROS], capture_output=True)
    this_cpu = [_THIS_CPU] if probe.returncode == 0 else []
    return _FLAGS + this_cpu + shlex.split(os.environ.get("SPANREADER_CXXFLAGS", ""))


def _cached_path(compiler: list[str]) -> Path:
    return storage.cache_folder() / "native" / f"kernels-{_fingerprint(compiler)}.so"


def _fingerprint(compiler: list[str]) -> str:
    # The predefined macros name the compiler and every instruction set that this CPU enables.
    macros = _run([*compiler, *_LIST_MACROS]).splitlines()
    sources = sorted([*_SOURCES.glob("*.h"), *_SOURCES.glob("*.cc")])
    digests = [storage.file_digest(source) for source in sources]
    return storage.digest([compiler, sorted(macros), digests, tf.__version__])[:16]


def _compile(compiler: list[str], output: Path) -> None:
    log.info("Compiling the native CPU kernels. This happens once, and takes under a minute.")
    source = ["-isystem", tf.sysconfig.get_include(), str(_SOURCES / "ops.cc")]
    _run(
        [*compiler, "-shared", "-fPIC", *source, *tf.sysconfig.get_link_flags(), "-o", str(output)]
    )


def _run(command: list[str]) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def _keep(built: Path, path: Path) -> None:
    content = built.read_bytes()
    try:
        with storage.replacing(path) as partial:
            partial.write_bytes(content + _checksum(content))
    except OSError as error:
        log.warning("Cannot cache the kernels in %s: %s.", path.parent, error.strerror)


def _is_whole(path: Path) -> bool:
    """Loading a truncated library kills the process, so each ends with its own checksum."""
    try:
        stored = path.read_bytes()
    except OSError:
        return False
    return stored[-32:] == _checksum(stored[:-32])


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()
