"""The names under which files keep each part of a question. One table serves every layout."""

import functools
import re
from collections.abc import Iterable, Mapping

from spanreader.errors import UserError, option

# Each role's names, the best first. Case, spaces and punctuation do not count.
NAMES = {
    "passage": ("context", "passage", "paragraph"),
    "question": ("question", "question_text"),
    "answer": ("answers", "answer", "answer_text", "answers.text"),
    "answer_start": ("answer_start", "answers.answer_start"),
    "id": ("qid", "question_id", "id"),
    "title": ("title",),
    "is_impossible": ("is_impossible", "unanswerable"),
    "detected_answers": ("detected_answers",),
}
# These can mean other things, so they only fill a role that is still open.
_VAGUE_NAMES = {"passage": ("text",), "answer": ("text",), "answer_start": ("start",)}


def parse_columns(pairs: list[str] | None) -> dict[str, str] | None:
    """The mapping that `--columns=passage=body,question=q` stands for."""
    if pairs is None:
        return None
    chosen: dict[str, str] = {}
    for pair in pairs:
        role, equals, name = map(str.strip, pair.partition("="))
        if not equals or role in chosen:
            raise UserError(
                f"{option('columns')} cannot use {pair!r}. Name each part once: passage=body."
            )
        chosen[role] = name
    return Columns(chosen).chosen


class Columns:
    """Knows which of a row's names plays which role. A role chosen as "" is left open."""

    def __init__(self, chosen: Mapping[str, str] | None = None) -> None:
        self.chosen = dict(chosen or {})
        for role, name in self.chosen.items():
            if role not in NAMES or not isinstance(name, str):
                raise UserError(
                    f"{option('columns')} cannot take {name!r} as the {role!r}. "
                    f"Give a column's name for any of: {', '.join(NAMES)}."
                )
        self._candidates = functools.lru_cache(self._find_candidates)
        self._roles = functools.lru_cache(self._find_roles)

    def roles(self, names: Iterable[str]) -> dict[str, str]:
        """For each role that one of the names can play, the best such name."""
        return self._roles(tuple(names))

    def candidates(self, names: Iterable[str]) -> dict[str, list[str]]:
        """For each role, all the names that could play it, the best first."""
        return self._candidates(tuple(names))

    def _find_roles(self, names: tuple[str, ...]) -> dict[str, str]:
        return {role: candidates[0] for role, candidates in self.candidates(names).items()}

    def _find_candidates(self, names: tuple[str, ...]) -> dict[str, list[str]]:
        free: dict[str, list[str]] = {}
        for name in names:
            free.setdefault(_normalized(name), []).append(name)
        candidates = {}
        for role, name in self.chosen.items():
            if name and (alike := free.pop(_normalized(name), None)):
                candidates[role] = [each for each in alike if each == name] or alike
        for role, usual in [*NAMES.items(), *_VAGUE_NAMES.items()]:
            if role in candidates or role in self.chosen:
                continue
            if found := [name for each in usual for name in free.pop(_normalized(each), [])]:
                candidates[role] = found
        return candidates


def _normalized(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower())
