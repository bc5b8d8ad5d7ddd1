"""The training step, the optimizers and the schedule."""

import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf

from spanreader import preset
from spanreader.layers import native
from spanreader.preprocessing.batches import target_spans
from spanreader.training.schedule import Budget, learning_rate
from spanreader.training.steps.muon import Muon
from spanreader.training.steps.tensorflow_placement import TensorFlowPlacement
from tests.helpers import BATCH, PADDER, assert_close, tiny_model


def stepper(parallel=1, accumulation=1, float16=False, name="no_attention", **changes):
    placement = TensorFlowPlacement(tf.distribute.get_strategy(), parallel, accumulation, float16)
    with placement.scope():
        model = tiny_model(name, **{"dropout": 0.0, **changes})
    step = placement.training_step(model)
    return step, step.feed(itertools.repeat(BATCH), PADDER)


@pytest.mark.parametrize(("parallel", "accumulation"), [(1, 1), (2, 1), (2, 3)])
def test_shards_add_up_to_the_whole_batch_clipped_by_its_global_norm(parallel, accumulation):
    step, feed = stepper(parallel, accumulation, clip_norm=0.01)  # six shards leave one empty
    with tf.GradientTape() as tape:
        loss = step.model.compute_loss(
            y=target_spans(BATCH), y_pred=step.model(PADDER.inputs(BATCH))
        )
    gradients = dict(
        zip(step.model.named_weights(), tape.gradient(loss, step.weights), strict=True)
    )
    norm = np.sqrt(sum(np.sum(np.square(gradient)) for gradient in gradients.values()))
    assert norm > 0.01

    assert step(feed, 0, 1e-3)[0] == pytest.approx(float(loss), rel=1e-5)
    state = step.state()
    for name, gradient in gradients.items():  # Adam's first moment is a tenth of what it was given
        assert_close(state[f"first/{name}"].numpy() * 10 / 0.01, gradient / norm)


def test_dropout_depends_on_the_step_and_nothing_else():
    step, feed = stepper(2, dropout=0.5)
    losses = [step(feed, number, 0.0)[0] for number in (0, 1, 0)]
    assert losses[0] == losses[2] != losses[1]


@pytest.mark.parametrize(
    ("settings", "first_move"),
    [
        (dict(optimizer="adamw", weight_decay=0.5), lambda w, g: np.sign(g) + 0.5 * w),
        (dict(optimizer="adamax"), lambda w, g: np.sign(g)),
        (dict(optimizer="adadelta"), lambda w, g: g * np.sqrt(1e-6 / (0.05 * g**2 + 1e-6))),
    ],
    ids=["adamw", "adamax", "adadelta"],
)
def test_each_optimizer_makes_its_first_move_and_the_average_warms_up(settings, first_move):
    step, feed = stepper(weight_average=0.999, **settings)
    weight = step.model.decoder.start_net[-1].kernel
    with tf.GradientTape() as tape:
        loss = step.model.compute_loss(
            y=target_spans(BATCH), y_pred=step.model(PADDER.inputs(BATCH))
        )
    before, gradient = weight.numpy(), tape.gradient(loss, weight).numpy()
    step(feed, 0, 0.25)
    clear = np.abs(gradient) > 1e-3
    assert clear.any()
    assert_close((before - weight.numpy())[clear], 0.25 * first_move(before, gradient)[clear], 2e-3)

    twin = tiny_model("no_attention")
    step.copy_weights_to(twin)
    assert_close(twin.decoder.start_net[-1].kernel, 0.1 * before + 0.9 * weight.numpy(), 1e-6)


def test_muon_moves_kernels_as_keras_does_and_the_rest_as_adamw(path):
    random = np.random.default_rng(0)
    shapes = [("kernel", (6, 20)), ("recurrent_kernel", (20, 6))]
    shapes += [("kernel", (20, 1)), ("bias", (20,)), ("embeddings", (20, 6))]
    ours, theirs = ([keras.Variable(np.ones(x, "f"), name=n) for n, x in shapes] for _ in range(2))
    rules = [
        (Muon(0.1, 0.3), ours, slice(None)),
        (keras.optimizers.Muon(0.1, weight_decay=0.3), theirs, slice(2)),
        (keras.optimizers.AdamW(0.1, 0.3), theirs, slice(2, None)),
    ]
    for _ in range(3):
        gradients = [tf.constant(random.normal(size=shape), "float32") for _, shape in shapes]
        for rule, weights, part in rules:
            rule.apply(gradients[part], weights[part])
    for weight, expected in zip(ours, theirs, strict=True):
        assert_close(weight, expected.numpy())


def test_batch_norm_statistics_move_once_a_step():
    step, feed = stepper(2, embedding_batch_norm=True)
    step(feed, 0, 0.0)
    vectors, expected = step.model.vectors.numpy(), 0
    for rows in (BATCH[0::2], BATCH[1::2]):
        forms = np.concatenate([text for pair in rows for text in (pair.passage, pair.question)])
        expected += len(rows) / 5 * vectors[PADDER.rows[forms]].mean(axis=0)
    assert_close(step.model.embedder.normalize.moving_mean.numpy() * 100, expected)


@pytest.mark.parametrize("float16", [False, True], ids=["products", "float16"])
def test_mixed_precision_follows_float32(float16):
    curves = []
    for mixed in (False, True):
        with native.choose(native=not (float16 and mixed)):
            step, feed = stepper(float16=float16 and mixed, name="baseline", mixed_precision=mixed)
            curves.append([step(feed, number, 0.02)[0] for number in range(25)])
    assert step.model.encoder.compute_dtype == ("float16" if float16 else "float32")
    assert curves[1][-1] < curves[1][0] / 2
    assert_close(curves[1][:8], curves[0][:8], 0.02)


def test_the_first_limit_to_be_reached_counts():
    budget = Budget(epochs=2, max_steps=400, max_minutes=1)
    assert budget.spent(50, 6, steps_per_epoch=100) == 0.25
    assert budget.spent(50, 6, steps_per_epoch=1000) == 0.125
    assert budget.spent(50, 30, steps_per_epoch=100) == 0.5


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [("constant", [1, 1, 1, 1]), ("linear", [1, 1, 0.75, 0]), ("cosine", [1, 1, 0.853553, 0])],
)
def test_schedules(schedule, expected):
    config = preset("sos", schedule=schedule, learning_rate=1.0, warmup_steps=4)
    assert_close([learning_rate(config, 9, spent) for spent in (0, 0.6, 0.7, 1)], expected)
    assert [learning_rate(config, step, 0) for step in range(5)] == [0.25, 0.5, 0.75, 1, 1]
