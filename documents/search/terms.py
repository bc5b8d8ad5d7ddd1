"""Turns passages and questions into the terms that BM25 matches. No word is left out."""

import re
import unicodedata

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

ANALYZER = (
    TextAnalyzerBuilder(Tokenizer.simple())
    .filter(Filter.lowercase())
    .filter(Filter.ascii_fold())
    .filter(Filter.stemmer("english"))
    .build()
)

# These words only frame a question. They count little, but they do count, and so they decide when
# the question has no others.
_FUNCTION_WORDS = frozenset(
    "what which who whom whose when where why how many much do does did i me my we us our can "
    "should a an and are as at be by for from had has have if in is it of on or that the this to "
    "was were with".split()
)
_FUNCTION_TERMS = frozenset(ANALYZER.analyze(" ".join(_FUNCTION_WORDS)))
_FUNCTION_WEIGHT = 0.1
_CAPITALS = re.compile(r"\b[A-Z]{2,5}\b")


def searchable(text: str) -> str:
    """The text for the analyzer. An acronym such as IT or WHO also gets a term of its own."""
    acronyms = [f"0{x}" for x in _CAPITALS.findall(text) if x.lower() in _FUNCTION_WORDS]
    whole = unicodedata.normalize("NFC", " ".join([text, *acronyms]))
    return whole.encode(errors="replace").decode()


def weighted_terms(question: str) -> dict[str, float]:
    if question.isupper() and " " in question.strip():  # Its capitals then mark no acronym.
        question = question.lower()
    terms = ANALYZER.analyze(searchable(question))
    return {term: _FUNCTION_WEIGHT if term in _FUNCTION_TERMS else 1.0 for term in terms}
