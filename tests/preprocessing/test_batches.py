"""From examples to batches: the split, windows, cuts, buckets, shards and the cache."""

import itertools
import logging
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spanreader import UserError
from spanreader.preprocessing import cache
from spanreader.preprocessing.augment.cropping import cropped
from spanreader.preprocessing.batches import answering_batches, training_batches
from spanreader.preprocessing.examples import Example
from spanreader.preprocessing.pairs import Pair, Selection, gold_tokens, training_pairs
from spanreader.preprocessing.split import split_validation
from spanreader.preprocessing.text.tokens import TokenTable
from spanreader.preprocessing.text.windows import window_holding, windows
from spanreader.training.data import Sources, prepare_data
from tests.helpers import SAMPLE, tiny, write_flat


def corpus(passages, titles):
    return [
        Example(f"{p}-{q}", "Why?", f"passage {p}", f"title {p % titles}" if titles else "")
        for p in range(passages)
        for q in range(2)
    ]


@pytest.mark.parametrize(("titles", "unit"), [(100, "article"), (3, "passage"), (0, "passage")])
def test_validation_is_a_twentieth_in_whole_units(titles, unit):
    training, validation, used = split_validation(corpus(400, titles), "file")
    assert (len(training), len(validation), used) == (760, 40, unit)
    whole = "title" if unit == "article" else "passage"
    assert not {getattr(x, whole) for x in training} & {getattr(x, whole) for x in validation}
    assert set(split_validation(corpus(400, titles)[::-1], "file")[1]) == set(validation)


def test_a_file_too_small_to_split_asks_for_a_validation_file():
    with pytest.raises(UserError, match="Give a validation_file"):
        split_validation(corpus(9, 0), "file")


@given(st.integers(1, 300), st.integers(8, 40), st.data())
def test_windows_overlap_and_share_out_every_token(length, size, data):
    found = windows(length, size)
    assert [n for w in found for n in range(w.kept.start, w.kept.stop)] == list(range(length))
    for read, kept in found:
        assert 0 <= read.start <= kept.start < kept.stop <= read.stop <= length
        assert read.stop - read.start == min(size, length)
    for one, following in itertools.pairwise(found):
        assert one.read.stop - following.read.start >= size // 4
    first = data.draw(st.integers(0, length - 1))
    last = data.draw(st.integers(first, min(length, first + size) - 1))
    holding = window_holding(first, last, length, size)
    assert 0 <= holding.start <= first <= last < holding.stop <= length


def pairs_of(rows, **selection):
    """Each pair as its passage's words and its targets."""
    examples = [
        Example(f"q{n}", "a b c d", p, "", (a,), (p.index(a), p.index(a) + len(a)))
        for n, (p, a) in enumerate(rows)
    ]
    table = TokenTable.of(["a b c d", *(x.passage for x in examples)], "words-1")
    spans = [gold_tokens(example, table) for example in examples]
    pairs = training_pairs(examples, spans, table, Selection(8, 3, **selection))
    assert all(len(pair.question) == 3 for pair in pairs)
    return [("".join(table.forms[form] for form in pair.passage), pair.spans) for pair in pairs]


LONG = " ".join("abcdefghijklmn")


def test_a_cut_says_what_it_costs(caplog):
    assert pairs_of([(LONG, "b c"), (LONG, "h i")]) == [("abcdefgh", ((1, 2),))]
    assert "1 left out, because the answer lies past token 8" in caplog.text
    assert "1 have their passage cut at 8 tokens ('q0')" in caplog.text
    assert "1 have their question cut at 3 tokens" in caplog.text


def test_windows_keep_a_late_answer(caplog):
    assert pairs_of([(LONG, "h i"), (LONG, LONG)], windows=True) == [("ghijklmn", ((1, 2),))]
    assert "1 left out, because the answer is longer than 8 tokens ('q1')" in caplog.text


def test_a_spread_target_marks_every_occurrence():
    rows = [("x y z x y x", "x y")]
    assert pairs_of(rows, spread_target=True) == [("xyzxyx", ((0, 1), (3, 4)))]


def test_the_longest_hundredth_can_be_left_out(caplog):
    rows = [("a " * length, "a") for length in range(1, 201)]
    assert len(pairs_of(rows, drop_longest=0.01)) == 198
    assert "among the longest 1.0% ('q198', 'q199')" in caplog.text


def sized(lengths):
    return [Pair(np.zeros(length), np.zeros(5), ((n, n),)) for n, length in enumerate(lengths)]


