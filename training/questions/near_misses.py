"""Changes one detail of a question, so that its passage very likely no longer answers it.

The kinds are those that Rajpurkar et al. (2018) found in people's unanswerable questions. A teacher
has to confirm each one, since many changes leave the answer as it was.
"""

import itertools
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterable

_WORD = re.compile(r"[A-Za-z]+")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][\w'-]*(?: [A-Z][\w'-]*)*")
_NUMBER = re.compile(r"\b\d+(?:[.,]\d+)*")
_AUXILIARY = re.compile(r"\b(?:is|are|was|were|do|does|did|has|have|had|can|could|will|would)\b")
_NOT = re.compile(r" (?:not|never)\b")
_GRAMMAR = frozenset(
    "a about also an and any are as at be been being but by called can could did do does for from "
    "had has have he her his how if in into is it its kind many may much name not of on one or "
    "other s she should so some than that the their then there these they this to type was were "
    "what when where which while who whom whose why will with would year you".split()
)
_OPPOSITES = (
    "first:last first:second largest:smallest larger:smaller large:small biggest:smallest "
    "most:least more:less more:fewer highest:lowest higher:lower high:low before:after "
    "earliest:latest early:late earlier:later oldest:newest old:new older:younger best:worst "
    "better:worse good:bad longest:shortest long:short begin:end began:ended start:stop "
    "started:stopped open:close opened:closed increase:decrease increased:decreased rise:fall "
    "rose:fell win:lose won:lost gain:lose born:killed die:live buy:sell bought:sold join:leave "
    "joined:left enter:leave arrive:leave include:exclude included:excluded includes:excludes "
    "accept:reject accepted:rejected support:oppose supported:opposed allow:forbid allowed:banned "
    "create:destroy created:destroyed built:demolished founded:dissolved established:abolished "
    "add:remove added:removed enable:disable enabled:disabled import:export input:output "
    "north:south east:west northern:southern eastern:western upper:lower inside:outside "
    "above:below over:under with:without for:against major:minor majority:minority main:minor "
    "maximum:minimum common:rare commonly:rarely often:rarely usually:rarely always:never "
    "popular:unpopular important:unimportant known:unknown legal:illegal official:unofficial "
    "possible:impossible successful:unsuccessful required:optional public:private same:different "
    "similar:different positive:negative strong:weak fast:slow easy:difficult hot:cold rich:poor "
    "modern:ancient current:former original:final men:women male:female father:mother "
    "son:daughter brother:sister husband:wife king:queen summer:winter day:night true:false"
)


class NearMisses:
    """Stand-ins for a word are those that `texts` use beside its neighbours, so they read well."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._opposites = defaultdict(list)
        for pair in _OPPOSITES.split():
            for word, opposite in itertools.permutations(pair.split(":")):
                self._opposites[word].append(opposite)
        self._before: dict[str, Counter[str]] = defaultdict(Counter)
        self._between: dict[tuple[str, str], set[str]] = defaultdict(set)
        for text in texts:
            words = _WORD.findall(text)
            for left, word, right in zip(words, words[1:], words[2:], strict=False):
                if _has_content(word):
                    self._before[right][word] += 1
                    self._between[left, right].add(word)

    def make(self, question: str, passage: str, seed: int) -> str | None:
        """None if the question has nothing to change."""
        chance = random.Random(f"{seed} {question}")
        weights = {
            self._other_name: 3,
            self._other_number: 4,
            self._opposite: 4,
            self._negated: 1,
            self._other_word: 3,
            self._added_word: 1,
        }
        # The kinds are tried in a random order, in which a heavier one tends to come first.
        for change in sorted(weights, key=lambda kind: chance.expovariate(weights[kind])):
            if changed := [x for x in change(question, passage, chance) if x != question]:
                return chance.choice(changed)
        return None

    def _other_name(self, question: str, passage: str, chance: random.Random) -> list[str]:
        names = [name for name in _NAME.findall(passage) if name not in question]
        found = _NAME.finditer(question) if names else ()
        return [_replaced(old, chance.choice(names)) for old in found]

    def _other_number(self, question: str, passage: str, chance: random.Random) -> list[str]:
        changed = []
        for old in _NUMBER.finditer(question):
            others = [x for x in _NUMBER.findall(passage) if len(x) == len(old[0]) and x != old[0]]
            digit = chance.choice([x for x in "123456789" if x != old[0][-1]])
            changed.append(_replaced(old, chance.choice([*others[:2], old[0][:-1] + digit])))
        return changed

    def _opposite(self, question: str, passage: str, chance: random.Random) -> list[str]:
        words = _WORD.finditer(question)
        return [_replaced(old, new) for old in words for new in self._opposites.get(old[0], ())]

    def _negated(self, question: str, passage: str, chance: random.Random) -> list[str]:
        if negation := _NOT.search(question):
            return [_replaced(negation, "")]
        verbs = [x for x in _WORD.finditer(question) if x[0].islower() and x[0].endswith("ed")]
        changed = [_replaced(x, chance.choice(["never ", "not "]) + x[0]) for x in verbs]
        if verb := _AUXILIARY.search(question):
            endings = [" not"] if verb[0] in ("can", "will") else ["n't"]
            if not verb[0].startswith("d"):
                endings += [" not", " never"]
            changed.append(_replaced(verb, verb[0] + chance.choice(endings)))
        return changed

    def _other_word(self, question: str, passage: str, chance: random.Random) -> list[str]:
        words, changed = list(_WORD.finditer(question)), []
        own = sorted(set(filter(_has_content, _WORD.findall(passage))))
        for left, old, right in zip(words, words[1:], [*words[2:], None], strict=False):
            if _has_content(old[0]):
                fitting = self._between.get((left[0], right[0] if right else "of"), set())
                # A word of the passage itself is the harder to tell.
                choices = [x for x in own if x in fitting or x[-2:] == old[0][-2:]]
                if not choices or chance.random() < 0.5:
                    choices = sorted(fitting)
                changed += [_replaced(old, chance.choice(choices))] if choices else []
        return changed

    def _added_word(self, question: str, passage: str, chance: random.Random) -> list[str]:
        changed = []
        for noun in re.finditer(r"(?<=\bthe )[a-z]+", question):
            if _has_content(noun[0]) and (before := self._before.get(noun[0])):
                (word,) = chance.choices(list(before), list(before.values()))
                changed.append(_replaced(noun, f"{word} {noun[0]}"))
        return changed


def _has_content(word: str) -> bool:
    return word.islower() and word not in _GRAMMAR


def _replaced(found: re.Match[str], text: str) -> str:
    return found.string[: found.start()] + text + found.string[found.end() :]
