"""What must hold for every preset, and for every splice."""

import itertools
import tomllib

import keras
import numpy as np
import pytest
import tensorflow as tf

from spanreader import build_model, preset
from spanreader.layers import native
from spanreader.models.presets import PRESETS
from spanreader.models.stages import ATTENTIONS, DECODERS
from spanreader.training.steps.tensorflow_placement import TensorFlowPlacement
from tests import reference as ref
from tests.helpers import (
    BATCH,
    PADDER,
    ROOT,
    SPANS,
    assert_close,
    ragged_inputs,
    randomize,
    tiny_model,
)

LOGITS = ("start_logits", "end_logits")


def loss_and_gradients(model, training=False):
    inputs = ragged_inputs()
    with tf.GradientTape() as tape:
        loss = model.compute_loss(y=SPANS, y_pred=model(inputs, training=training))
    return loss, [
        np.array(tf.convert_to_tensor(g)) for g in tape.gradient(loss, model.trainable_weights)
    ]


def assert_gradients_reach_every_weight(model):
    _, gradients = loss_and_gradients(model, training=True)
    for weight, gradient in zip(model.trainable_weights, gradients, strict=True):
        assert np.isfinite(gradient).all(), weight.path
        assert np.any(gradient), weight.path
    return gradients


@pytest.mark.parametrize("name", PRESETS)
class TestEveryPreset:
    def test_finite_gradients_reach_every_trained_weight(self, name):
        assert_gradients_reach_every_weight(tiny_model(name, train_embeddings=True))

    def test_the_paths_agree_in_loss_and_gradients(self, name):
        model = tiny_model(name)
        randomize(model)
        loss, gradients = loss_and_gradients(model)
        with native.choose(native=False):
            stock_loss, stock_gradients = loss_and_gradients(model)
        for ours, stock in zip([loss, *gradients], [stock_loss, *stock_gradients], strict=True):
            assert_close(ours, stock)

    def test_a_row_alone_gives_what_it_gives_among_longer_neighbours(self, name):
        model, inputs = tiny_model(name), ragged_inputs()
        randomize(model)
        together = model(inputs)
        for row in range(4):
            lengths = {
                text: np.count_nonzero(inputs[text][row]) for text in ("passage", "question")
            }
            alone = model(
                {k: v[row : row + 1, : lengths[k.split("_")[0]]] for k, v in inputs.items()}
            )
            assert alone["attention"].shape == (1, lengths["passage"], lengths["question"])
            for key in LOGITS:
                assert_close(alone[key][0], together[key][row, : lengths["passage"]], 1e-5)

    def test_the_stock_path_stays_eligible_for_cudnn(self, name, monkeypatch):
        from keras.src.backend.tensorflow.rnn import cudnn_ok

        calls = []

        def checking(original):
            def inner_loop(rnn, sequences, initial_state, mask, training=False):
                cell, present = rnn.cell, np.array(mask)
                reset_after = getattr(cell, "reset_after", None)
                options = (cell.activation, cell.recurrent_activation, rnn.unroll, cell.use_bias)
                with monkeypatch.context() as patch:
                    patch.setitem(cudnn_ok.__globals__, "_is_gpu_available", lambda: True)
                    assert cudnn_ok(*options, reset_after)
                assert not cell.recurrent_dropout
                assert present[:, 0].all(), "an empty row"
                assert (present[:, :-1] >= present[:, 1:]).all(), "padding on the left"
                calls.append(rnn)
                return original(rnn, sequences, initial_state, mask, training)

            return inner_loop

        model = tiny_model(name)
        for layer in (keras.layers.LSTM, keras.layers.GRU):
            monkeypatch.setattr(layer, "inner_loop", checking(layer.inner_loop))
        with native.choose(native=False):
            model(ragged_inputs(), training=True)
        assert len(calls) >= 2


ALWAYS_FITTED = {"sos", "dcn", "bidaf", "fast_reader"}


@pytest.mark.parametrize(
    "name",
    [x if x in ALWAYS_FITTED else pytest.param(x, marks=pytest.mark.slow) for x in PRESETS],
)
def test_fit_memorises_a_tiny_set_and_the_model_reloads(name, tmp_path):
    sizes = dict(hidden_size=16, dropout=0.0, embedding_dropout=0.0, attention_dropout=0.0)
    model, inputs = tiny_model(name, **sizes), ragged_inputs()
    model.compile(keras.optimizers.Adam(0.02))
    assert not model.jit_compile
    batches = tf.data.Dataset.from_tensors((inputs, SPANS)).repeat()
    model.fit(batches, steps_per_epoch=150, verbose=0, shuffle=False)
    outputs = model(inputs)
    for side, key in enumerate(LOGITS):
        assert np.argmax(outputs[key], axis=1).tolist() == SPANS[:, 0, side].tolist()

    model.save(tmp_path / "model.keras")
    reloaded = keras.models.load_model(tmp_path / "model.keras")
    assert reloaded.config == model.config
    for key in LOGITS:
        assert_close(reloaded(inputs)[key], outputs[key], 1e-6)
    lines = []
    reloaded.summary(print_fn=lines.append)
    assert f"Trainable params: {model.trained_parameters:,}" in "".join(lines)


