"""Reading and trimming word vectors."""

import gzip
import zipfile

import numpy as np
import pytest

from spanreader import UserError
from spanreader.preprocessing.vectors.reading import read_vectors

TEXT = "7 0.5 1\nthe -2 0.25\nOslo 1e-1 3\n"


@pytest.fixture
def read(tmp_path):
    def read(content, name="vectors.txt", needed=frozenset(), frequent=100):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_vectors(tmp_path / name, needed, frequent)

    return read


@pytest.mark.parametrize(
    "content",
    [
        TEXT,
        "3 2\n" + TEXT.replace("\n", " \n"),
        "\ufeff" + TEXT.replace("\n", "\r\n") + "\r\n",
        TEXT.replace("\n", "\r").replace(" ", "\t").strip(),
    ],
)
def test_layouts(read, content):
    for words, vectors in (read(content), read(gzip.compress(content.encode()), "v.txt.gz")):
        assert words == ["7", "the", "Oslo"]
        np.testing.assert_array_equal(vectors, np.float16([[0.5, 1], [-2, 0.25], [0.1, 3]]))


def test_words_may_hold_spaces_or_look_like_numbers(read):
    words = ["- - -", "new\xa0york", "\x85", "inf", '"', "#"]
    assert read("".join(f"{word} 1 2\n" for word in words))[0] == words


def test_the_hard_files(hard_inputs):
    words, vectors = read_vectors(hard_inputs / "vectors-spaced-tokens.txt", set(), 100)
    assert (words, vectors.shape) == (["the", ". . .", "at\xa0name", '"', "nan", "\x85"], (6, 3))
    words, vectors = read_vectors(hard_inputs / "vectors-with-header.vec", set(), 100)
    assert (words, vectors.shape) == (["the", "ferry", "Bergen"], (3, 3))


def test_trimming_keeps_frequent_words_and_needed_ones_in_any_case(read):
    assert read(TEXT, needed={"oslo"}, frequent=1)[0] == ["7", "Oslo"]


def test_a_zip_member_is_chosen_by_width(tmp_path):
    with zipfile.ZipFile(tmp_path / "glove.zip", "w") as archive:
        archive.writestr("glove.6B.2d.txt", TEXT)
        archive.writestr("glove.6B.300d.txt", "the" + " 0.5" * 300)
    assert read_vectors(tmp_path / "glove.zip", set(), 9, zip_width=300)[1].shape == (1, 300)
    with pytest.raises(UserError, match=r"no 50d vectors.*Set glove_size"):
        read_vectors(tmp_path / "glove.zip", set(), 9, zip_width=50)


def test_repeats_and_a_short_file_are_said_aloud(read, caplog):
    _, vectors = read("9 2\nthe 1 2\nthe 3 4\n")
    assert vectors.tolist() == [[1, 2]]
    assert "promises 9 words, but there are 2" in caplog.text
    assert "1 lines repeat a word" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TEXT + "rare 1\n", "line 4: 1 values where the first line has 2"),
        (TEXT + "rare 1 2 3\n", "line 4: 3 values where the first line has 2"),
        ("a 1 2\nb 1 nan\n", "line 2: expected 2 finite numbers"),
        ("a 1 2\nb 1 1e9\n", "line 2: expected 2 finite numbers"),
        ("a 1 2\nb 1 x\n", "line 2: expected 2 finite numbers"),
        ("a 0,1 0,2\n", "line 1: expected a word and its numbers"),
        ("a" + " 1" * 70_000, "line 1: past the limit"),
        (b"2 3\nthe \x9a\x99\x19\xbf", "is word2vec's binary format.* as text"),
        (b"\xba\x16\x4f\x2f\x0c\0\0\0", "is fastText's binary format"),
        (b"\x93NUMPY\x01\0", "is a NumPy file"),
        ("2 1\nthe 1\nTroms\xf8 2".encode("latin-1"), "not UTF-8"),
        ("", "holds no vectors"),
    ],
    ids=lambda value: repr(value)[-30:],
)
def test_refusals(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content, frequent=2)
