"""The web page, in each browser that is installed."""

import collections
import re
import shutil
from dataclasses import replace
from unittest import mock

import pytest
from selenium.webdriver import Keys

from spanreader import Collection, UserError
from spanreader.documents.collection import Found
from spanreader.documents.search.index import PassageIndex
from spanreader.serving.routes import create_app
from tests.browsers import BROWSERS, open_browser, wait_for
from tests.document_helpers import DOCUMENTS, shipped
from tests.serving.helpers import GatedReader, serving

MARKUP = "<img src=x onerror=alert(1)>"
FERRY = f"\U0001f6a2\U0001f6a2 {MARKUP} The ferry sails from Bergen at noon."
WHERE = "Where does the ferry sail from?"
LONG = "The hills were green and the fields were wet. " * 60 + "The ferry sails from Bergen."
QUESTION = "#passage-form [name=question]"

pytestmark = pytest.mark.xdist_group("page")


class WithoutAttentionOrConfidence(GatedReader):
    has_attention = has_confidence = False

    def answers(self, *arguments, **options):
        return [replace(x, confidence=None) for x in super().answers(*arguments, **options)]


class Documents(Collection):
    """Always guesses unless a test says otherwise, so no test depends on the fitted confidence."""

    threshold = 0

    def look_up(self, *arguments, **options):
        return super().look_up(*arguments, **options | {"min_confidence": self.threshold})


@pytest.fixture(scope="module", params=BROWSERS)
def browser(request):
    with open_browser(request.param) as browser:
        yield browser


@pytest.fixture
def reader():
    return GatedReader()


@pytest.fixture
def documents(tmp_path, reader):
    folder = shutil.copytree(DOCUMENTS, tmp_path / "notes")
    (folder / f"{MARKUP}.txt").write_text(f"\n\n{FERRY}")
    (folder / "receipt.pdf").write_text("cut short")
    return Documents(folder, tmp_path / "index", reader=reader, meaning=False)


@pytest.fixture
def requests():
    """Counts the requests for each path."""
    return collections.Counter()


@pytest.fixture
def page(browser, reader, documents, requests):
    """Fails the test on a script's error, or if the page tried to load from another site."""
    app = create_app({"shipped": reader}, documents)

    async def counting(scope, receive, send):
        requests[scope.get("path")] += 1
        await app(scope, receive, send)

    with serving(counting) as address:
        browser.resize(1100, 720)
        browser.use_dark_scheme(False)
        browser.visit(address)
        browser.find("#ask")
        browser.run("""for (const type of ["error", "unhandledrejection"])
            addEventListener(type, event => window.thrown = `${event.message ?? event.reason}`)""")
        yield browser
        assert browser.run("return [window.thrown, document.images.length]") == [None, 0]
        loaded = browser.run("return performance.getEntriesByType('resource').map(x => x.name)")
        assert all(url.startswith("http://127.0.0.1:") for url in loaded)
        browser.run("sessionStorage.clear()")
        browser.visit("about:blank")


def ask(page, question):
    page.fill("#ask", question)
    page.press(Keys.ENTER)


def read(page, passage, question):
    page.click("nav a", "Passage")
    page.fill("#context", passage)
    page.fill(QUESTION, question)
    page.press(Keys.ENTER)


def test_an_answer_is_marked_in_its_passage_by_keyboard_alone(page):
    page.expect("#indexed", "appliances/boiler.txt")
    page.press("How much is the deposit?", Keys.ENTER)
    page.expect(".best mark", "1,880 euros")
    page.expect(".best .citation", "lease.mdline 13Lease")
    assert re.search(r"\d+% sure", page.expect(".best .confidence", "sure"))
    page.screenshot("documents-answer")

    page.find("nav a:last-child").send_keys(Keys.ENTER)
    page.find("#context")
    for key in (Keys.TAB, Keys.TAB, Keys.ENTER):
        page.press(key)
    page.expect(".reading mark", "storm")


def test_users_text_stays_text_and_emoji_shift_nothing(page):
    ask(page, WHERE)
    assert page.expect(".best mark", "Bergen") == "Bergen"
    assert page.texts(".best blockquote, .best cite") == [FERRY, f"{MARKUP}.txt"]
    read(page, FERRY, WHERE)
    assert page.expect(".reading mark", "Bergen") == "Bergen"
    assert page.texts(".reading blockquote") == [FERRY]


