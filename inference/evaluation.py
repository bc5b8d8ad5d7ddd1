"""Scores a reader, or a predictions file, on a data file."""

import logging
from collections.abc import Sequence

from spanreader.errors import UserError
from spanreader.inference.details import write_details
from spanreader.inference.metrics import score_answer, summarize
from spanreader.inference.predictions import (
    read_predictions,
    require_distinct_ids,
    write_predictions,
)
from spanreader.inference.reader import Reader
from spanreader.inference.search import NO_ANSWER, Answer
from spanreader.preprocessing.examples import Example, name_some, read_examples
from spanreader.preprocessing.tokens import token_offsets
from spanreader.storage import PathLike

log = logging.getLogger(__name__)


def evaluate_reader(
    reader: Reader,
    data_file: PathLike,
    *,
    separate_argmax: bool = False,
    output: PathLike | None = None,
    details: PathLike | None = None,
) -> dict[str, float]:
    """The official "exact_match" and "f1", in percent, over the questions that have an answer.

    Args:
        separate_argmax: pick start and end apart, as the two reports do, and not by span search.
        output: where to write the official `{id: answer}` file.
        details: where to write a CSV file with a row for each question.
    """
    examples = _scorable(data_file)
    if output is not None:
        require_distinct_ids(examples, data_file)
    if separate_argmax:
        answers = _argmax_answers(reader, examples)
    else:
        _count_long_answers(reader, examples)
        answers = best_answers(reader, examples)
    if output is not None:
        write_predictions(output, examples, answers)
    if details is not None:
        write_details(details, examples, answers)
    return score_texts(examples, [answer.text or None for answer in answers])


def evaluate_predictions(
    predictions: PathLike, data_file: PathLike, *, details: PathLike | None = None
) -> dict[str, float]:
    """As `evaluate_reader`, for an `{id: answer}` file. A question that it lacks scores 0."""
    by_id = read_predictions(predictions)
    examples = _scorable(data_file)
    require_distinct_ids(examples, data_file)
    if strangers := sorted(by_id.keys() - {example.id for example in examples}):
        if len(strangers) == len(by_id):
            raise UserError(
                f"No id of {predictions} is in {data_file}. Check that they belong together."
            )
        log.warning("%d predictions match no question (%s).", len(strangers), name_some(strangers))
    if missing := [x.id for x in examples if x.answers and x.id not in by_id]:
        log.warning(
            "%d questions are unanswered and score 0 (%s).", len(missing), name_some(missing)
        )
    texts = [by_id.get(example.id) for example in examples]
    if details is not None:
        write_details(details, examples, texts)
    return score_texts(examples, texts)


def best_answers(reader: Reader, examples: Sequence[Example]) -> list[Answer]:
    rankings = reader.answer_batch((example.question, example.passage) for example in examples)
    return [ranking[0] if ranking else NO_ANSWER for ranking in rankings]


def score_texts(examples: Sequence[Example], texts: Sequence[str | None]) -> dict[str, float]:
    answered = zip(examples, texts, strict=True)
    return summarize([score_answer(text, x.answers) for x, text in answered if x.answers])


def _scorable(data_file: PathLike) -> list[Example]:
    examples = read_examples(data_file)
    unanswerable = sum(not example.answers for example in examples)
    if unanswerable == len(examples):
        raise UserError(f"{data_file} has no answers to score against. Use predict.py on it.")
    if unanswerable:
        log.warning("%s questions have no answer, and are not scored.", f"{unanswerable:,}")
    return examples


def _argmax_answers(reader: Reader, examples: Sequence[Example]) -> list[Answer]:
    network = reader._only_network("--separate_argmax")
    readings = network.read([(example.question, example.passage) for example in examples])
    answers = [reading.separate_argmax() if reading else NO_ANSWER for reading in readings]
    if crossed := sum(r is not None and not a.text for r, a in zip(readings, answers, strict=True)):
        log.warning("%s answers end before they start, and score 0.", f"{crossed:,}")
    return answers


def _count_long_answers(reader: Reader, examples: Sequence[Example]) -> None:
    limit, tokenizer = reader.max_answer_tokens, reader._networks[0].config.tokenizer
    beyond = sum(
        all(len(token_offsets(answer, tokenizer)) > limit for answer in example.answers)
        for example in examples
        if example.answers
    )
    if beyond:
        log.warning(
            "%s questions have only gold answers of more than %d tokens (--max_answer_tokens).",
            f"{beyond:,}",
            limit,
        )
