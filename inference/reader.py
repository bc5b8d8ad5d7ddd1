"""Answers questions with one saved reader, or with an ensemble."""

import math
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, overload

from spanreader import runtime
from spanreader.errors import UserError, option
from spanreader.extras import requiring_extra
from spanreader.inference.attention import Attention, attention_around
from spanreader.inference.backends.base import PassageReader
from spanreader.inference.explanation import Explanation, explain
from spanreader.inference.locating import is_transformer, reader_files
from spanreader.inference.network import Network, load_network
from spanreader.inference.parallel import in_parallel, portions
from spanreader.inference.saved import SHIPPED, SHIPPED_FILE
from spanreader.inference.search import Answer, Reading, combine, without_overlaps
from spanreader.inference.text_encoder import Encoder, Text, checked
from spanreader.models.config import Config
from spanreader.models.parts import Part, Parts, given_parts
from spanreader.preprocessing.text.tokens import is_blank
from spanreader.storage import PathLike

if TYPE_CHECKING:
    from spanreader.models.span_model import SpanModel

ENSEMBLE_SPANS = 10  # how many spans each member of an ensemble puts forward


class Reader:
    """Make one with `Reader.load` or `Reader.from_model`. Several threads may use it at once."""

    def __init__(
        self,
        networks: Sequence[PassageReader],
        max_answer_tokens: int | None = None,
        weights: Sequence[float] | None = None,
        files: Sequence[Path] = (),
        name: str = "The reader",
    ) -> None:
        if max_answer_tokens is not None and max_answer_tokens < 1:
            raise UserError(
                f"{option('max_answer_tokens')} must be at least 1, not {max_answer_tokens}."
            )
        self.name = name  # as the user gave it, for reports
        self._networks, self._files = networks, files
        self._limits = [max_answer_tokens or network.config.answer_limit for network in networks]
        self._weights = [1.0] * len(networks) if weights is None else list(weights)
        if len(self._weights) != len(networks) or not all(0 < x < math.inf for x in self._weights):
            raise UserError(
                f"{option('weights')} must be {len(networks)} positive numbers, one for each "
                f"reader, not {self._weights}."
            )

    @classmethod
    def load(
        cls,
        *paths: PathLike,
        max_answer_tokens: int | None = None,
        parts: Parts | None = None,
        attention: Part | None = None,
        threads: int | None = None,
        weights: Sequence[float] | None = None,
        glove: PathLike | None = None,
    ) -> "Reader":
        """Opens a run folder, a saved reader, a paper's reader by name, or a transformer.

        The names are "bidaf", "dcn", "match_lstm", "mpcm" and "sos". A transformer is a folder or
        "hf://owner/name". Several make an ensemble. With none, it opens the shipped reader.

        Args:
            max_answer_tokens: replaces the limit that the reader was saved with.
            parts: the custom encoder, attention and decoder, if the reader has any.
            attention: short for `parts=Parts(attention=...)`.
            threads: how many batches or windows are read at once. Unset: one for each core.
            weights: of an ensemble's members. Unset: equal.
            glove: word vectors, for the words that the reader lacks.
        """
        runtime.check_threads(threads)
        names = paths or [SHIPPED_FILE]
        own = [file.resolve() for name in names for file in reader_files(name)]
        if glove is not None and all(map(is_transformer, names)):
            raise UserError(f"{option('glove')} does not apply to a transformer. Leave it out.")
        parts = given_parts(parts, attention).imported()
        networks = [
            _load_transformer(name, threads)
            if is_transformer(name)
            else load_network(name, parts, threads, glove)
            for name in names
        ]
        name = " + ".join(map(str, paths)) or SHIPPED
        return cls(networks, max_answer_tokens, weights, own, name)

    @classmethod
    def from_model(cls, model: "SpanModel", encoder: Encoder) -> "Reader":
        """Answers with a model of `build_model` as it is at each call, such as after `fit`."""
        from spanreader.inference.backends.keras_backend import KerasBackend

        if (model.config, model.vectors.shape) != (encoder.config, encoder.vectors.shape):
            raise UserError(
                "The model and the encoder differ in settings or vectors. Make the model with "
                "build_model(encoder.config, encoder.vectors)."
            )
        return cls([Network(encoder, KerasBackend(model))])

    def save(self, path: PathLike) -> None:
        """Writes a file for `Reader.load` and `spanreader export`, such as "reader.npz"."""
        if Path(path).suffix in (".onnx", ".keras"):
            raise UserError(f"Name an .npz file, not {path}. `spanreader export` makes ONNX of it.")
        self._only_network("Saving").to_saved().write(Path(path).expanduser())

    @property
    def encoder(self) -> Encoder:
        return self._only_network("`encoder`").encoder

    @property
    def model(self) -> "SpanModel":
        """The Keras model. An ONNX reader builds a copy, and goes on answering from its graph."""
        return self._only_network("`model`").backend.model

    @property
    def config(self) -> Config:
        """An ensemble gives its first member's. A transformer sets only the answers' settings."""
        return self._networks[0].config

    @property
    def learned_from(self) -> list[dict[str, str]]:
        """The flag, name and SHA-256 of each source of its training, its vectors among them."""
        return list(self._only_network("`learned_from`").learned_from)

    @property
    def record(self) -> str | None:
        """The name of the record that has its training and its scores, if it was given one."""
        return self._only_network("`record`").record

    @property
    def max_answer_tokens(self) -> int:
        return max(self._limits)

    @property
    def has_confidence(self) -> bool:
        return self.threshold is not None

    @property
    def threshold(self) -> float | None:
        """The usual `min_confidence`, below which the passage probably does not tell.

        It was chosen on validation. An ensemble has its members' weighted mean, and a reader that
        gives no confidence has None.
        """
        thresholds = [x.threshold for x in self._networks if x.threshold is not None]
        if len(thresholds) < len(self._networks):
            return None
        return round(statistics.fmean(thresholds, self._weights), 6)

    @property
    def has_attention(self) -> bool:
        """Whether `attention` and `explain` work. They do not for an ensemble or a transformer."""
        return len(self._networks) == 1 and isinstance(self._networks[0], Network)

    @overload
    def answer(self, question: str, passage: str = ..., *, context: str = ...) -> Answer: ...

    @overload
    def answer(
        self, question: str, passage: str = ..., *, context: str = ..., min_confidence: float
    ) -> Answer | None: ...

    def answer(
        self,
        question: str,
        passage: str = "",
        *,
        context: str = "",
        min_confidence: float | None = None,
    ) -> Answer | None:
        """The best span of the passage, or `context`. Only with `min_confidence` can it be None."""
        if passage and context:
            raise UserError("Give only one of passage and context.")
        found = self.answers(question, context or passage, 1, min_confidence=min_confidence)
        return found[0] if found else None

    def answers(
        self,
        question: str,
        passage: str,
        top_k: int = 5,
        *,
        distinct: bool = False,
        min_confidence: float | None = None,
    ) -> list[Answer]:
        """The best spans, best first. The options are `answer_batch`'s."""
        pair = _nonblank_pair(question, passage)
        return self.answer_batch([pair], top_k, distinct=distinct, min_confidence=min_confidence)[0]

    def answer_batch(
        self,
        pairs: Iterable[Text],
        top_k: int = 1,
        *,
        distinct: bool = False,
        min_confidence: float | None = None,
        separate_argmax: bool = False,
    ) -> list[list[Answer]]:
        """The best spans for each (question, passage). An empty text gives an empty list.

        Args:
            distinct: pass over a span that overlaps a better one.
            min_confidence: leave out answers below it, and so perhaps all.
            separate_argmax: pick one start and one end apart, as the two reports do. An end before
                its start is no answer.
        """
        self._check(top_k, min_confidence)
        if separate_argmax:
            self._only_member(option("separate_argmax"))
        texts, first = checked(pairs), self._networks[0]
        rankings: list[list[Answer]] = [[] for _ in texts]
        # While one thread's network runs, another thread tokenizes or searches.
        shares = list(portions([passage for _, passage in texts], first.portion_characters))
        threads = max(1, first.threads // max(1, len(shares)))

        def answer(numbers: list[int]) -> None:
            members = [x.read([texts[n] for n in numbers], threads) for x in self._networks]
            for number, *readings in zip(numbers, *members, strict=True):
                rankings[number] = self._rank(readings, top_k, distinct, separate_argmax)

        in_parallel(answer, shares, first.threads)
        least = min_confidence or 0
        return [[x for x in ranking if (x.confidence or 0) >= least] for ranking in rankings]

    def attention(self, question: str, passage: str) -> Attention:
        """The weight that each passage word gives each question word, round the best answer."""
        network = self._only_network("An attention map")
        return attention_around(self.answer(question, passage), network, question, passage)

    def explain(
        self, question: str, passage: str, top_k: int = 5, *, distinct: bool = False
    ) -> Explanation:
        """The best spans, with a page that shows their probabilities and the attention."""
        network = self._only_network(option("explain"))
        self._check(top_k)
        (reading,) = filter(None, network.read(checked([_nonblank_pair(question, passage)])))
        answers = self._rank([reading], top_k, distinct)
        attention = attention_around(answers[0], network, question, passage)
        return explain(question, reading, answers, attention)

    def _rank(
        self, readings: Sequence[Reading | None], top_k: int, distinct: bool, separate: bool = False
    ) -> list[Answer]:
        """Turns each member's reading of one passage into one list of answers."""
        members = [(r, limit) for r, limit in zip(readings, self._limits, strict=True) if r]
        if len(members) < len(readings):
            return []
        if len(members) == 1:
            reading, limit = members[0]
            return (
                reading.separate_argmax()
                if separate
                else reading.best_spans(limit, top_k, distinct)
            )
        rankings = [
            reading.best_spans(limit, max(top_k, ENSEMBLE_SPANS))
            + (reading.best_spans(limit, top_k, distinct) if distinct else [])
            for reading, limit in members
        ]
        combined = combine(rankings, self._weights)
        return (list(without_overlaps(combined)) if distinct else combined)[:top_k]

    def _check(self, top_k: int, min_confidence: float | None = None) -> None:
        if top_k < 1:
            raise UserError(f"{option('top_k')} must be at least 1, not {top_k}.")
        if min_confidence is not None and not 0 <= min_confidence <= 1:
            raise UserError(
                f"{option('min_confidence')} must be from 0 to 1, not {min_confidence}."
            )
        if min_confidence is not None and not self.has_confidence:
            raise UserError(
                "This reader gives no confidence, since it was trained without "
                f"{option('no_answer')}. Leave {option('min_confidence')} out."
            )

    def _only_member(self, purpose: str) -> PassageReader:
        if len(self._networks) > 1:
            raise UserError(f"{purpose} takes one reader, not an ensemble. Name one run folder.")
        return self._networks[0]

    def _only_network(self, purpose: str) -> Network:
        if not isinstance(network := self._only_member(purpose), Network):
            raise UserError(f"{purpose} does not apply to a transformer. Name a run folder.")
        return network


def _load_transformer(name: PathLike, threads: int | None) -> PassageReader:
    with requiring_extra("transformers", f"The transformer {name}"):
        from spanreader.inference.backends.transformer import TransformerNetwork
    return TransformerNetwork(str(name), threads)


def files_read(reader: Reader) -> Sequence[Path]:
    """The files that the reader was loaded from. No output may replace them."""
    return reader._files


def _nonblank_pair(question: str, passage: str) -> Text:
    for name, text in (("question", question), ("passage", passage)):
        if isinstance(text, str) and is_blank(text):
            raise UserError(f"The {name} is empty or invisible. Give at least one word.")
    return question, passage
