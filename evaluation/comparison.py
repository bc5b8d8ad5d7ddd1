"""Whether one system is better than another, in numbers and in words."""

from typing import Any

import numpy as np

from spanreader.evaluation.bootstrap import RESAMPLES, paired_test, with_intervals
from spanreader.evaluation.system import System

ENOUGH_PASSAGES = 30  # with fewer, a bootstrap's interval is markedly too narrow


def compare(a: System, b: System) -> dict[str, Any]:
    """B minus A. `docs/scoring.md` lists the keys."""
    test = paired_test(a.examples, b.scores - a.scores)
    passages = len({example.passage for example in a.examples})
    sides = {"a": describe(a), "b": describe(b)}
    notes = [
        f"The test is a paired bootstrap over {passages:,} passages, with {RESAMPLES:,} resamples. "
        "It covers the luck of which passages were drawn, from text of this kind.",
        _about_seeds(*(list(side["seed_f1"].values()) for side in sides.values())),
        "Nor does it cover other kinds of text, or having picked A or B by scores on this file. "
        "Of twenty comparisons with no true difference, about one gets a p-value below 0.05.",
    ]
    counts = {"questions": len(a.examples), "passages": passages}
    return {**test, **sides, **counts, "verdict": _verdict(test, passages), "notes": notes}


def describe(system: System) -> dict[str, Any]:
    seed_f1 = (100 * system.seed_scores[:, :, 1].mean(axis=1)).tolist()
    return {
        "name": system.name,
        **with_intervals(system.examples, system.scores),
        "seed_f1": dict(zip(system.seeds, seed_f1, strict=True)),
    }


def _verdict(test: dict[str, Any], passages: int) -> str:
    if passages < ENOUGH_PASSAGES:
        return (
            f"There are too few passages to tell. With fewer than {ENOUGH_PASSAGES}, the intervals "
            "are too narrow and the p-values too small."
        )
    if test["p_value"] >= 0.05:
        return "These passages show no clear difference in F1, which does not prove there is none."
    better, worse = "BA" if test["f1_difference"] > 0 else "AB"
    return f"{better} has a higher F1 than {worse}, by more than the choice of passages explains."


def _about_seeds(*sides: list[float]) -> str:
    if min(map(len, sides)) == 1:
        return (
            "It does not cover the luck of training: another seed would give another score. "
            "To see by how much, give several seeds on each side."
        )
    error = np.sqrt(sum(np.var(f1, ddof=1) / len(f1) for f1 in sides))
    return (
        "It does not cover the luck of training: it takes the mean of these seeds as fixed. Their "
        f"spread gives the difference in F1 a standard error of {error:.2f} from training alone."
    )
