"""The index, the ranking, `Collection` and `spanreader ask`."""

import io
import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import asdict

import pytest

from spanreader import Answer, Collection, UserError, answer_from_hits
from spanreader.commands import ask as ask_command
from spanreader.documents.formats import reading as formats
from spanreader.documents.passages import Passage
from spanreader.documents.search import index
from spanreader.documents.search.ranking import Candidate, Weights, rank
from spanreader.experiments.benchmark.documents import likeliest_weights, measure_documents
from spanreader.preprocessing.examples import read_examples
from tests.document_helpers import DOCUMENTS, ROOT, Judging, shipped

FERRY = "The ferry sails from Bergen at noon."


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SPANREADER_CACHE", str(tmp_path / "cache"))
    return shutil.copytree(DOCUMENTS, tmp_path / "notes")


def opened(folder, **options):
    return Collection(folder, **{"reader": shipped()} | options)


def sources(documents, question):
    return {hit.passage.source for hit in documents.hits(question, 50)}


@pytest.mark.parametrize(
    ("question", "words", "source", "heading"),
    [
        ("when is the rent due", "first working day", "lease.md", "Lease > Rent"),
        ("When is glass collected?", "Friday", "building.html", "The building > Waste collection"),
        ("Where is the main stopcock?", "under the kitchen\nsink", "appliances/boiler.txt", None),
    ],
)
def test_the_sample_answers_with_its_source(folder, question, words, source, heading):
    (answer,) = opened(folder).ask(question)
    assert words in answer.text and (answer.source, answer.heading) == (source, heading)
    assert answer.passage[answer.start - answer.offset : answer.end - answer.offset] == answer.text
    assert json.loads(answer.to_json()) == asdict(answer)


def test_offsets_slice_a_plain_text_file(folder):
    answers = opened(folder / "appliances/boiler.txt").ask("Where is the stopcock?", 5)
    text = (folder / "appliances/boiler.txt").read_text()
    assert len(answers) > 1 and answers[0].offset > 0
    assert all(text[answer.start : answer.end] == answer.text for answer in answers)


@pytest.mark.parametrize(
    "question", ["Who composed Turandot?", "What is the", '" OR * (', "\udcff"]
)
def test_no_shared_word_gives_no_answer(folder, question):
    assert opened(folder).ask(question) == []


def test_search_ignores_case_accents_and_endings(folder):
    (folder / "a.txt").write_text("Les re\u0301sume\u0301s.")
    assert sources(opened(folder), "RÉSUMÉ") == sources(opened(folder), "resume") == {"a.txt"}


def test_a_columns_header_is_never_the_answer(folder):
    (folder / "a.md").write_text("| Plan | Storage |\n|-|-|\n| Team | 2 TB |")
    found = [x.text for x in opened(folder).ask("How much storage does the team plan have?", 9)]
    assert "2 TB" in found[0] and not {"Plan", "Storage"} & set(found)


def test_min_confidence_needs_a_reader_that_has_it(folder):
    documents = opened(folder, reader=Judging(True))
    every = documents.ask("How much is the deposit?", 9)
    sure = documents.ask("How much is the deposit?", 9, min_confidence=0.2)
    assert [] != sure == [answer for answer in every if answer.confidence >= 0.2] != every
    documents = opened(folder, reader=Judging(False))
    assert documents.ask("How much is the deposit?")[0].confidence is None
    with pytest.raises(UserError, match="confidence"):
        documents.ask("Who composed Turandot?", min_confidence=0.2)


def test_the_index_follows_the_folder_and_reads_nothing_twice(folder, monkeypatch):
    assert opened(folder).files_read == 4
    (folder / "appliances/ferry.txt").write_text(FERRY)
    (folder / "building.html").unlink()
    lease, before = folder / "lease.md", (folder / "lease.md").stat()
    lease.write_text(lease.read_text().replace("Cats", "Owls"))
    os.utime(lease, ns=(before.st_atime_ns, before.st_mtime_ns))  # as `cp -p` would leave it

    documents = opened(folder)
    assert documents.files_read == 2
    assert sources(documents, "ferry, owl") == {"appliances/ferry.txt", "lease.md"}
    assert sources(documents, "cat, laundry") == set()
    monkeypatch.delattr(formats, "read_document")
    assert opened(folder).files == documents.files


