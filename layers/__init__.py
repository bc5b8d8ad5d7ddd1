"""Keras layers, one idea a file. They know nothing of SQuAD or of presets.

The names here are the public ones.
"""

from spanreader.lazy import getattr_for

_HOMES = {
    "Attended": "contracts",
    "AttentionFlow": "attention.flow",
    "BilinearAttention": "attention.dot",
    "Coattention": "attention.coattention",
    "DotAttention": "attention.dot",
    "MatchLSTM": "attention.match_lstm",
    "MultiPerspectiveMatching": "attention.matching",
    "Tensor": "contracts",
    "join": "features",
    "masked_softmax": "masking",
}
__all__ = list(_HOMES)
__getattr__ = getattr_for(__name__, _HOMES)
