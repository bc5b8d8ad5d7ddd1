"""The one Keras model: embed -> encode -> attend -> model -> decode."""

import contextlib
import random
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from spanreader.errors import UserError
from spanreader.layers import native
from spanreader.layers.base import serializable
from spanreader.layers.contracts import Features, Targets, Tensor
from spanreader.layers.dropout import Dropout
from spanreader.layers.embedding.alignment import Alignment
from spanreader.layers.embedding.word_features import WordFeatures
from spanreader.layers.features import blocks, join
from spanreader.layers.linear import Linear
from spanreader.layers.self_attention import SelfAttention
from spanreader.layers.sentinel import Sentinel
from spanreader.layers.stacking import HorizontalStack, VerticalStack
from spanreader.models.config import Config
from spanreader.models.embedder import Embedder
from spanreader.models.stages import ATTENTIONS, DECODERS
from spanreader.preprocessing.batches import input_shapes
from spanreader.preprocessing.vectors.vocabulary import PADDING

AttentionFactory = Callable[[], keras.layers.Layer]


def build_model(
    config: Config, vectors: np.ndarray, attention: AttentionFactory | None = None
) -> "SpanModel":
    """A new model, whose initial weights follow from `config.seed`.

    Args:
        vectors: (words, width). Row 0 is for padding and row 1 for unknown words.
        attention: makes your own attention layer, when `config.attention` is "custom".
    """
    check_attention(config, attention)
    with _seeded(config.seed):
        model = SpanModel(config, vectors.shape, attention() if attention else None)
    model.vectors.assign(ops.cast(ops.convert_to_tensor(vectors), "float32"))
    return model


def check_attention(config: Config, attention: AttentionFactory | None) -> None:
    if config.attention == "custom" and attention is None:
        raise UserError(
            "A custom attention is code. Pass its class as `attention=`, or name it "
            "with `--attention_class=module:Class`."
        )
    if config.attention != "custom" and attention is not None:
        raise UserError("To use your own attention, set attention='custom' in the configuration.")


@contextlib.contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Keras's initializers draw their seeds from `random`. The caller's state is put back."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)


class _Texts(NamedTuple):
    """What each stage hands to the next."""

    passage: Features  # as the latest stage left it
    question: Tensor
    passage_mask: Tensor
    question_mask: Tensor
    vectors: tuple[Tensor, Tensor]  # the embedded words of passage and question
    word_features: Tensor | None  # the passage's
    attended: Features = None  # the attention's output
    attention: Tensor = None  # its weights


