"""Scores a reader, or a predictions file, on a data file."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from spanreader.errors import UserError, option
from spanreader.evaluation import metrics
from spanreader.evaluation.details import Row, rows_of, write_details
from spanreader.evaluation.predictions import (
    Prediction,
    read_predictions,
    require_distinct_ids,
    write_predictions,
)
from spanreader.evaluation.report import write_report
from spanreader.evaluation.system import System
from spanreader.inference.reader import Reader, files_read
from spanreader.inference.search import NO_ANSWER, Answer
from spanreader.outputs import check_outputs
from spanreader.preprocessing.articles import with_whole_articles
from spanreader.preprocessing.examples import Example, read_examples
from spanreader.preprocessing.text.tokens import token_offsets
from spanreader.storage import PathLike

log = logging.getLogger(__name__)

_CHARACTERS_AT_ONCE = 10_000_000  # of passages; a little more than SQuAD's dev


def evaluate_reader(
    reader: Reader,
    data_file: PathLike,
    *,
    separate_argmax: bool = False,
    min_confidence: float | None = None,
    whole_articles: bool = False,
    output: PathLike | None = None,
    details: PathLike | None = None,
    report: PathLike | None = None,
    columns: Mapping[str, str] | None = None,
    score_anyway: bool = False,
) -> dict[str, float]:
    """The official "exact_match" and "f1" in percent, and SQuAD 2.0's further scores if it applies.

    Args:
        separate_argmax: pick start and end apart, as the two reports do, and not by span search.
        min_confidence: abstain where the best answer's confidence is lower. Unset, it is
            `reader.threshold` for a file with unanswerable questions, and otherwise 0.
        whole_articles: give the reader each question's whole article as its passage.
        output: where to write the official `{id: answer}` file.
        details: where to write a CSV file with a row for each question.
        report: where to write an HTML page about the errors.
        columns: the file's own names for its columns, as in `{"passage": "body"}`.
        score_anyway: go on although most answers are not in their passages.
    """
    outputs = {"output": output, "details": details, "report": report}
    check_outputs(outputs, {"data_file": data_file}, files_read(reader))
    examples = read_scorable(data_file, columns, score_anyway)
    if output is not None:
        require_distinct_ids(examples, data_file)
    if whole_articles:
        examples = with_whole_articles(examples)
    if not separate_argmax:
        _count_long_answers(reader, examples)
    found = best_answers(reader, examples, min_confidence, separate_argmax=separate_argmax)
    threshold = _usual_threshold(reader, examples) if min_confidence is None else None
    answers = [x if certainty(x) >= (threshold or 0) else NO_ANSWER for x in found]
    if output is not None:
        write_predictions(output, examples, answers)
    scores = _score(reader.name, examples, answers, data_file, details, report)
    if threshold is not None:
        scores["min_confidence"] = threshold
    if min_confidence or threshold:
        log.info("The reader abstained on %s questions.", f"{sum(not x.text for x in answers):,}")
    if not min_confidence and metrics.has_unanswerable(examples):
        scores |= _best_thresholds(examples, found)
    return scores


def evaluate_predictions(
    predictions: PathLike,
    data_file: PathLike,
    *,
    details: PathLike | None = None,
    report: PathLike | None = None,
    columns: Mapping[str, str] | None = None,
    score_anyway: bool = False,
) -> dict[str, float]:
    """As `evaluate_reader`, for an `{id: answer}` file. A question that it lacks scores 0."""
    inputs = {"data_file": data_file, "predictions": predictions}
    check_outputs({"details": details, "report": report}, inputs)
    examples = read_scorable(data_file, columns, score_anyway)
    texts = read_predictions(predictions, examples, data_file)
    return _score(Path(predictions).name, examples, texts, data_file, details, report)


def detail_rows(
    system: Reader | PathLike,
    data_file: PathLike,
    *,
    min_confidence: float | None = None,
    columns: Mapping[str, str] | None = None,
    score_anyway: bool = False,
) -> list[Row]:
    """The rows of `details`, for a reader or a predictions file. `pandas.DataFrame` takes them."""
    examples = read_scorable(data_file, columns, score_anyway)
    if not isinstance(system, str | os.PathLike):
        return rows_of(examples, answers_to_score(system, examples, min_confidence))
    if min_confidence is not None:
        raise UserError(
            f"{option('min_confidence')} does not apply to a predictions file. Leave it out."
        )
    return rows_of(examples, read_predictions(system, examples, data_file))


def read_scorable(
    data_file: PathLike, columns: Mapping[str, str] | None = None, score_anyway: bool = False
) -> list[Example]:
    """Every question, labelled or not, of a file that is fit to score against."""
    examples = read_examples(data_file, columns)
    unlabelled = sum(not example.is_labelled for example in examples)
    if unlabelled == len(examples):
        raise UserError(f"{data_file} has no answers to score against. Use predict.py on it.")
    if unlabelled:
        log.warning("%s questions have no answer, and are not scored.", f"{unlabelled:,}")
    answerable = [example for example in examples if example.answers]
    astray = [example for example in answerable if example.span is None]
    if 2 * len(astray) > len(answerable) and not score_anyway:
        raise UserError(
            f"{data_file}: {len(astray):,} of {len(answerable):,} answers are not in their "
            f"passage, such as {astray[0].answers[0][:60]!r} for question {astray[0].id!r}, and a "
            "reader can only quote the passage. Mend the answers, name the right "
            f"{option('columns')}, or "
            f"add {option('score_anyway')}."
        )
    return examples


def best_answers(
    reader: Reader,
    examples: Sequence[Example],
    min_confidence: float | None = None,
    *,
    separate_argmax: bool = False,
) -> list[Answer]:
    """An empty answer stands for none."""
    answers: list[Answer] = []
    for part in _in_parts(examples):
        pairs = [(example.question, example.passage) for example in part]
        rankings = reader.answer_batch(
            pairs, min_confidence=min_confidence, separate_argmax=separate_argmax
        )
        answers += [ranking[0] if ranking else NO_ANSWER for ranking in rankings]
    if separate_argmax and min_confidence is None:
        given = zip(examples, answers, strict=True)
        if crossed := sum(not (example.is_blank or answer.text) for example, answer in given):
            log.warning("%s answers end before they start, and are empty.", f"{crossed:,}")
    return answers


def answers_to_score(
    reader: Reader, examples: Sequence[Example], min_confidence: float | None = None
) -> list[Answer]:
    """As `best_answers`, but by default the reader abstains if some questions have no answer."""
    if min_confidence is None:
        min_confidence = _usual_threshold(reader, examples)
    return best_answers(reader, examples, min_confidence)


def _usual_threshold(reader: Reader, examples: Sequence[Example]) -> float | None:
    if not metrics.has_unanswerable(examples) or reader.threshold is None:
        return None
    log.info(
        "Some questions have no answer, so %s abstains below its own threshold of %g.",
        reader.name,
        reader.threshold,
    )
    return reader.threshold


def _in_parts(examples: Sequence[Example]) -> Iterator[Sequence[Example]]:
    """So that progress shows, when there is as much to read as with whole articles."""
    first = characters = 0
    for index, example in enumerate(examples):
        if characters >= _CHARACTERS_AT_ONCE:
            yield examples[first:index]
            log.info("Answered %s of %s questions.", f"{index:,}", f"{len(examples):,}")
            first, characters = index, 0
        characters += len(example.passage)
    yield examples[first:]


def certainty(answer: Answer) -> float:
    """The confidence, or the score where the reader has none."""
    return answer.score if answer.confidence is None else answer.confidence


def score_texts(examples: Sequence[Example], texts: Sequence[str | None]) -> dict[str, float]:
    """Exact match and F1 over the labelled examples. None or "" is an abstention."""
    labelled = [example.is_labelled for example in examples]
    return metrics.summarize(metrics.score_each(examples, texts)[labelled])


def _score(
    name: str,
    examples: Sequence[Example],
    predictions: Sequence[Prediction],
    data_file: PathLike,
    details: PathLike | None,
    report: PathLike | None,
) -> dict[str, float]:
    system = System.of(name, examples, {name: predictions})
    if details is not None:
        write_details(details, rows_of(examples, predictions))
    if report is not None:
        write_report(report, data_file, system)
    return metrics.official_scores(system.examples, system.scores)


def _best_thresholds(examples: Sequence[Example], answers: Sequence[Answer]) -> dict[str, float]:
    kept = [answer for x, answer in zip(examples, answers, strict=True) if x.is_labelled]
    return metrics.best_thresholds(
        [example for example in examples if example.is_labelled],
        [answer.text for answer in kept],
        [1 - certainty(answer) for answer in kept],
    )


def _count_long_answers(reader: Reader, examples: Sequence[Example]) -> None:
    limit, tokenizer = reader.max_answer_tokens, reader.config.tokenizer
    beyond = sum(
        all(len(token_offsets(answer, tokenizer)) > limit for answer in example.answers)
        for example in examples
        if example.answers
    )
    if beyond:
        log.warning(
            "%s questions have only gold answers of more than %d tokens (%s).",
            f"{beyond:,}",
            limit,
            option("max_answer_tokens"),
        )
