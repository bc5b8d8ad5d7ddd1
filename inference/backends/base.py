"""The two seams of answering: what reads a passage, and what runs one of our own networks."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np

from spanreader.preprocessing.batches import Inputs

if TYPE_CHECKING:
    from spanreader.inference.search import Reading
    from spanreader.models.config import Config
    from spanreader.models.span_model import SpanModel

LOGITS = ("start_logits", "end_logits")  # each (batch, passage)
OUTPUTS = (*LOGITS, "attention")  # that is (batch, passage, question)


class PassageReader(Protocol):
    """Takes (question, passage) pairs, and gives logits with their offsets in each passage."""

    @property
    def config(self) -> "Config": ...

    @property
    def threshold(self) -> float | None:
        """The confidence below which to withhold an answer. None if it gives no confidence."""

    @property
    def threads(self) -> int:
        """How many calls of `read` should be in flight."""

    @property
    def portion_characters(self) -> int:
        """How much passage text one call of `read` should be given."""

    def read(
        self, texts: Sequence[tuple[str, str]], threads: int | None = None
    ) -> "list[Reading | None]": ...


class Backend(Protocol):
    """Takes padded inputs, and gives logits."""

    threads: int  # how many calls of `run` should be in flight
    batch_tokens: int  # how many padded passage tokens a call should have

    @property
    def model(self) -> "SpanModel": ...

    def run(self, inputs: Inputs, outputs: Sequence[str]) -> list[np.ndarray]: ...