def test_no_answer_shows_the_nearest_passages(page, documents):
    documents.threshold = 1
    ask(page, "Who built the boiler?")
    page.expect(".notice", "No answer found")
    page.expect(".card", "appliances/boiler.txt")
    page.screenshot("documents-no-answer")
    ask(page, "Who composed Turandot?")
    page.expect(".notice", "No passage matches")


def test_a_passage_that_is_the_answer_is_shown_once_and_unmarked(page, documents, monkeypatch):
    (phrase,) = documents.ask(WHERE)
    start, end = phrase.offset, phrase.offset + len(FERRY)
    whole = replace(phrase, kind="passage", text=FERRY, start=start, end=end, confidence=0.7)
    monkeypatch.setattr(documents, "look_up", lambda *_, **__: Found([whole], []))
    ask(page, "How do I get away?")
    page.expect(".best", "This passage answers it70% sure")
    assert page.texts(".best :is(blockquote, mark, .answer)") == [FERRY]
    page.screenshot("documents-passage")


def test_a_question_is_limited_to_a_subfolder_even_after_a_reload(page):
    page.choose("select", "appliances")
    page.driver.refresh()
    page.find("#indexed")
    assert page.value("select") == "appliances"
    ask(page, "How much is the deposit?")
    page.expect(".status", "appliances")
    assert all(source.startswith("appliances/") for source in page.texts("cite"))
    page.choose("select", "All folders")
    page.click("button", "Ask")
    page.expect(".best mark", "1,880 euros")


def test_the_page_follows_the_index_and_says_when_it_is_behind(page, documents):
    page.expect("#skipped", "receipt.pdfIt is damaged")
    assert not re.search("Root|PDFium|Error", page.texts("#skipped")[0])  # Parsers' own words.
    (words_only,) = page.texts("#index-notices p")
    assert "by words alone" in words_only
    page.run("const usual = setTimeout; setTimeout = (f, ms) => usual(f, ms < 9999 ? 50 : ms)")

    moved = documents.folder.rename(documents.folder.with_name("moved"))
    page.expect("#index-notices", "has been moved or deleted")
    ask(page, WHERE)
    page.expect(".status.error", "moved or deleted")
    page.screenshot("documents-missing")
    moved.rename(documents.folder)

    (documents.folder / "tram.txt").write_text("The tram leaves at nine.")
    full_disk = mock.patch.object(PassageIndex, "write", side_effect=UserError("The disk is full."))
    with full_disk, pytest.raises(UserError):
        documents.update()
    page.expect("#index-notices", "The index is behind the folder by 1 file.The disk is full.")
    page.screenshot("documents-behind")
    documents.update()
    page.expect("#indexed", "tram.txt")
    wait_for(lambda: page.texts("#index-notices p") == [words_only])


def test_an_example_leaves_the_users_own_text_alone(page):
    page.click("nav a", "Passage")
    for name, word in (("Tides", "Moon"), ("Bees", "honey")):
        page.click(".chip", name)
        page.expect(".reading blockquote", word)
        assert word in page.value("#context")
    page.fill("#context", FERRY)
    page.fill(QUESTION, WHERE)
    page.click(".chip", "Ferry")
    page.expect(".reading mark", "storm")
    page.expect(".status", "leaves your text as it is: “Why was the crossing cancelled?”")
    assert (page.value("#context"), page.value(QUESTION)) == (FERRY, WHERE)
    page.screenshot("passage-example")


def test_a_reload_keeps_what_was_typed(page):
    page.fill("#ask", "When is the rent due?")
    page.click("nav a", "Passage")
    page.fill("#context", FERRY)
    page.fill(QUESTION, WHERE)
    page.driver.refresh()
    assert (page.value("#context"), page.value(QUESTION)) == (FERRY, WHERE)
    page.click("nav a", "Documents")
    assert page.value("#ask") == "When is the rent due?"


def test_pressing_enter_again_sends_nothing_but_a_new_question_does(page, reader, requests):
    with reader.held():
        ask(page, "When is the rent due?")
        page.press(*4 * Keys.ENTER)
        page.expect(".status", "Reading…")
        ask(page, "How much is the deposit?")
    page.expect(".best mark", "1,880 euros")
    assert requests["/ask"] == 2

    # This presses the button again at the very moment when an answer appears.
    page.run("""new MutationObserver(() => document.forms[0].requestSubmit())
        .observe(document.querySelector(".results"), {childList: true})""")
    ask(page, WHERE)
    page.expect(".status", f"from {MARKUP}")
    assert requests["/ask"] == 3


