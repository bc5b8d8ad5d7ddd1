"""Runs the README's commands and Python, and those on the first screen of each page.

The sample stands in for what would be downloaded, and long runs are cut short. The pages that are
not named here have tests beside their subjects.
"""

import csv
import doctest
import functools
import os
import re
import shlex
import shutil
from multiprocessing import forkserver

import pytest

from spanreader.preprocessing import downloads
from spanreader.preprocessing.examples import read_examples
from tests.helpers import ROOT, SAMPLE
from tests.processes import python, succeed

FIRST_SCREEN = 50  # lines
PAGES = "training scaling scoring answering documents document-formats python distilling speed"
SHORTER = {
    "train": "--max_steps=2 --evaluations=1",
    "benchmark": "--rounds=1 --batches=1 --settings=hidden_size=4,batch_size=4,iterations=1",
}


def use_the_sample(folder, assign=setattr):
    files = {"train": "train.json", "dev": "dev.json", "glove": "vectors.txt"}
    assign(downloads, "OFFICIAL", files)
    assign(downloads, "fetch", lambda name, cache: SAMPLE / name)
    if assign is setattr:
        os.chdir(folder)


def use_stand_in_models(folder):
    from spanreader.training.questions import writer, writing

    class Writer:
        def write(self, passages, count, seed):
            return [[f"What is {word}?" for word in x.split()[-count:]] for x in passages]

    use_the_sample(folder)
    writer.QuestionWriter = lambda name: Writer()
    writing.reader_digest = writing.teacher_digest = str
    writing.load_teacher = lambda name: writing.Reader.load()


@pytest.fixture
def folder(tmp_path, trained):
    """It has the files that the pages speak of."""
    (tmp_path / "sample").symlink_to(SAMPLE)
    (tmp_path / "notes.txt").write_text("Ada built the mill.")
    shutil.copy(SAMPLE / "dev.json", tmp_path / "dev-v1.1.json")
    examples = read_examples(SAMPLE / "dev.json")
    rows = [("question", "context", "answer")]
    rows += [(x.question, x.passage, x.answers[0]) for x in examples]
    for name in ("mine.csv", "questions.csv"):
        with open(tmp_path / name, "w", newline="") as file:
            csv.writer(file).writerows(rows)
    (tmp_path / "manuals").mkdir()
    for number, passage in enumerate({x.passage for x in examples}):
        (tmp_path / "manuals" / f"{number}.txt").write_text(passage)
    return tmp_path


def blocks(text, most_lines):
    for found in re.finditer(r"^```(\w*)\n(.*?)^```", text, re.S | re.M):
        if text.count("\n", 0, found.start()) < most_lines:
            yield found[1], found[2]


def commands(block):
    """Each command of ours, with what the page shows below it."""
    line = r"^(?:\$ )?(?:python (\w+)\.py|spanreader ([\w-]+)) (.*)\n"
    shown = r"((?:[^$].*\n)*)" if block.startswith("$ ") else "()"
    for script, name, flags, output in re.findall(line + shown, block.replace("\\\n", ""), re.M):
        yield script or name, shlex.split(flags, comments=True), output


def run(name, flags, folder):
    if not any(flag.startswith("--init_from") for flag in flags) and name == "train":
        flags.append("--hidden_size=4")
    flags += SHORTER.get(name, "").split()
    if "--backend=jax" in flags and name == "train":  # A forked process has TensorFlow already.
        done = python(ROOT / "train.py", *flags, cwd=folder)
    else:
        prepare = use_stand_in_models if name == "write-questions" else use_the_sample
        done = succeed(name, *flags, prepare=functools.partial(prepare, folder))
    return done.stdout if name in ("predict", "ask") else done.stderr


def without_confidence(text):
    """It depends on whether the models of search by meaning are at hand."""
    return re.sub(r"\d+% sure", "sure", text)


@pytest.mark.slow
@pytest.mark.parametrize("page", ["../README", *PAGES.split()])
def test_a_pages_commands_run_and_print_what_it_shows(page, folder, trained, monkeypatch, capsys):
    if page != "../README":  # The README trains the run that it scores.
        for name in ("sos", "bidaf", "a", "b", "c"):
            shutil.copytree(trained, folder / "runs" / name)
    use_the_sample(folder, monkeypatch.setattr)
    forkserver.ensure_running()  # It finds the tests by the folder in which it starts.
    monkeypatch.chdir(folder)
    monkeypatch.setenv("MPLBACKEND", "agg")
    text, printed, count = (ROOT / "docs" / f"{page}.md").read_text(), "", 0
    for language, block in blocks(text, 10**6 if page == "../README" else FIRST_SCREEN):
        if language == "python" and ">>>" not in block:
            exec("import spanreader\n" + block.replace("max_minutes=10", "max_steps=1"), {})
            printed, count = capsys.readouterr().out, count + 1
        elif page == "document-formats":
            assert printed == block
        for name, flags, shown in commands(block):
            if name == "benchmark" and count:  # The next command of its page is for a GPU.
                continue
            output, count = without_confidence(run(name, flags, folder)), count + 1
            wanted = without_confidence(shown) or "..."
            assert doctest.OutputChecker().check_output(wanted, output, doctest.ELLIPSIS), output
    assert count
