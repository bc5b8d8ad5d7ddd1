"""A text-to-text model that writes questions about a passage. It uses a GPU if there is one."""

from collections.abc import Sequence
from typing import Any

import torch
import transformers

from spanreader import hub
from spanreader.errors import UserError

# A writer may name an answer first. What it writes after this mark is then its question.
QUESTION_MARK = "question:"

_LONGEST_PROMPT, _LONGEST_OUTPUT = 512, 36  # Both are counted in word pieces.
_SAMPLING = dict(do_sample=True, top_k=20, temperature=0.85, num_beams=1)


def prompt(passage: str) -> str:
    return f"{passage}\n\nGenerate a question about this passage."


def load_model(name: str, dtype: torch.dtype) -> tuple[Any, Any]:
    """The tokenizer and the model. `name` is a hub model's, or a folder."""
    folder = hub.model_folder(name)
    options: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
    transformers.logging.disable_progress_bar()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **options)
        model = transformers.AutoModelForSeq2SeqLM.from_pretrained(
            folder, dtype=dtype, use_safetensors=True, **options
        )
    except Exception as error:  # transformers, tokenizers and safetensors share no class of errors.
        cause = " ".join(str(error).split())[:200]
        raise UserError(f"Cannot load the writer {name} ({cause}). Name a model like T5.") from None
    # The instruction comes last, so a passage that is too long loses its opening instead.
    tokenizer.truncation_side = "left"
    return tokenizer, model.to("cuda" if torch.cuda.is_available() else "cpu")


class QuestionWriter:
    def __init__(self, name: str) -> None:
        self.on_gpu = torch.cuda.is_available()
        self._tokenizer, self._model = load_model(
            name, torch.bfloat16 if self.on_gpu else torch.float32
        )
        self._batch_pieces = 450_000 if self.on_gpu else 10_000

    def write(self, passages: Sequence[str], count: int, seed: int) -> list[list[str]]:
        """Up to `count` different questions for each passage."""
        torch.manual_seed(seed)
        prompts = [prompt(passage) for passage in passages]
        ids = self._tokenizer(prompts, truncation=True, max_length=_LONGEST_PROMPT).input_ids
        waiting = sorted(range(len(ids)), key=lambda number: -len(ids[number]))
        questions: list[list[str]] = [[] for _ in passages]
        while waiting:
            size = max(1, self._batch_pieces // (count * max(100, len(ids[waiting[0]]))))
            batch, waiting = waiting[:size], waiting[size:]
            texts = self._sample([ids[number] for number in batch], count)
            for row, number in enumerate(batch):
                questions[number] = _distinct_questions(texts[row * count : (row + 1) * count])
        return questions

    @torch.inference_mode()
    def _sample(self, ids: list[list[int]], count: int) -> list[str]:
        inputs = self._tokenizer.pad({"input_ids": ids}, return_tensors="pt")
        outputs = self._model.generate(
            **inputs.to(self._model.device),
            num_return_sequences=count,
            max_new_tokens=_LONGEST_OUTPUT,
            **_SAMPLING,
        )
        unknown = self._tokenizer.unk_token_id  # Such a piece would leave a hole in the question.
        rows: list[list[int]] = [[] if unknown in row else row for row in outputs.tolist()]
        return self._tokenizer.backend_tokenizer.decode_batch(rows, skip_special_tokens=True)


def _distinct_questions(texts: Sequence[str]) -> list[str]:
    questions = (text.rpartition(QUESTION_MARK)[2].strip() for text in texts)
    return list({x.lower(): x for x in questions if x.endswith("?") and " " in x}.values())
