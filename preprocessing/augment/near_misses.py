"""Changes one detail of a question, so that its passage very likely no longer answers it.

The kinds are those that Rajpurkar et al. (2018) found in people's unanswerable questions. Some
changes leave the answer as it was, so it is best that a teacher confirms each one.
"""

import itertools
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from spanreader.preprocessing.vectors.shipped import shipped_vectors
from spanreader.preprocessing.vectors.vocabulary import Vocabulary

_WORD = re.compile(r"[^\W\d_]+")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][\w-]+(?: [A-Z][\w-]+)*")
_NUMBER = re.compile(r"\b\d+(?:[.,]\d+)*")
_AUXILIARY = re.compile(r"\b(?:is|are|was|were|do|does|did|has|have|had|can|could|will|would)\b")
_ENDING = re.compile(r"(?:ed|ing|ly|est|(?<!s)s)?$")
_RELATED = (0.35, 0.62)  # A word with a higher cosine is often a synonym, and changes nothing.
_COMMON_WORDS = 5000
_NOT = re.compile(r" (?:not|never)\b")
_GRAMMAR = frozenset(
    "a about according after against all also an and any are as at be because been before "
    "being between both but by called can could did do does during each even every for "
    "from had has have he her himself his how if in into is it its itself just kind "
    "located many may much name not of on one only or other over s she should since so "
    "some still such than that the their then there these they this through to type under "
    "until used was well were what when where which while who whom whose why will with "
    "without would year you".split()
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
    "above:below over:under major:minor majority:minority main:minor "
    "maximum:minimum common:rare commonly:rarely often:rarely usually:rarely always:never "
    "popular:unpopular important:unimportant known:unknown legal:illegal official:unofficial "
    "possible:impossible successful:unsuccessful required:optional public:private same:different "
    "similar:different positive:negative strong:weak fast:slow easy:difficult hot:cold rich:poor "
    "modern:ancient current:former original:final men:women male:female father:mother "
    "son:daughter brother:sister husband:wife king:queen summer:winter day:night true:false"
)


class NearMisses:
    """A stand-in is like the word that it replaces, by the shipped vectors, so it reads well."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._opposites = defaultdict(list)
        for pair in _OPPOSITES.split():
            for word, opposite in itertools.permutations(pair.split(":")):
                self._opposites[word].append(opposite)
        self._before: dict[str, Counter[str]] = defaultdict(Counter)
        counts: Counter[str] = Counter()
        for text in texts:
            for word, following in itertools.pairwise(_WORD.findall(text)):
                if _has_content(word):
                    self._before[following][word] += 1
                    counts[word] += 1
        words, self._table = shipped_vectors()
        self._vocabulary = Vocabulary(words)
        self._common = [word for word, _ in counts.most_common(_COMMON_WORDS)]
        self._common_vectors = self._vectors(self._common)

    def _vectors(self, words: Sequence[str]) -> np.ndarray:
        """They have length 1. A name of several words gets that of its last."""
        rows = [self._vocabulary.row(word.rpartition(" ")[2]) for word in words]
        vectors = self._table[rows].astype(np.float32)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)

    def make(self, question: str, passage: str, seed: int) -> str | None:
        """None if the question has nothing to change."""
        chance = random.Random(f"{seed} {question}")
        weights = {
            self._other_name: 3,
            self._other_number: 4,
            self._opposite: 4,
            self._negated: 1,
            self._other_word: 4,
            self._added_word: 1,
        }
        # The kinds are tried in a random order, in which a heavier one tends to come first.
        for change in sorted(weights, key=lambda kind: chance.expovariate(weights[kind])):
            if changed := [x for x in change(question, passage, chance) if x != question]:
                return chance.choice(changed)
        return None

    def _other_name(self, question: str, passage: str, chance: random.Random) -> list[str]:
        found, asked = list(_NAME.finditer(question)), set(_WORD.findall(question))
        parts = [name.split() for name in _NAME.findall(passage)]
        # A surname would stand for the same person as the first name that is asked about.
        asked.update(*[words for words in parts if not asked.isdisjoint(words)])
        names = [" ".join(words) for words in parts if asked.isdisjoint(words)]
        if not (found and names):
            return []
        cosines = self._vectors([old[0] for old in found]) @ self._vectors(names).T
        alike = zip(found, cosines.argmax(axis=1), cosines.max(axis=1), strict=True)
        return [_replaced(old, names[n]) for old, n, cosine in alike if cosine > _RELATED[0] / 2]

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
        # Only a word that the passage has too can be seen to differ.
        own = sorted(set(filter(_has_content, _WORD.findall(passage))))
        if not (shared := [x for x in _WORD.finditer(question) if x[0] in own]):
            return []
        old = chance.choice(shared)
        (vector,), ending = self._vectors([old[0]]), _ending(old[0])
        # A stand-in from the passage itself is the harder to tell.
        pools = [(own, self._vectors(own)), (self._common, self._common_vectors)]
        for words, vectors in pools[chance.random() < 0.4 :]:
            cosines = vectors @ vector
            related = np.flatnonzero((_RELATED[0] < cosines) & (cosines < _RELATED[1]))
            nearest = (words[n] for n in related[np.argsort(-cosines[related])])
            fitting = (x for x in nearest if _ending(x) == ending and x[:4] not in question)
            if chosen := list(itertools.islice(fitting, 8)):
                return [_replaced(old, word) for word in chosen]
        return []

    def _added_word(self, question: str, passage: str, chance: random.Random) -> list[str]:
        changed = []
        for noun in re.finditer(r"(?<=\bthe )[a-z]+", question):
            if _has_content(noun[0]) and (before := self._before.get(noun[0])):
                (word,) = chance.choices(list(before), list(before.values()))
                changed.append(_replaced(noun, f"{word} {noun[0]}"))
        return changed


def _has_content(word: str) -> bool:
    return len(word) > 2 and word.islower() and word not in _GRAMMAR


def _ending(word: str) -> str:
    return _ENDING.findall(word)[0]


def _replaced(found: re.Match[str], text: str) -> str:
    return found.string[: found.start()] + text + found.string[found.end() :]
