"""Turns passages and questions into the terms that BM25 matches. No word is left out."""

import re
import unicodedata

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

from spanreader.documents.search.function_words import FUNCTION_WORDS

ANALYZER = (
    TextAnalyzerBuilder(Tokenizer.simple())
    .filter(Filter.lowercase())
    .filter(Filter.ascii_fold())
    .filter(Filter.stemmer("english"))
    .build()
)

_FUNCTION_TERMS = frozenset(ANALYZER.analyze(" ".join(FUNCTION_WORDS)))
_CAPITALS = re.compile(r"\b[A-Z]{2,5}\b")


def searchable(text: str) -> str:
    """The text for the analyzer. An acronym such as IT or WHO also gets a term of its own."""
    acronyms = [f"0{x}" for x in _CAPITALS.findall(text) if x.lower() in FUNCTION_WORDS]
    whole = unicodedata.normalize("NFC", " ".join([text, *acronyms]))
    return whole.encode(errors="replace").decode()


def question_terms(question: str) -> tuple[list[str], list[str]]:
    """The terms of which a passage must have one, and the function words, which only break ties."""
    if question.isupper() and " " in question.strip():  # Its capitals then mark no acronym.
        question = question.lower()
    terms = dict.fromkeys(ANALYZER.analyze(searchable(question)))
    main = [term for term in terms if term not in _FUNCTION_TERMS] or list(terms)
    return main, [term for term in terms if term not in main]
