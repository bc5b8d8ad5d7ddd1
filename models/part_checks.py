"""Tries a user's own parts on one small batch, so that a broken contract is named before training.

A wrong shape would otherwise fail in some later layer, and an ignored mask would never fail: each
answer would just depend on the other rows of its batch.
"""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from spanreader.errors import UserError
from spanreader.layers.contracts import Targets, Tensor
from spanreader.layers.features import join
from spanreader.models.config import Config
from spanreader.preprocessing.batches import input_shapes

# All sizes differ, also with a sentinel in the question, so that no two axes can be confused.
_LENGTHS = {"passage": (11, 7, 1), "question": (5, 2, 1)}
_PADDED_ROW = 1
_TOLERANCE = 0.02  # This share of the largest value leaves room for a GPU's 16-bit products.
_LARGEST_LOSS = 1e6  # A loss that reads the logits of padding is far above this.

_TEXTS_AND_MASKS = ["passage", "question", "passage_mask", "question_mask"]
_ARGUMENTS = {
    "encoder": _TEXTS_AND_MASKS,
    "attention": [*_TEXTS_AND_MASKS, "passage_vectors", "question_vectors"],
    "decoder": ["passage", "attended", "passage_mask", "question", "question_mask"],
}
_RESULTS = {
    "encoder": "the pair (passage, question)",
    "attention": "Attended(features, weights)",
    "decoder": 'a dict with "start_logits" and "end_logits"',
}


def trial_inputs(config: Config) -> dict[str, Tensor]:
    inputs = {}
    for name, shape in input_shapes(config.extra_inputs).items():
        lengths = np.array(_LENGTHS[name.partition("_")[0]])
        ids = np.ones((len(lengths), max(lengths), *filter(None, shape)), np.int32)
        ids[np.arange(max(lengths)) >= lengths[:, None]] = 0
        inputs[name] = ops.convert_to_tensor(ids)
    return inputs


def check_kinds(parts: Mapping[str, Any]) -> None:
    for stage, part in parts.items():
        if stage == "loss":
            _check_signature(stage, part, ["outputs", "targets"])
        elif not isinstance(part, keras.layers.Layer):
            raise UserError(
                f"The custom {stage} is a {type(part).__name__}. Subclass keras.layers.Layer."
            )


def checked_call(stage: str, layer: keras.layers.Layer, arguments: Sequence[Tensor]) -> Any:
    """Calls the layer on random words of the arguments' shapes, and returns its result."""
    names = _ARGUMENTS[stage][: len(arguments)]
    _check_signature(stage, layer.call, names)
    given = dict(zip(names, arguments, strict=True))
    texts = ["question" if name.startswith("question") else "passage" for name in names]
    masks = [ops.convert_to_numpy(given[f"{text}_mask"]) for text in texts]
    random = np.random.default_rng(0)
    batch = [_random_words(random, *each) for each in zip(arguments, masks, strict=True)]
    result = layer(*batch)
    together = _tensors_of(stage, result)
    _check_shapes(stage, together, given)

    row = slice(_PADDED_ROW, _PADDED_ROW + 1)
    unpadded = [x[row, : int(mask[row].sum())] for x, mask in zip(batch, masks, strict=True)]
    for name, tensor in _tensors_of(stage, layer(*unpadded)).items():
        alone, among_others = _as_array(tensor), _as_array(together[name])
        among_others = among_others[row][tuple(map(slice, alone.shape))]
        if not (np.isfinite(alone).all() and np.isfinite(among_others).all()):
            raise UserError(
                f"The custom {stage} gives numbers that are not finite in its {name}. Look for a "
                "division by zero, or for a mask of -inf."
            )
        if np.abs(alone - among_others).max() > _TOLERANCE * np.abs(alone).max() + 1e-5:
            raise UserError(
                f"The custom {stage} ignores a mask: a row's {name} changed when it was padded "
                "and put in a batch. Mask each softmax, and zero the padding before a convolution."
            )
    return result


