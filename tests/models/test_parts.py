"""A user's own encoder, attention, decoder and loss."""

import dataclasses
import json
import re

import keras
import numpy as np
import pytest
from keras import ops

from spanreader import Parts, Reader, UserError, evaluate_reader, fine_tuning_config, runtime
from spanreader.__main__ import main
from spanreader.inference.saved import SavedReader
from spanreader.layers import Attended, DotAttention
from spanreader.layers.decoders.dynamic import DynamicDecoder
from tests import reference as ref
from tests.custom_parts import FLAGS, PARTS, Attention, Decoder, Encoder
from tests.helpers import (
    ROOT,
    SAMPLE,
    SAMPLE_FLAGS,
    SPANS,
    assert_close,
    assert_same_weights,
    checkpoint,
    ragged_inputs,
    randomize,
    tiny,
    tiny_model,
    train_sample,
)

SETTINGS = dict(hidden_size=16, learning_rate=0.02, schedule="constant", batch_size=16)
CONFIG = tiny("baseline", **SETTINGS)
WITHOUT_LOSS = dataclasses.replace(PARTS, loss=None)
ASKED = ("Where does the mill stand?", "The mill stands in Graz. It was finished in 1892.")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts") / "run"
    train_sample(CONFIG, folder, parts=PARTS, max_steps=40)
    return folder


@pytest.fixture
def commands_in_this_process(monkeypatch):
    monkeypatch.setattr(runtime, "as_script", lambda threads=None: None)
    monkeypatch.setattr("spanreader.commands.shared.command._log_to_stderr", lambda: None)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")


def test_each_stage_hands_its_result_to_the_next():
    model, inputs = tiny_model("baseline", parts=PARTS, mixing="none"), ragged_inputs()
    randomize(model)
    kernel, bias = map(ref.array, model.encoder.convolution.weights)

    def encoded(ids):
        words = np.pad(ref.array(model.vectors)[ids], [(1, 1), (0, 0)])
        return np.tanh([np.tensordot(words[n : n + 3], kernel) + bias for n in range(len(ids))])

    passage, question = encoded(inputs["passage"][1, :4]), encoded(inputs["question"][1])
    contexts = np.array([ref.softmax(question @ word) @ question for word in passage])
    start, end = (ref.cat(passage, contexts) @ ref.array(model.decoder.scores.kernel)).T
    outputs = model(inputs)
    assert_close(outputs["start_logits"][1, :4], start)
    assert_close(outputs["end_logits"][1, :4], end)
    assert np.max(outputs["start_logits"][1, 4:]) <= -1e9
    loss = -np.log(ref.softmax(start)[0] * ref.softmax(end)[3]) + 0.01 * np.sum(start**2)
    assert_close(model.example_losses(outputs, SPANS)[1], loss)


def test_a_layer_of_the_package_gives_the_same_as_a_custom_part():
    parts = Parts(attention=DotAttention, decoder=lambda: DynamicDecoder(7, pool=None))
    models = tiny_model("baseline", decoder="dynamic_mlp"), tiny_model("baseline", parts=parts)
    for model in models:
        randomize(model)
    usual, custom = (x.example_losses(x(ragged_inputs()), SPANS) for x in models)
    assert_close(custom, usual)


@pytest.mark.parametrize("name", ["dcn", "mpcm", "fast_reader"])
def test_a_custom_encoder_and_loss_fit_the_presets(name):
    parts = Parts(encoder=lambda: Encoder(6, 0.1), loss=PARTS.loss)
    checked = tiny_model(name, parts=parts, negatives=1.0, no_answer=True)
    assert np.isfinite(checked.example_losses(checked(ragged_inputs()), SPANS)).all()
    usual = {x for x in tiny_model(name).named_weights() if not x.startswith("encoder/")}
    assert checked.named_weights().keys() == usual | {f"encoder/{n}" for n in range(3)}


def test_parts_train_though_some_of_their_weights_are_unused(run):
    arrays = checkpoint(run)[1]
    for stage in ("encoder", "attention", "decoder"):
        assert arrays[f"weights/{stage}/0"].tolist() == [1, 1, 1]
    assert evaluate_reader(Reader.load(run, parts=WITHOUT_LOSS), SAMPLE / "dev.json")["f1"] > 30


