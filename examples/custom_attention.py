"""Trains Stacks-on-Stacks with an attention of your own: `python examples/custom_attention.py`."""

import tempfile
from pathlib import Path

import keras
from keras import ops

import spanreader
from spanreader.layers import Attended, Tensor, masked_softmax

SAMPLE = Path(__file__).parents[1] / "sample"


class AdditiveAttention(keras.layers.Layer):
    """A_ij = softmax_j(v . tanh(W P_i + W Q_j))        features_i = [P_i; sum_j A_ij Q_j]"""

    def build(self, passage_shape: tuple[int, ...]) -> None:
        self.kernel = self.add_weight((passage_shape[-1], 8), name="kernel")
        self.scorer = self.add_weight((8,), name="scorer")

    def call(
        self, passage: Tensor, question: Tensor, passage_mask: Tensor, question_mask: Tensor
    ) -> Attended:
        pairs = (passage @ self.kernel)[:, :, None] + (question @ self.kernel)[:, None, :]
        scores = ops.sum(self.scorer * ops.tanh(pairs), axis=-1)  # (batch, passage, question)
        weights = masked_softmax(scores, question_mask[:, None, :])
        return Attended(ops.concatenate([passage, weights @ question], axis=-1), weights)


def main() -> None:
    config = spanreader.preset("sos", attention="custom", hidden_size=24, learning_rate=0.01)
    with tempfile.TemporaryDirectory() as run_dir:
        spanreader.train_reader(
            config,
            run_dir,
            train_file=SAMPLE / "train.json",
            glove=SAMPLE / "vectors.txt",
            epochs=15,
            evaluations=1,
            attention=AdditiveAttention,
        )
        reader = spanreader.Reader.load(run_dir, attention=AdditiveAttention)
    print(spanreader.evaluate_reader(reader, SAMPLE / "dev.json"))


if __name__ == "__main__":
    main()
