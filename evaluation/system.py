"""What one system answered, and how it scored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from spanreader.evaluation.metrics import score_each
from spanreader.evaluation.predictions import Prediction
from spanreader.inference.search import Answer
from spanreader.preprocessing.examples import Example


@dataclass(frozen=True)
class System:
    """A reader or a predictions file, or several that differ by seed, on the labelled questions."""

    name: str
    seeds: list[str]  # their names
    examples: list[Example]
    predictions: list[Prediction]  # the first seed's
    seed_scores: np.ndarray  # (seeds, questions, 2)

    @classmethod
    def of(
        cls, name: str, examples: Sequence[Example], seeds: Mapping[str, Sequence[Prediction]]
    ) -> "System":
        kept = [example.is_labelled for example in examples]
        examples = list(compress(examples, kept))
        answers = [list(compress(predictions, kept)) for predictions in seeds.values()]
        scores = np.array([score_predictions(examples, each) for each in answers])
        return cls(name, list(seeds), examples, answers[0], scores)

    @property
    def scores(self) -> np.ndarray:
        """Each question's mean over the seeds."""
        return self.seed_scores.mean(axis=0)


def score_predictions(examples: Sequence[Example], predictions: Sequence[Prediction]) -> np.ndarray:
    """A missing prediction is not an abstention: it scores 0 on an unanswerable question too."""
    texts = [(x.text or None) if isinstance(x, Answer) else x for x in predictions]
    return score_each(examples, texts) * [[x is not None] for x in predictions]
