"""Kinds of error, the rows of details, and the report as a browser shows it."""

import csv
import html
import json
import re
import shutil

import pytest
from selenium.webdriver import Keys

from spanreader import (
    Answer,
    Reader,
    compare_systems,
    detail_rows,
    evaluate_predictions,
    evaluate_reader,
)
from spanreader.evaluation.mistakes import diagnose
from spanreader.inference.saved import SHIPPED_FILE
from spanreader.preprocessing.examples import Example
from tests.browsers import BROWSERS, open_browser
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
    assert "<u>a: errors on <i>data.json 32 questions on 1 passages" in text
    assert "<u>a F1 3.1" in text
    assert "wrong sentence Words of another sentence 31 96.9%" in text
    assert "who 31 0.0 0.0 * 0.0 to 0.0 other 1 100.0 100.0" in text


@pytest.fixture(scope="module", params=BROWSERS)
def browser(request):
    with open_browser(request.param) as browser:
        browser.resize(1100, 800)
        yield browser


@pytest.fixture
def report(browser, files, tmp_path):
    compare_systems(*files, report=tmp_path / "differences.html")
    browser.visit((tmp_path / "differences.html").as_uri())
    return browser


def test_examples_are_marked_and_filtered(report):
    assert len(report.texts("#list h3")) == 20
    marks = [report.texts(f"#list .in-{name}")[-1] for name in ("gold", "a", "b")]
    assert marks == ["elm", "oak", "elm"]
    report.click("#more")
    assert len(report.texts("#list h3")) == 32 and not report.texts("#more")
    report.click("[data-filter][value=other]")
    assert report.texts("#found, #list h3") == ["1 of 32 questions", MARKUP]
    assert report.run("return document.images.length") == 0
    assert len(report.texts(".passage")[0]) < 600
    report.click(".passage button")
    assert report.texts(".passage") == [LONG.replace("\ud800", "\ufffd")]
    report.click("#clear")
    report.choose("[name=outcome]", "B is better")
    report.expect("#found", "31 of 32")
    report.fill("[name=search]", "SAW 3")
    report.expect("#found", "2 of 32")
    report.screenshot("report")


def test_a_readers_report_names_its_run(browser, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(SHIPPED_FILE, "mine.onnx")
    data = write_squad(tmp_path / "data.json", {"Mill": {PASSAGE: [("What grew?", "oak")]}})
    evaluate_reader(Reader.load("mine.onnx", threads=1), data, report="errors.html")
    browser.visit((tmp_path / "errors.html").as_uri())
    assert [browser.driver.title] == browser.texts("h1") == ["mine.onnx: errors on data.json"]


def test_keyboard_focus_follows_a_filter_and_more_examples(report):
    report.find("[data-filter][value=who]").send_keys(Keys.ENTER)
    report.press(Keys.TAB)
    assert report.has_focus("[name=search]")
    report.find("#more").send_keys(Keys.ENTER)
    assert report.has_focus("#list article:nth-child(21)")
    report.press(Keys.TAB)
    report.press(Keys.ENTER)  # This unfolds the passage, and removes the button that had the focus.
    assert report.has_focus("#list article:nth-child(21) .passage span")


def test_a_reload_keeps_the_filters(report):
    report.click("[data-filter][value=who]")
    report.choose("[name=order]", "Largest difference first")
    report.fill("[name=search]", "saw 3")
    report.click("a", "examples")
    report.driver.refresh()
    assert report.texts("#found") == ["2 of 32 questions"]
    values = [report.value(f"[name={name}]") for name in ("search", "group0", "order", "outcome")]
    assert values == ["saw 3", "who", "gap", ""]

    report.visit(report.driver.current_url.partition("#")[0] + "#order=gone&length=1&search=saw+3")
    assert report.texts("#found") == ["2 of 32 questions"]


def test_search_and_the_filter_for_different_answers_at_equal_f1(browser, tmp_path):
    questions = {
        "Nikola_Tesla": "Who?",
        "Bill_%26_Melinda": "What?",
        "Beyonc\xe9": "Who\u2019s it?",
    }
    articles = {title: {PASSAGE: [(question, "oak")]} for title, question in questions.items()}
    data = write_squad(tmp_path / "data.json", articles)
    for name, answers in (("a", ["mill", "oak", "pond"]), ("b", ["pond", "oak", "oak"])):
        (tmp_path / name).write_text(
            json.dumps(dict(zip(questions.values(), answers, strict=True)))
        )
    compare_systems(tmp_path / "a", tmp_path / "b", data, report=tmp_path / "report.html")
    browser.visit((tmp_path / "report.html").as_uri())
    browser.click("#clear")
    for search, question in [
        ("Nikola Tesla", "Who?"),
        ("bill & melinda", "What?"),
        ("nikola_t", "Who?"),
        ("beyonce", "Who\u2019s it?"),
        ("who's  it", "Who\u2019s it?"),
    ]:
        browser.fill("[name=search]", search)
        assert browser.texts("#list h3") == [question]
    browser.click("#clear")
    browser.choose("[name=outcome]", "Answers differ at equal F1")
    assert browser.texts("#list h3") == ["Who?"]
    browser.choose("[name=outcome]", "Answers differ")
    assert browser.texts("#list h3") == ["Who?", "Who\u2019s it?"]
