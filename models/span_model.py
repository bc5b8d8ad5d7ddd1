"""The one Keras model: embed -> encode -> attend -> model -> decode."""

import contextlib
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from spanreader.errors import UserError
from spanreader.layers import native
from spanreader.layers.base import serializable
from spanreader.layers.contracts import Features, Targets, Tensor
from spanreader.layers.decoders.base import Decoder
from spanreader.layers.decoders.loss import span_loss, with_shares
from spanreader.layers.dropout import Dropout
from spanreader.layers.embedding.alignment import Alignment
from spanreader.layers.embedding.word_features import WordFeatures
from spanreader.layers.features import blocks, join
from spanreader.layers.linear import Linear
from spanreader.layers.masking import penalty
from spanreader.layers.self_attention import SelfAttention
from spanreader.layers.sentinel import Sentinel
from spanreader.layers.stacking import HorizontalStack, VerticalStack
from spanreader.models import part_checks
from spanreader.models.config import Config
from spanreader.models.embedder import Embedder
from spanreader.models.parts import Part, Parts, custom_stages, given_parts, missing_parts_message
from spanreader.models.stages import ATTENTIONS, DECODERS
from spanreader.preprocessing.batches import input_shapes
from spanreader.preprocessing.vectors.vocabulary import PADDING

# It calls the custom layer of a stage with its arguments.
_CallPart = Callable[[str, keras.layers.Layer, Sequence[Tensor]], Any]


def build_model(
    config: Config,
    vectors: np.ndarray,
    attention: Part | None = None,
    *,
    parts: Parts | None = None,
    check_parts: bool = True,
) -> "SpanModel":
    """A new model, whose initial weights follow from `config.seed`.

    Args:
        vectors: (words, width). Row 0 is for padding and row 1 for unknown words.
        attention: short for `parts=Parts(attention=...)`.
        parts: your own code, for each stage that `config` sets to "custom".
        check_parts: tries them on a small batch, and refuses one that breaks its contract.
    """
    parts = given_parts(parts, attention).imported()
    parts.check_match(config)
    with _seeded(config.seed):
        made = parts.make(config)
        part_checks.check_kinds(made)
        model = SpanModel(config, vectors.shape, **made, check_parts=check_parts and bool(made))
    model.vectors.assign(ops.cast(ops.convert_to_tensor(vectors), "float32"))
    return model


