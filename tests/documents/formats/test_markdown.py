"""Markdown."""

import pytest

from tests.documents.formats.helpers import FERRY, ROWS, headed, read, texts


def test_it_loses_its_marks_and_keeps_headings_and_lines(tmp_path):
    text = (
        "---\nlayout: post\n---\n# Travel\n## By sea\n\nIt *sails*\nfrom [Bergen](x.md). Bring:\n\n"
        "- a `coat`\n- a hat\n\n"
        "| Port | Fare |\n|-|-|\n| Bergen | 40 euros |\n| Oslo | 55 euros |\n"
        "\n## By road\n```\nbus --to <Oslo>\nbus --back\n```\n"
    )
    assert [(x.text, x.heading, x.line) for x in read(tmp_path / "a.md", text).passages] == [
        ("It sails from Bergen. Bring:\n- a coat\n- a hat", "Travel > By sea", 7),
        (ROWS[0], "Travel > By sea", 15),
        (ROWS[1], "Travel > By sea", 16),
        ("bus --to <Oslo>\nbus --back", "Travel > By road", 19),
    ]


@pytest.mark.parametrize(
    "mention",
    [
        "Paste the <script> tag last.",
        "<script> tags go last.",
        "<style>",
        "Fill in <title> and <textarea> as <name>.",
        "<!-- opens a comment.",
    ],
)
def test_a_tag_that_is_only_mentioned_is_text_and_hides_nothing(tmp_path, mention):
    found = read(tmp_path / "a.md", f"{mention}\n\n# Sea\n\n{FERRY}")
    assert headed(found) == [(None, mention), ("Sea", FERRY)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<script>\nrun()\n\n</script>\n\n<!-- a\n\nnote -->\nGo <b>now</b>.", "Go now."),
        ("Meet at ~~six~~ seven for ~20 or ~30 minutes.", "Meet at seven for ~20 or ~30 minutes."),
        (
            "Seats: 40[^a].\n\n[^a]: Lund\n[^b]: Not cited.",
            "Seats: 40 [a].\n\n[a] Lund\n[b] Not cited.",
        ),
        ("**Host:** Ann\n**Room:** 12", "Host: Ann\nRoom: 12"),
        ("3. Boil\n4. Serve", "3. Boil\n4. Serve"),
        ("| **Boat** | Tern |\n|-|-|\n| **Seats** | 12 |", "Boat: Tern\nSeats: 12"),
        ("| | |\n|-|-|\n| Boat | Tern |\n| Seats | 12 |", "Boat: Tern\nSeats: 12"),
    ],
)
def test_what_is_shown_is_read(tmp_path, text, expected):
    assert texts(read(tmp_path / "a.md", text)) == [expected]


def test_deep_lists_are_read_up_to_a_limit_that_is_reported(tmp_path):
    def nested(depth):
        return "".join(f"{'  ' * level}- box\n" for level in range(depth)) + f"\n{FERRY}"

    assert texts(read(tmp_path / "a.md", nested(40))) == ["\n".join(["- box"] * 40), FERRY]
    assert "the limit" in read(tmp_path / "a.md", nested(120)).problem
