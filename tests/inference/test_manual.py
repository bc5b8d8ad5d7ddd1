"""The pages on answering open with something that runs, and prints what they say."""

import doctest
import re
import shlex
import zipfile

from spanreader.inference.saved import SavedReader
from tests.helpers import ROOT
from tests.processes import python


def first_command(page):
    command, output = re.search(r"\$ (.*)\n(.*)\n", (ROOT / "docs" / page).read_text()).groups()
    return shlex.split(command), output


def test_answering():
    command, output = first_command("answering.md")
    assert python(*command[1:]).stdout == f"{output}\n"


def test_formats(tmp_path):
    command, output = first_command("formats.md")
    SavedReader.read(ROOT / "tests/released/format-1/run").write(tmp_path / "reader.npz")
    with zipfile.ZipFile(tmp_path / "reader.npz") as archive:
        assert archive.read(command[3])[: int(command[-1])].decode() == output


def test_python():
    assert doctest.testfile(str(ROOT / "docs/python.md"), module_relative=False) == (0, 3)
