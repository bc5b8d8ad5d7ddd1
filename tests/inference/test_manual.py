"""The command with which the page on stored formats begins."""

import re
import shlex
import zipfile

from spanreader.inference.saved import SavedReader
from tests.helpers import ROOT


def test_formats(tmp_path):
    line, output = re.search(r"\$ (.*)\n(.*)\n", (ROOT / "docs/formats.md").read_text()).groups()
    command = shlex.split(line)
    SavedReader.read(ROOT / "tests/released/format-1/run").write(tmp_path / "reader.npz")
    with zipfile.ZipFile(tmp_path / "reader.npz") as archive:
        assert archive.read(command[3])[: int(command[-1])].decode() == output
