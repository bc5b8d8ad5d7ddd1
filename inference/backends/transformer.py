"""A pretrained transformer as a reader. It runs in PyTorch, on a GPU if there is one.

The model scores word pieces. Its logits are carried over to our own tokens, so that an answer is
made of whole words, and the search is the same as for any other reader.
"""

import contextlib
import dataclasses
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers

from spanreader import hub
from spanreader.errors import UserError
from spanreader.inference.search import Answer, Reading
from spanreader.inference.text_encoder import Text
from spanreader.models.config import Config
from spanreader.preprocessing.text.tokens import token_offsets
from spanreader.preprocessing.text.windows import windows

_WINDOW = 384  # pieces of question and passage together, as such models are fine-tuned
_USUAL_ROOM, _LEAST_ROOM = 256, 64  # pieces of the passage in a window, beside a long question
_LONGEST_ANSWER = 30
_RULED_OUT = 100  # is taken from the logit of a token that should not start or end an answer

# A model's files do not say whether it was trained to answer "no answer", so it is asked these.
_PROBE_PASSAGE = (
    "The ferry Nordlys was built in 1994 in Stralsund. It sails from Bergen every Tuesday, and "
    "carries 590 passengers. Its first captain was Anna Berg, who retired in 2008."
)
_PROBE_QUESTIONS = (
    "When was the bridge built?",
    "Who was the second engineer of the ferry?",
    "How many cars does the ferry carry?",
    "Where does the train leave from on Fridays?",
    "When did Anna Berg get married?",
)


class _Pieces(NamedTuple):
    """A passage's word pieces, and how they line up with its tokens."""

    ids: np.ndarray  # (pieces,)
    offsets: np.ndarray  # (tokens, 2), in characters
    bounds: np.ndarray  # (2 * tokens,): each token's first piece, and the one after its last
    penalties: np.ndarray  # (2, tokens), for the start and for the end


class _Window(NamedTuple):
    question: np.ndarray
    passage: np.ndarray
    kept: np.ndarray  # (2, pieces): where the logits of its central pieces go
    skipped: int  # how many of its passage's pieces come before those


class _ReadingWithNoAnswer(Reading):
    """An answer's confidence is its share of one softmax over every span and "no answer"."""

    def best_spans(self, *arguments: Any, **options: Any) -> list[Answer]:
        return list(map(_with_confidence, super().best_spans(*arguments, **options)))


def _with_confidence(answer: Answer) -> Answer:
    # "No answer" has the logit 0, and `logit - log score` is that of all the spans together.
    log_score = math.log(max(answer.score, 1e-300))
    confidence = answer.score * math.exp(-np.logaddexp(0, log_score - answer.logit))
    return dataclasses.replace(answer, confidence=confidence)


