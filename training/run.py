"""A run in progress: updates, evaluations and checkpoints, until the budget is spent."""

import functools
import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import SupportsFloat

from tqdm.auto import tqdm

from spanreader.errors import UserError, option
from spanreader.inference.backends.keras_backend import KerasBackend
from spanreader.inference.network import Network
from spanreader.inference.saved import reporting_damage
from spanreader.inference.text_encoder import Encoder
from spanreader.models.parts import Parts, check_stored_weights
from spanreader.models.span_model import build_model
from spanreader.preprocessing.batches import batches_per_epoch
from spanreader.training.data import TrainingData
from spanreader.training.fine_tuning import FEWEST_FOR_A_SURE_F1, adds_a_skill
from spanreader.training.reports import write_reports
from spanreader.training.run_folder import Progress, RunFolder, kept_row
from spanreader.training.schedule import Budget, Cadence, learning_rate
from spanreader.training.signals import deferred_signals
from spanreader.training.steps.base import Placement
from spanreader.training.validation import calibrate, measure

log = logging.getLogger(__name__)


@dataclass
class Run:
    folder: RunFolder
    data: TrainingData
    budget: Budget
    cadence: Cadence
    placement: Placement
    parts: Parts | None = None
    learned_from: Sequence[dict[str, str]] = ()

    def __post_init__(self) -> None:
        self.config = config = self.data.config
        self.steps_per_epoch = batches_per_epoch(len(self.data.pairs), config.examples_per_step)
        build = functools.partial(build_model, config, self.data.vectors, parts=self.parts)
        with self.placement.scope():
            model = build(check_parts=self.folder.read_settings() is None)
        if self.data.start is not None:
            with reporting_damage(option("init_from")):
                self.data.start.copy_weights_to(model)
        self.update = self.placement.training_step(model)
        self._unread_losses: list[SupportsFloat] = []
        # A plain twin is scored and saved: on one device, in float32, with the averaged weights.
        twin = build(check_parts=False)
        encoder = Encoder(config, self.data.encoder.words, self.data.vectors)
        self.network = Network(encoder, KerasBackend(twin), learned_from=self.learned_from)

        self.progress = Progress()
        if checkpoint := self.folder.load_checkpoint(repair=self.placement.is_chief):
            self.progress, arrays = checkpoint
            check_stored_weights(config, self.update.state(), arrays, "weights/")
            for name, variable in self.update.state().items():
                variable.assign(arrays[name])

    @property
    def spent(self) -> float:
        return self.budget.spent(self.progress.step, self.progress.seconds, self.steps_per_epoch)

    def train(self) -> None:
        progress = self.progress
        if self.data.start is not None and not progress.history and self.placement.is_chief:
            self._evaluate()  # The first weights are kept unless a later step beats their score.
        feed = functools.cache(self._feed)
        bar = tqdm(
            total=1.0,
            initial=min(1.0, self.spent),
            bar_format="{percentage:3.0f}%|{bar}| {remaining} left{postfix}",
            smoothing=0.02,
            disable=None if self.placement.is_chief else True,
        )
        origin = time.monotonic() - progress.seconds
        saved_at, first_step, first_seconds = time.monotonic(), progress.step, progress.seconds

        with bar, deferred_signals() as signals:
            stopped = False
            while self.spent < 1 and not stopped:
                stage, cropping = self._stage(), self.spent < self.config.crop_until
                stopped = self._step(feed(cropping), time.monotonic() - origin, bool(signals))
                evaluating = self._stage() > stage
                overdue = time.monotonic() - saved_at >= self.cadence.checkpoint_seconds
                waiting = len(self._unread_losses) < self.update.steps_between_reads
                if waiting and not (evaluating or overdue or stopped):
                    continue
                self._read_losses()
                examples = (progress.step - first_step) * self.config.examples_per_step
                speed = examples / (time.monotonic() - origin - first_seconds)
                text = f"step {progress.step:,}, loss {self._recent_loss():.2f}"
                bar.set_postfix_str(f"{text}, {speed:.0f} examples/s", refresh=False)
                bar.update(min(1.0, self.spent) - bar.n)

                if self.placement.is_chief and (evaluating or overdue or stopped):
                    if evaluating:
                        with bar.external_write_mode():
                            self._evaluate()
                    self._save()
                    saved_at = time.monotonic()
            if stopped:
                bar.close()
                log.warning(
                    "Stopped and saved at step %d. The same command resumes.", progress.step
                )
        # A signal stopped the run, but it went to another worker or the caller's handler took it.
        if self.spent < 1:
            raise KeyboardInterrupt

    def finish(self) -> None:
        """Scores the last step, if a budget that was lowered on a resume has left it unscored."""
        if not self.progress.history or self.progress.history[-1]["step"] < self.progress.step:
            self._evaluate()
            self._save()

    def mend(self) -> None:
        """Rebuilds from the checkpoint what the folder has lost."""
        history, folder = self.progress.history, self.folder
        if history and not folder.has_history(history):
            log.warning(
                "%s is missing or damaged: rebuilt from the checkpoint.", folder.history_file
            )
            write_reports(folder, history)
        if history and not folder.has_reader():
            log.warning(
                "%s is missing or damaged: rebuilt from the checkpoint of step %d. "
                "It was of step %d.",
                folder.reader_file,
                self.progress.step,
                kept_row(history)["step"],
            )
            if history[-1]["step"] < self.progress.step:
                self._evaluate(keep=True)
            else:
                self.update.copy_weights_to(self.network.backend.model)
                self._keep(history[-1])
                write_reports(folder, history)
            self._save()

    def _feed(self, cropping: bool) -> object:
        """The batches from the present step on."""
        return self.update.feed(self.data.batches(self.progress.step, cropping), self.data.padder)

    def _save(self) -> None:
        arrays = {name: variable.numpy() for name, variable in self.update.state().items()}
        self.folder.save_checkpoint(self.progress, arrays)

    def _stage(self) -> int:
        return int(min(1.0, self.spent) * self.cadence.evaluations)

    def _step(self, feed: object, seconds: float, signalled: bool) -> bool:
        """One update. Returns whether any worker was asked to stop."""
        progress = self.progress
        rate = learning_rate(self.config, progress.step, self.spent)
        votes = (seconds, signalled, progress.step % 1024)
        loss, (seconds, stop, position) = self.update(feed, progress.step, rate, votes)
        if position != progress.step % 1024:
            raise UserError(f"The workers see different checkpoints. Share {self.folder.path}.")
        self._unread_losses.append(loss)
        progress.step += 1
        progress.seconds = float(seconds)
        return bool(stop)

    def _read_losses(self) -> None:
        """Waits for the device. Nothing is scored or saved before its losses have proved finite."""
        while self._unread_losses:
            if not math.isfinite(loss := float(self._unread_losses[0])):
                self.progress.step -= len(self._unread_losses)
                raise FloatingPointError
            self.progress.recent_loss += loss
            del self._unread_losses[0]

    def _recent_loss(self) -> float:
        progress = self.progress
        since = progress.history[-1]["step"] if progress.history else 0
        return progress.recent_loss / (progress.step - since)

    def _evaluate(self, keep: bool = False) -> None:
        progress = self.progress
        self.update.copy_weights_to(self.network.backend.model)
        row = {
            "step": progress.step,
            "epoch": progress.step / self.steps_per_epoch,
            "minutes": progress.seconds / 60,
            "learning_rate": learning_rate(self.config, progress.step, self.spent),
        }
        if progress.step:
            row["batch_loss"] = self._recent_loss()
        elif self.data.start is not None and adds_a_skill(self.config, self.data.start.config):
            row["provisional"] = 1
        parts = {"train": self.data.train_sample, "validation": self.data.validation}
        for part, examples in parts.items():
            row |= {f"{part}_{name}": x for name, x in measure(self.network, examples).items()}
        if self.data.near_misses:
            mixed = self.data.validation + self.data.near_misses
            row["validation_f1_with_near_misses"] = measure(self.network, mixed)["f1"]

        if best := keep or not progress.history or self._beats(row, kept_row(progress.history)):
            self._keep(row)
        progress.history.append(row)
        progress.recent_loss = 0.0
        write_reports(self.folder, progress.history)
        log.info(
            "Step %(step)d, epoch %(epoch).2f, %(minutes).1f min: "
            + ("loss %(batch_loss).2f, " if progress.step else "")
            + "train F1 %(train_f1).1f, "
            + "validation F1 %(validation_f1).1f / EM %(validation_exact_match).1f"
            + (" (best)" if best else ""),
            row,
        )

    def _beats(self, row: dict[str, float], other: dict[str, float]) -> bool:
        if other.get("provisional"):
            return True
        if self.data.start is not None and len(self.data.validation) < FEWEST_FOR_A_SURE_F1:
            return row["validation_loss"] < other["validation_loss"]
        score = "validation_f1_with_near_misses" if self.data.near_misses else "validation_f1"
        return row[score] > other[score]

    def _keep(self, row: dict[str, float]) -> None:
        """Saves the weights that were last scored as the run's reader."""
        if self.config.no_answer:
            self.network.calibration = calibrate(
                self.network, self.data.validation, self.data.near_misses
            )
        self.network.to_saved().write(self.folder.reader_file)
        row["kept"] = 1
