"""Spans are widened to whole letters and emoji."""

import itertools
import subprocess
import sys

import pytest

from spanreader.preprocessing.text.graphemes import whole_graphemes

# Each is one cluster, by the rules of Unicode's annex 29.
CLUSTERS = [
    "a",
    "e\u0301\u0323",  # a letter with two accents
    "\r\n",
    "\u0915\u093f",  # Devanagari ki
    "\u0e19\u0e49\u0e33",  # Thai nam
    "\u05e9\u05c1\u05b8",  # Hebrew shin, with points
    "\u1112\u1161\u11ab",  # Hangul han, in three jamo
    "\u304b\u3099",  # kana ga, decomposed
    "1\ufe0f\u20e3",  # a keycap
    "\U0001f44d\U0001f3fd",  # a thumb, with a skin tone
    "\U0001f468\u200d\U0001f469\u200d\U0001f467",  # a family
    "\U0001f1f3\U0001f1f4",  # Norway's flag
    "\u6f22",
    "\ud800",
]


@pytest.mark.parametrize("middle", CLUSTERS, ids=ascii)
def test_any_part_of_a_cluster_gives_all_of_it_and_none_of_its_neighbours(middle):
    for before, after in itertools.product(["", *CLUSTERS], repeat=2):
        first, last = len(before), len(before + middle)
        for start, end in itertools.combinations(range(first, last + 1), 2):
            assert whole_graphemes(before + middle + after, start, end) == (first, last)


def test_both_ends_of_a_longer_span_are_widened_and_an_empty_span_stays_empty():
    text = "to \U0001f469\u200d\U0001f680 and cafe\u0301 now"
    assert text[slice(*whole_graphemes(text, 5, 15))] == text[3:-4]
    assert whole_graphemes(text, 4, 4) == (4, 4)


def test_latin_text_does_not_import_the_library():
    script = """import sys
from spanreader.preprocessing.text.graphemes import whole_graphemes
assert whole_graphemes("the caf\\xe9 \\u2014 shut", 4, 8) == (4, 8)
assert "regex" not in sys.modules"""
    subprocess.run([sys.executable, "-c", script], check=True)
