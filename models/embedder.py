"""The first stage: from word and character ids to a vector for each word."""

from typing import Any

import keras
from keras import ops

from spanreader.layers.base import Layer
from spanreader.layers.contracts import Tensor
from spanreader.layers.dropout import Dropout
from spanreader.layers.embedding.characters import CharacterCNN, CharacterLSTM
from spanreader.layers.embedding.distinct import distinct_rows
from spanreader.layers.embedding.highway import Highway
from spanreader.layers.embedding.relevancy import RelevancyFilter
from spanreader.models.config import Config
from spanreader.preprocessing.vectors.vocabulary import ALPHABET, UNKNOWN


class Embedder(Layer):
    """Word vectors and spellings -> highways -> batch norm -> relevancy filter -> dropout."""

    def __init__(self, config: Config, vectors_shape: tuple[int, int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.vectors = keras.layers.Embedding(
            *vectors_shape, "zeros", trainable=config.train_embeddings, name="vectors"
        )
        self.speller = self.normalize = self.filter = None
        if config.characters != "none":
            speller = {"cnn": CharacterCNN, "lstm": CharacterLSTM}[config.characters]
            self.speller = speller(
                ALPHABET, config.character_size, config.spelling_size, name="characters"
            )
        self.highways = [Highway(name=f"highway_{n}") for n in range(config.highway_layers)]
        if config.embedding_batch_norm:
            self.normalize = keras.layers.BatchNormalization(name="batch_norm")
        if config.relevancy_filter:
            self.filter = RelevancyFilter(name="relevancy")
        self.dropout = Dropout(config.embedding_dropout, name="dropout")
        self.word_dropout = Dropout(config.word_dropout, name="word_dropout")

    def call(
        self, ids: dict[str, Tensor], passage_mask: Tensor, question_mask: Tensor, training: bool
    ) -> tuple[Tensor, Tensor]:
        if training and self.word_dropout.rate:
            ids = {
                **ids,
                **{text: self._some_unknown(ids[text]) for text in ("passage", "question")},
            }
        passage, question = self._embed(ids)
        if self.normalize is not None:  # The texts are joined, so that they share statistics.
            words = ops.concatenate([passage, question], axis=1)
            mask = ops.concatenate([passage_mask, question_mask], axis=1)
            words = self.normalize(words, mask=mask, training=training)
            passage, question = _part(words, passage_mask)
        if self.filter is not None:
            passage = self.filter(passage, question, question_mask)
        return self.dropout(passage, training=training), self.dropout(question, training=training)

    def _some_unknown(self, ids: Tensor) -> Tensor:
        kept = self.word_dropout(ops.ones_like(ids, "float32"), training=True) > 0
        return ops.where(kept, ids, ops.minimum(ids, UNKNOWN))  # Padding stays padding.

    def _embed(self, ids: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        if self.speller is None and not self.highways:
            return self.vectors(ids["passage"]), self.vectors(ids["question"])

        words = ops.concatenate([ids["passage"], ids["question"]], axis=1)[:, :, None]
        if self.speller is not None:
            spellings = [ids["passage_characters"], ids["question_characters"]]
            words = ops.concatenate([words, ops.concatenate(spellings, axis=1)], axis=-1)
        distinct, index = distinct_rows(ops.reshape(words, (-1, words.shape[-1])))
        embedded = self.vectors(distinct[:, 0])
        if self.speller is not None:
            embedded = ops.concatenate([self.speller(distinct[:, 1:]), embedded], axis=-1)
        for highway in self.highways:
            embedded = highway(embedded)
        passage, question = _part(ops.reshape(index, ops.shape(words)[:2]), ids["passage"])
        return ops.take(embedded, passage, axis=0), ops.take(embedded, question, axis=0)


def _part(both: Tensor, passage: Tensor) -> tuple[Tensor, Tensor]:
    """Undoes the concatenation of passage and question."""
    boundary = ops.shape(passage)[1]
    return both[:, :boundary], both[:, boundary:]
