"""A text-to-text model that writes questions about a passage. It uses a GPU if there is one."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
import transformers

from spanreader import hub, runtime
from spanreader.errors import UserError, option
from spanreader.inference.backends.transformer import loading

_LONGEST_PROMPT, _LONGEST_OUTPUT = 512, 36  # Both are counted in word pieces.
_TOP_K, _TEMPERATURE = 20, 0.85

Ids = list[list[int]]


class QuestionWriter:
    """`name` is a hub model's, or a folder. With `int8` it runs on the CPU."""

    def __init__(self, name: str, int8: bool) -> None:
        folder, on_gpu = hub.model_folder(name), torch.cuda.is_available()
        with loading(f"the writer {name}", "Name a model like T5.") as options:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **options)
            model = transformers.AutoModelForSeq2SeqLM.from_pretrained(
                folder,
                dtype=torch.bfloat16 if on_gpu else torch.float32,
                use_safetensors=True,
                **options,
            )
        # The instruction comes last, so a passage that is too long loses its opening instead.
        self._tokenizer.truncation_side = "left"
        self._sampler = (
            _Int8Sampler(folder, model, self._tokenizer)
            if int8
            else _TorchSampler(model.to("cuda" if on_gpu else "cpu"), self._tokenizer)
        )

    def write(self, passages: Sequence[str], count: int, seed: int) -> list[list[str]]:
        """Up to `count` different questions for each passage."""
        prompts = [f"{passage}\n\nGenerate a question about this passage." for passage in passages]
        ids = self._tokenizer(prompts, truncation=True, max_length=_LONGEST_PROMPT).input_ids
        order = sorted(range(len(ids)), key=lambda number: -len(ids[number]))
        samples = self._sampler.sample([ids[number] for number in order], count, seed)
        by_number = dict(zip(order, samples, strict=True))
        return [self._distinct_questions(by_number[number]) for number in range(len(ids))]

    def _distinct_questions(self, samples: Ids) -> list[str]:
        unknown = self._tokenizer.unk_token_id  # Such a piece would leave a hole in the question.
        whole = [ids for ids in samples if unknown not in ids]
        texts = self._tokenizer.backend_tokenizer.decode_batch(whole, skip_special_tokens=True)
        questions = (x for x in map(str.strip, texts) if x.endswith("?") and " " in x)
        return list({question.lower(): question for question in questions}.values())


class _TorchSampler:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        self._model, self._tokenizer = model, tokenizer
        self._batch_pieces = 450_000 if model.device.type == "cuda" else 10_000

    def sample(self, prompts: Ids, count: int, seed: int) -> Iterator[Ids]:
        """The samples for each prompt. The longest prompt comes first."""
        torch.manual_seed(seed)
        while prompts:
            size = max(1, self._batch_pieces // (count * max(100, len(prompts[0]))))
            inputs = self._tokenizer.pad({"input_ids": prompts[:size]}, return_tensors="pt")
            rows = self._model.generate(
                **inputs.to(self._model.device),
                num_return_sequences=count,
                max_new_tokens=_LONGEST_OUTPUT,
                do_sample=True,
                top_k=_TOP_K,
                temperature=_TEMPERATURE,
                num_beams=1,
            ).tolist()
            yield from (rows[first : first + count] for first in range(0, len(rows), count))
            prompts = prompts[size:]


class _Int8Sampler:
    """Runs the model in CTranslate2."""

    def __init__(self, folder: Path, model: Any, tokenizer: Any) -> None:
        from ctranslate2.converters import TransformersConverter

        # The converter is handed what is loaded already, since it would also open a pickle.
        converter = TransformersConverter(str(folder))
        converter.load_model = lambda *_, **__: model
        converter.load_tokenizer = lambda *_, **__: tokenizer
        self._tokenizer = tokenizer
        with tempfile.TemporaryDirectory() as converted:
            try:
                converter.convert(converted, quantization="int8", force=True)
            except ValueError:
                raise UserError(
                    f"CTranslate2 cannot run a model of the kind {model.config.model_type!r}. "
                    f"Turn {option('int8')} off, or name a model like T5."
                ) from None
            self._files = {file.name: file.read_bytes() for file in Path(converted).iterdir()}

    def sample(self, prompts: Ids, count: int, seed: int) -> Iterator[Ids]:
        import ctranslate2

        # A translator takes the seed only once, so each call has one of its own.
        ctranslate2.set_random_seed(seed)
        translator = ctranslate2.Translator(
            "writer", compute_type="int8", intra_threads=runtime.usable_cores(), files=self._files
        )
        results = translator.translate_batch(
            list(map(self._tokenizer.convert_ids_to_tokens, prompts)),
            max_batch_size=16,
            num_hypotheses=count,
            max_decoding_length=_LONGEST_OUTPUT,
            sampling_topk=min(_TOP_K, len(self._tokenizer)),
            sampling_temperature=_TEMPERATURE,
            beam_size=1,
        )
        return (list(map(self._tokenizer.convert_tokens_to_ids, x.hypotheses)) for x in results)
