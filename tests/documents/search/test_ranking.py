"""From hits to answers with one order and one probability."""

import math
from types import SimpleNamespace

import pytest

from spanreader import Answer, UserError, answer_from_hits
from spanreader.documents.passages import Passage
from spanreader.documents.search.confidence import (
    Candidate,
    evidence_for,
    fit_for_the_best,
    fit_weights,
)
from spanreader.documents.search.hits import Hit
from spanreader.documents.search.ranking import rank, read_hits
from tests.document_helpers import shipped
from tests.documents.stand_ins import FERRY

WEIGHTS = {
    "passage": {"bias": 0, "search": 1, "span": 0},
    "phrase": {"bias": 0, "search": 0, "span": 1},
}


def ranked(passages, least=None):
    """From {text: (odds that it is right, {phrase: odds that it is right if its passage is})}."""
    candidates, evidence = [], []
    for text, (odds, phrases) in passages.items():
        for place, (phrase, span_odds) in enumerate(phrases.items()):
            answer = Answer(phrase, text.index(phrase), text.index(phrase) + len(phrase), 0.5)
            candidates.append(Candidate(Hit(Passage(text), 1), answer, place == 0))
            evidence.append({"search": math.log(odds), "span": math.log(span_odds)})
    found = rank(candidates, evidence, WEIGHTS, least)
    return [(each.kind, each.text, round(each.confidence, 3)) for each in found]


def test_answers_are_ordered_by_the_number_that_is_shown():
    passages = {
        "Oslo or Bergen": (9, {"Oslo": 1, "Bergen": 0.25}),
        "the bergen.": (4, {"bergen.": 3}),
    }
    assert ranked(passages, 0) == [("phrase", "bergen.", 0.6), ("phrase", "Oslo", 0.45)]
    assert ranked(passages, 0.4) == ranked(passages, 0)


def test_a_passage_is_the_answer_when_it_is_sure_and_no_phrase_is():
    passages = {"Turn it off.": (9, {"off": 1}), "Call us.": (0.25, {"us": 9})}
    assert ranked(passages) == [("passage", "Turn it off.", 0.9)]
    assert ranked(passages, 0.95) == []
    assert ranked(passages, 0)[0] == ("phrase", "off", 0.45)


def test_the_reader_sees_the_title_but_cannot_answer_with_it():
    seen = []

    def answer_batch(pairs, count, distinct):
        seen.extend(text for _, text in pairs)
        spans = [(x, seen[0].index(x)) for x in ("Fares", "Fares\n\nPrice", "Price", "9 euros")]
        return [[Answer(x, start, start + len(x), 0.2) for x, start in spans]]

    row = Passage("Price: 9 euros", "trips/ferry_times.md", "Nordlys > Fares", headers=["Price"])
    hits = [Hit(row, 1), Hit(Passage("Fares", "a.md", "Nordlys > Fares"), 1)]
    (found,) = read_hits(SimpleNamespace(answer_batch=answer_batch), "How much?", hits)
    assert seen == ["trips > ferry times > Nordlys > Fares\n\nPrice: 9 euros"]
    assert (found.answer.start, found.answer.end, found.is_first) == (7, 14, True)


def test_the_evidence_does_not_depend_on_the_level_of_a_readers_logits():
    def evidence(shift):
        answers = [
            Answer("Bergen", 0, 6, 0.5, 0.5, shift),
            Answer("ferry", 0, 5, 1, 0.5, shift - 2),
        ]
        hits = [Hit(Passage(FERRY), 8, 6), Hit(Passage("A ferry."), 2, -2)]
        return evidence_for("Where does the ferry sail?", list(map(Candidate, hits, answers)))

    assert evidence(0) == evidence(30)
    assert evidence(0)[1] == {
        "search_share": -1.5,
        "question_words_found": -0.5,
        "answer_words_new": -1,
        "span_share": 0,
        "span_logit_gap": -0.5,
        "reader_confidence": 0,
        "relevance": -0.5,
        "relevance_gap": -2,
        "relevance_lead": 0,
    }
    assert evidence(0)[0]["relevance_lead"] == 2


def test_the_fitted_weights_are_log_odds_and_never_negative():
    counts = {(0, True): 500, (0, False): 1000, (1, True): 1200, (1, False): 300}
    rows = [key for key, count in counts.items() for _ in range(count)]
    examples = [({"helpful": x, "misleading": float(not right)}, right) for x, right in rows]
    expected = {"bias": math.log(1 / 2), "helpful": math.log(8), "misleading": 0}
    assert fit_weights(examples) == pytest.approx(expected, abs=0.02)


def test_the_fitted_chance_is_that_of_a_questions_best_answer():
    """The best is right in three of four questions. Losers with the same evidence never are."""
    losers = [({"x": 1}, False), ({"x": 0}, False)]
    weights = fit_for_the_best([[({"x": 1}, n % 4 > 0), *losers] for n in range(1000)])
    assert weights["bias"] + weights["x"] == pytest.approx(math.log(3), abs=0.02)


def test_a_users_own_hits_are_read_and_their_scores_count():
    other = {"text": FERRY.replace("Bergen", "Oslo"), "source": "b", "page": 3}
    for scores, expected in [((9, 1), ("Bergen", None, None)), ((0.1, 0.9), ("Oslo", "b", 3))]:
        hits = [{"text": FERRY, "score": scores[0]}, other | {"score": scores[1]}]
        question = "Where does the ferry sail from?"
        (found,) = answer_from_hits(shipped(), question, hits, min_confidence=0)
        assert (found.text, found.source, found.page) == expected
    (guess,) = answer_from_hits(shipped(), "When?", iter([FERRY, " "]), min_confidence=0)
    assert guess.text.endswith("noon")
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
