"""From blocks to passages."""

from spanreader.documents.passages import LONGEST, Block, Kind, cut_into_passages
from tests.documents.formats.helpers import BUS, FERRY


def cut(*blocks):
    return [(passage.heading, passage.text) for passage in cut_into_passages(blocks)]


def heading(text, level):
    return Block(text, Kind.HEADING, level)


def test_a_short_paragraph_takes_in_the_next_but_not_across_a_heading():
    blocks = Block("Note."), Block(FERRY), Block("Mind."), heading("Road", 1), Block(BUS)
    assert cut(*blocks) == [(None, f"Note.\n\n{FERRY}"), (None, "Mind."), ("Road", BUS)]


def test_a_list_stays_with_its_introduction_and_each_item_has_its_line():
    items = [Block(f"- {text}", Kind.ITEM) for text in (BUS, "a hat")]
    assert cut(Block(f"{FERRY} Bring:"), *items) == [(None, f"{FERRY} Bring:\n- {BUS}\n- a hat")]


def test_a_long_paragraph_is_split_between_sentences_and_each_piece_has_its_page():
    text = " ".join([FERRY] * 20)
    pieces = cut_into_passages([Block(text, page=4, page_turns=[2000])])
    assert " ".join(piece.text for piece in pieces) == text
    assert all(300 < len(piece.text) <= LONGEST and piece.text.endswith(".") for piece in pieces)
    assert [piece.page for piece in pieces] == [4, 4, 5]


def test_a_heading_with_nothing_under_it_is_kept_but_is_never_a_passage():
    blocks = heading("Fares", 1), heading("Oslo is 55", 2), heading("Bergen", 2), Block("It is 40.")
    assert cut(*blocks, heading("End", 1)) == [("Fares > Bergen", "Oslo is 55\n\nIt is 40.\n\nEnd")]
    assert cut(heading("Fares", 1), heading("Oslo", 2)) == []


def test_a_paragraph_in_a_headings_style_is_text():
    assert cut(heading(FERRY, 1)) == [(None, FERRY)]
