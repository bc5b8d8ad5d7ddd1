"""Answers questions with one saved reader, or with an ensemble."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from spanreader.errors import UserError
from spanreader.inference.explanation import Explanation, explain
from spanreader.inference.saved import SHIPPED_FILE, find_reader, load_network
from spanreader.inference.search import Answer, combine
from spanreader.preprocessing import limits
from spanreader.preprocessing.tokens import is_blank
from spanreader.storage import PathLike

if TYPE_CHECKING:
    from spanreader.inference.network import Network
    from spanreader.models.span_model import AttentionFactory

ENSEMBLE_SPANS = 10  # each member's say in an ensemble


class Reader:
    """Make one with `Reader.load`. Several threads may use it at once."""

    def __init__(self, networks: Sequence["Network"], max_answer_tokens: int | None = None) -> None:
        if max_answer_tokens is not None and max_answer_tokens < 1:
            raise UserError(f"--max_answer_tokens must be at least 1, not {max_answer_tokens}.")
        self._networks = networks
        self._limits = [max_answer_tokens or network.config.answer_limit for network in networks]

    @classmethod
    def load(
        cls,
        *paths: PathLike,
        max_answer_tokens: int | None = None,
        attention: "AttentionFactory | None" = None,
    ) -> "Reader":
        """Opens a run folder or a `reader.npz`. Several make an ensemble; none, the shipped one.

        Args:
            max_answer_tokens: replaces the limit that the reader was saved with.
            attention: the class of a custom attention, if the reader was trained with one.
        """
        files = [find_reader(path) for path in paths] or [SHIPPED_FILE]
        return cls([load_network(file, attention) for file in files], max_answer_tokens)

    @property
    def max_answer_tokens(self) -> int:
        return max(self._limits)

    def answer(self, question: str, passage: str) -> Answer:
        """The best span of the passage."""
        return self.answers(question, passage, top_k=1)[0]

    def answers(self, question: str, passage: str, top_k: int = 5) -> list[Answer]:
        """The best spans, best first."""
        _require_words(question, passage)
        return self.answer_batch([(question, passage)], top_k)[0]

    def explain(self, question: str, passage: str, top_k: int = 5) -> Explanation:
        """The best spans, with a page that shows their probabilities and the attention."""
        network = self._only_network("--explain")
        _require_words(question, passage)
        _check_limits([(question, passage)], top_k)
        (reading,) = filter(None, network.read([(question, passage)]))
        return explain(network, question, reading, reading.best_spans(self._limits[0], top_k))

    def answer_batch(self, pairs: Iterable[tuple[str, str]], top_k: int = 1) -> list[list[Answer]]:
        """The best spans for each (question, passage). An empty text gives an empty list."""
        texts = list(pairs)
        _check_limits(texts, top_k)
        count = top_k if len(self._networks) == 1 else max(top_k, ENSEMBLE_SPANS)
        members = [
            [reading.best_spans(limit, count) if reading else [] for reading in network.read(texts)]
            for network, limit in zip(self._networks, self._limits, strict=True)
        ]
        return [combine(rankings)[:top_k] for rankings in zip(*members, strict=True)]

    def _only_network(self, purpose: str) -> "Network":
        if len(self._networks) > 1:
            raise UserError(f"{purpose} takes one reader, not an ensemble. Name one run folder.")
        return self._networks[0]


def _require_words(question: str, passage: str) -> None:
    for name, text in (("question", question), ("passage", passage)):
        if is_blank(text):
            raise UserError(f"The {name} is empty or invisible. Give at least one word.")


def _check_limits(texts: Sequence[tuple[str, str]], top_k: int) -> None:
    if top_k < 1:
        raise UserError(f"--top_k must be at least 1, not {top_k}.")
    for index, (question, _) in enumerate(texts, start=1):
        limits.check_question(question, f"Input {index}")
    for passage, index in {pair[1]: index for index, pair in enumerate(texts, 1)}.items():
        limits.check_passage(passage, f"Input {index}")
