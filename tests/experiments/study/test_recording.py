"""What a record holds, and what happens when it is damaged."""

import gzip
import shutil

import pytest

from spanreader import Reader, UserError, compare_systems, evaluate_reader, storage, study_results
from spanreader.experiments.study import job, recording
from spanreader.experiments.study.recording import score_answers
from spanreader.inference.network import load_network
from spanreader.preprocessing.examples import Example, read_examples
from spanreader.training.run_folder import RunFolder
from tests.helpers import ROOT

RELEASED = ROOT / "tests/released"


def test_intervals_resample_passages_not_questions():
    examples = [Example("", "Who?", f"passage {n // 50}", answers=("oak",)) for n in range(5000)]
    by_passage = score_answers(examples, ["oak" * (n // 50 % 2) for n in range(5000)])
    assert by_passage["f1"] == 50
    assert by_passage["f1_interval"] == pytest.approx([50 - 9.8, 50 + 9.8], abs=1.1)
    within = score_answers(examples, ["oak" * (n % 2) for n in range(5000)])
    assert within["f1_interval"] == [50, 50]


def test_breakdowns():
    examples = [
        Example("", "To whom, and why?", "", answers=("oak", "elm")),
        Example("", "Name it.", "", answers=("b c d e f g",)),
    ]
    found = score_answers(examples, ["elm", "b c"])
    assert found["first_reference"]["f1"] == 25
    assert {k: v["f1"] for k, v in found["by_question_word"].items()} == {"who": 100, "other": 50}
    assert {k: v["f1"] for k, v in found["by_answer_length"].items()} == {"1": 100, "6-9": 50}


def test_a_members_weight_halves_with_each_two_points_of_validation_f1():
    members = [{"scores": {"validation": {"search": {"f1": f1}}}} for f1 in (70, 74, 72)]
    assert recording.member_weights(members) == [0.25, 1, 0.5]


def test_a_resumed_record_keeps_its_first_commit_and_its_most_cores(tmp_path, monkeypatch):
    run, commits = RunFolder(tmp_path), iter("abc")
    monkeypatch.setattr(job, "source_commit", lambda: next(commits))
    run.settings_file.touch()
    noted = [job.note_origin(run, cores, {}, {}) for cores in (2, 4, 1)]
    assert [(x["commit"], x["cores"]) for x in noted] == [("a", 2), ("a", 4), ("a", 4)]


def test_a_copy_without_git_takes_its_commit_from_the_environment(monkeypatch):
    monkeypatch.setenv("SPANREADER_COMMIT", "abc123")
    monkeypatch.setenv("PATH", "")
    assert job.source_commit() == "abc123"


@pytest.mark.parametrize("version", [1, 2])
def test_released_records_are_current_and_can_be_compared(version):
    folder = RELEASED / f"format-{version}-records"
    results = study_results(experiments=folder / "study.toml")
    assert [row[0] for row in results.table()[1:]] == ["first", "second", "both"]
    comparison = compare_systems(
        results.seeds["first"], results.seeds["both"], RELEASED / "format-1/train.json"
    )
    difference = results.table()[3][results.table()[0].index("F1 difference")]
    assert difference == f"{comparison['f1_difference']:+z.1f} against first"


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("dev_spans.json.gz", b""),
        ("dev_spans.json.gz", b"[[0, 1]]"),
        ("dev_spans.json.gz", gzip.compress(b"[[0, 1]]", mtime=0)[:-9]),
        ("dev_spans.json.gz", gzip.compress(b"7", mtime=0)),
        ("run.json", b'{"format": "spanreader record", "version": 1}'),
    ],
)
def test_a_damaged_record_is_named(tmp_path, file, content):
    record = shutil.copytree(RELEASED / "format-1-records/results/study/first", tmp_path / "first")
    (record / file).write_bytes(content)
    with pytest.raises(UserError, match=f"{file} is damaged"):
        compare_systems(record, record, RELEASED / "format-1/train.json")


def test_a_record_abstains_where_evaluate_does(tmp_path):
    passage = "The ferry was built in 1987. It sails from Bergen at noon."
    rows = [("When was the ferry built?", ["1987"]), ("Which enzyme digests starch?", [])]
    questions = [
        {"id": question, "question": question, "is_impossible": not answers}
        | {"answers": [{"text": x, "answer_start": passage.index(x)} for x in answers]}
        for question, answers in rows
    ]
    article = {"title": "Ferry", "paragraphs": [{"context": passage, "qas": questions}]}
    storage.write_json(file := tmp_path / "dev.json", {"data": [article]})
    scores, _ = recording.score_part(load_network("shipped"), read_examples(file), ["search"], True)
    assert scores["search"]["f1"] == evaluate_reader(Reader.load(), file)["f1"] == 100
