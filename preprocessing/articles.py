"""Puts a SQuAD file's paragraphs together again, by their titles."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from spanreader.errors import UserError
from spanreader.preprocessing.examples import Example

_BETWEEN = "\n\n"


def paragraphs_by_title(examples: Sequence[Example]) -> dict[str, list[str]]:
    """Each article's paragraphs, in the file's order."""
    articles: dict[str, dict[str, None]] = defaultdict(dict)
    for example in examples:
        if not example.title:
            raise UserError(
                f"Question {example.id!r} has no title, so its article is not known. "
                "Give every passage the title of its article."
            )
        articles[example.title][example.passage] = None
    return {title: list(paragraphs) for title, paragraphs in articles.items()}


def with_whole_articles(examples: Sequence[Example]) -> list[Example]:
    """The same questions, each with its whole article as the passage."""
    texts, starts = {}, {}
    for title, paragraphs in paragraphs_by_title(examples).items():
        texts[title], start = _BETWEEN.join(paragraphs), 0
        for paragraph in paragraphs:
            starts[title, paragraph] = start
            start += len(paragraph) + len(_BETWEEN)

    def moved(example: Example) -> Example:
        shift = starts[example.title, example.passage]
        span = example.span and (example.span[0] + shift, example.span[1] + shift)
        return replace(example, passage=texts[example.title], span=span)

    return list(map(moved, examples))
