"""Starting from a saved reader, and exporting one."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from spanreader import (
    Encoder,
    Reader,
    UserError,
    evaluate_reader,
    fine_tuning_config,
    load_history,
    preset,
    train_reader,
)
from spanreader.inference.new_words import with_new_words
from spanreader.inference.saved import SavedReader
from spanreader.training.fine_tuning import epochs_for, fitted_to
from spanreader.training.schedule import Budget
from spanreader.training.widening import extends, widened
from tests.helpers import SAMPLE, assert_close, snapshot, tiny, tiny_reader, write_flat
from tests.processes import refusal, succeed

TOWNS = ["Graz", "Bergen", "Porto", "Ghent"]


@pytest.fixture
def own_data(tmp_path):
    """The answers are whole sentences, which the sample's reader never gives."""
    rows = [
        (f"It was finished in {year}. {sentence}", "Where does the mill stand?", sentence)
        for year in range(1880, 1892)
        for sentence in (f"The mill stands in {town}." for town in TOWNS)
    ]
    return write_flat(tmp_path / "own.json", rows)


def test_fine_tuning_scores_before_and_after(trained, own_data, tmp_path):
    before, run = snapshot(trained), tmp_path / "tuned"
    flags = [f"--init_from={trained}", f"--train_file={own_data}", f"--run_dir={run}"]
    command = succeed("train", *flags, "--max_steps=30", "--evaluations=1")
    assert re.search(r"/ 0\.0 before fine-tuning, and 100\.0 / 100\.0 after", command.stderr)
    assert [row["step"] for row in load_history(run)] == [0, 30]
    assert SavedReader.read(run).words == SavedReader.read(trained).words
    assert snapshot(trained) == before
    assert "--train_file differs" in refusal("train", *flags[:2], f"--run_dir={trained}")


def test_fine_tuning_that_only_harms_keeps_the_first_weights(trained, tmp_path, caplog):
    config = fine_tuning_config(trained, learning_rate=5.0)
    options = dict(train_file=SAMPLE / "train.json", max_steps=2, evaluations=1)
    first, last = train_reader(config, tmp_path, init_from=trained, **options)
    assert first["validation_f1"] == max(row["validation_f1"] for row in load_history(trained))
    assert last["validation_f1"] < first["validation_f1"]
    assert "Nothing was learned" in caplog.text
    assert "too few to tell" in caplog.text
    kept = SavedReader.read(tmp_path).weights
    for name, array in SavedReader.read(trained).weights.items():
        assert np.array_equal(kept[name], array)


def test_a_new_skill_is_kept_though_validation_cannot_see_it(trained, tmp_path):
    config = fine_tuning_config(trained, learning_rate=0.5, no_answer=True)
    options = dict(train_file=SAMPLE / "train.json", max_steps=2, evaluations=1)
    first, last = train_reader(config, tmp_path, init_from=trained, **options)
    assert last["validation_loss"] > first["validation_loss"]
    assert first["provisional"] and last["kept"]


@pytest.mark.parametrize(
    ("name", "changes"),
    [("fast_reader", {}), ("fast_reader", {"characters": "cnn", "cell": "gru"}), ("sos", {})],
)
def test_a_reader_answers_as_before_on_wider_vectors_that_begin_with_its_own(name, changes):
    reader = tiny_reader(name, **changes)
    saved = reader._networks[0].to_saved()
    more = np.random.default_rng(2).normal(size=(len(saved.words), 4))
    words, vectors = saved.words[:0:-1], np.hstack([saved.vectors[2:], more])[:0:-1]
    assert extends(saved, words, vectors)
    assert not extends(saved, words, vectors[:, ::-1])

    wider = widened(saved, words, vectors, Path("built.txt"))
    assert wider.words == saved.words[::-1]
    wide = Reader.from_model(wider.build(), Encoder(wider.config, wider.words, wider.vectors))
    texts = "w3 w0 w9", "w1 w3 w7 absent w0 w4"
    before, after = (
        [(x.text, x.score) for x in r.answers(*texts, top_k=5)] for r in (reader, wide)
    )
    assert after == [(text, pytest.approx(score, abs=1e-4)) for text, score in before]


