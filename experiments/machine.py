"""Describes the hardware and software that a figure was measured on."""

import importlib.metadata
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

from spanreader import runtime

_NOTABLE_FEATURES = ("avx2", "avx512f", "avx512_bf16", "amx_tile", "asimd")
_LIBRARIES = {"tensorflow": "TensorFlow", "jax": "JAX", "torch": "PyTorch", "keras": "Keras"}
_NVIDIA_DRIVER = Path("/dev/nvidiactl")


def describe_machine() -> str:
    """The processor, and the versions of Keras and its backend where they are installed."""
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    model = re.search(r"model name\s*: (.*)", text)
    features = [name for name in _NOTABLE_FEATURES if re.search(rf"\b{name}\b", text)]
    cpu = model[1] if model else platform.machine()
    versions = [
        f"{_LIBRARIES[name]} {found.version}"
        for name in (runtime.backend_name(), "keras")
        for found in list(importlib.metadata.distributions(name=name))[:1]
    ]
    cores = f"{runtime.usable_cores()} cores"
    return ", ".join([f"{cpu} ({' '.join(features)})" if features else cpu, cores, *versions])


def gpus_in_use() -> list[str]:
    """Their names. The backend is imported only on a machine that has NVIDIA's driver."""
    if not _NVIDIA_DRIVER.exists():
        return []
    runtime.load_keras("Training")
    return runtime.gpu_names()


def source_commit() -> str | None:
    """The checkout's commit. A copy of the source without git can name it in SPANREADER_COMMIT."""
    checkout = Path(__file__).resolve().parents[1]
    described = ""
    if (checkout / ".git").exists() and shutil.which("git"):
        command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
        described = subprocess.run(command, cwd=checkout, capture_output=True, text=True).stdout
    return described.strip() or os.environ.get("SPANREADER_COMMIT")
