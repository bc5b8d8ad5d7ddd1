"""Kinds of error, the rows of details, and the report as a browser shows it."""

import csv
import html
import json
import os
import re
import shutil
import subprocess
from urllib.parse import unquote

import pytest

from spanreader import Answer, compare_systems, detail_rows, evaluate_predictions
from spanreader.evaluation.mistakes import diagnose
from spanreader.preprocessing.examples import Example
from tests.scripted import ScriptedReader, write_squad

PASSAGE = "Dr. Berg of the U.S. Navy sold the old mill in May. An oak grew by the mill pond."


@pytest.mark.parametrize(
    ("prediction", "answers", "kind"),
    [
        ("mill in May", ["old mill"], "wrong boundary"),
        ("Old", ["old mill"], "wrong boundary"),
        ("Dr", ["old mill"], "right sentence"),
        ("May. An oak", ["old mill"], "right sentence"),
        ("oak", ["old mill"], "wrong sentence"),
        ("oak", ["old mill", "pond"], "right sentence"),
        ("the", ["old mill"], "right sentence"),
        (Answer("the", 67, 70, 1.0), ["old mill"], "wrong sentence"),
        ("", ["old mill"], "abstained"),
        ("oak", [], "should abstain"),
        ("a barn", ["old mill"], "not in passage"),
        (None, ["old mill"], "missing"),
    ],
)
def test_kinds_of_error(prediction, answers, kind):
    span = (35, 43) if answers else None
    example = Example("", "", PASSAGE, "", tuple(answers), span, unanswerable=not answers)
    assert diagnose(example, prediction, exact_match=0).kind == kind


def test_python_gets_the_rows_of_the_details_file(tmp_path):
    questions = [("What was sold?", "the old mill"), ("To whom?", None)]
    data = write_squad(tmp_path / "data.json", {"Mill": {PASSAGE: questions}})
    reader = ScriptedReader(lambda *_: Answer("mill", 39, 43, 0.5, confidence=0.25))
    first, second = detail_rows(reader, data)
    old = "id,question,prediction,answers,exact_match,f1,score,start,end,title,passage".split(",")
    assert [first.pop(name) for name in old][2:9] == [
        "mill",
        ["the old mill"],
        0,
        2 / 3,
        0.5,
        39,
        43,
    ]
    assert first == dict(
        confidence=0.25,
        error_kind="wrong boundary",
        question_word="what",
        answer_length=3,
        passage_length=19,
    )
    assert (second["error_kind"], second["question_word"]) == ("should abstain", "who")

    (tmp_path / "answers.json").write_text('{"What was sold?": "oak", "To whom?": ""}')
    evaluate_predictions(tmp_path / "answers.json", data, details=tmp_path / "details.csv")
    with open(tmp_path / "details.csv", encoding="utf-8-sig", newline="") as file:
        written = list(csv.DictReader(file))
    assert (
        list(written[0]) == [*old, *first] == list(detail_rows(tmp_path / "answers.json", data)[0])
    )
    assert [row["error_kind"] for row in written] == ["wrong sentence", "right"]


MARKUP = "</script><img src=x><!--{{ 7 * 7 }}"
LONG = f"\U0001f333\ud800 {MARKUP} An oak fell. An elm stood. {'It rained. ' * 200}The end."


@pytest.fixture
def files(tmp_path):
    """A is right on 1 question of 32, and B on the other 31."""
    questions = [(MARKUP, "oak"), *((f"Who saw {n}?", "elm") for n in range(31))]
    data = write_squad(tmp_path / "<i>data.json", {MARKUP: {LONG: questions}})
    for name, text in (("<u>a", "oak"), ("b", "elm")):
        (tmp_path / name).write_text(json.dumps({question: text for question, _ in questions}))
    return tmp_path / "<u>a", tmp_path / "b", data


def test_the_page_has_the_scores_and_keeps_text_as_text(files, tmp_path):
    evaluate_predictions(files[0], files[2], report=tmp_path / "errors.html")
    page = (tmp_path / "errors.html").read_text()
    assert not re.search(r"<img|<u>|<i>data|<!--|https?:", page)
    assert page.count("</script>") == 2
    text = " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())
    assert "Errors on <i>data.json 32 questions on 1 passages" in text
    assert "<u>a F1 3.1" in text
    assert "wrong sentence Words of another sentence 31 96.9%" in text
    assert "who 31 0.0 0.0 * 0.0 to 0.0 other 1 100.0 100.0" in text


USE_THE_PAGE = """<script>
const texts = selector => [...document.querySelectorAll(selector)].map(each => each.textContent);
const seen = { first: texts("#list h3").length };
seen.marks = ["gold", "a", "b"].map(name => texts(`#list .in-${name}`).at(-1));
byId("more").click();
seen.more = [texts("#list h3").length, byId("more").hidden];
document.querySelector("[data-filter][value=other]").click();
seen.other = [...texts("#found"), ...texts("#list h3"), document.images.length];
seen.folded = texts(".passage")[0].length;
document.querySelector(".passage button").click();
seen.passage = texts(".passage")[0];
byId("clear").click();
for (const [name, value] of [["outcome", "b"], ["search", "SAW 3"]]) {
  filters[name].value = value;
  filters[name].dispatchEvent(new Event("input", { bubbles: true }));
  seen[name] = texts("#found")[0];
}
document.body.textContent = encodeURIComponent(JSON.stringify(seen));
</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_in_a_browser_examples_are_marked_and_filtered(files, tmp_path):
    page = tmp_path / "differences.html"
    compare_systems(*files, report=page)
    page.write_text(page.read_text() + USE_THE_PAGE)
    flags = [
        "--headless",
        "--disable-background-networking",
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    command = ["chromium", *flags, "--dump-dom", page.as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    seen = json.loads(unquote(re.search(r"<body>(.*?)\s*</body>", shown, re.DOTALL)[1]))
    assert seen.pop("folded") < 600
    assert seen == {
        "first": 20,
        "marks": ["elm", "oak", "elm"],
        "more": [32, True],
        "other": ["1 of 32 questions", MARKUP, 0],
        "passage": LONG,
        "outcome": "31 of 32 questions",
        "search": "2 of 32 questions",
    }
