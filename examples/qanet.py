"""Trains a small reader like QANet, which has no recurrence: `python examples/qanet.py`.

Yu et al. (2018) read with convolutions and self-attention. Here those are a custom encoder and a
custom decoder, with the package's own embedding and BiDAF's attention round them.
"""

import tempfile
from pathlib import Path

import keras
from keras import layers, ops

import spanreader
from spanreader.layers import Tensor

SAMPLE = Path(__file__).parents[1] / "sample"


class EncoderBlock(keras.layers.Layer):
    """Positions, convolutions, self-attention and a feed-forward net, each added to its input."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.project = layers.Dense(width)
        self.convolutions = [layers.SeparableConv1D(width, 5, padding="same") for _ in range(2)]
        self.attention = layers.MultiHeadAttention(2, width // 2)
        self.expand, self.contract = layers.Dense(2 * width, "relu"), layers.Dense(width)
        self.norms = [layers.LayerNormalization() for _ in range(4)]
        self.dropout = layers.Dropout(dropout)

    def call(self, words: Tensor, word_mask: Tensor) -> Tensor:
        x = self.project(words)
        x += ops.cast(position_signal(ops.shape(x)[1], x.shape[-1]), x.dtype)
        present = ops.cast(word_mask[:, :, None], x.dtype)
        for norm, convolution in zip(self.norms[:2], self.convolutions, strict=True):
            x += self.dropout(ops.relu(convolution(norm(x) * present)))  # Padding must be zero.
        normed = self.norms[2](x)
        x += self.dropout(self.attention(normed, normed, attention_mask=word_mask[:, None, :]))
        return x + self.dropout(self.contract(self.expand(self.norms[3](x))))


def position_signal(length: Tensor, width: int) -> Tensor:
    rates = 1e-4 ** (ops.arange(width // 2, dtype="float32") / (width // 2))
    angles = ops.cast(ops.arange(length), "float32")[:, None] * rates
    return ops.concatenate([ops.sin(angles), ops.cos(angles)], axis=-1)


class QANetEncoder(keras.layers.Layer):
    """One block reads both texts. Its arguments are given the settings of the same names."""

    def __init__(self, hidden_size: int, dropout: float, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.block = EncoderBlock(hidden_size, dropout)

    def call(
        self, passage: Tensor, question: Tensor, passage_mask: Tensor, question_mask: Tensor
    ) -> tuple[Tensor, Tensor]:
        return self.block(passage, passage_mask), self.block(question, question_mask)


class QANetDecoder(keras.layers.Layer):
    """One block reads three times. The start is scored from [M0; M1], the end from [M0; M2]."""

    def __init__(self, hidden_size: int, dropout: float, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.block = EncoderBlock(hidden_size, dropout)
        self.start, self.end = layers.Dense(1, use_bias=False), layers.Dense(1, use_bias=False)

    def call(self, passage: Tensor, attended: Tensor, passage_mask: Tensor) -> dict[str, Tensor]:
        first = self.block(passage, passage_mask)
        second = self.block(first, passage_mask)
        third = self.block(second, passage_mask)
        return {
            "start_logits": self.start(ops.concatenate([first, second], axis=-1))[:, :, 0],
            "end_logits": self.end(ops.concatenate([first, third], axis=-1))[:, :, 0],
        }


def main() -> None:
    parts = spanreader.Parts(encoder=QANetEncoder, decoder=QANetDecoder)
    # The mixing layer brings the attention's output back to the width of a block.
    config = spanreader.preset(
        "baseline", attention="bidaf", mixing="linear", hidden_size=24, learning_rate=0.005
    )
    files = {"train_file": SAMPLE / "train.json", "glove": SAMPLE / "vectors.txt"}
    with tempfile.TemporaryDirectory() as run_dir:
        spanreader.train_reader(config, run_dir, parts=parts, epochs=6, evaluations=1, **files)
        reader = spanreader.Reader.load(run_dir, parts=parts)
    print(spanreader.evaluate_reader(reader, SAMPLE / "dev.json"))


if __name__ == "__main__":
    main()
