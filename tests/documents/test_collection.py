"""`Collection`: what it answers, and how it follows its folder."""

import json
import os
from dataclasses import asdict

import pytest

from spanreader import UserError
from spanreader.documents.formats import reading as formats
from tests.document_helpers import WithoutConfidence, shipped
from tests.documents.stand_ins import FERRY, opened, sources


@pytest.mark.parametrize(
    ("question", "words", "source", "heading"),
    [
        ("when is the rent due", "first working day", "lease.md", "Lease > Rent"),
        ("When is glass collected?", "Friday", "building.html", "The building > Waste collection"),
        (
            "Where is the main stopcock?",
            "under the kitchen\nsink",
            "appliances/boiler.txt",
            "The boiler",
        ),
    ],
)
def test_the_sample_answers_with_its_source(folder, question, words, source, heading):
    (answer,) = opened(folder).ask(question)
    assert words in answer.text and (answer.source, answer.heading) == (source, heading)
    assert answer.passage[answer.start - answer.offset : answer.end - answer.offset] == answer.text
    assert json.loads(answer.to_json()) == asdict(answer)


def test_offsets_slice_a_plain_text_file(folder):
    answers = opened(folder / "appliances/boiler.txt").ask(
        "Where is the stopcock?", 5, min_confidence=0
    )
    text = (folder / "appliances/boiler.txt").read_text()
    assert len(answers) > 1 and answers[0].offset > 0
    assert all(text[answer.start : answer.end] == answer.text for answer in answers)


@pytest.mark.parametrize(
    "question", ["Who composed Turandot?", "What is the", '" OR * (', "\udcff"]
)
def test_a_question_that_the_folder_does_not_answer_is_refused(folder, question):
    assert opened(folder).ask(question) == []


def test_search_ignores_case_accents_and_endings(folder):
    (folder / "a.txt").write_text("Les re\u0301sume\u0301s.")
    assert sources(opened(folder), "RÉSUMÉ") == sources(opened(folder), "resume") == {"a.txt"}


def test_a_columns_header_is_never_the_answer(folder):
    (folder / "a.md").write_text("| Plan | Storage |\n|-|-|\n| Team | 2 TB |")
    question = "How much storage does the team plan have?"
    found = [x.text for x in opened(folder).ask(question, 9, min_confidence=0)]
    assert "2 TB" in found[0] and not {"Plan", "Storage"} & set(found)


@pytest.mark.parametrize("make_reader", [shipped, WithoutConfidence])
def test_any_reader_gives_answers_in_the_order_of_their_confidence(folder, make_reader):
    documents = opened(folder, reader=make_reader())
    for question in ("How much is the deposit?", "When is glass collected?", "Who pays for water?"):
        chances = [each.confidence for each in documents.ask(question, 9, min_confidence=0)]
        assert len(chances) > 1 and chances == sorted(chances, reverse=True)
    assert "1,880 euros" in documents.ask("How much is the deposit?")[0].text
    answers, nearest = documents.look_up("How much is the deposit for a yacht in Monaco harbour?")
    assert answers == [] and nearest[0].source == "lease.md"


@pytest.mark.parametrize(
    ("question", "source"),
    [("Where is the will?", "a.txt"), ("Where is IT?", "b.txt"), ("What is the WHO?", "c.txt")],
)
def test_common_words_can_be_searched_for(folder, question, source):
    (folder / "a.txt").write_text("The will is in the blue safe.")
    (folder / "b.txt").write_text("IT is on the third floor, behind the post room.")
    (folder / "c.txt").write_text("The WHO is an agency of the United Nations.")
    (folder / "d.txt").write_text("It is what it is, and who is to say where it is?")
    assert sources(opened(folder), question, 1) == {source}


def test_a_question_can_be_limited_to_a_subfolder_or_a_file(folder):
    documents = opened(folder)
    assert documents.subfolders == ["appliances"]
    for subfolder in ("appliances", "./appliances/", folder / "appliances"):
        assert sources(documents, "boiler, rent", subfolder=subfolder) == {"appliances/boiler.txt"}
    assert sources(documents, "boiler, rent", subfolder="lease.md") == {"lease.md"}
    assert documents.ask("When is the rent due?", subfolder="appliances") == []
    for subfolder in ("appl", "..", "/"):
        with pytest.raises(UserError, match="holds no document"):
            documents.ask("When is the rent due?", subfolder=subfolder)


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


def test_what_is_left_out_is_named_on_every_opening(folder, tmp_path, warnings):
    (tmp_path / "outside.txt").write_text(FERRY)
    (folder / "out.txt").symlink_to(tmp_path / "outside.txt")
    (folder / "appliances/loop").symlink_to(folder)
    (folder / "broken.pdf").write_text("cut short")
    (folder / ".hidden.txt").write_text(FERRY)
    os.mkfifo(folder / "pipe.txt")
    for _ in range(2):
        warnings.clear()
        documents = opened(folder, index=folder / "index")
        skipped = [file.source for file in documents.files if file.problem]
        assert skipped == ["appliances/loop", "broken.pdf", "out.txt", "pipe.txt"]
        assert all(name in warnings.text for name in skipped)
        assert sources(documents, FERRY) == set()


def test_a_page_is_read_again_when_its_style_sheet_comes_changes_or_goes(tmp_path):
    (folder := tmp_path / "site").mkdir()
    page = "<link rel=stylesheet href=a.css><p>The pool is <i>not</i> open."
    (folder / "a.html").write_text(page)

    def text():
        return opened(folder).hits("pool")[0].passage.text

    assert "not" in text()
    (folder / "a.css").write_text("i { display: none }")
    assert "not" not in text() and opened(folder).files_read == 0
    (folder / "a.css").unlink()
    assert "not" in text()
