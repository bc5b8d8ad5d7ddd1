"""Holds out part of the training file for validation."""

from collections import Counter
from collections.abc import Sequence

from spanreader import storage
from spanreader.errors import UserError, option
from spanreader.preprocessing.examples import Example

_SHARE = 0.05
_LARGEST_SHARE = 0.25
_FEWEST_ARTICLES = 20
_FEWEST_PASSAGES = 10


def split_validation(
    examples: Sequence[Example], name: str
) -> tuple[list[Example], list[Example], str]:
    """`(training, validation, unit)`: 5% of the questions, in whole articles or whole passages.

    The split depends on the text alone, so every seed and model has the same one.
    """
    titles = {example.title for example in examples}
    by_article = len(titles) >= _FEWEST_ARTICLES and "" not in titles
    groups = [example.title if by_article else example.passage for example in examples]
    sizes = Counter(groups)

    held, count = set(), 0
    for group in sorted(sizes, key=storage.digest):
        if count < _SHARE * len(examples) and sizes[group] <= _LARGEST_SHARE * len(examples):
            held.add(group)
            count += sizes[group]
    # By passage in the end, because two articles can share one.
    passages = {x.passage for x, group in zip(examples, groups, strict=True) if group in held}
    training = [example for example in examples if example.passage not in passages]
    validation = [example for example in examples if example.passage in passages]
    if len(sizes) < _FEWEST_PASSAGES or not training or not validation:
        raise UserError(
            f"{name} has too few passages with answers to hold some out "
            f"({_FEWEST_PASSAGES} are needed). Give a {option('validation_file')}."
        )
    return training, validation, "article" if by_article else "passage"
