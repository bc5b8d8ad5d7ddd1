"""Describes the hardware and software that a figure was measured on."""

import importlib.metadata
import platform
import re
from pathlib import Path

from spanreader.runtime import usable_cores

_NOTABLE_FEATURES = ("avx2", "avx512f", "avx512_bf16", "amx_tile", "asimd")


def describe_machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    model = re.search(r"model name\s*: (.*)", text)
    features = [name for name in _NOTABLE_FEATURES if re.search(rf"\b{name}\b", text)]
    versions = [f"{name} {importlib.metadata.version(name)}" for name in ("TensorFlow", "Keras")]
    cpu = model[1] if model else platform.machine()
    cores = f"{usable_cores()} cores"
    return ", ".join([f"{cpu} ({' '.join(features)})" if features else cpu, cores, *versions])
