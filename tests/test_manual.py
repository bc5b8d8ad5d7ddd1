"""Runs the README's commands and Python, and those on the first screen of each page.

The sample stands in for what would be downloaded, and long runs are cut short.
"""

import csv
import doctest
import functools
import os
import re
import shlex
import shutil
import subprocess
from multiprocessing import forkserver

import pytest

from spanreader.preprocessing import downloads
from spanreader.preprocessing.examples import read_examples
from tests.helpers import ROOT, SAMPLE
from tests.processes import Started, python, succeed

FIRST_SCREEN = 50  # lines
# These pages begin with something that needs more than the sample, and has a test of its own.
ELSEWHERE = {
    "claims.md": "experiments/test_manual.py",
    "results.md": "experiments/test_manual.py",
    "study.md": "experiments/test_manual.py",
    "formats.md": "inference/test_manual.py",
    "extending.md": "models/test_parts.py",
}
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
COMMAND = re.compile(r"^(?:\$ )?((?:python|spanreader|pip|make) .*)\n", re.M)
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
            examples = read_examples(SAMPLE / "dev.json")
            return [[x.question for x in examples if x.passage in text] for text in passages]

    use_the_sample(folder)
    writer.QuestionWriter = lambda name, int8: Writer()
    writing.reader_digest = writing.teacher_digest = str
    writing.load_teacher = lambda name, int8: writing.Reader.load()


def use_short_runs(folder):
    """Each entry of the project's study gets one step, a tiny network and the sample's vectors."""
    from spanreader.experiments.study import declared, job

    def read_entries(file, real=declared.read_entries):
        entries = real(file)
        for entry in (x for x in entries.values() if "settings" in x):
            entry.pop("epochs", None)
            entry.pop("labels", None)
            if entry.get("init_from") not in entries:  # Stored weights are for the real network.
                entry.pop("init_from", None)
            entry.update(steps=1, evaluations=1, preset="no_attention", settings={"hidden_size": 4})
        return entries

    use_the_sample(folder)
    declared.read_entries = read_entries
    job.built_vectors = lambda glove, *_, **__: glove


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
    """The words of each command, with what the page shows below it."""
    _, *parts = COMMAND.split(block.replace("\\\n", ""))
    for line, below in zip(parts[::2], parts[1::2], strict=True):
        assert block.startswith("$ ") or not below.strip(), f"No test runs {below}"
        yield shlex.split(line, comments=True), below


def run(program, *arguments, folder):
    if program == "pip":  # This environment has every extra that a first screen installs.
        offline = ["--dry-run", "--no-index", "--no-build-isolation"]
        done = python("-m", "pip", *arguments, *offline, cwd=checkout_in(folder))
        assert "does not provide" not in done.stderr
        return ""
    if program == "make":  # CI itself runs these targets, and test_examples.py runs the demo.
        subprocess.run(["make", "--dry-run", *arguments], cwd=ROOT, check=True, capture_output=True)
        return ""
    name, *flags = arguments
    return run_ours(name.removesuffix(".py"), flags, folder)


def checkout_in(folder):
    """pip writes into the folder that it builds."""
    left_out = shutil.ignore_patterns(".*", "build", "runs", "results", "tests", "*.onnx")
    return shutil.copytree(ROOT, folder / "checkout", ignore=left_out, dirs_exist_ok=True)


def run_ours(name, flags, folder):
    if not any(flag.startswith("--init_from") for flag in flags) and name == "train":
        flags.append("--hidden_size=4")
    flags += SHORTER.get(name, "").split()
    if "--backend=jax" in flags:  # A forked process has TensorFlow already.
        files = ["--train_file=sample/train.json", "--glove=sample/vectors.txt"]
        if name == "benchmark":  # Compiling BiDAF for each contender would take minutes.
            flags = ["no_attention", *flags[1:], *files]
        arguments = ["-m", "spanreader", name, *flags]
        return python(*arguments, environment={"PYTHONPATH": str(ROOT)}, cwd=folder).stderr
    stand_ins = {"write-questions": use_stand_in_models, "reproduce": use_short_runs}
    prepare = functools.partial(stand_ins.get(name, use_the_sample), folder)
    if name == "serve":
        server = Started(name, *flags, "--port=0", prepare=prepare)
        server.wait_until(lambda: "Serving on http://127.0.0.1:" in server.stdout)
        server.process.kill()
        return ""
    done = succeed(name, *flags, prepare=prepare)
    return done.stderr if name == "train" else done.stdout


def without_confidence(text):
    """It depends on whether the models of search by meaning are at hand."""
    return re.sub(r"\d+% sure", "sure", text)


def first_screen(page):
    return list(blocks(page.read_text(), 10**6 if page == PAGES[0] else FIRST_SCREEN))


def has_something_to_run(page):
    return any(kind == "python" or COMMAND.search(block) for kind, block in first_screen(page))


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [x for x in PAGES if x.name not in ELSEWHERE and has_something_to_run(x)],
    ids=lambda page: page.stem,
)
def test_a_pages_commands_run_and_print_what_it_shows(page, folder, trained, monkeypatch, capsys):
    if page != PAGES[0]:  # The README trains the run that it scores.
        for name in ("sos", "bidaf", "a", "b", "c"):
            shutil.copytree(trained, folder / "runs" / name)
    use_the_sample(folder, monkeypatch.setattr)
    forkserver.ensure_running()  # It finds the tests by the folder in which it starts.
    monkeypatch.chdir(folder)
    monkeypatch.setenv("MPLBACKEND", "agg")
    printed = ""
    for language, block in first_screen(page):
        if language == "python" and ">>>" in block:
            examples = doctest.DocTestParser().get_doctest(block, {}, page.name, None, 0)
            assert doctest.DocTestRunner().run(examples).failed == 0, capsys.readouterr().out
        elif language == "python":
            exec("import spanreader\n" + block.replace("max_minutes=10", "max_steps=1"), {})
            printed = capsys.readouterr().out
        elif page.stem == "document-formats":
            assert printed == block
        for words, shown in commands(block):
            output = without_confidence(run(*words, folder=folder))
            wanted = without_confidence(shown) or "..."
            assert doctest.OutputChecker().check_output(wanted, output, doctest.ELLIPSIS), output


@pytest.mark.slow
@pytest.mark.parametrize("line", re.findall(r"\| (spanreader .*?) \|", PAGES[0].read_text()))
def test_a_command_of_the_readmes_table_trains_and_records_its_row(line, folder):
    words = shlex.split(line)
    assert f"{words[2]}: dev F1 " in run(*words, folder=folder)
    assert (folder / "again" / words[2] / "run.json").is_file()


def test_the_other_pages_have_their_tests():
    for page, test in ELSEWHERE.items():
        assert page in (ROOT / "tests" / test).read_text()
