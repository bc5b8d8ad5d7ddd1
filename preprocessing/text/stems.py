"""Porter's stemmer (1980), with the three changes of his own later versions.

It gives what NLTK's does in the mode MARTIN_EXTENSIONS, which stored readers rely on. Importing
NLTK would take longer than all the rest of a first answer.
"""


def _rules(text: str) -> dict[str, str]:
    return {rule.partition(">")[0]: rule.partition(">")[2] for rule in text.split()}


# Each step's rules as "suffix>replacement", and the least measure of the stem that is left.
_STEPS = [
    (
        _rules(
            "ational>ate tional>tion enci>ence anci>ance izer>ize bli>ble alli>al entli>ent eli>e "
            "ousli>ous ization>ize ation>ate ator>ate alism>al iveness>ive fulness>ful ousness>ous "
            "aliti>al iviti>ive biliti>ble logi>log"
        ),
        1,
    ),
    (_rules("icate>ic ative alize>al iciti>ic ical>ic ful ness"), 1),
    (_rules("al ance ence er ic able ible ant ement ment ent ion ou ism ate iti ous ive ize"), 2),
]
_SUFFIXES = tuple(suffix for rules, _ in _STEPS for suffix in rules)


def stem(word: str) -> str:
    """`word` is in lower case."""
    if len(word) <= 2:
        return word
    word = _without_inflection(word)
    for rules, least in _STEPS:
        if word.endswith(_SUFFIXES) and (suffix := next(filter(word.endswith, rules), None)):
            base = word.removesuffix(suffix)
            if _measure(base) >= least and (suffix != "ion" or base.endswith(("s", "t"))):
                word = base + rules[suffix]
    if word.endswith("e") and _measure(word[:-1]) > _ends_short(word[:-1]):
        word = word[:-1]
    return word[:-1] if word.endswith("ll") and _measure(word) > 1 else word


def _without_inflection(word: str) -> str:
    if word.endswith("s") and not word.endswith("ss"):
        word = word[:-2] if word.endswith(("sses", "ies")) else word[:-1]
    base = word[:-3] if word.endswith("ing") else word.removesuffix("ed")
    if word.endswith("eed"):
        word = word[:-1] if _measure(word[:-3]) else word
    elif base != word and "v" in _kinds(base):
        if base[-2:] == base[-1] * 2 and _kinds(base).endswith("c"):
            word = base if base[-1] in "lsz" else base[:-1]
        else:
            silent_e = base.endswith(("at", "bl", "iz")) or (
                _measure(base) == 1 == _ends_short(base)
            )
            word = base + "e" * silent_e
    return word[:-1] + "i" if word.endswith("y") and "v" in _kinds(word[:-1]) else word


def _kinds(word: str) -> str:
    """A "v" for each vowel and a "c" for each consonant. After a consonant, y is a vowel."""
    kinds = ""
    for letter in word:
        kinds += "v" if letter in "aeiou" or (letter == "y" and kinds.endswith("c")) else "c"
    return kinds


def _measure(word: str) -> int:
    return _kinds(word).count("vc")


def _ends_short(word: str) -> bool:
    return _kinds(word).endswith("cvc") and word[-1] not in "wxy"
