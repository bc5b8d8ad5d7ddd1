"""The attentions and decoders that a configuration can name, one line each.

Layers are imported only when one is made, so that flags can be parsed without Keras.
"""

import pkgutil
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spanreader.models.config import Config

Factory = Callable[["Config"], Any]


def _attention(target: str, *arguments: Any) -> Any:
    layer = pkgutil.resolve_name(f"spanreader.layers.attention.{target}")
    return layer(*arguments, name="attention")


def _decoder(target: str, *arguments: Any) -> Any:
    layer = pkgutil.resolve_name(f"spanreader.layers.decoders.{target}")
    return layer(*arguments, name="decoder")


def _units(c: "Config") -> int:
    return c.decoder_size or c.hidden_size


def _halves(c: "Config") -> int:
    return 2 if c.encoder_directions == "concat" else 1


def _match(c: "Config") -> tuple[int, str, str, float]:
    return c.attention_size or c.hidden_size, c.cell, c.match_directions, c.dropout


def _rnn(c: "Config") -> tuple[int, str, str, float]:
    return _units(c), c.cell, c.decoder_directions, c.dropout


def _dynamic(c: "Config", pool: int | None) -> Any:
    loop = (_units(c), c.cell, c.iterations)
    return _decoder("dynamic:DynamicDecoder", *loop, pool, c.decoder_dropout, c.end_sees_start)


ATTENTIONS: dict[str, Factory] = {
    "none": lambda c: _attention("none:NoAttention", _halves(c)),
    "dot": lambda c: _attention("dot:DotAttention"),
    "bilinear": lambda c: _attention("dot:BilinearAttention"),
    "match_lstm": lambda c: _attention("match_lstm:MatchLSTM", *_match(c)),
    "coattention": lambda c: _attention("coattention:Coattention", c.sentinels),
    "cosine": lambda c: _attention("matching:CosineMatching", _halves(c)),
    "multi_perspective": lambda c: _attention(
        "matching:MultiPerspectiveMatching", c.perspectives, _halves(c)
    ),
    "bidaf": lambda c: _attention("flow:AttentionFlow"),
    "fused": lambda c: _attention("fused:FusedAttention", c.hidden_size),
}

DECODERS: dict[str, Factory] = {
    "dense": lambda c: _decoder("dense:DenseDecoder", _units(c), c.dense_layers, c.decoder_dropout),
    "baseline": lambda c: _decoder("stacked:BaselineDecoder", *_rnn(c)),
    "vertical": lambda c: _decoder("stacked:VerticalDecoder", *_rnn(c)),
    "horizontal": lambda c: _decoder("stacked:HorizontalDecoder", *_rnn(c), c.start_feeds_end),
    "pointer": lambda c: _decoder("pointer:AnswerPointer", _units(c), c.cell),
    "dynamic_mlp": lambda c: _dynamic(c, pool=None),
    "dynamic_maxout": lambda c: _dynamic(c, c.maxout_pool),
    "bidaf": lambda c: _decoder("flow:FlowDecoder", *_rnn(c), c.authors_end_layer),
    "conditioned": lambda c: _decoder("conditioned:ConditionedPointer"),
}
