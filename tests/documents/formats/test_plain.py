"""Plain text."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spanreader.documents.passages import LONGEST
from tests.documents.formats.helpers import BUS, FERRY, headed, read, texts


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_wrapped_lines_are_joined_and_keep_their_place(tmp_path, newline):
    wrapped = FERRY.replace(", ", ",\n")
    text = f"\nFerries\n\n{wrapped}\n \n  {BUS}\n"
    found = read(tmp_path / "a.txt", text.replace("\n", newline)).passages
    assert [(x.heading, x.text, x.as_written, x.line, x.offset) for x in found] == [
        ("Ferries", FERRY, wrapped, 4, 10),
        ("Ferries", BUS, BUS, 9, text.index(BUS)),
    ]


def test_each_long_line_is_a_paragraph(tmp_path):
    assert texts(read(tmp_path / "a.txt", f"{FERRY}\n{BUS}")) == [FERRY, BUS]


@pytest.mark.parametrize(
    "text",
    [
        "Bring these things:\n- a warm coat\n- a hat",
        "Name: Ann Lee\nRoom: 12\nOpen: until noon",
        "port      adult     child\nbergen    40        20",
        "if (late) {\n    wait for the next boat;\n}",
    ],
)
def test_lists_labels_tables_and_code_keep_their_lines(tmp_path, text):
    assert texts(read(tmp_path / "a.txt", text)) == [text]


@pytest.mark.parametrize(
    ("top", "sea", "road"),
    [
        ("======\nTravel\n======\n", "Sea\n---\n", "Road\n----"),
        ("# Travel\n", "## Sea\n", "## Road"),
        ("Travel\n", "SEA\n", "ROAD\n"),
        ("1. Travel\n", "1.1. Sea\n", "1.2 Road\n"),
    ],
)
def test_headings_are_found_from_how_they_are_typed(tmp_path, top, sea, road):
    found = headed(read(tmp_path / "a.txt", "\n".join([top, sea, FERRY, "", road, BUS])))
    paths = [(path.title().translate(dict.fromkeys(b"12. ")), text) for path, text in found]
    assert paths == [("Travel>Sea", FERRY), ("Travel>Road", BUS)]


def test_steps_are_not_taken_for_headings(tmp_path):
    text = "1. Boil the water\n\n2. Add the rice\n\n3. Serve it hot\n\nIt feeds four."
    assert headed(read(tmp_path / "a.txt", text)) == [(None, text)]


def test_a_table_of_contents_is_left_out(tmp_path):
    names = ["1.1 By sea", "1.2 By road", "1.3 By air"]
    contents = "".join(f"  {name} ........ {page}\n" for page, name in enumerate(names, 1))
    text = f"Contents:\n\n{contents}\n" + "".join(f"{name}\n\n{BUS}\n\n" for name in names)
    assert headed(read(tmp_path / "a.txt", text)) == [(name, BUS) for name in names]


PIECES = ["word", " ", "\n", "\n\n", ". ", "\U0001f6a2", "\t", "\x0c", " " * 1600, "x" * 900, FERRY]


@given(parts=st.lists(st.sampled_from([*PIECES, "\n\nTITLE\n\n", "\n- "]), max_size=40))
def test_passages_are_slices_that_lose_nothing(tmp_path_factory, parts):
    text = "".join(parts)
    found = read(tmp_path_factory.getbasetemp() / "parts.txt", text).passages
    kept = "".join("".join(f"{x.heading}{x.text}" for x in found).split())
    assert all(word in kept for word in text.split() if found and len(word) < 200)
    assert sum(x.text.count(".") for x in found) == text.count(".")
    for passage in found:
        assert text.startswith(passage.as_written, passage.offset) and len(passage.text) <= LONGEST
        assert passage.line == 1 + text.count("\n", 0, passage.offset)
