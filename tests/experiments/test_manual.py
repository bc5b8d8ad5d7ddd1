"""The commands with which the pages on results, claims and studies begin."""

import re
import shlex

import pytest

from spanreader import runtime, storage
from spanreader.__main__ import main
from spanreader.preprocessing.examples import read_examples
from tests.helpers import ROOT, SAMPLE


@pytest.fixture
def run_first_block(monkeypatch, capsys, tmp_path):
    """Returns what the page's last command printed, and what the page says that it prints."""
    monkeypatch.setattr(runtime, "as_script", lambda threads: None)  # This process is set up.
    monkeypatch.chdir(tmp_path)

    def run(page, *flags):
        commands, shown = re.search(r"```\n((?:\$ .*\n)+)([^`]*)```", text_of(page)).groups()
        for command in commands.splitlines():
            capsys.readouterr()
            more = flags if "results" not in command else []
            assert main([*shlex.split(command)[2:], *more]) == 0
        return words(capsys.readouterr().out), words(shown)

    return run


def text_of(page):
    return (ROOT / "docs" / page).read_text()


def words(text):
    return [line.split() for line in text.splitlines() if not line.startswith("|--")]


def test_results(run_first_block):
    printed, shown = run_first_block("results.md")
    assert printed == shown


def test_claims(run_first_block, real_data):
    printed, shown = run_first_block("claims.md", f"--data_file={real_data}/squad/dev-v1.1.json")
    assert printed[: len(shown)] == shown


@pytest.mark.slow
def test_a_study_gives_the_rows_that_its_page_shows(run_first_block, tmp_path):
    study = re.search(r"```toml\n([^`]*)```", text_of("study.md"))[1]
    (tmp_path / "mine.toml").write_text(study.replace("steps = 300\nseeds = [0, 1]", "steps = 2"))
    answers = {each.id: each.answers[0] for each in read_examples(SAMPLE / "dev.json")}
    for name in re.findall(r'predictions = "(.*)"', study):
        storage.write_json(tmp_path / name, answers)
    files = [f"--train_file={SAMPLE}/train.json", f"--data_file={SAMPLE}/dev.json"]
    printed, shown = run_first_block("study.md", *files, "--jobs=1")
    assert [row[1] for row in printed] == [row[1] for row in shown]
