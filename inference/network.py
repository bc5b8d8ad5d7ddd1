"""One encoder and one backend, reading text of any length."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spanreader import storage
from spanreader.errors import UserError, option
from spanreader.inference.backends.base import LOGITS, Backend
from spanreader.inference.calibration import Calibration
from spanreader.inference.new_words import with_words_of
from spanreader.inference.parallel import in_parallel
from spanreader.inference.saved import SavedReader, find_reader, reporting_damage
from spanreader.inference.search import Reading
from spanreader.inference.text_encoder import Encoder, Text, tokenize
from spanreader.models.config import Config
from spanreader.models.parts import Parts
from spanreader.preprocessing.batches import answering_batches
from spanreader.preprocessing.pairs import Pair
from spanreader.preprocessing.text.windows import windows

_PORTION = 40  # characters for each token of a batch, which makes about eight batches
_LARGEST_LOGIT = 1e8  # beyond it, the masks of padding no longer hold


class DivergedError(UserError):
    """A network gives numbers that mean nothing."""


@dataclass
class Network:
    encoder: Encoder
    backend: Backend
    calibration: Calibration | None = None
    learned_from: Sequence[dict[str, str]] = ()
    record: str | None = None

    @property
    def config(self) -> Config:
        return self.encoder.config

    @property
    def threshold(self) -> float | None:
        return self.calibration.threshold if self.calibration else None

    @property
    def threads(self) -> int:
        return self.backend.threads

    @property
    def portion_characters(self) -> int:
        return _PORTION * self.backend.batch_tokens

    def read(self, texts: Sequence[Text], threads: int | None = None) -> list[Reading | None]:
        """Logits for each (question, passage), or None if one of the two has no token.

        A long passage is read in windows. Each token takes its logits from the window in which it
        is most central, so the search sees one whole passage.
        """
        table, padder = tokenize(self.encoder, texts)
        readings: list[Reading | None] = []
        pairs, places = [], []
        for question_text, passage_text in texts:
            question, passage = table[question_text], table[passage_text]
            if not (len(question) and len(passage)):
                readings.append(None)
                continue
            logits = np.empty((2, len(passage)), np.float32)
            rules = (self.config.joint_length, self.calibration)
            readings.append(Reading(passage_text, passage.offsets, logits[0], logits[1], *rules))
            for window in windows(len(passage), self.config.max_passage_tokens):
                pairs.append(Pair(passage.forms[window.read], question.forms))
                places.append((logits[:, window.kept], window.kept.start - window.read.start))

        def run(batch: list[int]) -> None:
            outputs = self.backend.run(padder.inputs([pairs[index] for index in batch]), LOGITS)
            for index, row in zip(batch, np.stack(outputs, axis=1), strict=True):
                kept, skip = places[index]
                kept[:] = row[:, skip : skip + kept.shape[1]]
                if not np.abs(kept).max() < _LARGEST_LOGIT:
                    raise DivergedError(
                        "The reader's scores are not finite: its training diverged. Train it again "
                        f"with a lower {option('learning_rate')}."
                    )

        batches = list(answering_batches(pairs, self.backend.batch_tokens))
        in_parallel(run, batches, threads or self.backend.threads)
        return readings

    def attention(self, question: str, passage: str, window: slice) -> np.ndarray:
        """The weights from the passage's tokens in `window` to the question's."""
        table, padder = tokenize(self.encoder, [(question, passage)])
        pair = Pair(table[passage].forms[window], table[question].forms)
        return self.backend.run(padder.inputs([pair]), ["attention"])[0][0]

    def to_saved(self) -> SavedReader:
        model = self.backend.model
        weights = {name: weight.numpy() for name, weight in model.named_weights().items()}
        words, vectors = self.encoder.words, model.vectors.numpy()
        return SavedReader(
            self.config, words, vectors, weights, self.calibration, self.learned_from
        )


def load_network(
    path: storage.PathLike,
    parts: Parts | None = None,
    threads: int | None = None,
    glove: storage.PathLike | None = None,
) -> Network:
    saved = SavedReader.read(path)
    if glove is not None:
        words, vectors = with_words_of(saved, glove)
        saved = dataclasses.replace(saved, words=words, vectors=vectors)
    with reporting_damage(find_reader(path)):
        backend: Backend
        if saved.graph is None:
            model = saved.build(parts)
            from spanreader.inference.backends.keras_backend import KerasBackend

            backend = KerasBackend(model, threads)
        else:
            from spanreader.inference.backends.onnx_backend import OnnxBackend

            backend = OnnxBackend(saved, threads, parts)
        encoder = Encoder(saved.config, saved.words, saved.vectors)
    return Network(encoder, backend, saved.calibration, saved.learned_from, saved.record)
