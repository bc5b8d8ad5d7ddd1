"""Cross-entropy of target spans."""

from keras import ops

from spanreader.layers.contracts import Targets, Tensor
from spanreader.layers.masking import penalty


def span_loss(
    start: Tensor,
    end: Tensor,
    targets: Targets | Tensor,
    joint_length: int | None = None,
    no_answer: bool = False,
) -> Tensor:
    """For each row, the negative log-probability of its target spans, weighted by their shares.

    Args:
        start, end: masked logits, (passages, words).
        targets: or only their spans.
        joint_length: None for one softmax over starts and another over ends. Otherwise one softmax
            runs over all spans of at most this many words.
        no_answer: the softmax has one more choice, of logit 0, which is the target of a row without
            spans. A row's other passages are then also a row of that kind.
    """
    spans, shares, owners = with_shares(targets)
    spans, rows = ops.maximum(spans, 0), ops.shape(spans)[0]
    gold = ops.take_along_axis(start[:rows], spans[:, :, 0], axis=1)
    gold += ops.take_along_axis(end[:rows], spans[:, :, 1], axis=1)

    totals = _log_normalizer(start, end, joint_length)
    total, rivals = totals[:rows], None
    if owners is not None:
        passages = ops.arange(ops.shape(totals)[0])
        owned = ops.equal(owners, passages[:rows, None])  # (rows, passages)
        total = ops.logsumexp(totals + penalty(owned, "float32"), axis=1)
        others = ops.logical_and(owned, passages >= rows)
        rivals = ops.logsumexp(totals + penalty(others, "float32"), axis=1)
    if no_answer:
        total = ops.softplus(total) + (0 if rivals is None else ops.softplus(rivals))
    return total - ops.sum(shares * gold, axis=1)


def with_shares(targets: Targets | Tensor) -> Targets:
    """Where no shares are given, the spans of a row share equally."""
    spans, shares, owners = targets if isinstance(targets, Targets) else Targets(targets)
    spans = ops.cast(spans, "int32")
    if shares is None:
        shares = ops.cast(spans[:, :, 0] >= 0, "float32")
        shares /= ops.maximum(ops.sum(shares, axis=1, keepdims=True), 1)
    return Targets(spans, shares, owners)


def _log_normalizer(start: Tensor, end: Tensor, joint_length: int | None) -> Tensor:
    if joint_length is None:
        return ops.logsumexp(start, axis=1) + ops.logsumexp(end, axis=1)
    beyond = ops.pad(end, [(0, 0), (0, joint_length)], constant_values=-1e9)
    last_words = ops.arange(ops.shape(start)[1])[:, None] + ops.arange(joint_length)
    return ops.logsumexp(start[:, :, None] + ops.take(beyond, last_words, axis=1), axis=(1, 2))
