"""`spanreader ask`, and `spanreader benchmark --documents`."""

import io
import json
import re

import pytest

from spanreader.__main__ import main
from spanreader.commands import ask as ask_command
from spanreader.documents.search.confidence import fitted_weights
from spanreader.experiments.benchmark import documents as squad_benchmark
from spanreader.experiments.benchmark.folder_questions import Question, read_questions
from spanreader.preprocessing.examples import read_examples
from tests.document_helpers import ROOT, shipped
from tests.documents.conftest import folder, thesaurus  # noqa: F401
from tests.documents.stand_ins import FERRY

# ruff: noqa: F811


@pytest.fixture
def ask(folder, capsys, monkeypatch):
    def run(*flags):
        monkeypatch.setattr(ask_command, "load_reader", lambda _: shipped())
        return main(["ask", f"--documents={folder}", *flags]), *capsys.readouterr()

    return run


def test_ask_prints_the_answer_its_place_and_its_sentence(ask, folder):
    (folder / "ferry.txt").write_text(f"\n{FERRY} \x1b[2J")
    _, out, _ = ask("--question=Where does the ferry sail from?")
    assert re.sub(r"\d+%", "N%", out) == (
        "Bergen  (N% sure)\n  ferry.txt, line 2\n  | The ferry sails from [Bergen] at noon. [2J\n"
    )
    _, out, _ = ask("--question=Which ferry?", "--min_confidence=1", "--subfolder=ferry.txt")
    assert out == "No answer found.\n  Nearest: ferry.txt, line 2\n"


def test_ask_prints_the_whole_passage_when_no_phrase_is_sure(ask, folder, monkeypatch):
    monkeypatch.setattr("spanreader.documents.search.ranking.PHRASE_ODDS", 1e9)
    (folder / "ferry.txt").write_text(FERRY)
    first, *rest = ask("--question=Where does the ferry sail from?")[1].splitlines()
    assert first.startswith("The answer is in this passage  (")
    assert rest == ["  ferry.txt, line 1", f"  | {FERRY}"]


def test_ask_prompts_and_prints_a_line_of_json_for_each_question(ask, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("How much is the deposit?\nTurandot?\n"))
    first, second = map(
        json.loads, ask("--json", "--top_k=2", "--min_confidence=0")[1].splitlines()
    )
    assert (len(first), first[0]["text"], second) == (2, "1,880 euros", [])


def test_ask_does_not_wait_long_for_vectors_and_says_so(ask, thesaurus, monkeypatch):
    monkeypatch.setattr(ask_command, "_WAIT_SECONDS", 0)
    thesaurus.gate.clear()
    _, out, error = ask("--question=When is the rent due?")
    assert "first working day" in out and "still found only by their words" in error
    thesaurus.gate.set()
    assert "only by their words" not in ask("--question=When is the rent due?", "--wait")[2]


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--documents=missing", "no such folder"),
        ("--documents=", "no such folder"),
        (f"--documents={ROOT / 'inference/shipped.onnx'}", "no document that can be read"),
        ("--question= ", "empty"),
        ("--top_k=0", "at least 1"),
        ("--min_confidence=40", "from 0 to 1"),
        ("--subfolder=garden", "such as 'appliances'"),
        (f"--index={ROOT / 'README.md'}", "Not a directory"),
    ],
)
def test_ask_refuses_in_one_line(ask, flag, cause):
    status, out, error = ask("--question=When?", flag)
    assert (status, out) == (1, "") and cause in error.splitlines()[-1]


QUESTIONS = """question,answer,passage
When is the rent due?,first working day,
Where does the boat leave?,Bergen,ferry sails
Where does the ferry sail from?,Oslo,
Who composed Turandot?,,
"""


def test_the_benchmark_scores_a_folder_and_fits_every_setting(folder, tmp_path, thesaurus, capsys):
    (folder / "ferry.txt").write_text(FERRY)
    (tmp_path / "questions.csv").write_text(QUESTIONS)
    flags = ["--documents", str(folder), f"--data_file={tmp_path / 'questions.csv'}"]
    assert main(["benchmark", *flags]) == 0
    (row,) = [line for line in capsys.readouterr().out.splitlines() if line.startswith("| All")]
    first, _, right, _, refused, shown = (cell.strip() for cell in row.split("|")[2:-1])
    assert (first, right, shown) == ("67% (2 of 3)",) * 3 and refused == "100% (1 of 1)"

    def names(weights):
        return {
            setting: {kind: set(x) for kind, x in two.items()} for setting, two in weights.items()
        }

    assert main(["benchmark", *flags, f"--fit={tmp_path / 'weights.json'}"]) == 0
    assert names(json.loads((tmp_path / "weights.json").read_text())) == names(fitted_weights())


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffQuestion;Answer\r\nWhen?;noon\r\nWho?;\r\n",
        '{"question": "When?", "answer": "noon"}\n{"question": "Who?", "answer": null}',
    ],
)
def test_a_file_of_questions_needs_no_passages(tmp_path, content):
    (tmp_path / "questions").write_bytes(content.encode())
    expected = [Question("When?", ("noon",)), Question("Who?", ())]
    assert read_questions(tmp_path / "questions") == expected


def test_an_answer_is_right_by_whole_words_and_a_passage_needs_its_quote():
    question = Question("When?", ("April 2020", "-s"), quote="was elected")
    phrases = ["in april, 2020", "April 2019", "the -s flag", "seconds"]
    assert list(map(question.accepts_phrase, phrases)) == [True, False, True, False]
    assert question.accepts_passage("He was\nelected in April 2020.")
    assert not question.accepts_passage("He left in April 2020.")


def test_the_two_sets_on_manuals_are_half_reworded_and_share_no_question():
    fit, test = (
        read_questions(ROOT / f"experiments/benchmark/manuals/{name}.jsonl")
        for name in ("fit", "test")
    )
    assert not {x.text for x in fit} & {x.text for x in test}
    for questions in (fit, test):
        groups = [x.group.removeprefix("everyday, ") for x in questions if x.answers]
        assert (
            len(questions) > len(groups) and 0.48 < groups.count("other words") / len(groups) < 0.52
        )


def test_the_benchmark_on_articles_gives_its_figures(folder, tmp_path, thesaurus):
    examples = read_examples(ROOT / "sample/dev.json")
    documents = squad_benchmark.open_articles(shipped(), examples, tmp_path)
    ((_, f1),) = squad_benchmark.accuracy_rows(documents, examples[:6])
    assert float(f1.split()[0]) > 25
    figures = dict(squad_benchmark.speed_rows(documents, examples, examples[:2], peer=None))
    assert figures["Reopening"].endswith(", 0 documents read")
    assert "at ten times the passages" in figures["A warm question"]