def test_what_is_left_out_is_named_on_every_opening(folder, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr("spanreader.documents.collection.log.handlers", [caplog.handler])
    (tmp_path / "outside.txt").write_text(FERRY)
    (folder / "out.txt").symlink_to(tmp_path / "outside.txt")
    (folder / "appliances/loop").symlink_to(folder)
    (folder / "broken.pdf").write_text("cut short")
    (folder / ".hidden.txt").write_text(FERRY)
    os.mkfifo(folder / "pipe.txt")
    for _ in range(2):
        caplog.clear()
        documents = opened(folder, index=folder / "index")
        skipped = [file.source for file in documents.files if file.problem]
        assert skipped == ["appliances/loop", "broken.pdf", "out.txt", "pipe.txt"]
        assert all(name in caplog.text for name in skipped)
        assert sources(documents, FERRY) == set()


def test_an_index_that_is_damaged_or_of_another_format_is_rebuilt(folder, tmp_path, monkeypatch):
    opened(folder, index=tmp_path / "index")
    (tmp_path / "index" / index.FORMAT / "meta.json").write_text("{")
    assert opened(folder, index=tmp_path / "index").files_read == 4
    monkeypatch.setattr(index, "FORMAT", "spanreader-index-0")
    assert opened(folder, index=tmp_path / "index").files_read == 4


STALLS_AT_THE_THIRD_FILE = """
import sys, time
from spanreader import Collection
from spanreader.documents.formats import reading as formats
from spanreader.documents.search import index

def read(path, real=formats.read_document):
    if path.name == "building.html":
        print(flush=True)
        time.sleep(600)
    return real(path)

formats.read_document, index._COMMIT_SECONDS = read, 0
Collection(sys.argv[1], reader=object())
"""


def test_the_index_is_read_while_it_is_written_and_survives_a_kill(folder):
    arguments = [sys.executable, "-c", STALLS_AT_THE_THIRD_FILE, folder]
    with subprocess.Popen(arguments, cwd=ROOT, stdout=subprocess.PIPE) as writer:
        try:
            assert writer.stdout.readline()
            documents = opened(folder)
            assert sources(documents, "boiler, rent") == {"appliances/boiler.txt"}
        finally:
            writer.send_signal(signal.SIGKILL)
    documents.update()
    assert documents.files_read == 2
    assert sources(documents, "boiler, rent") == {"appliances/boiler.txt", "lease.md"}


def candidate(text, source, search, logit):
    answer = Answer(text, 0, len(text), score=0.5, logit=logit)
    return Candidate(answer, Passage(text, source), search)


def test_equal_answers_add_up_and_show_their_best_place():
    ln2 = 0.6931471805599453
    candidates = [
        candidate("Oslo", "a", search=1, logit=0),  # 4
        candidate("the Bergen", "b", search=0.5, logit=0),  # 2
        candidate("bergen.", "c", search=0, logit=1.5849625007211563),  # 3
    ]
    found = rank(candidates, Weights(search=2 * ln2, logit=ln2, probability=1))
    assert [(x.text, x.source) for x in found] == [("bergen.", "c"), ("Oslo", "a")]
    assert [x.score for x in found] == pytest.approx([5 / 9, 4 / 9])


def test_the_chosen_weights_are_the_ones_that_explain_the_answers():
    searched = [candidate("Oslo", "a", 1, 0), candidate("Bergen", "b", 0.5, 0)]
    read = [candidate("Oslo", "a", 1, 1), candidate("Bergen", "b", 1, 0)]
    answers = {7: (searched, ["Oslo"]), 1: (searched, ["Bergen"]), 2: (read, ["Oslo"])}
    cases = [case for count, case in answers.items() for _ in range(count)] + [(read, ["Bergen"])]
    assert likeliest_weights(cases)[:2] == (4.0, 0.7)  # 2 ln 7 and ln 2, on the grid


def test_a_users_own_hits_are_read_and_their_scores_count():
    other = {"text": FERRY.replace("Bergen", "Oslo"), "source": "b", "page": 3}
    for scores, expected in [((9, 1), ("Bergen", None, None)), ((0.1, 0.9), ("Oslo", "b", 3))]:
        hits = [{"text": FERRY, "score": scores[0]}, other | {"score": scores[1]}]
        (found,) = answer_from_hits(shipped(), "Where does the ferry sail from?", hits)
        assert (found.text, found.source, found.page) == expected
    assert answer_from_hits(shipped(), "When?", iter([FERRY, " "]))[0].text.endswith("noon")
    assert answer_from_hits(shipped(), "When?", []) == []


@pytest.mark.parametrize(
    ("hits", "cause"),
    [
        (FERRY, "Give a list"),
        ([FERRY, {"body": FERRY}], "Hit 2 has no text"),
        ([{"text": FERRY, "score": -3.5}], "higher is better"),
        ([{"text": FERRY, "score": float("nan")}], "higher is better"),
        ([FERRY, {"text": FERRY, "score": 12}], "every hit"),
    ],
)
def test_bad_hits_are_refused(hits, cause):
    with pytest.raises(UserError, match=cause):
        answer_from_hits(shipped(), "When?", hits)


@pytest.fixture
def ask(folder, capsys, monkeypatch):
    def run(*flags, confident=False):
        monkeypatch.setattr(ask_command, "load_reader", lambda _: Judging(confident))
        return ask_command.main([f"--documents={folder}", *flags]), *capsys.readouterr()

    return run


def test_ask_prints_the_answer_its_place_and_its_sentence(ask, folder):
    (folder / "ferry.txt").write_text(f"\n{FERRY} \x1b[2J")
    _, out, _ = ask("--question=Where does the ferry sail from?")
    assert out == "Bergen\n  ferry.txt, line 2\n  | The ferry sails from [Bergen] at noon. [2J\n"
    _, out, _ = ask("--question=Where does the ferry sail from?", confident=True)
    assert out.splitlines()[0].endswith("% sure)")
    _, out, _ = ask("--question=Which ferry?", "--min_confidence=1", confident=True)
    assert out == "No answer found.\n  Nearest: ferry.txt, line 2\n"


def test_ask_prompts_and_prints_a_line_of_json_for_each_question(ask, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("How much is the deposit?\nTurandot?\n"))
    first, second = map(json.loads, ask("--json", "--top_k=2")[1].splitlines())
    assert (len(first), first[0]["text"], second) == (2, "1,880 euros", [])


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--documents=missing", "no such folder"),
        ("--documents=", "no such folder"),
        (f"--documents={ROOT / 'sample/dev.json'}", "no document that can be read"),
        ("--question= ", "empty"),
        ("--top_k=0", "at least 1"),
        ("--min_confidence=0.5", "confidence"),
        (f"--index={ROOT / 'README.md'}", "Cannot use"),
    ],
)
def test_ask_refuses_in_one_line(ask, flag, cause):
    status, out, error = ask("--question=When?", flag)
    assert (status, out) == (1, "") and cause in error.splitlines()[-1]


def test_the_benchmark_gives_its_figures():
    examples = read_examples(ROOT / "sample/dev.json")
    figures = dict(measure_documents(shipped(), examples, examples[:4]))
    assert float(figures["F1, searching its own article"]) > 25
    assert figures["Reopening"].endswith(", 0 documents read")
    header, *rows = measure_documents(shipped(), examples, examples[:4], choose_weights=True)
    assert "Weights(search=" in header[0] and float(rows[-1][1]) > 25
