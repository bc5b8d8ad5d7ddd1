"""A pretrained transformer, run as a careful user would: sorted by length, batched, in windows."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers

from spanreader.errors import UserError
from spanreader.inference.search import Answer, Reading

_WINDOW, _OVERLAP, _LONGEST_ANSWER = 384, 128, 30  # word pieces, as such models are fine-tuned
_BATCH = 8


class HubReader:
    def __init__(self, name: str) -> None:
        transformers.logging.disable_progress_bar()
        options: dict[str, Any] = {"trust_remote_code": False}
        try:
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
            self.model = transformers.AutoModelForQuestionAnswering.from_pretrained(name, **options)
        except (OSError, ValueError) as error:
            raise UserError(
                f"Cannot load the model {name} ({str(error).splitlines()[0]}). Check the name."
            ) from None

    @torch.inference_mode()
    def logits(self, batch: dict[str, np.ndarray]) -> Sequence[np.ndarray]:
        """Of the start and of the end."""
        outputs = self.model(**{name: torch.as_tensor(ids) for name, ids in batch.items()})
        return outputs.start_logits.numpy(), outputs.end_logits.numpy()

    def answer_batch(self, pairs: Sequence[tuple[str, str]], top_k: int = 1) -> list[list[Answer]]:
        """As `Reader.answer_batch`, except that a score is a share of the listed spans alone."""
        windows = self.tokenizer(
            [" ".join(question.split()) for question, _ in pairs],
            [passage for _, passage in pairs],
            truncation="only_second",
            max_length=_WINDOW,
            stride=_OVERLAP,
            return_overflowing_tokens=True,
            return_offsets_mapping=True,
        )
        ids, found = windows["input_ids"], [list[Answer]() for _ in pairs]
        by_length = sorted(range(len(ids)), key=lambda row: len(ids[row]))
        names = [name for name in self.tokenizer.model_input_names if name in windows]
        for first in range(0, len(ids), _BATCH):
            rows = by_length[first : first + _BATCH]
            batch = {name: [windows[name][row] for row in rows] for name in names}
            logits = self.logits(dict(self.tokenizer.pad(batch, return_tensors="np")))
            for row, both in zip(rows, np.stack(logits, axis=1), strict=True):
                index = windows["overflow_to_sample_mapping"][row]
                if inside := [n for n, text in enumerate(windows.sequence_ids(row)) if text == 1]:
                    offsets = np.array(windows["offset_mapping"][row])[inside]
                    reading = Reading(pairs[index][1], offsets, *both[:, inside])
                    found[index] += reading.best_spans(_LONGEST_ANSWER, top_k)
        return [_best(answers, top_k) for answers in found]


def _best(answers: list[Answer], count: int) -> list[Answer]:
    """By logits, which compare across windows where probabilities do not."""
    spans = {(a.start, a.end): a for a in sorted(answers, key=lambda answer: answer.logit)}
    best = sorted(spans.values(), key=lambda answer: -answer.logit)[:count]
    total = np.logaddexp.reduce([answer.logit for answer in best])
    return [dataclasses.replace(a, score=float(np.exp(a.logit - total))) for a in best]
