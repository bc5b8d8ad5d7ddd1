"""Starting from a saved reader: its settings, fitted to the size of the new data."""

import logging
from pathlib import Path
from typing import Any

from spanreader.errors import UserError, option
from spanreader.inference.saved import SavedReader
from spanreader.models.config import Config, given, with_given
from spanreader.models.settings import Role, settings_of
from spanreader.storage import PathLike
from spanreader.training.run_folder import History, kept_row
from spanreader.training.schedule import Budget

log = logging.getLogger(__name__)

FEWEST_FOR_A_SURE_F1 = 200  # With fewer questions, an F1 is uncertain by more than six points.

_STEPS_IN_AN_EPOCH, _SMALLEST_BATCH = 12, 4
_WARM_UP_SHARE = 0.1


def fine_tuning_config(init_from: PathLike, /, **changes: Any) -> Config:
    """A saved reader's configuration, made ready for new data, with any settings changed."""
    config = SavedReader.read(init_from).config
    for_new_data = {"max_answer_tokens": None, "long_passages": "windows", "crop_until": 0.0}
    return with_given(config.replace(**for_new_data | changes), changes)


def check_same_network(config: Config, init_from: Path) -> None:
    saved = SavedReader.read(init_from).config
    for each in settings_of(Config):
        if each.role is Role.NETWORK and getattr(config, each.name) != (
            was := getattr(saved, each.name)
        ):
            raise UserError(
                f"The weights of {init_from} are for {option(each.name, was)}. Leave that "
                f"setting as it is, or train without {option('init_from')}."
            )


def adds_a_skill(config: Config, before: Config) -> bool:
    """Validation's F1 does not see these, so it cannot speak for keeping the first weights."""
    skills = ("negatives", "no_answer", "decoys", "vary_text", "layouts", "near_misses")
    return any(getattr(config, name) > getattr(before, name) for name in skills)


def epochs_for(examples: int) -> int:
    """When no budget is given: about 2,000 examples in all, within 3 to 10 passes."""
    return max(3, min(10, round(2000 / examples)))


def fitted_to(examples: int, budget: Budget, config: Config) -> Config:
    """With a batch and a warm-up that leave small data enough updates, unless the user set them."""
    if "batch_size" not in given(config):
        small = max(_SMALLEST_BATCH, examples // _STEPS_IN_AN_EPOCH)
        config = config.replace(batch_size=min(config.batch_size, small))
    if "warmup_steps" not in given(config):
        steps = budget.max_steps or (budget.epochs or 3) * examples / config.examples_per_step
        config = config.replace(warmup_steps=min(config.warmup_steps, int(_WARM_UP_SHARE * steps)))
    return config


def report_gain(history: History, questions: int) -> None:
    before, after = (
        "{validation_f1:.1f} / {validation_exact_match:.1f}".format(**row)
        for row in (history[0], kept_row(history))
    )
    log.info("Validation F1 / EM: %s before fine-tuning, and %s after.", before, after)
    if kept_row(history) is history[0]:
        log.warning(
            "Nothing was learned: no step beat the first weights, which are kept. Try more "
            "examples, or another learning rate."
        )
    if questions < FEWEST_FOR_A_SURE_F1:
        log.warning(
            "Validation has %d questions, too few to tell a gain in F1 from chance, so the weights "
            "were chosen by its loss. Score the reader on %d or more that it has not seen.",
            questions,
            FEWEST_FOR_A_SURE_F1,
        )