def test_the_page_gives_up_on_a_server_that_does_not_reply_and_can_try_again(page, reader):
    page.run("""window.usual = setTimeout;
        window.setTimeout = (action, delay) => usual.call(window, action, delay / 100)""")
    with reader.held():
        ask(page, "How much is the deposit?")
        page.expect(".status.error", "did not reply in 30 seconds")
        page.run("window.setTimeout = usual")
    page.screenshot("documents-error")
    page.press(Keys.ENTER)
    page.expect(".best mark", "1,880 euros")


def test_errors_are_plain_sentences(page):
    ask(page, " ")
    page.expect(".status.error", "The question is empty")
    ask(page, "why " * 900)
    assert page.expect(".status.error", "limit").startswith("Cannot search: the question has")
    read(page, "x" * 10_001, WHERE)
    assert page.expect(".status.error", "limit").startswith("Cannot read the input: the word")


def test_a_server_that_has_stopped_is_noticed(browser, documents):
    with serving(create_app({"shipped": shipped()}, documents)) as address:
        browser.visit(address)
        browser.find("#indexed")
    ask(browser, WHERE)
    browser.expect(".status.error", "cannot be reached")


def test_a_passage_shows_candidates_and_attention(page):
    page.click("nav a", "Passage")
    page.click(".chip", "Tides")
    page.expect(".reading mark", "spring")
    assert len(page.texts(".candidates li")) == 5
    page.click(".strips label", "range")
    weights = page.run("""return [...document.querySelectorAll(".word")]
        .map(word => +word.style.getPropertyValue("--weight"))""")
    expected = shipped().attention(page.value(QUESTION), page.value("#context")).weights
    assert weights == pytest.approx(expected[:, -2] / expected.max(), abs=0.01)
    page.screenshot("passage-answer")


def test_an_answer_that_arrives_while_its_view_is_hidden_is_scrolled_to(page, reader):
    with reader.held():
        read(page, LONG, WHERE)
        page.click("nav a", "Documents")
        page.find("#ask")
    wait_for(lambda: page.run("return document.querySelector('.reading mark')"))
    page.click("nav a", "Passage")
    passage = page.find(".reading blockquote")
    page.run("arguments[0].scrollIntoView()", passage)
    wait_for(lambda: page.is_on_screen(page.find(".reading mark")), seconds=5)
    assert passage.get_property("scrollTop") > 0


def test_on_a_phone_the_passage_that_a_word_shades_is_on_the_screen(page):
    page.resize(340, 600)
    page.use_dark_scheme(True)
    ask(page, "Where is the main stopcock?")
    page.expect(".best mark", "kitchen sink")
    assert not page.scrolls_sideways()
    page.screenshot("documents-phone")

    read(
        page, LONG, f"When all is said and done, and if I may be so bold as to ask, {WHERE.lower()}"
    )
    for word in ("ferry", "said"):
        page.click(".strips label", word)
        darkest = page.run("""const of = word => word.style.getPropertyValue("--weight");
            return [...document.querySelectorAll(".word")].sort((x, y) => of(y) - of(x))[0]""")
        assert page.is_on_screen(darkest) and page.is_on_screen(page.find(":checked + span"))
        page.screenshot(f"passage-phone-{word}")
    assert not page.scrolls_sideways()


def test_readers_answer_side_by_side_with_or_without_attention(browser):
    readers = {"bidaf": shipped(), "hf://some/model": WithoutAttentionOrConfidence()}
    with serving(create_app(readers, None)) as address:
        browser.resize(1100, 900)
        browser.use_dark_scheme(False)
        browser.visit(address)
        browser.click(".chip", "Bees")
        browser.expect(".status", "The readers agree.")
        assert browser.texts(".reader") == list(readers)
        left, right = (browser.find(f".reading:nth-child({n})").rect for n in (1, 2))
        assert left["y"] == right["y"] and left["x"] + left["width"] < right["x"]
        assert len(browser.texts(".reading:first-child :is(.attention, .confidence)")) == 2
        assert not browser.texts(".reading:last-child :is(.attention, .confidence)")
        assert len(set(browser.texts(".reading blockquote"))) == 1
        browser.screenshot("passage-two-readers")
        browser.click("nav a", "Documents")
        browser.expect(".notice", "No documents yet")
