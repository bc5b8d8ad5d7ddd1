"""`spanreader write-questions`, with a tiny stand-in for the writer."""

import json
import lzma

import pytest

from spanreader.__main__ import main
from spanreader.inference.search import Answer
from spanreader.preprocessing.augment.near_misses import NearMisses
from spanreader.preprocessing.examples import read_examples, read_model_labelled
from spanreader.preprocessing.formats.soft_labels import reference
from spanreader.training.questions import writing
from tests.helpers import SAMPLE

transformers = pytest.importorskip("transformers")

WORDS = "<pad> </s> <unk> What is ?".split()
ASKED = ["When was the first ferry built?", "Who sank it?", "What is it called?", "Year?", "Why?"]


@pytest.fixture(scope="module")
def writer_folder(tmp_path_factory):
    import tokenizers
    import torch

    folder = tmp_path_factory.mktemp("t5")
    words = tokenizers.models.WordLevel({x: n for n, x in enumerate(WORDS)}, "<unk>")
    backend = tokenizers.Tokenizer(words)
    backend.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    special = dict(pad_token="<pad>", eos_token="</s>", unk_token="<unk>")
    transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **special).save_pretrained(
        folder
    )
    sizes = dict(d_model=8, d_kv=4, d_ff=8, num_layers=1, num_heads=2, decoder_start_token_id=0)
    torch.manual_seed(0)
    model = transformers.T5ForConditionalGeneration(
        transformers.T5Config(vocab_size=len(WORDS), **sizes)
    )
    torch.nn.init.zeros_(model.decoder.final_layer_norm.weight)  # Every word is then as likely.
    model.save_pretrained(folder)
    return folder


@pytest.mark.parametrize("int8", [False, True])
def test_the_writer_keeps_only_whole_and_different_questions(writer_folder, int8):
    from spanreader.training.questions.writer import QuestionWriter

    writer, passages = QuestionWriter(str(writer_folder), int8), ["What is", "is " * 600]
    written = writer.write(passages, 90, seed=0)
    assert written == writer.write(passages, 90, seed=0) != writer.write(passages, 90, seed=1)
    for questions in written:
        assert 0 < len(questions) == len(set(questions))
        assert all(x.endswith("?") for x in questions)


def test_a_question_with_a_piece_that_the_writer_lacks_is_left_out(writer_folder, monkeypatch):
    from spanreader.training.questions import writer

    samples = [[WORDS.index(x) for x in text.split()] for text in ("What <unk> ?", "What is ?")]
    monkeypatch.setattr(writer._TorchSampler, "sample", lambda *_: [samples])
    assert writer.QuestionWriter(str(writer_folder), False).write(["is"], 2, 0) == [["What is ?"]]


class Teacher:
    """Answers two questions from the body, one from the heading, and no other."""

    has_confidence = True

    def answer_batch(self, pairs, top_k):
        starts = (
            (dict.fromkeys(ASKED[::3], x.find("1994")) | {ASKED[2]: 0}).get(q, -1) for q, x in pairs
        )
        return [[Answer("", max(x, 0), x + 4, 1.0, logit=9.0 if x >= 0 else -9.0)] for x in starts]


@pytest.fixture
def written(monkeypatch):
    """The passages that the writer has been given."""
    from spanreader.training.questions.writer import QuestionWriter

    def write(self, passages, count, seed):
        if any("crash" in x for x in passages) and not given.count("resumed"):
            raise KeyboardInterrupt
        given.extend(passages)
        return [ASKED for _ in passages]

    given = []
    monkeypatch.setattr(QuestionWriter, "write", write)
    monkeypatch.setattr(writing, "load_teacher", lambda name, int8: Teacher())
    monkeypatch.setattr(writing, "_PIECE_ON_A_CPU", 1)
    return given


def run(writer_folder, tmp_path, *flags):
    models = [f"--writer={writer_folder}", "--teacher=shipped", f"--cache_dir={tmp_path}"]
    return main(["write-questions", *models, f"--output={tmp_path / 'out.jsonl.xz'}", *flags])


def test_documents_get_labelled_questions_and_near_misses_and_a_run_resumes(
    writer_folder, written, tmp_path
):
    (folder := tmp_path / "documents").mkdir()
    (folder / "a.md").write_text("# Ferry\n\nThe first ferry was built in 1994.\n")
    (folder / "b.md").write_text("There was a crash.\n")
    assert run(writer_folder, tmp_path, f"--documents={folder}") == 130
    written.append("resumed")
    assert run(writer_folder, tmp_path, f"--documents={folder}") == 0
    passage = "a > Ferry\n\nThe first ferry was built in 1994."
    assert written == [passage, "resumed", "b\n\nThere was a crash."]

    sure, absent, _, near_miss = (
        x for x in read_examples(tmp_path / "out.jsonl.xz") if x.passage == passage
    )
    assert (sure.question, sure.answers, absent.question) == (ASKED[0], ("1994",), ASKED[1])
    assert absent.unanswerable and near_miss.unanswerable and "ferry" in near_miss.question
    header = json.loads(lzma.decompress((tmp_path / "out.jsonl.xz").read_bytes()).splitlines()[0])
    assert (header["labels"], header["teacher"]) == ("model-labelled", "shipped")


def test_a_data_files_own_texts_are_referred_to_and_not_copied(writer_folder, written, tmp_path):
    assert run(writer_folder, tmp_path, f"--data_file={SAMPLE / 'dev.json'}") == 0
    examples, file = read_examples(SAMPLE / "dev.json"), tmp_path / "out.jsonl.xz"
    texts = {text for x in examples for text in (x.question, x.passage)}
    content = lzma.decompress(file.read_bytes()).decode()
    assert not any(text in content for text in texts)
    labelled = read_model_labelled(file, {reference(text): text for text in texts})
    assert {(x.question, x.passage) for x in examples} <= {
        (x.question, x.passage) for x in labelled
    }


def test_a_near_miss_changes_one_detail():
    passage = "In 1994 the yard in Oslo built a red ferry for Anna Smith. It replaced a bridge."
    maker = NearMisses([passage])
    question = "Which was the first ferry that the yard built in Bergen in 1992?"
    made = {maker.make(question, passage, seed) for seed in range(300)}
    changes = [("Bergen", "Oslo"), ("1992", "1994"), ("first", "last"), ("was", "wasn't")]
    changes += [("ferry", "bridge")]
    assert {question.replace(*change) for change in changes} <= made
    assert question not in made
    assert maker.make("Who?", passage, 0) is None
