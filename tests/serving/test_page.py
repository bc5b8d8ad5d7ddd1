"""The web page, in Chromium. SPANREADER_SCREENSHOTS names a folder for pictures of its states."""

import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from spanreader import Collection
from spanreader.serving.routes import create_app
from tests.document_helpers import DOCUMENTS, Judging
from tests.serving.helpers import serving

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
MARKUP = "<img src=x onerror=alert(1)>"
FERRY = f"\U0001f6a2\U0001f6a2 {MARKUP} The ferry sails from Bergen at noon."

pytestmark = [
    pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium"),
    pytest.mark.xdist_group("page"),
]
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def reader():
    return Judging(True)


@pytest.fixture(scope="module")
def documents(tmp_path_factory):
    folder = shutil.copytree(DOCUMENTS, tmp_path_factory.mktemp("page") / "notes")
    (folder / f"{MARKUP}.txt").write_text(f"\n\n{FERRY}")
    (folder / "receipt.pdf").write_text("cut short")
    return lambda reader: Collection(folder, folder.parent / "index", reader=reader)


@pytest.fixture(scope="module")
def address(reader, documents):
    with serving(create_app({"shipped": reader}, documents(reader))) as address:
        yield address


@pytest.fixture(scope="module")
def tab():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, chromium_sandbox=os.geteuid() != 0
        )
        yield browser.new_page()
        browser.close()


@pytest.fixture
def page(tab):
    """Fails the test on a script's error, or on a request to another site."""
    errors, requested = [], []
    tab.on("pageerror", lambda error: errors.append(error))
    tab.on("request", lambda request: requested.append(request.url))
    tab.set_viewport_size({"width": 1100, "height": 720})
    tab.emulate_media(color_scheme="light")
    yield tab
    assert errors == [] and tab.locator("img").count() == 0
    assert all(url.startswith("http://127.0.0.1:") for url in requested)
    tab.goto("about:blank")


def picture(page, name):
    if folder := os.environ.get("SPANREADER_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png", full_page=True)


def ask(page, question):
    page.get_by_label("Ask your documents").fill(question)
    page.keyboard.press("Enter")


def test_an_answer_is_marked_in_its_passage_by_keyboard_alone(page, address):
    page.goto(address)
    expect(page.locator("#indexed")).to_contain_text("appliances/boiler.txt")
    expect(page.locator("#skipped")).to_contain_text("receipt.pdfIt is damaged")
    picture(page, "documents-empty")
    page.keyboard.type("How much is the deposit?\n")
    best = page.locator(".best")
    expect(best.locator("mark")).to_have_text("1,880 euros")
    expect(best.locator(".place")).to_contain_text("lease.mdline 13Lease")
    expect(best.locator(".confidence")).to_have_text(re.compile(r"\d+% sure"))
    picture(page, "documents-answer")

    for key in ("Shift+Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_label("Ask a passage")).to_be_visible()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".reading mark")).to_contain_text("storm")


def test_users_text_stays_text_and_emoji_shift_nothing(page, address):
    page.goto(address)
    ask(page, "Where does the ferry sail from?")
    expect(page.locator(".best mark")).to_have_text("Bergen")
    expect(page.locator(".best blockquote")).to_have_text(FERRY)
    expect(page.locator(".best cite")).to_have_text(f"{MARKUP}.txt")

    page.get_by_role("link", name="Passage").click()
    page.get_by_label("Ask a passage").fill(FERRY)
    page.get_by_label("Question").fill("Where does the ferry sail from?")
    page.get_by_role("button", name="Read").click()
    expect(page.locator(".reading mark")).to_have_text("Bergen")
    expect(page.locator(".reading blockquote")).to_have_text(FERRY)


def test_no_answer_shows_the_nearest_passages(page, address):
    unsure = {"readers": ["shipped"], "documents": True, "usual_confidence": 1}
    page.route("**/health", lambda route: route.fulfill(json=unsure), times=1)
    page.goto(address)
    ask(page, "Who built the boiler?")
    expect(page.get_by_role("heading", name="No answer found")).to_be_visible()
    expect(page.locator(".card").first).to_contain_text("appliances/boiler.txt")
    picture(page, "documents-no-answer")
    ask(page, "Who composed Turandot?")
    expect(page.get_by_text("No passage has any")).to_be_visible()


def test_waiting_and_errors_are_shown(page, address, reader):
    page.goto(address)
    status = page.get_by_role("status")
    reader.gate.clear()
    try:
        ask(page, "When is the rent due?")
        expect(status).to_have_text("Reading…")
        picture(page, "documents-waiting")
    finally:
        reader.gate.set()
    expect(status).to_contain_text("lease.md")
    ask(page, " ")
    expect(status).to_contain_text("The question is empty")
    expect(page.locator(".card")).to_have_count(0)
    page.route("**/ask", lambda route: route.abort(), times=1)
    ask(page, "When is the rent due?")
    expect(status).to_contain_text("cannot be reached")
    picture(page, "documents-error")


def test_a_reader_without_confidence_shows_no_percentage(page, documents):
    reader = Judging(False)
    with serving(create_app({"shipped": reader}, documents(reader))) as address:
        page.goto(address)
        ask(page, "When is the rent due?")
        expect(page.locator(".best mark")).to_contain_text("first working day")
        expect(page.locator("#documents-view")).not_to_contain_text("%")
        picture(page, "documents-no-confidence")


def test_a_passage_shows_candidates_and_attention(page, address):
    page.goto(f"{address}/#passage")
    expect(page.get_by_label("Ask a passage")).to_be_focused()
    picture(page, "passage-empty")
    page.get_by_role("button", name="Tides").click()
    expect(page.locator(".reading mark")).to_contain_text("spring")
    expect(page.locator(".candidates li")).to_have_count(5)
    page.get_by_role("radio", name="range").check()
    weights = page.locator(".word").evaluate_all(
        "words => words.map(x => +x.style.getPropertyValue('--weight'))"
    )
    question, passage = (page.get_by_label(x).input_value() for x in ("Question", "Ask a passage"))
    expected = Judging(True).attention(question, passage).weights
    assert weights == pytest.approx(expected[:, -2] / expected.max(), abs=0.01)
    picture(page, "passage-answer")


def test_several_readers_answer_side_by_side(page):
    with serving(create_app({"bidaf": Judging(True), "dcn": Judging(False)}, None)) as address:
        page.goto(address)
        page.get_by_role("button", name="Bees").click()
        expect(page.locator(".reader")).to_have_text(["bidaf", "dcn"])
        left, right = (each.bounding_box() for each in page.locator(".reading").all())
        assert left["y"] == right["y"] and left["x"] + left["width"] < right["x"]
        picture(page, "passage-two-readers")
        page.get_by_role("link", name="Documents").click()
        expect(page.get_by_text("No documents yet")).to_be_visible()
        picture(page, "documents-none")


def test_both_views_fit_a_phone_in_the_dark(page, address):
    page.set_viewport_size({"width": 340, "height": 700})
    page.emulate_media(color_scheme="dark")
    page.goto(address)
    ask(page, "Where is the main stopcock?")
    expect(page.locator(".best mark")).to_contain_text("kitchen sink")
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 24, 23)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    picture(page, "documents-phone")
    page.get_by_role("link", name="Passage").click()
    page.get_by_role("button", name="Ferry").click()
    page.get_by_role("radio", name="cancelled").check()
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    picture(page, "passage-phone")
