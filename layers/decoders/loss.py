"""Cross-entropy of gold spans."""

from keras import ops

from spanreader.layers.contracts import Tensor


def span_loss(start: Tensor, end: Tensor, spans: Tensor, joint_length: int | None = None) -> Tensor:
    """The negative log-probability of each row's gold spans, averaged over those spans.

    Args:
        start, end: masked logits, (batch, words).
        spans: (batch, count, 2), first and last word of each gold span; -1 pads the count.
        joint_length: None for one softmax over starts and another over ends. Otherwise one softmax
            runs over all spans of at most this many words.
    """
    spans = ops.cast(spans, "int32")
    share = ops.cast(spans[:, :, 0] >= 0, start.dtype)
    share /= ops.sum(share, axis=1, keepdims=True)
    spans = ops.maximum(spans, 0)
    gold = ops.take_along_axis(start, spans[:, :, 0], axis=1)
    gold += ops.take_along_axis(end, spans[:, :, 1], axis=1)
    return _log_normalizer(start, end, joint_length) - ops.sum(share * gold, axis=1)


def _log_normalizer(start: Tensor, end: Tensor, joint_length: int | None) -> Tensor:
    if joint_length is None:
        return ops.logsumexp(start, axis=1) + ops.logsumexp(end, axis=1)
    beyond = ops.pad(end, [(0, 0), (0, joint_length)], constant_values=-1e9)
    last_words = ops.arange(ops.shape(start)[1])[:, None] + ops.arange(joint_length)
    return ops.logsumexp(start[:, :, None] + ops.take(beyond, last_words, axis=1), axis=(1, 2))