@pytest.mark.parametrize("name", ["match_lstm", "dcn", "mpcm", "bigru_bidaf"])
def test_the_stock_path_traces_with_unknown_lengths(name):
    model, inputs = tiny_model(name, iterations=2), ragged_inputs()
    randomize(model)
    specs = {k: tf.TensorSpec((None, None, *ids.shape[2:]), "int32") for k, ids in inputs.items()}

    def gradient(inputs):
        with tf.GradientTape() as tape:
            loss = model.compute_loss(y=SPANS, y_pred=model(inputs))
        return tape.gradient(loss, model.encoder.trainable_weights[0])

    with native.choose(native=False):
        traced = tf.function(gradient, input_signature=[specs], autograph=False)(inputs)
    assert_close(traced, gradient(inputs))


# Each attention and each decoder is in one quick splice, however many there are of either.
SPLICES = [
    pytest.param(
        attention,
        decoder,
        ("lstm", "gru")[(a + d) % 2],
        marks=[pytest.mark.slow] * (a % len(DECODERS) != d % len(ATTENTIONS)),
    )
    for a, attention in enumerate(ATTENTIONS)
    for d, decoder in enumerate(DECODERS)
]


def test_the_splices_pair_everything_with_everything():
    for one, other in itertools.combinations(range(3), 2):
        sizes = [len(ATTENTIONS), len(DECODERS), 2]
        assert len({(x.values[one], x.values[other]) for x in SPLICES}) == sizes[one] * sizes[other]


@pytest.mark.parametrize(("attention", "decoder", "cell"), SPLICES)
def test_every_splice_descends_in_the_real_training_step(attention, decoder, cell):
    plain = dict(dropout=0.0, clip_norm=0.0, mixing="none", iterations=3)
    model = tiny_model("baseline", attention=attention, decoder=decoder, cell=cell, **plain)
    randomize(model)
    step = TensorFlowPlacement(tf.distribute.get_strategy(), 1, 1).training_step(model)
    feed = step.feed(itertools.repeat(BATCH), PADDER)
    loss = step(feed, 0, 0.0)[0]
    gradients = [10 * moment.numpy() for moment in step.optimizer.first_moments]  # Adam's tenth
    norm = np.sqrt(sum(np.sum(gradient**2) for gradient in gradients))

    def loss_after_moving(distance):
        for weight, gradient in zip(model.trainable_weights, gradients, strict=True):
            weight.assign_add(distance * gradient / norm)
        return step(feed, 1, 0.0)[0]

    ahead, behind = loss_after_moving(5e-4), loss_after_moving(-1e-3)
    slopes = [(ahead - behind) / 1e-3]
    if decoder.startswith("dynamic"):  # If its argmax changes, the loss jumps on one side.
        slopes += [(ahead - loss) / 5e-4, (loss - behind) / 5e-4]
    assert pytest.approx(norm, rel=0.02) in slopes


def test_every_presets_settings_are_pinned():
    """Stored runs and published rows rest on them. Change that file only on purpose."""
    pinned = tomllib.loads((ROOT / "tests/presets.toml").read_text())
    defaults = pinned.pop("defaults")
    assert pinned.keys() == PRESETS.keys()
    for name, settings in pinned.items():
        resolved = {key: x for key, x in preset(name).to_dict().items() if x is not None}
        assert resolved == defaults | settings | {"preset": name}


@pytest.mark.parametrize(
    "changes",
    [
        dict(characters="cnn", highway_layers=1, embedding_batch_norm=True, relevancy_filter=True),
        dict(characters="lstm", cell="gru", share_encoder=True, attention="match_lstm"),
        dict(sentinels=True, question_projection=True, attention="bidaf", span_softmax="joint"),
        dict(attention="bidaf", mixing="none", decoder="bidaf", authors_end_layer=True),
        dict(word_features=True, aligned_vectors=True, share_encoder=True, self_attention=True),
        dict(attention="bidaf", mixing="none", self_attention=True, decoder="dynamic_mlp"),
        dict(sentinels=True, decoder="conditioned"),
        dict(
            attention="bidaf",
            attention_dropout=0.2,
            dense_layers=1,
            decoder="dense",
            decoder_dropout=0.2,
        ),
        dict(attention="multi_perspective", encoder_directions="one", start_feeds_end=False),
    ],
    ids=str,
)
def test_switches_combine(changes):
    assert_gradients_reach_every_weight(tiny_model("sos", **changes))