def test_an_epoch_holds_each_pair_once_with_little_padding_and_resumes_anywhere():
    pairs = sized(np.random.default_rng(0).integers(20, 300, 1003))

    def numbers(count, **options):
        batches = itertools.islice(training_batches(pairs, 10, **options), count)
        return [[pair.spans[0][0] for pair in batch] for batch in batches]

    two_epochs = numbers(202, seed=1)
    for epoch in (two_epochs[:101], two_epochs[101:]):
        assert sorted(itertools.chain(*epoch)) == list(range(1003))
        padded = sum(len(batch) * max(len(pairs[n].passage) for n in batch) for batch in epoch)
        assert padded < 1.04 * sum(len(pair.passage) for pair in pairs)
    assert two_epochs[:101] != two_epochs[101:]
    assert numbers(50, seed=1, first_step=80) == two_epochs[80:130]
    assert numbers(5, seed=2) != two_epochs[:5]


def test_one_long_passage_does_not_pad_the_short_ones():
    lengths = [30] * 500 + [5000] + [40] * 500
    batches = list(answering_batches(sized(lengths)))
    assert sorted(itertools.chain(*batches)) == list(range(1001))
    assert max(len(batch) * max(lengths[n] for n in batch) for batch in batches) == 5000


def prepare(folder, train_file=SAMPLE / "train.json", **changes):
    return prepare_data(tiny("sos", **changes), Sources(train_file, SAMPLE / "vectors.txt"), folder)


def test_preparing_says_what_it_read(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    data = prepare(tmp_path)
    assert f"{len(data.pairs) + len(data.validation)} questions on 120 passages" in caplog.text
    assert "by article" in caplog.text
    assert "0.0% of tokens are unknown" in caplog.text
    assert not data.vectors[:2].any()


def test_the_longest_answer_comes_from_the_data(tmp_path):
    assert prepare(tmp_path).config.max_answer_tokens == 15
    rows = [(f"{n} " + "oak " * 50, "Why?", "oak " * 39 + "oak") for n in range(20)]
    long_answers = write_flat(tmp_path / "long.jsonl", rows)
    assert prepare(tmp_path, long_answers).config.max_answer_tokens == 40
    assert prepare(tmp_path, long_answers, max_answer_tokens=9).config.max_answer_tokens == 9


def test_the_cache_is_used_keyed_and_rebuilt(tmp_path, monkeypatch, caplog):
    with ThreadPoolExecutor(2) as pool:
        first, _ = pool.map(prepare, [tmp_path] * 2)
    entries = list((tmp_path / "preprocessed").iterdir())
    assert len(entries) == 2
    with monkeypatch.context() as patch:
        patch.setattr(cache, "read_vectors", None)
        patch.setattr(TokenTable, "of", None)
        np.testing.assert_array_equal(prepare(tmp_path).vectors, first.vectors)
        with pytest.raises(TypeError):
            prepare(tmp_path, frequent_words=3)
    for entry in entries:
        content = bytearray(entry.read_bytes())
        content[len(content) // 2] ^= 1
        entry.write_bytes(content)
    np.testing.assert_array_equal(prepare(tmp_path).vectors, first.vectors)
    assert caplog.text.count("is damaged, and is being rebuilt") == 2


def test_changed_vectors_under_the_same_name_miss_the_cache(tmp_path):
    for value in (1, 2):
        (tmp_path / "v.txt").write_text(f"oak {value} 0.5")
        assert cache.cached_vectors(tmp_path / "v.txt", set(), 9, 100, tmp_path)[1][0, 0] == value


def test_an_unwritable_cache_is_only_a_warning(tmp_path, caplog):
    (tmp_path / "file").touch()
    assert prepare(tmp_path / "file" / "cache").pairs
    assert "Cannot cache the tokens" in caplog.text


@pytest.mark.parametrize("length", [1, 47, 48, 49, 200])
def test_a_crop_keeps_its_answer_whole_and_varies_its_place(length):
    spans = [(a, b) for a in range(0, length, 7) for b in range(a, length, 9)]
    batch = [Pair(np.arange(length), np.arange(3), (span,)) for span in spans]
    steps = list(cropped([batch] * 3, seed=0, first_step=0))
    for (first, last), crop in zip(spans * 3, itertools.chain(*steps), strict=True):
        ((a, b),) = crop.spans
        assert crop.passage[a : b + 1].tolist() == list(range(first, last + 1))
        assert len(crop.passage) == min(length, max(48, last - first + 29))
    places = [[crop.spans for crop in step] for step in steps]
    assert (places[0] != places[1]) == (length > 48)
    assert [crop.spans for crop in next(cropped([batch], seed=0, first_step=2))] == places[2]


def test_a_crop_keeps_the_occurrences_that_it_holds():
    pair = Pair(np.arange(200), np.arange(3), ((10, 10), (12, 12), (150, 150)))
    (crops,) = cropped([[pair] * 20], seed=0, first_step=0)
    assert {tuple(x.passage[a] for a, _ in x.spans) for x in crops} == {(10, 12), (150,)}