def test_a_reader_that_mixes_its_vectors_columns_cannot_take_wider_ones():
    saved = SavedReader(tiny("bidaf"), ["w0"], np.zeros((3, 2)), {})
    with pytest.raises(UserError, match="a reader with highway_layers=2 cannot"):
        widened(saved, ["w0"], np.zeros((1, 5)), Path("built.txt"))


@pytest.mark.parametrize(
    ("examples", "changes", "expected"),
    [
        (96, {}, (8, 12, 10)),
        (30, {}, (4, 7, 10)),
        (96, dict(batch_size=32, warmup_steps=50), (32, 50, 10)),
        (20_000, {}, (48, 100, 3)),
    ],
)
def test_batch_warm_up_and_epochs_follow_the_size_of_the_data(examples, changes, expected):
    budget = Budget(epochs_for(examples))
    config = fitted_to(examples, budget, preset("fast_reader", **changes))
    assert (config.batch_size, config.warmup_steps, budget.epochs) == expected


@pytest.mark.parametrize(
    ("flag", "message"),
    [("--hidden_size=5", "are for --hidden_size=24"), ("--model=dcn", "holds a sos")],
)
def test_another_network_is_refused_before_any_data_is_read(trained, tmp_path, flag, message):
    flags = [f"--init_from={trained}", "--train_file=absent.json", f"--run_dir={tmp_path}"]
    assert message in refusal("train", *flags, flag)


def test_new_words_are_added_in_the_readers_own_space():
    random, words, source = np.random.default_rng(0), [f"w{n}" for n in range(40)], Path("new.vec")
    truth = random.normal(size=(40, 3)).astype("float16")
    saved = SavedReader(tiny("sos"), words[:30], np.pad(truth[:30], [(2, 0), (0, 0)]), {})

    found, vectors = with_new_words(saved, ["W29", "w30"], truth[29:31], source)
    assert found == words[:31]
    assert np.array_equal(vectors[2:], truth[:31])

    found, vectors = with_new_words(saved, ["w0", "W0"], truth[[0, 35]], source)
    assert found == [*words[:30], "W0"]  # its own set, so a new spelling has a vector of its own

    wider = np.hstack([truth @ np.linalg.qr(random.normal(size=(3, 3)))[0], truth[::-1, :1]])
    found, vectors = with_new_words(saved, words, wider.astype("float16"), source)
    assert found == words
    assert_close(vectors[2:], truth, 0.01)
    with pytest.raises(UserError, match="has 5 words in common with it where 20 are needed"):
        with_new_words(saved, words[25:], wider[25:], source)


def test_an_exported_reader_is_smaller_and_answers_alike(trained, tmp_path):
    slim, whole = tmp_path / "slim.npz", SavedReader.read(trained)
    succeed("export", f"--run_dir={trained}", f"--output={slim}")
    assert slim.stat().st_size < 0.6 * (trained / "reader.npz").stat().st_size
    scores = [evaluate_reader(Reader.load(x), SAMPLE / "dev.json") for x in (trained, slim)]
    assert scores[1] == pytest.approx(scores[0], abs=1)

    assert (
        "20 of" in succeed("export", f"--run_dir={slim}", f"--output={slim}2", "--words=20").stderr
    )
    cut = SavedReader.read(f"{slim}2")
    assert cut.words == whole.words[:20]
    assert np.array_equal(cut.vectors, whole.vectors[:22])
    flags = [f"--run_dir={slim}2", "--question=Who?", "--context=Nobody", "--json"]
    assert json.loads(succeed("predict", *flags).stdout)[0]["answer"] == "Nobody"
    own_file = f"--output={trained / 'reader.npz'}"
    assert "is the input" in refusal("export", f"--run_dir={trained}", own_file)