def _plain_call(stage: str, layer: keras.layers.Layer, arguments: Sequence[Tensor]) -> Any:
    return layer(*arguments)  # Keras hands `training` on to a layer that asks for it.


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

    passage: Features  # Each stage replaces it with its own output.
    question: Tensor
    passage_mask: Tensor
    question_mask: Tensor
    vectors: tuple[Tensor, Tensor]  # These are the embedded words of passage and question.
    word_features: Tensor | None  # These are the passage's.
    attended: Features = None  # This is the attention's output.
    attention: Tensor = None  # These are the attention's weights.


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
        *,
        encoder: keras.layers.Layer | None = None,
        decoder: keras.layers.Layer | None = None,
        loss: Callable[[dict[str, Tensor], Targets], Tensor] | None = None,
        check_parts: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"name": "span_model", **kwargs})
        self.supports_jit = keras.backend.backend() == "jax"  # Elsewhere XLA would rule out cuDNN.
        self.config = c = config
        self.embedder = Embedder(c, (vectors_shape[0], vectors_shape[1]), name="embedder")
        self.alignment = Alignment(c.hidden_size, name="alignment") if c.aligned_vectors else None
        self.word_features = WordFeatures(name="word_features") if c.word_features else None

        self.encoder = (
            encoder
            if encoder is not None
            else HorizontalStack(
                c.encoder_size or c.hidden_size,
                c.cell,
                c.encoder_directions,
                c.dropout,
                linked=c.question_feeds_passage,
                shared=c.share_encoder,
                name="encoder",
            )
        )
        self.sentinel = self.projection = self.mixing = self.modeling = self.self_attention = None
        if c.sentinels or (c.zero_word and c.attention == "match_lstm"):
            self.sentinel = Sentinel(learned=c.sentinels, name="sentinel")
        if c.question_projection:
            self.projection = Linear(None, "tanh", initializer="identity", name="question")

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
        self.decoder = DECODERS[c.decoder](c) if decoder is None else decoder
        self.custom_loss = loss

        # One tiny batch builds every layer, so that `summary` and loading work at once.
        shapes = input_shapes(c.extra_inputs)
        with native.choose(native=False):
            if check_parts:
                self._check_parts()
            self({name: ops.ones([n or 2 for n in shapes[name]], "int32") for name in shapes})
        if c.equal_initial_weights and c.encoder != "custom":
            self.encoder.equalize()
        if c.initial_likeness and c.attention == "match_lstm":
            self.attention.start_from_likeness()

    def build(self, input_shape: Any) -> None:
        """The constructor has done it."""

    def call(self, inputs: dict[str, Tensor], training: bool = False) -> dict[str, Tensor]:
        return self._forward(inputs, training, _plain_call)

    def _forward(
        self, inputs: dict[str, Tensor], training: bool, call_part: _CallPart
    ) -> dict[str, Tensor]:
        texts = self._embed(inputs, training)
        texts = self._encode(texts, training, call_part)
        texts = self._attend(texts, training, call_part)
        texts = self._model(texts, training)
        outputs = {**self._decode(texts, training, call_part), "attention": texts.attention}
        if self.config.loss == "custom":
            outputs["passage_mask"] = texts.passage_mask
        return outputs

    def _check_parts(self) -> None:
        """This goes round `__call__`, in which Keras would bury a message under its own."""
        inputs = part_checks.trial_inputs(self.config)
        with keras.name_scope(self.name):  # The weights get the names that `__call__` gives them.
            outputs = self._forward(inputs, False, part_checks.checked_call)
        if self.custom_loss is not None:
            part_checks.check_loss(self.custom_loss, outputs, bool(self.config.negatives))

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

    def _encode(self, texts: _Texts, training: bool, call_part: _CallPart) -> _Texts:
        mask = texts.question_mask
        if self.config.encoder == "custom":
            arguments = [join(texts.passage), texts.question, texts.passage_mask, mask]
            passage, question = call_part("encoder", self.encoder, arguments)
        else:
            question, passage = self.encoder(
                texts.question, texts.passage, mask, texts.passage_mask, training=training
            )
        if self.sentinel is not None:
            question, mask = self.sentinel(question, mask)
        if self.projection is not None:
            question = self.projection(question)
        return texts._replace(passage=passage, question=question, question_mask=mask)

    def _attend(self, texts: _Texts, training: bool, call_part: _CallPart) -> _Texts:
        arguments = [texts.passage, texts.question, texts.passage_mask, texts.question_mask]
        if getattr(self.attention, "reads_vectors", False):
            arguments += texts.vectors
        call = call_part if self.config.attention == "custom" else _plain_call
        attended, weights = call("attention", self.attention, arguments)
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

    def _decode(self, texts: _Texts, training: bool, call_part: _CallPart) -> dict[str, Tensor]:
        arguments = [texts.passage, texts.attended, texts.passage_mask]
        if getattr(self.decoder, "reads_question", False):
            arguments += [texts.question, texts.question_mask]
        if self.config.decoder != "custom":
            return self.decoder(*arguments, training=training)
        outputs = call_part("decoder", self.decoder, list(map(join, arguments)))
        padding = penalty(texts.passage_mask, "float32")
        return dict(outputs) | {
            name: ops.where(texts.passage_mask, ops.cast(outputs[name], "float32"), padding)
            for name in ("start_logits", "end_logits")
        }

    def example_losses(self, outputs: dict[str, Tensor], targets: Targets | Tensor) -> Tensor:
        if self.config.loss == "custom":
            if self.custom_loss is None:
                raise UserError(missing_parts_message(["loss"]))
            return self.custom_loss(outputs, with_shares(targets))
        options = self.config.joint_length, self.config.no_answer
        if isinstance(self.decoder, Decoder):
            return self.decoder.loss(outputs, targets, *options)
        return span_loss(outputs["start_logits"], outputs["end_logits"], targets, *options)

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
        # Keras may number a user's layers differently in each process, so theirs go by position.
        names = {
            id(weight): f"{stage}/{index}"
            for stage in custom_stages(self.config)
            for index, weight in enumerate(getattr(self, stage).weights)
        }
        return {
            names.get(id(weight)) or weight.path.split(f"{self.name}/", 1)[1]: weight
            for weight in self.weights
            if weight is not self.vectors
        }

    def get_config(self) -> dict[str, Any]:
        custom = {stage: getattr(self, stage) for stage in custom_stages(self.config)}
        return {
            "name": self.name,
            "config": self.config.to_dict(),
            "vectors_shape": tuple(self.vectors.shape),
            **{stage: keras.saving.serialize_keras_object(x) for stage, x in custom.items()},
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> "SpanModel":
        settings = Config().replace(**config["config"])
        custom = {
            stage: keras.saving.deserialize_keras_object(config[stage], custom_objects)
            for stage in custom_stages(settings)
        }
        return cls(settings, config["vectors_shape"], **custom, name=config["name"])