def test_flags_resume_a_run_from_python_as_if_unbroken(run, tmp_path, commands_in_this_process):
    train_sample(CONFIG, tmp_path, parts=PARTS, max_steps=15)
    flags = [*SAMPLE_FLAGS, f"--run_dir={tmp_path}", "--max_steps=40", "--evaluations=1"]
    assert main(["train", *flags, *FLAGS]) == 0
    assert_same_weights(run, tmp_path)


def test_an_exported_reader_needs_no_code(run, tmp_path, capsys, commands_in_this_process):
    file, data = tmp_path / "reader.onnx", f"--data_file={SAMPLE / 'dev.json'}"
    assert main(["export", f"--run_dir={run}", f"--output={file}", *FLAGS[:3]]) == 0
    assert main(["evaluate", f"--run_dir={file}", data]) == 0
    assert main(["evaluate", f"--run_dir={run}", data, *FLAGS[:3]]) == 0
    exported, in_keras = map(json.loads, capsys.readouterr().out.splitlines())
    assert exported == pytest.approx(in_keras, abs=1)
    assert b"custom_parts" not in file.read_bytes()


def test_a_saved_reader_names_no_code_and_says_which_parts_it_needs(run):
    assert not any(b"custom_parts" in file.read_bytes() for file in run.glob("*.*"))
    assert SavedReader.read(run).config.encoder == "custom"
    with pytest.raises(UserError, match=r"custom encoder and decoder, .*--decoder_class") as error:
        Reader.load(run, attention=Attention)
    assert "loss" not in str(error.value)


def test_training_on_needs_the_loss(run, tmp_path):
    for config, folder, start in ((CONFIG, run, None), (fine_tuning_config(run), tmp_path, run)):
        with pytest.raises(UserError, match="custom loss, whose code you must name"):
            train_sample(config, folder, parts=WITHOUT_LOSS, init_from=start, max_steps=41)


def test_a_class_that_has_changed_its_weights_is_named(run):
    wider = dataclasses.replace(PARTS, encoder=lambda: Encoder(17, 0.1))
    with pytest.raises(UserError, match=r"custom encoder has a weight of shape \(3, \d+, 17\)"):
        Reader.load(run, parts=wider)
    fewer = dataclasses.replace(PARTS, attention=DotAttention)
    with pytest.raises(UserError, match="custom attention has 0 weights where 1 are stored"):
        train_sample(CONFIG, run, parts=fewer, max_steps=41)


def test_a_keras_file_keeps_the_custom_layers(tmp_path):
    model, inputs = tiny_model("baseline", parts=PARTS), ragged_inputs()
    randomize(model)
    model.save(tmp_path / "model.keras")
    classes = {each.__name__: each for each in (Encoder, Attention, Decoder)}
    reloaded = keras.models.load_model(tmp_path / "model.keras", classes)
    assert_close(reloaded(inputs)["end_logits"], model(inputs)["end_logits"])


def test_a_reader_that_the_release_stored_with_a_custom_attention_gives_its_old_answers():
    folder = ROOT / "tests/released/format-2-custom-attention"
    name = "examples.custom_attention:AdditiveAttention"
    found = Reader.load(folder / "reader.npz", attention=name).answers(*ASKED, 3)
    expected = json.loads((folder / "expected.json").read_text())
    assert_close([[x.start, x.end, x.score] for x in found], expected)


def changed(layer, change):
    """The layer, with a change to what it returns."""

    class Changed(layer):
        def build(self):
            """Keras could not build by itself a layer whose arguments have no names."""

        def call(self, *arguments):
            return change(super().call(*arguments))

    return Changed


class Unzeroed(Encoder):
    def read(self, words, word_mask):
        return self.convolution(words)


class Unmasked(Attention):
    def call(self, passage, question, passage_mask, question_mask):
        return super().call(passage, question, passage_mask, ops.ones_like(question_mask))


class Centred(Decoder):
    def call(self, passage, attended, passage_mask):
        centred = passage - ops.mean(passage, axis=1, keepdims=True)
        return super().call(centred, attended, passage_mask)


