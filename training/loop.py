"""Trains a reader from files: the function behind `train.py`."""

import contextlib
import logging
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spanreader import storage
from spanreader.errors import UserError
from spanreader.inference.saved import find_reader
from spanreader.models.config import Config
from spanreader.models.presets import PRESETS
from spanreader.preprocessing.downloads import given_or_official
from spanreader.training.data import Sources, TrainingData, describe_sources, prepare_data
from spanreader.training.fine_tuning import check_same_network
from spanreader.training.resume import check_same_run, with_changes
from spanreader.training.run_folder import History, RunFolder
from spanreader.training.schedule import Budget, Cadence

if TYPE_CHECKING:
    from spanreader.models.span_model import AttentionFactory
    from spanreader.training.devices import Placement

log = logging.getLogger(__name__)


def train_reader(
    config: Config,
    run_dir: storage.PathLike,
    *,
    train_file: storage.PathLike | None = None,
    glove: storage.PathLike | None = None,
    validation_file: storage.PathLike | None = None,
    init_from: storage.PathLike | None = None,
    epochs: float | None = None,
    max_steps: int | None = None,
    max_minutes: float | None = None,
    evaluations: int = Cadence.evaluations,
    checkpoint_seconds: float = Cadence.checkpoint_seconds,
    cache_dir: storage.PathLike | None = None,
    attention: "AttentionFactory | None" = None,
    strategy: Any = None,
) -> History:
    """Trains in `run_dir`, or resumes or extends the run there, and returns its history.

    The arguments are `train.py`'s flags. Without a budget, the preset's own epochs apply.

    Args:
        init_from: a saved reader to fine-tune. Take `config` from `fine_tuning_config`.
        attention: makes your own attention layer, when `config.attention` is "custom".
        strategy: a `tf.distribute.Strategy`, to train on several devices or workers.
    """
    if epochs is None and max_steps is None and max_minutes is None:
        epochs = PRESETS.get(config.preset, PRESETS["sos"]).epochs
    budget = Budget(epochs, max_steps, max_minutes)
    cadence = Cadence(evaluations, checkpoint_seconds)
    folder = RunFolder(run_dir)
    check_same_run(folder, config)
    start = None if init_from is None else find_reader(init_from)
    if start is not None:
        check_same_network(config, start)

    from spanreader.models.span_model import check_attention
    from spanreader.training.devices import Placement, explaining_device_faults

    check_attention(config, attention)
    placement = Placement.choose(config, strategy)
    sources = Sources(
        given_or_official(train_file, "train", cache_dir),
        None if start and glove is None else given_or_official(glove, "glove", cache_dir),
        None if validation_file is None else Path(validation_file).expanduser(),
        start,
    )
    with contextlib.ExitStack() as stack, explaining_device_faults():
        # A new folder is made only once the data has proved good.
        existed = folder.settings_file.exists()
        if existed and placement.is_chief:
            stack.enter_context(folder.locked())
        described = describe_sources(sources)
        check_same_run(folder, config, described)
        data = prepare_data(config, sources, storage.cache_folder(cache_dir))
        if not existed and placement.is_chief:
            stack.enter_context(folder.locked())
        check_same_run(folder, data.config, described)
        return _train(folder, data, described, budget, cadence, placement, attention)


def _train(
    folder: RunFolder,
    data: TrainingData,
    described: dict[str, Any],
    budget: Budget,
    cadence: Cadence,
    placement: "Placement",
    attention: "AttentionFactory | None",
) -> History:
    from spanreader.training.run import Run

    run = Run(folder, data, budget, cadence, placement, attention)
    progress, model = run.progress, run.network.model
    if run.spent >= 1:
        if placement.is_chief:
            run.finish()
        log.info(
            "%s has spent its budget, at step %d. A larger one extends it.",
            folder.path,
            progress.step,
        )
        return progress.history

    settings = {
        "config": data.config.to_dict(),
        "budget": asdict(budget),
        "data": described,
        "parameters": model.trained_parameters,
        "examples": len(data.pairs),
        "computed_on": placement.describe(data.config),
    }
    if placement.is_chief:
        folder.write_settings(with_changes(folder.read_settings(), settings, progress.step))
    log.info(
        "%s %s (%s trained parameters) on the %s.",
        f"Resuming at step {progress.step:,} of" if progress.step else "Training",
        data.config.preset,
        f"{model.trained_parameters:,}",
        settings["computed_on"],
    )
    try:
        run.train()
    except FloatingPointError:
        raise UserError(
            f"The loss or its gradient is not finite after step {progress.step}. The best reader "
            "and the last checkpoint are whole: run again with a lower --learning_rate."
        ) from None
    if data.start is not None and placement.is_chief:
        best = max(progress.history, key=lambda row: row["validation_f1"])
        before, after = (
            "{validation_f1:.1f} / {validation_exact_match:.1f}".format(**row)
            for row in (progress.history[0], best)
        )
        log.info("Validation F1 / EM: %s before fine-tuning, and %s after.", before, after)
    return progress.history
