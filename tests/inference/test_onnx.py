"""Export to ONNX, and answering without TensorFlow."""

import dataclasses
import multiprocessing
import pickle

import numpy as np
import onnx
import onnxruntime
import pytest
import tensorflow as tf

from spanreader import Reader, UserError
from spanreader.commands.export import with_graph
from spanreader.inference.backends.base import LOGITS, OUTPUTS
from spanreader.inference.backends.onnx_backend import OnnxBackend
from spanreader.inference.backends.onnx_file import read_onnx, write_onnx
from spanreader.inference.backends.onnx_graph import derive_graph
from spanreader.inference.saved import SavedReader
from spanreader.layers import DotAttention
from spanreader.models.presets import PRESETS
from spanreader.preprocessing.batches import input_shapes
from tests.helpers import assert_close, ragged_inputs, tiny_model, tiny_reader
from tests.processes import python, refusal, succeed

QUESTION = "When was the mill finished?"
PASSAGE = "The mill stands in Graz. It was finished in 1892. Today forty people work there."
SPLICE = dict(cell="gru", attention="match_lstm", decoder="pointer", embedding_batch_norm=True)


QUICK = ("sos", "bigru", "match_lstm")
CASES = [pytest.param(x, {}, marks=[pytest.mark.slow] * (x not in QUICK)) for x in PRESETS]


@pytest.mark.parametrize(("name", "changes"), [*CASES, ("sos", SPLICE)], ids=str)
def test_onnx_gives_the_logits_of_keras_alone_and_in_a_batch(name, changes):
    reader = tiny_reader(name, **changes)
    vectors = np.float16(reader.model.vectors)
    reader.model.vectors.assign(np.float32(vectors))
    saved = dataclasses.replace(reader._networks[0].to_saved(), vectors=vectors)
    backend = OnnxBackend(exported := with_graph(saved, int8=False), threads=1)
    inputs = {key: ragged_inputs()[key] for key in input_shapes(reader.config.extra_inputs)}
    expected, together = reader.model(inputs), backend.run(inputs, OUTPUTS)
    for row in range(4):
        sizes = {text: np.count_nonzero(inputs[text][row]) for text in ("passage", "question")}
        cut = {key: x[row : row + 1, : sizes[key.split("_")[0]]] for key, x in inputs.items()}
        for key, alone, beside in zip(OUTPUTS, backend.run(cut, OUTPUTS), together, strict=True):
            real = (row, *map(slice, list(sizes.values())[: 1 if key in LOGITS else 2]))
            assert_close(alone[0], np.array(expected[key])[real])
            assert_close(beside[real], np.array(expected[key])[real])
    operators = {node.op_type for node in onnx.load_from_string(exported.graph).graph.node}
    assert reader.config.cell.upper() in operators
    assert ("Loop" in operators) == (reader.config.attention == "match_lstm")


@pytest.mark.parametrize("name", ["baseline", pytest.param("match_lstm", marks=pytest.mark.slow)])
def test_int8_stays_close_to_float32_with_a_shared_encoder(name):
    reader = tiny_reader(name)
    exported = with_graph(reader._networks[0].to_saved(), int8=True)
    backend = OnnxBackend(dataclasses.replace(exported, vectors=np.float16(exported.vectors)), 1)
    inputs = reader.encoder.encode([("w1 w2 w3", "w4 w2 w5 w6 w7")])
    expected = [reader.model(inputs)[key] for key in LOGITS]
    assert 1e-5 < np.abs(np.subtract(backend.run(inputs, LOGITS), expected)).max() < 0.1


class GammaAttention(DotAttention):
    def keys(self, question):
        return tf.math.lgamma(2 + question)  # which ONNX lacks


def test_an_attention_without_an_onnx_form_is_refused():
    model = tiny_model("baseline", attention_layer=GammaAttention, attention="custom")
    with pytest.raises(UserError, match=r"no faithful ONNX form.*Lgamma"):
        derive_graph(model)


@pytest.fixture(scope="module")
def exported(trained, tmp_path_factory):
    file = tmp_path_factory.mktemp("exported") / "reader.onnx"
    command = succeed("export", f"--run_dir={trained}", f"--output={file}")
    assert command.stderr.startswith("Wrote") and command.stderr.count("\n") == 1
    return file


