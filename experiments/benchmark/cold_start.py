"""A new process's way to its first answer, beside that of importing TensorFlow."""

import subprocess
import sys
from pathlib import Path
from statistics import median

from spanreader.experiments.benchmark.report import spread
from spanreader.experiments.study.table_formats import Table

_PREDICT = [
    "-m",
    "spanreader",
    "predict",
    "--question=Where from?",
    "--context=It sails from Oslo.",
]
_IMPORT = "import tensorflow, keras"

# From a small process in between, because a child's peak memory starts at its parent's.
_TIMER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], check=True, capture_output=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - started, peak * (1 if sys.platform == "darwin" else 1024))
"""


def cold_start_table(reader: Path, rounds: int) -> Table:
    """The commands take turns, after one unmeasured turn that fills the caches."""
    commands = {"Ours": [*_PREDICT, f"--run_dir={reader}"], _IMPORT: ["-c", _IMPORT]}
    turns = [{name: _timed(x) for name, x in commands.items()} for _ in range(1 + rounds)][1:]
    importing = median(turn[_IMPORT][0] for turn in turns)
    rows = [["From a cold start", "Seconds", "Of the import", "Peak MB"]]
    for name in commands:
        seconds, peaks = map(list, zip(*(turn[name] for turn in turns), strict=True))
        share = f"{median(seconds) / importing:.2f}"
        rows.append([name, spread(seconds, decimals=2), share, f"{max(peaks) / 1e6:.0f}"])
    return rows


def _timed(arguments: list[str]) -> list[float]:
    output = subprocess.check_output([sys.executable, "-c", _TIMER, *arguments])
    return list(map(float, output.split()))