def test_each_stage_can_have_its_own_size():
    sizes = dict(encoder_size=3, attention_size=4, modeling_size=5, decoder_size=6)
    weights = tiny_model("sos", modeling_layers=1, modeling_cell="gru", **sizes).named_weights()
    assert weights["encoder/first/forward/lstm_cell/kernel"].shape == (9, 4 * 3)
    assert weights["mixing/kernel"].shape == (2 * 3, 4)
    assert weights["modeling/level_0/backward/gru_cell/kernel"].shape == (4, 3 * 5)
    assert weights["decoder/stack/second/forward/lstm_cell/kernel"].shape == (2 * 5, 4 * 6)


def test_stacks_on_stacks_is_section_4_2_of_its_report():
    model, inputs = tiny_model("sos"), ragged_inputs()
    randomize(model)
    vectors, stack = ref.array(model.vectors), model.decoder.stack
    question, state = ref.recurrent(model.encoder.readers[0], vectors[inputs["question"][1]])
    passage, _ = ref.recurrent(model.encoder.readers[1], vectors[inputs["passage"][1, :4]], state)
    contexts = np.array([ref.softmax(question @ word) @ question for word in passage])
    mixed = ref.affine(model.mixing, ref.cat(passage, contexts))
    starts, state = ref.recurrent(stack.readers[0], mixed)
    ends, _ = ref.recurrent(stack.readers[1], mixed, state)
    assert passage.shape == ends.shape == (4, 7)
    outputs = model(inputs)
    assert_close(outputs["start_logits"][1, :4], ref.affine(model.decoder.start, starts)[:, 0])
    assert_close(outputs["end_logits"][1, :4], ref.affine(model.decoder.end, ends)[:, 0])


def test_a_zero_word_lets_the_match_lstm_attend_to_nothing():
    model, inputs = tiny_model("match_lstm"), ragged_inputs()
    randomize(model)
    passage, question = (
        ref.recurrent(model.encoder.readers[0], ref.array(model.vectors)[ids])[0].astype("f")
        for ids in (inputs["passage"][0], inputs["question"][0, :3])
    )
    texts = [passage[None], np.pad(question, [(0, 1), (0, 0)])[None]]
    _, weights = model.attention(*texts, *(np.ones(x.shape[:2], bool) for x in texts))
    assert_close(model(inputs)["attention"][0, :, :3], weights[0, :, :3])
    assert np.all(weights[0, :, 3] > 0.01)


@pytest.mark.parametrize("equal", [True, False])
def test_separate_encoders_start_equal_unless_told_not_to(equal):
    first, second = tiny_model("sos", equal_initial_weights=equal).encoder.readers
    assert np.array_equal(first.get_weights()[0], second.get_weights()[0]) == equal


@pytest.mark.parametrize(("likeness", "size"), [(True, 150), (True, 101), (False, 150)])
def test_a_new_match_lstm_attends_to_equal_words_if_it_starts_from_likeness(likeness, size):
    vectors = np.random.default_rng(0).normal(0, 0.5, (50, 100))  # about GloVe's scale
    config = preset("match_lstm", initial_likeness=likeness, hidden_size=size)
    passages = np.random.default_rng(1).permuted(np.tile(np.arange(2, 50), (10, 1)), axis=1)
    inputs = {"passage": passages, "question": passages[:, ::4]}
    weights = np.array(build_model(config, vectors)(inputs)["attention"])
    found = np.mean(weights[:, ::4].argmax(axis=2) == np.arange(12))  # by chance, 1 in 12
    assert found > 0.5 if likeness else found < 0.2


def test_the_seed_alone_decides_the_initial_weights():
    kernels = [np.array(tiny_model("sos", seed=seed).mixing.kernel) for seed in (3, 3, 4)]
    assert np.array_equal(kernels[0], kernels[1])
    assert not np.array_equal(kernels[0], kernels[2])


@pytest.mark.parametrize(
    ("config", "width", "expected"),
    [
        (preset("match_lstm"), 300, 947_000),
        (preset("bidaf"), 100, 1_600_000),
        (preset("bidaf", authors_end_layer=True), 100, 2_550_000),
    ],
    ids=["match_lstm", "bidaf", "bidaf with the authors' end layer"],
)
def test_parameter_counts(config, width, expected):
    count = build_model(config, np.zeros((3, width))).trained_parameters
    assert count == pytest.approx(expected, rel=0.01)
