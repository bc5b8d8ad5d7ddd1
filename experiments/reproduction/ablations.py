"""Runs that change one thing, each set against the run that it was changed from."""

from dataclasses import dataclass

from spanreader.experiments.study.declared import Experiment, Study
from spanreader.experiments.study.records import Record, Records
from spanreader.models.config import Config
from spanreader.models.settings import as_flag

SEEDS = ("sos", "sos_seed_1", "sos_seed_2")
_LEAST_NOISE = 1.0  # three seeds are few, and can lie close together by chance


@dataclass(frozen=True)
class Ablation:
    experiment: Experiment
    record: Record
    base: Record

    @property
    def change(self) -> str:
        # A record that is older than a setting leaves it out.
        changed, usual = (Config(**x["config"]).to_dict() for x in (self.record, self.base))
        return " ".join(as_flag(name, x) for name, x in changed.items() if x != usual[name])

    def gain(self, part: str, rule: str) -> float:
        """In F1."""
        changed, usual = (x["scores"][part][rule]["f1"] for x in (self.record, self.base))
        return changed - usual


def recorded_ablations(records: Records, trials: bool = False) -> list[Ablation]:
    return [
        Ablation(x, records[x.name], records[x.against])
        for x in Study().runs
        if x.against and x.trial == trials and {x.name, x.against} <= records.keys()
    ]


def seed_spread(records: Records) -> float | None:
    """From the worst seed's dev F1 to the best's, by separate argmax."""
    if not records.keys() >= set(SEEDS):
        return None
    scores = [records[name]["scores"]["dev"]["argmax"]["f1"] for name in SEEDS]
    return max(scores) - min(scores)


def noise(spread: float | None) -> float:
    return max(spread or 0, _LEAST_NOISE)


def verdict(predicts: str | None, gain: float, spread: float | None) -> str:
    """`predicts` is what a claim expects of a change: "loss", "difference" or "no gain"."""
    if abs(gain) <= noise(spread):
        return "Holds" if predicts == "no gain" else "Within noise"
    if predicts is None:
        return "A gain" if gain > 0 else "A loss"
    return "Holds" if predicts == "difference" or gain < 0 else "Does not hold"
