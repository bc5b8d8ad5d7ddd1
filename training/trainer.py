"""Trains a reader from files: the function behind `train.py`."""

import contextlib
import dataclasses
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spanreader import runtime, storage
from spanreader.errors import UserError, option
from spanreader.inference.network import DivergedError
from spanreader.inference.saved import find_reader
from spanreader.models.config import Config, given, with_given
from spanreader.models.parts import STAGES, Part, Parts, given_parts
from spanreader.models.presets import PRESETS
from spanreader.models.settings import as_flag, settings_of
from spanreader.preprocessing.downloads import given_or_official, glove_width
from spanreader.training.data import (
    Described,
    Sources,
    TrainingData,
    describe_sources,
    prepare_data,
)
from spanreader.training.fine_tuning import check_same_network, epochs_for, fitted_to, report_gain
from spanreader.training.resume import resumed_config, resumed_sources, with_changes
from spanreader.training.run_folder import History, RunFolder
from spanreader.training.schedule import Budget, Cadence

if TYPE_CHECKING:
    from spanreader.training.steps.base import Placement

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
    parts: Parts | None = None,
    attention: Part | None = None,
    strategy: Any = None,
    teacher: str | None = None,
    columns: Mapping[str, str] | None = None,
    backend: str | None = None,
    labels: Sequence[storage.PathLike] = (),
) -> History:
    """Trains in `run_dir`, or resumes or extends the run there, and returns its history.

    The arguments are `train.py`'s flags. Without a budget, the preset's own epochs apply.

    Args:
        init_from: a saved reader to fine-tune. Take `config` from `fine_tuning_config`.
        parts: your own encoder, attention, decoder or loss. Each replaces the preset's.
        attention: short for `parts=Parts(attention=...)`.
        strategy: a `tf.distribute.Strategy`, to train on several devices or workers.
        teacher: readers to distil, with commas between them. Each is named as in `Reader.load`.
        labels: files of model-labelled questions, which are trained on beside `train_file`.
        columns: other names that the data files use, such as {"passage": "body"}.
        backend: "tensorflow", "jax" or "torch". A process keeps the first that it uses.
    """
    runtime.choose_backend(backend)
    budget = Budget(epochs, max_steps, max_minutes)
    cadence = Cadence(evaluations, checkpoint_seconds)
    parts = given_parts(parts, attention)
    config = parts.applied_to(config)
    folder, chosen = RunFolder(run_dir), given(config)
    if width := glove_width(glove):
        config = config.replace(glove_size=width)
    config, stored = resumed_config(folder, config), folder.read_settings()
    parts.check_match(config, STAGES)
    start = None if init_from is None else find_reader(init_from)
    if start is not None and stored is None:
        check_same_network(config, start)

    runtime.load_keras("Training")
    from spanreader.training.steps.placement import choose_placement

    parts = parts.imported()
    _warn_of_ignored(with_given(config, chosen), parts)
    placement = choose_placement(config, strategy)
    is_chief = placement.is_chief
    runtime.warn_of_unused_gpu()
    sources = Sources(
        given_or_official(train_file, "train", cache_dir),
        None if start and glove is None else given_or_official(glove, "glove", cache_dir),
        None if validation_file is None else given_or_official(validation_file, "dev", cache_dir),
        start,
        teacher and str(teacher),
        columns,
        [Path(file).expanduser() for file in labels],
    )
    with contextlib.ExitStack() as stack, _reporting_full_memory(), placement.reporting_faults():
        if stored is not None and is_chief:
            stack.enter_context(folder.locked())
        sources, described = resumed_sources(folder, sources, describe_sources(sources))
        data = prepare_data(config, sources, storage.cache_folder(cache_dir))
        if budget == Budget():
            budget = _usual_budget(data, stored)
        if start is not None:
            data = dataclasses.replace(data, config=fitted_to(len(data.pairs), budget, data.config))
        if stored is None and is_chief:  # A new folder is made only for data that is good.
            stack.enter_context(folder.locked())
            if folder.read_settings() is not None:
                raise UserError(
                    f"Another process began a run in {folder.path}. Choose another "
                    f"{option('run_dir')}."
                )
        placement = choose_placement(data.config, strategy)
        return _train(folder, data, described, budget, cadence, placement, parts)


@contextlib.contextmanager
def _reporting_full_memory() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise UserError(
            f"Out of memory. Run again with {option('batch_size')} halved and "
            f"{option('accumulation_steps')} doubled: the run resumes, with as many examples in "
            "each update."
        ) from None


def _warn_of_ignored(config: Config, parts: Parts) -> None:
    if given(config) == config.to_dict().keys():  # It was made whole, as from a file.
        return
    chosen = given(config) - parts.settings_taken()
    for each in settings_of(Config):
        if each.name in chosen and not each.applies_to(config):
            flag = as_flag(each.name, getattr(config, each.name))
            log.warning("%s has no effect on this model. It needs %s.", flag, each.when)


def _usual_budget(data: TrainingData, stored: dict[str, Any] | None) -> Budget:
    if data.start is None:
        return Budget(PRESETS.get(data.config.preset, PRESETS["sos"]).epochs)
    return Budget((stored and stored["budget"].get("epochs")) or epochs_for(len(data.pairs)))


def _train(
    folder: RunFolder,
    data: TrainingData,
    described: Described,
    budget: Budget,
    cadence: Cadence,
    placement: "Placement",
    parts: Parts,
) -> History:
    from spanreader.training.run import Run

    run = Run(folder, data, budget, cadence, placement, parts, _learned_from(data, described))
    progress, model = run.progress, run.network.backend.model
    if placement.is_chief:
        run.mend()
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
        "budget": dataclasses.asdict(budget),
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
    except (FloatingPointError, DivergedError):
        raise UserError(
            f"Training diverged: its numbers are not finite after step {progress.step}. What was "
            f"saved before is whole: run again with a lower {option('learning_rate')}."
        ) from None
    if data.start is not None and placement.is_chief:
        report_gain(progress.history, len(data.validation))
    return progress.history


def _learned_from(data: TrainingData, described: Described) -> list[dict[str, str]]:
    earlier = list(data.start.learned_from) if data.start else []
    sources = [{"flag": flag, **x} for flag, x in described.items() if x and flag != "columns"]
    return earlier + [source for source in sources if source not in earlier]
