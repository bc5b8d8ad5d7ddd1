"""A transformer as a reader, with tiny stand-ins for the hub's models."""

import json
import shutil

import numpy as np
import pytest

from spanreader import Reader, UserError
from spanreader.inference.locating import reader_digest, reader_files

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

PIECES = "[PAD] [UNK] [CLS] [SEP] [MASK] Who ? It left Berg ##en Oslo the [ ] SEP".split()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bert")
    vocabulary = {piece: number for number, piece in enumerate(PIECES)}
    transformers.BertTokenizer(vocabulary, do_lower_case=False).save_pretrained(folder)
    sizes = dict(hidden_size=8, intermediate_size=8, num_attention_heads=1, num_hidden_layers=1)
    settings = transformers.BertConfig(vocab_size=len(PIECES), initializer_range=0.5, **sizes)
    torch.manual_seed(0)
    transformers.BertForQuestionAnswering(settings).save_pretrained(folder)
    return folder


@pytest.fixture
def copy(folder, tmp_path):
    return shutil.copytree(folder, tmp_path / "copy")


def script(monkeypatch, no_answer):
    """Makes every model point at "Oslo", and give [CLS] a logit. Returns the batches it gets."""
    batches = []

    def logits(self, inputs):
        batches.append(ids := inputs["input_ids"])
        scores = 5.0 * (ids == PIECES.index("Oslo"))
        scores[:, 0] = no_answer
        return np.stack([scores, scores], axis=1)

    monkeypatch.setattr(
        "spanreader.inference.backends.transformer.TransformerNetwork.logits", logits
    )
    return batches


def test_scores_are_the_models_own_over_whole_words(folder):
    model = transformers.BertForQuestionAnswering.from_pretrained(folder)
    ids, types = [2, 5, 6, 3, 8, 9, 10, 3], [0, 0, 0, 0, 1, 1, 1, 1]
    with torch.no_grad():
        outputs = model(torch.tensor([ids]), token_type_ids=torch.tensor([types]))
    start, end = ((x[0] - x[0, 0]).numpy() for x in (outputs.start_logits, outputs.end_logits))
    logits = {
        "left": start[4] + end[4],
        "left Bergen": start[4] + end[5:7].max(),
        "Bergen": start[5:7].max() + end[5:7].max(),
    }
    total = np.exp(list(logits.values())).sum()

    pairs = [("Who?", "It left the Oslo " * 9), ("Who?", "left Bergen"), ("Who?", " ")]
    _, answers, blank = Reader.load(folder).answer_batch(pairs, top_k=9)
    assert {x.text: x.logit for x in answers} == pytest.approx(logits, abs=1e-4)
    assert [x.score for x in answers] == pytest.approx(
        sorted(np.exp(list(logits.values())) / total, reverse=True), abs=1e-4
    )
    assert blank == []


@pytest.mark.parametrize("question_words", [1, 253, 400])
def test_an_answer_is_found_anywhere_in_a_long_passage(folder, monkeypatch, question_words):
    batches = script(monkeypatch, no_answer=-9)
    before = ["Bergen \U0001f6a2  " * count for count in range(0, 500, 23)]
    pairs = [("? " * question_words, f"{text}Oslo{' the' * 300}") for text in before]
    found = Reader.load(folder).answer_batch(pairs)
    assert [(x.text, x.start) for (x,) in found] == [("Oslo", len(text)) for text in before]
    assert max(ids.shape[1] for ids in batches) <= 512


def test_a_question_that_leaves_no_room_is_refused(folder):
    with pytest.raises(UserError, match=r"has 460 word pieces, and .* has room for 443"):
        Reader.load(folder).answer("Bergen " * 230, "It left")


def test_a_special_piece_in_a_passage_is_only_text(folder, monkeypatch):
    batches = script(monkeypatch, no_answer=-9)
    Reader.load(folder).answer("Who", "[SEP] \ud800")
    assert [PIECES[x] for x in batches[-1][0]] == "[CLS] Who [SEP] [ SEP ] [SEP]".split()


def test_only_a_model_that_abstains_has_confidence(folder, monkeypatch):
    script(monkeypatch, no_answer=-9)
    assert Reader.load(folder).answer("Who?", "It left").confidence is None

    script(monkeypatch, no_answer=2)
    reader = Reader.load(folder)
    # The spans "the", "the Oslo" and "Oslo" have the logits 0, 5 and 10, and [CLS] has 4.
    expected = np.exp(10) / np.exp([0, 5, 10, 4]).sum()
    assert reader.answer("Who?", "the Oslo").confidence == pytest.approx(expected)
    assert reader.answer("Who?", "It left", min_confidence=reader.threshold) is None
    assert Reader.load(folder, "shipped", weights=[3, 1]).threshold == pytest.approx(
        (3 * 0.5 + Reader.load().threshold) / 4
    )


def test_a_model_stored_in_bfloat16_answers(folder, copy):
    model = transformers.BertForQuestionAnswering.from_pretrained(folder)
    model.to(torch.bfloat16).save_pretrained(copy)
    whole, halved = (Reader.load(x).answer("Who?", "It left Bergen") for x in (folder, copy))
    assert (halved.text, halved.score) == (whole.text, pytest.approx(whole.score, abs=0.05))
    assert reader_digest(copy) != reader_digest(folder)


def test_the_digest_follows_content_and_not_the_name(folder, copy):
    assert reader_digest(copy) == reader_digest(folder)
    assert copy / "model.safetensors" in reader_files(copy)
    name = "hf://deepset/tinyroberta-squad2"
    assert reader_digest(name) != reader_digest("hf://deepset/roberta-base-squad2")


def test_loading_runs_no_code_from_a_model(copy, tmp_path):
    (copy / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (copy / "config.json").write_text(json.dumps(own))
    with pytest.raises(UserError, match="Cannot load the model"):
        Reader.load(copy)
    assert not (tmp_path / "ran").exists()

    (copy / "model.safetensors").rename(copy / "pytorch_model.bin")
    with pytest.raises(UserError, match="other formats can run code"):
        Reader.load(copy)


def test_a_model_with_no_answering_head_is_refused(copy):
    transformers.BertModel.from_pretrained(copy).save_pretrained(copy)
    with pytest.raises(UserError, match="was not trained to answer questions"):
        Reader.load(copy)


def test_a_transformer_joins_an_ensemble_but_has_no_attention_map(folder):
    assert Reader.load(folder, "shipped").answer("Who?", "It left Bergen").text
    reader = Reader.load(folder)
    assert not reader.has_attention
    with pytest.raises(UserError, match="does not apply to a transformer"):
        reader.attention("Who?", "It left")


@pytest.mark.slow
def test_a_teacher_in_int8_gives_nearly_the_same_labels(folder):
    from spanreader.training.teacher import load_teacher, soft_labels

    pairs = [("Who?", "It left Bergen"), ("Who left?", "It left the Oslo " * 3)]
    exact, rounded = (soft_labels(load_teacher(str(folder), x), pairs) for x in (False, True))
    assert [label[0][:2] for label in rounded] == [label[0][:2] for label in exact]
    assert [x[0][2] for x in rounded] == pytest.approx([x[0][2] for x in exact], abs=0.1)
