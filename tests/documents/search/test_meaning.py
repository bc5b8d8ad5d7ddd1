"""Search by meaning: the int8 graph, the models' cache, the vectors, and their thread."""

import json
import math

import numpy as np
import pytest
from safetensors.numpy import save_file
from tokenizers import Tokenizer, pre_tokenizers
from tokenizers.models import WordLevel

from spanreader import UserError, answer_from_hits, hub, storage
from spanreader.documents.search import models, vectors
from tests.document_helpers import shipped
from tests.documents.stand_ins import FERRY, opened, sources

WORDS = "[UNK] [CLS] [SEP] the ferry sails from bergen at noon when rent".split()
WIDTH, HEADS, LAYERS = 32, 2, 2
REWORDED = "Where does the boat leave?"


def tiny_bert(folder, has_classifier):
    draw = np.random.default_rng(0)
    shapes = {
        f"embeddings.{x}_embeddings": (512, WIDTH) for x in ("word", "position", "token_type")
    }
    shapes["embeddings.LayerNorm"] = (WIDTH,)
    for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
        for name in ("self.query", "self.key", "self.value", "output.dense"):
            shapes[f"{layer}.attention.{name}"] = (WIDTH, WIDTH)
        shapes[f"{layer}.intermediate.dense"] = (2 * WIDTH, WIDTH)
        shapes[f"{layer}.output.dense"] = (WIDTH, 2 * WIDTH)
        shapes |= {f"{layer}.{x}.LayerNorm": (WIDTH,) for x in ("attention.output", "output")}
    if has_classifier:
        shapes |= {"pooler.dense": (WIDTH, WIDTH), "classifier": (1, WIDTH)}
    weights = {}
    for name, shape in shapes.items():
        weights[f"{name}.weight"] = draw.normal(len(shape) == 1, 0.2, shape).astype(np.float32)
        weights[f"{name}.bias"] = draw.normal(0, 0.2, shape[0]).astype(np.float32)
    folder.mkdir()
    save_file(weights, folder / "model.safetensors")
    config = {"num_hidden_layers": LAYERS, "num_attention_heads": HEADS, "layer_norm_eps": 1e-12}
    (folder / "config.json").write_text(json.dumps(config))
    tokenizer = Tokenizer(WordLevel({word: n for n, word in enumerate(WORDS)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    return weights


def reference_bert(weights, words, types):
    """Devlin et al. (2019), in plain NumPy: the last layer, and a function for any dense layer."""

    def dense(x, name):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def normalized(x, name):
        x = (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    rows = {
        "word": list(map(WORDS.index, words)),
        "position": range(len(words)),
        "token_type": types,
    }
    x = sum(weights[f"embeddings.{kind}_embeddings.weight"][list(at)] for kind, at in rows.items())
    x = normalized(x, "embeddings")
    for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
        parts = (dense(x, f"{layer}.attention.self.{part}") for part in ("query", "key", "value"))
        heads = []
        for q, k, v in zip(*(np.split(part, HEADS, 1) for part in parts), strict=True):
            raised = np.exp(q @ k.T / math.sqrt(WIDTH / HEADS))
            heads.append(raised / raised.sum(1, keepdims=True) @ v)
        name = f"{layer}.attention.output"
        x = normalized(x + dense(np.hstack(heads), f"{name}.dense"), name)
        wide = dense(x, f"{layer}.intermediate.dense")
        wide = wide * (1 + np.vectorize(math.erf)(wide / math.sqrt(2))) / 2
        x = normalized(x + dense(wide, f"{layer}.output.dense"), f"{layer}.output")
    return x, dense


@pytest.fixture
def tiny(folder, tmp_path, monkeypatch):
    """The weights of two tiny models, which stand in for those of the hub."""
    monkeypatch.setattr(models, "EMBEDDER", str(tmp_path / "embedder"))
    monkeypatch.setattr(models, "CROSS_ENCODER", str(tmp_path / "judge"))
    return tiny_bert(tmp_path / "embedder", False), tiny_bert(tmp_path / "judge", True)


def test_the_int8_graphs_compute_what_bert_does(tiny):
    both, _ = models.search_models(True)
    last, _ = reference_bert(tiny[0], "[CLS] the ferry sails [SEP]".split(), [0] * 5)
    mean = last.mean(0)
    assert both.embed("the ferry sails") == pytest.approx(mean / np.linalg.norm(mean), abs=0.015)
    words = "[CLS] when [SEP] at noon [SEP]".split()
    last, dense = reference_bert(tiny[1], words, [0, 0, 0, 1, 1, 1])
    logit = dense(np.tanh(dense(last[0], "pooler.dense")), "classifier")[0]
    assert both.relevance("when", "at noon") == pytest.approx(logit, abs=0.05)


def test_every_part_of_a_long_text_is_judged(tiny, monkeypatch):
    both, _ = models.search_models(True)
    assert math.isfinite(both.relevance("when " * 900, "\udcff the rent " * 900))
    noon = WORDS.index("noon")
    monkeypatch.setattr(both.cross_encoder, "run", lambda asked, text: [text.count(noon)])
    for before in (0, 383, 384, 703, 704, 1000):
        assert both.relevance("when", "the " * before + "noon") == 1


def test_a_model_is_converted_once_and_again_if_its_copy_is_damaged(tiny, monkeypatch):
    expected, fetched = models.Bert(models.EMBEDDER).run([4]), []
    monkeypatch.setattr(hub, "model_folder", lambda name: fetched.append(name) or hub.Path(name))
    assert np.array_equal(models.Bert(models.EMBEDDER).run([4]), expected) and not fetched
    (copy,) = (storage.cache_folder() / "models").iterdir()
    copy.write_bytes(copy.read_bytes()[:-999])
    assert np.array_equal(models.Bert(models.EMBEDDER).run([4]), expected) and fetched


def test_without_a_network_it_goes_by_words_and_says_so_once(tiny, folder, monkeypatch, warnings):
    def unreachable(name):
        raise UserError("Cannot fetch it.")

    monkeypatch.setattr(hub, "model_folder", unreachable)
    for _ in range(2):
        documents = opened(folder, meaning=True)
        assert "first working day" in documents.ask("When is the rent due?")[0].text
        assert answer_from_hits(shipped(), "When?", [FERRY], min_confidence=0, meaning=True)
    assert warnings.text.count("by words alone") == 1
    assert "Cannot fetch" in documents.status.words_only


def test_a_question_in_other_words_finds_its_passage(folder, thesaurus):
    (folder / "a.txt").write_text(FERRY)
    assert sources(opened(folder, meaning=False), "boat") == set()
    documents = opened(folder)
    assert sources(documents, "boat", 1) == {"a.txt"} and documents.status.notices == ()
    assert "Bergen" in documents.ask(REWORDED)[0].text
    assert documents.ask("Who composed Turandot?") == []


def test_a_subfolder_limits_both_searches(folder, thesaurus):
    for name in ("a/ferry.txt", "ab/ferry.txt", "b/a/ferry.txt"):
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_text(FERRY)
    documents = opened(folder)
    for question in ("boat", "ferry"):
        assert sources(documents, question, subfolder="a") == {"a/ferry.txt"}
        assert sources(documents, question, subfolder="b") == {"b/a/ferry.txt"}


def test_words_are_searched_while_the_vectors_are_computed(folder, thesaurus):
    (folder / "a.txt").write_text(FERRY)
    thesaurus.gate.clear()
    documents = opened(folder, wait=False)
    assert sources(documents, "ferry") == {"a.txt"} and sources(documents, "boat") == set()
    documents.wait(0)
    status = documents.status
    assert status.vectors_waiting == status.passages and "being prepared" in status.notices[0]
    thesaurus.gate.set()
    documents.wait()
    assert sources(documents, "boat", 1) == {"a.txt"} and documents.status.vectors_waiting == 0


def test_only_new_passages_are_embedded_and_old_vectors_are_erased(folder, tmp_path, thesaurus):
    def stored():
        return sum(len(storage.read_archive(x)[1]["keys"]) for x in tmp_path.rglob("*.npz"))

    passages = opened(folder).status.passages
    assert len(thesaurus.embedded) == stored() == passages
    (folder / "lease.md").write_text((folder / "lease.md").read_text().replace("Cats", "Owls"))
    opened(folder)
    assert len(thesaurus.embedded) == passages + 1 and stored() == passages
    (folder / "lease.md").unlink()
    left = opened(folder, meaning=False).status.passages
    assert stored() == left < passages
    opened(folder)
    assert len(thesaurus.embedded) == passages + 1


def test_vectors_of_another_model_are_not_used(folder, thesaurus):
    passages = opened(folder).status.passages
    thesaurus.embedder.identity = "a newer one"
    opened(folder)
    assert len(thesaurus.embedded) == 2 * passages


def test_vectors_that_cannot_be_saved_are_reported(folder, thesaurus, monkeypatch):
    def full(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(storage, "write_archive", full)
    documents = opened(folder, wait=False)
    with pytest.raises(UserError, match="No space left"):
        documents.wait()
    assert "No space left" in documents.status.behind and documents.ask("When is the rent due?")


def test_the_shortlist_keeps_the_nearest_vectors(tmp_path, monkeypatch):
    draw = np.random.default_rng(0)
    question, stored = draw.normal(size=384), draw.normal(size=(1000, 384))
    stored[[7, 900, 400]] += np.outer([1.0, 0.7, 0.4], question)
    store = vectors.VectorStore(tmp_path / "vectors", "random")
    for keys in np.split(np.arange(1000), 4):
        store.add(keys, stored[keys] / np.linalg.norm(stored[keys], axis=1, keepdims=True))
    monkeypatch.setattr(vectors, "SHORTLIST", 20)
    assert store.nearest(question, 3) == [7, 900, 400]
    assert store.nearest(question, 2, among=np.arange(100, 1000)) == [900, 400]
    assert store.nearest(question, 2, among=np.array([-1])) == []


def test_a_users_own_hits_are_checked_too(thesaurus):
    hits = ["The bus goes from Oslo at dawn.", FERRY]
    assert "Bergen" in answer_from_hits(shipped(), REWORDED, hits)[0].text
    assert answer_from_hits(shipped(), REWORDED, hits[:1]) == []