def test_an_exported_reader_answers_explains_and_joins_ensembles(trained, exported):
    reader, keras_reader = Reader.load(exported), Reader.load(trained)
    expected = keras_reader.answer(QUESTION, PASSAGE)
    for each in (reader, Reader.load(exported, trained)):
        found = each.answer(QUESTION, PASSAGE)
        assert found.text == "1892"
        assert_close([found.score, found.logit], [expected.score, expected.logit])
    attention = reader.attention(QUESTION, PASSAGE)
    assert attention.question_words == ["When", "was", "the", "mill", "finished", "?"]
    assert_close(attention.weights, keras_reader.attention(QUESTION, PASSAGE).weights)
    assert np.array_equal(reader.model.mixing.kernel, keras_reader.model.mixing.kernel)


@pytest.mark.parametrize("int8_vectors", [False, True])
def test_the_file_is_complete_for_any_onnx_runtime(exported, tmp_path, int8_vectors):
    whole, file = SavedReader.read(exported), tmp_path / "again.onnx"
    whole.write(file, int8_vectors)
    onnx.checker.check_model(file)
    assert_close(SavedReader.read(file).vectors, whole.vectors, np.abs(whole.vectors).max() / 200)
    reader = Reader.load(file)
    session = onnxruntime.InferenceSession(file)
    start, end = session.run(LOGITS, reader.encoder.encode([(QUESTION, PASSAGE)]))
    assert_close(start.max() + end.max(), reader.answer(QUESTION, PASSAGE).logit, 1e-3)


def test_a_damaged_or_foreign_file_is_refused(exported, tmp_path):
    content, file = exported.read_bytes(), tmp_path / "reader.onnx"
    at = content.index(SavedReader.read(exported).vectors[5].tobytes())
    for damaged in (content[:-99], content[:at] + b"oh" + content[at + 2 :]):
        file.write_bytes(damaged)
        with pytest.raises(UserError, match="is damaged"):
            Reader.load(file)
    manifest, arrays, graph = read_onnx(exported)
    file.write_bytes(graph)
    with pytest.raises(UserError, match="is not a spanreader reader"):
        Reader.load(file)

    model = onnx.load_from_string(graph)
    model.graph.initializer[0].external_data.add(key="location", value="secret.txt")
    write_onnx(file, manifest, arrays, model.SerializeToString())
    with pytest.raises(UserError, match="refers to other files"):
        Reader.load(file)


def test_the_shipped_reader_gives_the_same_alone_in_a_batch_and_after_pickling():
    reader = Reader.load(threads=2)
    expected = reader.answers(QUESTION, PASSAGE, 3)
    pairs = [("Who works there?", PASSAGE * 9), (QUESTION, PASSAGE)]
    assert reader.answer_batch(pairs, 3)[1] == expected
    assert pickle.loads(pickle.dumps(reader)).answers(QUESTION, PASSAGE, 3) == expected


FORKED = f"""
import multiprocessing, sys, spanreader
reader = spanreader.Reader.load()
def ask(question):
    return reader.answer(question, {PASSAGE!r}).text
ask("Who?"), reader.answer_batch([("Who?", "Nobody")] * 3), reader.explain("Who?", "Nobody")
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(*pool.map(ask, [{QUESTION!r}, "Where does the mill stand?"]))
print(*sorted(sys.modules.keys() & {{"tensorflow", "keras", "nltk", "matplotlib"}}))
"""


def test_it_answers_in_forked_workers_and_imports_no_tensorflow():
    result = python("-c", FORKED)
    assert (result.stdout, result.stderr) == ("1892 Graz\n\n", "")


def test_a_keras_reader_refuses_a_fork_and_a_pickle_at_once(trained):
    reader, fork = Reader.load(trained), multiprocessing.get_context("fork")
    with pytest.raises(UserError, match=r"cannot be pickled.*spanreader export --output"):
        pickle.dumps(reader)

    def ask(pipe):
        for attempt in (lambda: reader.answer(QUESTION, PASSAGE), lambda: Reader.load(trained)):
            with pytest.raises(UserError) as caught:
                attempt()
            pipe.send(str(caught.value))

    ours, theirs = fork.Pipe()
    worker = fork.Process(target=ask, args=(theirs,), daemon=True)
    worker.start()
    assert all(ours.poll(60) and "forked" in ours.recv() for _ in range(2))
    worker.join()


def test_no_output_replaces_the_reader(exported, tmp_path):
    (link := tmp_path / "link.html").symlink_to(exported)
    flags = [f"--run_dir={exported}", "--question=Who?", "--context=Nobody", f"--explain={link}"]
    assert "is the input" in refusal("predict", *flags)
    assert Reader.load(exported).answer(QUESTION, PASSAGE).text == "1892"
