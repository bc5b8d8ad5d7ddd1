"""The pretrained peer, run as a careful user would: sorted by length, batched, in windows."""

from collections.abc import Sequence

import numpy as np
import torch
import transformers

from spanreader.inference.search import Reading
from spanreader.preprocessing.tokens import covering

_WINDOW, _OVERLAP, _LONGEST_ANSWER = 384, 128, 30  # word pieces, as it was fine-tuned
_BATCH = 8


class DistilBert:
    def __init__(self, name: str, int8: bool) -> None:
        transformers.logging.disable_progress_bar()
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        self.model = transformers.AutoModelForQuestionAnswering.from_pretrained(name).eval()
        if int8:
            self.model = torch.ao.quantization.quantize_dynamic(self.model, {torch.nn.Linear})

    @torch.inference_mode()
    def __call__(self, pairs: Sequence[tuple[str, str]]) -> list[str]:
        """The answer to each (question, passage)."""
        windows = self.tokenizer(
            *map(list, zip(*pairs, strict=True)),
            truncation="only_second",
            max_length=_WINDOW,
            stride=_OVERLAP,
            return_overflowing_tokens=True,
            return_offsets_mapping=True,
        )
        ids, best = windows["input_ids"], [(-np.inf, "")] * len(pairs)
        by_length = sorted(range(len(ids)), key=lambda row: len(ids[row]))
        for first in range(0, len(ids), _BATCH):
            rows = by_length[first : first + _BATCH]
            batch = self.tokenizer.pad({"input_ids": [ids[x] for x in rows]}, return_tensors="pt")
            outputs = self.model(**batch)
            logits = np.stack([outputs.start_logits, outputs.end_logits], axis=1)
            for row, both in zip(rows, logits, strict=True):
                index = windows["overflow_to_sample_mapping"][row]
                inside = [n for n, text in enumerate(windows.sequence_ids(row)) if text == 1]
                offsets = np.array(windows["offset_mapping"][row])[inside]
                reading = Reading(pairs[index][1], offsets, *both[:, inside])
                best[index] = max(best[index], _best_span(reading))
        return [text for _, text in best]


def _best_span(reading: Reading) -> tuple[float, str]:
    """With its summed logits, which compare across windows where probabilities do not."""
    (answer,) = reading.best_spans(_LONGEST_ANSWER)
    first, last = covering(reading.offsets, answer.start, answer.end)
    return float(reading.start[first] + reading.end[last]), answer.text