class Weighted(keras.layers.Layer):
    def build(self, _):
        self.scale = self.add_weight((), "ones")

    def call(self, outputs, targets):
        return self.scale * ops.max(outputs["start_logits"], axis=1)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (Parts(encoder=Unzeroed), "encoder ignores a mask"),
        (Parts(attention=Unmasked), "attention ignores a mask"),
        (Parts(decoder=Centred), "decoder ignores a mask"),
        (
            Parts(encoder=changed(Encoder, lambda x: x[::-1])),
            "its passage in the shape (batch=3, passage words=11, width=7), but returned a tensor "
            "of shape (3, 5, 7)",
        ),
        (Parts(encoder=changed(Encoder, lambda x: (x[0], x[1][..., :4]))), "width=7), but"),
        (Parts(encoder=changed(Encoder, lambda x: x[0])), "return the pair (passage, question)"),
        (Parts(encoder=changed(Encoder, lambda x: (x[0] / 0.0, x[1]))), "not finite"),
        (
            Parts(attention=changed(Attention, lambda x: Attended(x[0], x[1][:, :, 0]))),
            "weights in the shape (batch=3, passage words=11, question words=5)",
        ),
        (Parts(decoder=changed(Decoder, lambda x: {"start": x["end_logits"]})), "with 'start'"),
        (
            Parts(decoder=changed(Decoder, lambda x: {k: v[..., None] for k, v in x.items()})),
            "start_logits in the shape (batch=3, passage words=11), but",
        ),
        (Parts(encoder=Decoder), "called with (passage, question, passage_mask, question_mask)"),
        (Parts(encoder=keras.layers.Dense), "requires the argument 'units'"),
        (Parts(attention=Attention()), "already made"),
        (Parts(decoder=object), "Subclass keras.layers.Layer"),
        (Parts(decoder="tests.custom_parts:Absent"), "Cannot import"),
        (Parts(loss=lambda outputs: 0), "called with (outputs, targets)"),
        (Parts(loss=lambda x, _: ops.max(x["end_logits"])), "one value for each row"),
        (Parts(loss=lambda x, _: ops.mean(x["end_logits"], 1)), "must leave out padding"),
        (Parts(loss=lambda _, y: 1 / ops.sum(y.shares, 1)), "finite for a row without spans"),
        (Parts(loss=Weighted), "loss has weights"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_a_broken_contract_is_named_in_one_line(parts, message):
    with pytest.raises(UserError, match=re.escape(message)) as error:
        tiny_model("baseline", parts=parts)
    assert "\n" not in str(error.value)


def test_a_new_run_is_checked_but_a_stored_reader_opens_as_it_was_trained(run, tmp_path):
    leaking = dataclasses.replace(PARTS, attention=Unmasked)
    with pytest.raises(UserError, match="ignores a mask"):
        train_sample(CONFIG, tmp_path, parts=leaking, max_steps=1)
    assert not (tmp_path / "config.json").exists()
    assert Reader.load(run, parts=leaking).answer(*ASKED).text


def test_a_part_that_the_settings_leave_unused_is_refused(tmp_path):
    with pytest.raises(UserError, match="settings have decoder=pointer"):
        train_sample(tiny("sos", decoder="pointer"), tmp_path, parts=Parts(decoder=Decoder))
    with pytest.raises(UserError, match="both in parts and by itself"):
        train_sample(CONFIG, tmp_path, parts=PARTS, attention=Attention)


def test_only_settings_that_no_part_takes_are_called_idle(tmp_path, caplog):
    config = tiny("sos", encoder_size=5, share_encoder=True)
    parts = Parts(encoder=lambda encoder_size: Encoder(encoder_size, 0.0))
    with pytest.raises(UserError, match="no such file"):
        train_sample(config, tmp_path, parts=parts, train_file=tmp_path / "absent.json")
    assert "--share_encoder has no effect" in caplog.text and "--encoder_size" not in caplog.text


def test_the_manuals_loss_is_the_usual_one_less_a_tenth_of_the_entropy():
    page, names = (ROOT / "docs/extending.md").read_text(), {}
    exec(re.search(r"## A loss.*?```python\n(.*?)```", page, re.DOTALL)[1], names)
    model = tiny_model("baseline", parts=Parts(loss=names["confidence_penalty"]), negatives=1.0)
    outputs = model(ragged_inputs())
    start, end = (ref.softmax(np.array(outputs[f"{x}_logits"])[1, :4]) for x in ("start", "end"))
    expected = -np.log(start[0] * end[3]) + 0.1 * np.sum(start * np.log(start))
    assert_close(model.example_losses(outputs, SPANS)[1], expected)