class TransformerNetwork:
    """`name` is "hf://owner/name", perhaps with "@revision", or a folder that holds a model."""

    def __init__(self, name: str, threads: int | None = None) -> None:
        self.name, on_gpu = name, torch.cuda.is_available()
        tokenizer, self.model = _load(name, on_gpu)
        if threads is not None:
            torch.set_num_threads(threads)
        # On a GPU one thread searches while another waits for logits. On a CPU, torch has a pool.
        self.threads = 3 if on_gpu else 1
        self.batch_tokens = 65_536 if on_gpu else 2048
        self.portion_characters = 2_000_000

        self._tokenizer = tokenizer.backend_tokenizer
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._template = _Template(self._tokenizer.encode("a", "a"), tokenizer)
        self._tokenizer.encode_special_tokens = True  # "[SEP]" in a passage is only text
        # RoBERTa counts two positions that no piece can take.
        positions = getattr(self.model.config, "max_position_embeddings", 512) - 2
        self._longest = min(tokenizer.model_max_length, positions)

        self.config = Config().replace(max_answer_tokens=_LONGEST_ANSWER, no_answer=False)
        self.config = self.config.replace(no_answer=self._abstains())
        self.threshold = 0.5 if self.config.no_answer else None

    def read(self, texts: Sequence[Text], threads: int | None = None) -> list[Reading | None]:
        """Logits for each (question, passage), or None if one of the two has no token.

        Each logit is taken relative to that of "no answer" in its own window, which makes windows
        and passages comparable. A piece is scored by the window in which it is most central.
        """
        questions = self._encode([" ".join(question.split()) for question, _ in texts])
        distinct = list(dict.fromkeys(passage for _, passage in texts))
        passages = dict(
            zip(distinct, map(self._align, distinct, self._encode(distinct)), strict=True)
        )
        logits: list[np.ndarray | None] = []
        rows = []
        for encoding, (question, passage) in zip(questions, texts, strict=True):
            asked, pieces = np.array(encoding.ids), passages[passage]
            if pieces is None or not len(asked):
                logits.append(None)
                continue
            # The spare column lets `reduceat` name the end of the last token.
            logits.append(both := np.zeros((2, len(pieces.ids) + 1), np.float32))
            for read, kept in windows(len(pieces.ids), self._room(question, len(asked))):
                rows.append(
                    _Window(asked, pieces.ids[read], both[:, kept], kept.start - read.start)
                )
        for batch in self._batches(rows):
            self._fill(batch)
        return [
            self._reading(passage, passages[passage], both)
            for (_, passage), both in zip(texts, logits, strict=True)
        ]

    @torch.inference_mode()
    def logits(self, inputs: dict[str, np.ndarray]) -> np.ndarray:
        """Of the start and the end, as (batch, 2, pieces)."""
        device = self.model.device
        outputs = self.model(**{x: torch.from_numpy(ids).to(device) for x, ids in inputs.items()})
        return torch.stack([outputs.start_logits, outputs.end_logits], 1).float().cpu().numpy()

    def _encode(self, texts: list[str]) -> list[Any]:
        # The tokenizer refuses a lone surrogate, which JSON can hold.
        valid = [re.sub("[\ud800-\udfff]", "\ufffd", text) for text in texts]
        return list(self._tokenizer.encode_batch(valid, add_special_tokens=False))

    def _align(self, passage: str, encoding: Any) -> _Pieces | None:
        offsets = np.array(token_offsets(passage, self.config.tokenizer))
        if not (len(offsets) and len(encoding)):
            return None
        starts, ends = np.array(encoding.offsets).T
        first = ends.searchsorted(offsets[:, 0], "right")
        beyond = starts.searchsorted(offsets[:, 1])
        ruled_out = np.stack([first >= beyond] * 2)  # the tokenizer dropped these characters
        # One piece can hold several tokens, as "%)." does. Of those an answer ends with the first
        # and starts with the last, unless that would cut a word such as "don't".
        for n in np.flatnonzero(first[1:] < beyond[:-1]).tolist():
            if passage[offsets[n + 1, 0]].isalnum():
                ruled_out[1, n] = True
            else:
                ruled_out[1, n + 1] |= beyond[n] == beyond[n + 1]
            if not passage[offsets[n, 0]].isalnum():
                ruled_out[0, n] |= first[n] == first[n + 1]
        bounds = np.column_stack([first, beyond]).ravel()
        return _Pieces(np.array(encoding.ids), offsets, bounds, np.float32(_RULED_OUT) * ruled_out)

    def _room(self, question: str, question_pieces: int) -> int:
        """How many of the passage's pieces fit in a window. A long question widens the window."""
        taken = question_pieces + self._template.length
        room = min(max(_WINDOW - taken, _USUAL_ROOM), self._longest - taken)
        if room < _LEAST_ROOM:
            raise UserError(
                f"The question {question[:40]!r}... has {question_pieces:,} word pieces, and "
                f"{self.name} has room for {question_pieces + room - _LEAST_ROOM}. Shorten it."
            )
        return room

    def _batches(self, rows: list[_Window]) -> Iterator[list[_Window]]:
        def length(row: _Window) -> int:
            return len(row.question) + len(row.passage) + self._template.length

        rows, first = sorted(rows, key=length, reverse=True), 0
        while first < len(rows):
            count = max(1, self.batch_tokens // length(rows[first]))
            yield rows[first : first + count]
            first += count

    def _fill(self, batch: list[_Window]) -> None:
        inputs, passage_starts = self._template.inputs(batch)
        logits = self.logits(inputs)
        if not np.isfinite(logits).all():
            raise UserError(f"{self.name} gives scores that are not finite. Name another model.")
        logits = logits - logits[:, :, :1]  # the first piece stands for "no answer"
        for row, both, start in zip(batch, logits, passage_starts, strict=True):
            row.kept[:] = both[:, start + row.skipped :][:, : row.kept.shape[1]]

    def _reading(
        self, passage: str, pieces: _Pieces | None, logits: np.ndarray | None
    ) -> Reading | None:
        if pieces is None or logits is None:
            return None
        start, end = np.maximum.reduceat(logits, pieces.bounds, axis=1)[:, ::2] - pieces.penalties
        kind = _ReadingWithNoAnswer if self.config.no_answer else Reading
        return kind(passage, pieces.offsets, start, end)

    def _abstains(self) -> bool:
        """Whether "no answer" beats the best span for most questions that have none."""
        readings = self.read([(question, _PROBE_PASSAGE) for question in _PROBE_QUESTIONS])
        best = [x.best_spans(_LONGEST_ANSWER)[0].logit for x in readings if x]
        return 2 * sum(logit < 0 for logit in best) > len(_PROBE_QUESTIONS)


class _Template:
    """The special pieces that a model expects before, between and after the two texts."""

    def __init__(self, pair: Any, tokenizer: Any) -> None:
        question, passage = ([n for n, x in enumerate(pair.sequence_ids) if x == k] for k in (0, 1))
        ids = np.array(pair.ids)
        self._before, self._after = ids[: question[0]], ids[passage[-1] + 1 :]
        self._between = ids[question[-1] + 1 : passage[0]]
        self.length = len(self._before) + len(self._between) + len(self._after)
        self._padding = tokenizer.pad_token_id or 0
        has_types = "token_type_ids" in tokenizer.model_input_names
        self._passage_type = pair.type_ids[passage[0]] if has_types else None

    def inputs(self, batch: list[_Window]) -> tuple[dict[str, np.ndarray], list[int]]:
        """The model's padded inputs, and the place at which each row's passage starts."""
        starts = [len(self._before) + len(x.question) + len(self._between) for x in batch]
        lengths = np.array([self.length + len(x.question) + len(x.passage) for x in batch])
        places = np.arange(lengths.max())
        mask = places < lengths[:, None]
        ids = np.full(mask.shape, self._padding, np.int64)
        rows = ((self._before, x.question, self._between, x.passage, self._after) for x in batch)
        ids[mask] = np.concatenate([part for row in rows for part in row])
        inputs = {"input_ids": ids, "attention_mask": mask.astype(np.int64)}
        if self._passage_type is not None:
            in_passage = mask & (places >= np.array(starts)[:, None])
            inputs["token_type_ids"] = in_passage.astype(np.int64) * self._passage_type
        return inputs, starts


@contextlib.contextmanager
def loading(what: str, advice: str) -> Iterator[dict[str, Any]]:
    """Gives safe options for `from_pretrained`, keeps it quiet and words its errors for a user."""
    transformers.logging.disable_progress_bar()
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        yield {"trust_remote_code": False, "local_files_only": True}
    except Exception as error:  # transformers, tokenizers and safetensors share no class of errors
        cause = " ".join(str(error).split())[:200]
        raise UserError(f"Cannot load {what} ({cause}). {advice}") from None
    finally:
        transformers.logging.set_verbosity(verbosity)


def _load(name: str, on_gpu: bool) -> tuple[Any, Any]:
    folder = hub.model_folder(name)
    if not any(file for pattern in hub.WEIGHTS_FILES for file in folder.glob(pattern)):
        raise UserError(
            f"{name} has no model.safetensors, and weights in other formats can run code. Convert "
            "them, or name another model."
        )
    with loading(f"the model {name}", "Name another.") as options:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **options)
        settings = transformers.AutoConfig.from_pretrained(folder, **options)
        # A model that was trained in bfloat16 may overflow float16.
        half = torch.bfloat16 if settings.dtype == torch.bfloat16 else torch.float16
        model, report = transformers.AutoModelForQuestionAnswering.from_pretrained(
            folder,
            dtype=half if on_gpu else torch.float32,
            use_safetensors=True,
            output_loading_info=True,
            **options,
        )
    if report["missing_keys"]:
        raise UserError(
            f"{name} was not trained to answer questions: it lacks {min(report['missing_keys'])}. "
            "Name a model that was, such as hf://deepset/tinyroberta-squad2."
        )
    # Without its files, transformers makes up a tokenizer that knows only the special pieces.
    if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise UserError(f"{name} has no tokenizer that gives offsets. Add its tokenizer.json.")
    if tokenizer.padding_side != "right":
        raise UserError(f"{name} reads the passage before the question. Name a model like BERT.")
    return tokenizer, model.to("cuda" if on_gpu else "cpu").eval()
