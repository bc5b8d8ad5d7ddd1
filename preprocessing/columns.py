"""The names under which files keep each part of a question. One table serves every layout."""

from collections.abc import Mapping

from spanreader.errors import UserError

NAMES = {
    "passage": ("passage", "context", "paragraph"),
    "question": ("question",),
    "answer": ("answer", "answers", "answer_text"),
    "answer_start": ("answer_start",),
    "id": ("id", "qid", "question_id"),
    "title": ("title",),
}


def parse_columns(pairs: list[str] | None) -> dict[str, str] | None:
    """The mapping that `--columns=passage=body,question=q` stands for."""
    if pairs is None:
        return None
    columns = {role.strip(): name for role, _, name in (pair.partition("=") for pair in pairs)}
    if len(columns) < len(pairs):
        raise UserError("--columns names one part twice. Give each once.")
    check_columns(columns)
    return columns


def check_columns(columns: Mapping[str, str]) -> None:
    for role, name in columns.items():
        if role not in NAMES or not name.strip():
            raise UserError(
                f"--columns cannot use {role}={name}. Give a column's name for any of "
                f"{', '.join(NAMES)}, as in passage=body."
            )