@serializable
class SpanModel(keras.Model):
    """Scores every passage word as the start and as the end of the answer.

    Inputs are a dict of ids, 0 for padding: "passage" and "question", `(batch, words)`. Character
    layers add "passage_characters" and "question_characters", `(batch, words, 16)`, and word
    features "passage_traits" and "question_traits", `(batch, words, 6)`. Outputs are the decoder's
    logits, and "attention", `(batch, passage, question)`. The model brings its own loss: compile it
    with an optimizer alone, and fit it to `(batch, count, 2)` gold spans.
    """

    def __init__(
        self,
        config: Config,
        vectors_shape: tuple[int, ...],
        attention: keras.layers.Layer | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"name": "span_model", **kwargs})
        self.supports_jit = keras.backend.backend() == "jax"  # elsewhere XLA would rule out cuDNN
        self.config = c = config
        self.embedder = Embedder(c, (vectors_shape[0], vectors_shape[1]), name="embedder")
        self.alignment = Alignment(c.hidden_size, name="alignment") if c.aligned_vectors else None
        self.word_features = WordFeatures(name="word_features") if c.word_features else None

        encoder_size = c.encoder_size or c.hidden_size
        self.encoder = HorizontalStack(
            encoder_size,
            c.cell,
            c.encoder_directions,
            c.dropout,
            linked=c.question_feeds_passage,
            shared=c.share_encoder,
            name="encoder",
        )
        self.sentinel = self.projection = self.mixing = self.modeling = self.self_attention = None
        if c.sentinels or (c.zero_word and c.attention == "match_lstm"):
            self.sentinel = Sentinel(learned=c.sentinels, name="sentinel")
        if c.question_projection:
            encoded_width = encoder_size * (2 if c.encoder_directions == "concat" else 1)
            self.projection = Linear(encoded_width, "tanh", initializer="identity", name="question")

        self.attention = ATTENTIONS[c.attention](c) if attention is None else attention
        self.attention_dropout = Dropout(c.attention_dropout, name="attention_dropout")
        if c.mixing != "none":
            self.mixing = Linear(c.attention_size or c.hidden_size, c.mixing, name="mixing")
        size, cell = c.modeling_size or c.hidden_size, c.modeling_cell or c.cell
        rnn = (size, cell, c.modeling_directions, c.dropout)
        if c.modeling_layers:
            self.modeling = VerticalStack(c.modeling_layers, *rnn, name="modeling")
        if c.self_attention:
            self.self_attention = SelfAttention(*rnn, name="self_attention")
        self.decoder = DECODERS[c.decoder](c)

        # One tiny batch builds every layer, so that `summary` and loading work at once.
        shapes = input_shapes(c.extra_inputs)
        with native.choose(native=False):
            self({name: ops.ones([n or 2 for n in shapes[name]], "int32") for name in shapes})
        if c.equal_initial_weights:
            self.encoder.equalize()
        if c.initial_likeness and c.attention == "match_lstm":
            self.attention.start_from_likeness()

    def build(self, input_shape: Any) -> None:
        """The constructor has done it."""

    def call(self, inputs: dict[str, Tensor], training: bool = False) -> dict[str, Tensor]:
        texts = self._embed(inputs, training)
        texts = self._encode(texts, training)
        texts = self._attend(texts, training)
        texts = self._model(texts, training)
        return {**self._decode(texts, training), "attention": texts.attention}

    def _embed(self, inputs: dict[str, Tensor], training: bool) -> _Texts:
        masks = [ops.not_equal(inputs[text], PADDING) for text in ("passage", "question")]
        passage, question = vectors = self.embedder(inputs, *masks, training=training)
        features = None
        if self.word_features is not None:
            traits = inputs["passage_traits"], inputs["question_traits"]
            features = self.word_features(*traits)
            passage = join([passage, features])
            question = join([question, self.word_features(*traits[::-1])])
        if self.alignment is not None:
            from_question, from_passage = self.alignment(*vectors, *masks)
            passage, question = [passage, from_question], join([question, from_passage])
        return _Texts(passage, question, masks[0], masks[1], vectors, features)

    def _encode(self, texts: _Texts, training: bool) -> _Texts:
        mask = texts.question_mask
        question, passage = self.encoder(
            texts.question, texts.passage, mask, texts.passage_mask, training=training
        )
        if self.sentinel is not None:
            question, mask = self.sentinel(question, mask)
        if self.projection is not None:
            question = self.projection(question)
        return texts._replace(passage=passage, question=question, question_mask=mask)

    def _attend(self, texts: _Texts, training: bool) -> _Texts:
        arguments = [texts.passage, texts.question, texts.passage_mask, texts.question_mask]
        if getattr(self.attention, "reads_vectors", False):
            arguments += texts.vectors
        attended, weights = self.attention(*arguments)
        attended = self.attention_dropout(attended, training=training)
        if self.mixing is not None:
            attended = self.mixing(attended)
        on_words = weights if self.sentinel is None else weights[:, :, 1:]
        return texts._replace(passage=attended, attended=attended, attention=on_words)

    def _model(self, texts: _Texts, training: bool) -> _Texts:
        passage, mask = texts.passage, texts.passage_mask
        if self.modeling is not None:
            if texts.word_features is not None:
                passage = join([*blocks(passage), texts.word_features])
            passage = self.modeling(passage, mask, training=training)[-1]
        if self.self_attention is not None:
            passage = self.self_attention(passage, texts.attended, mask, training=training)
        return texts._replace(passage=passage)

    def _decode(self, texts: _Texts, training: bool) -> dict[str, Tensor]:
        arguments = [texts.passage, texts.attended, texts.passage_mask]
        if self.decoder.reads_question:
            arguments += [texts.question, texts.question_mask]
        return self.decoder(*arguments, training=training)

    def example_losses(self, outputs: dict[str, Tensor], targets: Targets | Tensor) -> Tensor:
        return self.decoder.loss(outputs, targets, self.config.joint_length, self.config.no_answer)

    def compute_loss(
        self,
        x: Any = None,
        y: Tensor = None,
        y_pred: Any = None,
        sample_weight: Tensor | None = None,
        training: bool = True,
    ) -> Tensor:
        losses = self.example_losses(y_pred, y)
        if sample_weight is not None:
            losses *= ops.cast(sample_weight, losses.dtype)
        return ops.mean(losses) + sum(self.losses)

    @property
    def vectors(self) -> keras.Variable:
        return self.embedder.vectors.embeddings

    @property
    def trained_parameters(self) -> int:
        return sum(int(np.prod(weight.shape)) for weight in self.trainable_weights)

    def named_weights(self) -> dict[str, keras.Variable]:
        """Every weight but the vectors, under the name that stored readers know it by."""
        # A user's layers may be numbered by Keras, differently in each process.
        custom = self.attention.weights if self.config.attention == "custom" else []
        names = {id(weight): f"attention/{index}" for index, weight in enumerate(custom)}
        return {
            names.get(id(weight)) or weight.path.split(f"{self.name}/", 1)[1]: weight
            for weight in self.weights
            if weight is not self.vectors
        }

    def get_config(self) -> dict[str, Any]:
        custom = self.attention if self.config.attention == "custom" else None
        return {
            "name": self.name,
            "config": self.config.to_dict(),
            "vectors_shape": tuple(self.vectors.shape),
            "attention": keras.saving.serialize_keras_object(custom),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> "SpanModel":
        attention = keras.saving.deserialize_keras_object(config["attention"], custom_objects)
        settings = Config().replace(**config["config"])
        return cls(settings, config["vectors_shape"], attention, name=config["name"])
