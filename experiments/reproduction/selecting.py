"""Which of the project's runs stand for a published row, and what its ablations show."""

from collections.abc import Sequence

from spanreader.experiments.published import PUBLISHED
from spanreader.experiments.study.variants import Variant
from spanreader.models.config import Config
from spanreader.models.presets import preset
from spanreader.models.settings import as_flag

SEEDS = ("sos", "sos_seed_1", "sos_seed_2")
_LEAST_NOISE = 1.0  # Three seeds are few, and can lie close together by chance.
# These follow from the vectors, the data or the machine, so they change no paper's method.
_INCIDENTAL = {"glove_size", "frequent_words", "max_answer_tokens", "mixed_precision"}


def main_runs(variants: Sequence[Variant]) -> list[Variant]:
    """All but ablations and the trials that were not chosen, with each row's runs together."""
    places = {row: place for place, row in enumerate(PUBLISHED)}
    runs = [each for each in variants if each.settings and each.chosen and not each["against"]]
    return sorted(runs, key=lambda each: places.get(each["row"], len(places)))


def best_of_rows(variants: Sequence[Variant], rows: Sequence[str]) -> list[Variant]:
    """Each row's best run on validation with its paper's training, and its best with ours."""
    runs = sorted(main_runs(variants), key=lambda each: each.mean("validation"))
    best = {(each["row"], bool(changes_from_preset(each))): each for each in runs}
    return [best[row, ours] for row in rows for ours in (False, True) if (row, ours) in best]


def changes_from_preset(variant: Variant) -> set[str]:
    usual = preset(variant.settings["preset"]).to_dict()
    changed = {key for key in usual if variant.settings.get(key, usual[key]) != usual[key]}
    return (changed - _INCIDENTAL) | (variant["recipe"] or {}).keys() - {"vectors"}


def ablations(variants: Sequence[Variant], trials: bool = False) -> list[Variant]:
    return [each for each in variants if each.base and bool(each["trial"]) == trials]


def change(variant: Variant) -> str:
    """The flags that set an ablation apart from its base."""
    usual = (variant.base or variant).settings
    keys = [key for key in Config().to_dict() if variant.settings.get(key) != usual.get(key)]
    return " ".join(as_flag(key, variant.settings[key]) for key in keys)


def gain(variant: Variant, part: str, rule: str) -> float:
    """An ablation's F1, less its base's."""
    return variant.mean(part, rule) - (variant.base or variant).mean(part, rule)


def noise(variants: Sequence[Variant]) -> float:
    """The gap from the worst seed's dev F1 to the best's, by separate argmax, and at least 1."""
    scores = [each.mean("dev", "argmax") for each in variants if each.name in SEEDS] or [0]
    return max(max(scores) - min(scores), _LEAST_NOISE)


def verdict(predicts: str | None, gain: float, noise: float) -> str:
    """`predicts` is what a claim expects of a change: "loss", "difference" or "no gain"."""
    if abs(gain) <= noise:
        return "Holds" if predicts == "no gain" else "Within noise"
    if predicts is None:
        return "A gain" if gain > 0 else "A loss"
    return "Holds" if predicts == "difference" or gain < 0 else "Does not hold"
