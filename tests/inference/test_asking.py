"""The prompt, the explanation page, and one question at a time."""

import functools
import html
import io
import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from spanreader import Answer, Reader
from tests.processes import refusal, succeed

QUESTION = "When was the mill finished?"
PASSAGE = "The mill stands in Graz. It was finished in 1892."
MARKUP = '<script>document.title="run"</script><img src=x onerror=alert(1)> &amp; "{{ 7 * 7 }}'


def type_in(text):
    sys.stdin = io.StringIO(text)


def test_the_prompt_takes_a_passage_and_then_questions(trained):
    typed = f"{PASSAGE.replace('. ', '.' + os.linesep)}\n\n{QUESTION}\r\nWhere does the mill stand?"
    command = succeed("predict", f"--run_dir={trained}", prepare=functools.partial(type_in, typed))
    assert command.stdout == "1892\nGraz\n"
    assert "needs a passage" in refusal("predict", f"--run_dir={trained}", "--question=Who?")


def test_the_shipped_reader_never_starts_the_compiler(tmp_path):
    flags = [f"--context={PASSAGE}", f"--explain={tmp_path / 'page.html'}"]
    typed = functools.partial(type_in, f"{QUESTION}\n" * 2)
    command = succeed(
        "predict", *flags, prepare=typed, environment={"SPANREADER_CACHE": str(tmp_path)}
    )
    assert command.stdout == "1892\n1892\n"
    assert [path.name for path in tmp_path.iterdir()] == ["page.html"]


def test_threads_share_a_new_reader(trained):
    texts = [(QUESTION, "Today twelve people work there. " * n + PASSAGE) for n in range(32)]
    reader = Reader.load(trained)
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda pair: reader.answer(*pair), texts))
    for answer, (expected,) in zip(answers, reader.answer_batch(texts), strict=True):
        assert (answer.start, answer.end) == (expected.start, expected.end)
        assert answer.score == pytest.approx(expected.score, abs=1e-4)


def test_the_page_of_a_long_passage_details_the_answers_window(trained):
    filler = "Today twelve people work there. " * 300
    explanation = Reader.load(trained).explain(QUESTION, f"{filler}{PASSAGE} \udcff {filler}")
    assert explanation.answers[0].text == "1892"
    assert "the 400 of\n3,613 tokens" in explanation.html
    assert re.search(r'<mark><span class="word" [^>]*>1892</span></mark>', explanation.html)
    assert explanation.html.encode().count(b"<td style") == 400 * 6


def test_an_answer_shows_as_text_in_jupyter():
    assert ">&lt;b&gt;</mark>" in Answer("<b>", 0, 3, 0.5)._repr_html_()


PROBE = """<script>document.documentElement.dataset.seen = JSON.stringify({
  title: document.title,
  question: document.querySelector("h1").innerText,
  passage: document.querySelector(".passage").innerText,
  marked: document.querySelector(".passage mark").innerText,
  bar: getComputedStyle(document.querySelector(".passage mark .word")).backgroundSize,
  candidates: document.querySelectorAll(".candidates tbody tr").length,
  active: document.querySelectorAll("script, img, link, iframe, [src], [href]").length,
})</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_in_a_browser_shows_markup_as_text(trained, tmp_path):
    page, passage, question = tmp_path / "page.html", f"{PASSAGE}\n{MARKUP}", f"{QUESTION} <b>"
    flags = [f"--run_dir={trained}", f"--question={question}", f"--context={passage}", "--json"]
    (answer,) = json.loads(succeed("predict", *flags, f"--explain={page}").stdout)
    page.write_text(page.read_text() + PROBE)
    options = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom"
    options += " --disable-background-networking --disable-component-update"
    options += " --no-sandbox" * (os.geteuid() == 0)
    command = ["chromium", *options.split(), f"--user-data-dir={tmp_path}/user", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    seen = json.loads(html.unescape(re.search(r'data-seen="([^"]*)"', dom)[1]))
    start_probability = float(re.search(r"<mark><span [^>]*--start:([\d.]+)", dom)[1])
    assert float(seen.pop("bar").split("%")[0]) == pytest.approx(100 * start_probability)
    assert start_probability > 0.1
    assert seen == {
        "title": "How the reader answered",
        "question": question,
        "passage": passage,
        "marked": answer["answer"],
        "candidates": 5,
        "active": 1,  # the probe itself
    }
