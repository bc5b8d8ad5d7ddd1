"""Checks the install of `make answering`. Run it with that environment's Python."""

import importlib.util
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
QUESTION = ["--question=Where does it sail from?", "--context=The ferry sails from Bergen."]
FILES = [f"--train_file={ROOT / 'sample/train.json'}", "--glove=absent.100d.txt"]
DEV = f"--data_file={ROOT / 'sample/dev.json'}"


def spanreader(*arguments):
    command = [Path(sys.executable).with_name("spanreader"), *arguments]
    return subprocess.run(command, capture_output=True, text=True, cwd=folder)


assert not importlib.util.find_spec("tensorflow")
megabytes = sum(file.lstat().st_size for file in Path(sys.prefix).rglob("*")) / 1e6
megabytes += (ROOT / "inference/shipped.onnx").stat().st_size / 1e6
assert megabytes < 300, megabytes

with tempfile.TemporaryDirectory() as folder:
    answered = spanreader("predict", *QUESTION, "--explain=why.html")
    assert (answered.stdout, answered.stderr) == ("Bergen\n", ""), answered
    assert "Bergen" in Path(folder, "why.html").read_text()
    assert '"f1"' in spanreader("evaluate", DEV).stdout

    for command in (
        ["train", *FILES],
        ["predict", *QUESTION, f"--run_dir={ROOT / 'tests/released/format-1/run'}"],
        ["export", "--run_dir=shipped", "--output=reader.onnx"],
        ["reproduce", "sos", "--results_dir=records", *FILES, DEV],
        ["benchmark", *FILES],
    ):
        refused = spanreader(*command)
        assert refused.returncode == 1 and refused.stderr.count("\n") == 1, refused
        assert "pip install -r requirements" in refused.stderr, refused

print(f"The answering-only install works, and takes {megabytes:.0f} MB.")
