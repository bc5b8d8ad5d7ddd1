"""The budget, and the learning rate as a function of how much of it is spent."""

import math
from dataclasses import dataclass

from spanreader.models.config import Config
from spanreader.models.settings import check_settings, setting

_LARGEST_FLOAT32 = 3.4e38


@dataclass(frozen=True)
class Budget:
    """Training ends at whichever limit comes first."""

    epochs: float | None = setting(
        None, "Budget", "Passes over the data.", least=1e-9, below=10**15
    )
    max_steps: int | None = setting(None, "Budget", "Updates.")
    max_minutes: float | None = setting(
        None, "Budget", "Minutes of training and validation, over all resumes.", least=1e-9
    )

    def __post_init__(self) -> None:
        check_settings(self)

    def spent(self, step: int, seconds: float, steps_per_epoch: int) -> float:
        """The share that is used up: 1 or more at the end."""
        return max(
            step / math.ceil(self.epochs * steps_per_epoch) if self.epochs else 0,
            step / self.max_steps if self.max_steps else 0,
            seconds / 60 / self.max_minutes if self.max_minutes else 0,
        )


@dataclass(frozen=True)
class Cadence:
    """How often a run looks at itself. Neither setting changes the weights."""

    evaluations: int = setting(
        10, "Budget", "Times to validate, evenly spread over the budget.", below=10**15
    )
    checkpoint_seconds: float = setting(60.0, "Budget", "Seconds between checkpoints.", least=0)

    def __post_init__(self) -> None:
        check_settings(self)


def learning_rate(config: Config, step: int, spent: float) -> float:
    """The rate of the update that follows `step` finished ones."""
    warm = min(1.0, (step + 1) / max(1, config.warmup_steps))
    fallen = min(1.0, max(0.0, (spent - config.anneal_from) / (1 - config.anneal_from)))
    shapes = {"constant": 1.0, "linear": 1 - fallen, "cosine": (1 + math.cos(math.pi * fallen)) / 2}
    return min(config.learning_rate, _LARGEST_FLOAT32) * warm * shapes[config.schedule]