def check_loss(loss: Any, outputs: dict[str, Tensor], has_negatives: bool) -> None:
    """The last row has no span, like those that fill up a batch."""
    spans, shares, owners = [[[2, 4], [8, 8]], [[1, 1], [-1, -1]]], [[0.5, 0.5], [1, 0]], [0, 1, 2]
    if has_negatives:  # The second passage is then the last row's, and the third a negative.
        spans, shares, owners = spans[:1], shares[:1], [0, 1, 0]
    spans, shares = [*spans, [[-1, -1]] * 2], [*shares, [0, 0]]
    arrays = np.array(spans, np.int32), np.array(shares, np.float32), np.array(owners, np.int32)
    losses = loss(outputs, Targets(*map(ops.convert_to_tensor, arrays)))
    if isinstance(loss, keras.layers.Layer) and loss.weights:
        raise UserError(
            "The custom loss has weights, which a saved reader would lose. Keep them in a custom "
            "decoder, and hand them to the loss among its outputs."
        )
    if not ops.is_tensor(losses) or tuple(losses.shape) != (len(spans),):
        raise UserError(
            f"The custom loss must return a tensor with one value for each row of the targets. "
            f"For {len(spans)} rows it returned {_describe(losses)}."
        )
    if not np.abs(_as_array(losses)).max() < _LARGEST_LOSS:
        raise UserError(
            f"The custom loss gave {_as_array(losses).tolist()} on a trial batch. It must leave "
            'out padding, by outputs["passage_mask"], and be finite for a row without spans.'
        )


def _check_signature(stage: str, function: Any, names: Sequence[str]) -> None:
    try:
        signature = inspect.signature(function)
        # Keras gives `training` by itself, to a layer that asks for it.
        signature.bind(*names, **dict.fromkeys(signature.parameters.keys() & {"training"}))
    except TypeError:
        raise UserError(
            f"The custom {stage} is called with ({', '.join(names)}). Make it take those."
        ) from None


def _random_words(random: np.random.Generator, like: Tensor, mask: np.ndarray) -> Tensor:
    """The padding is ten times as large as the words, so that any use of it shows."""
    if len(like.shape) == 2:  # It is a mask.
        return like
    values = random.normal(size=tuple(like.shape)) * np.where(mask, 0.3, 3)[:, :, None]
    return ops.cast(values.astype(np.float32), keras.backend.standardize_dtype(like.dtype))


def _tensors_of(stage: str, result: Any) -> dict[str, Tensor]:
    match stage, result:
        case "encoder", (passage, question):
            tensors = {"passage": passage, "question": question}
        case "attention", (features, weights):
            tensors = {"features": join(features), "weights": weights}
        case "decoder", {"start_logits": start, "end_logits": end}:
            tensors = {"start_logits": start, "end_logits": end}
        case _:
            raise UserError(
                f"The custom {stage} must return {_RESULTS[stage]}, not {_describe(result)}."
            )
    return tensors


def _check_shapes(stage: str, tensors: Mapping[str, Tensor], given: Mapping[str, Tensor]) -> None:
    batch, passage = given["passage_mask"].shape
    sizes = {"batch": batch, "passage words": passage}
    if "question_mask" in given:
        sizes["question words"] = given["question_mask"].shape[1]
    axes_of = {
        "passage": ("batch", "passage words", "width"),
        "question": ("batch", "question words", "width"),
        "features": ("batch", "passage words", "width"),
        "weights": ("batch", "passage words", "question words"),
    }
    for name, tensor in tensors.items():
        axes = axes_of.get(name, ("batch", "passage words"))
        shape = tuple(tensor.shape) if ops.is_tensor(tensor) else ()
        if len(shape) == 3:  # Any width will do, but the encoder's two outputs share theirs.
            sizes.setdefault("width", shape[-1])
        if shape != tuple(sizes.get(axis) for axis in axes):
            wanted = ", ".join(f"{axis}={sizes.get(axis, 'any')}" for axis in axes)
            raise UserError(
                f"The custom {stage} must return its {name} in the shape ({wanted}), but returned "
                f"{_describe(tensor)}."
            )


def _describe(value: Any) -> str:
    if ops.is_tensor(value):
        return f"a tensor of shape {tuple(value.shape)}"
    if isinstance(value, dict):
        return f"a dict with {', '.join(map(repr, value)) or 'nothing'}"
    return "None" if value is None else f"a value of type {type(value).__name__}"


def _as_array(tensor: Tensor) -> np.ndarray:
    return np.asarray(ops.convert_to_numpy(tensor), np.float32)
