"""What runs a network: padded inputs to logits. All else about answering is NumPy, above this."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np

from spanreader.preprocessing.batches import Inputs

if TYPE_CHECKING:
    from spanreader.models.span_model import SpanModel

LOGITS = ("start_logits", "end_logits")  # each (batch, passage)
OUTPUTS = (*LOGITS, "attention")  # that is (batch, passage, question)


class Backend(Protocol):
    threads: int  # how many calls of `run` should be in flight
    batch_tokens: int  # how many padded passage tokens a call should have

    @property
    def model(self) -> "SpanModel": ...

    def run(self, inputs: Inputs, outputs: Sequence[str]) -> list[np.ndarray]: ...
