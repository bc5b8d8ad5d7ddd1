"""Trains a reader. The same command again resumes the run, and a larger budget extends it.

  python train.py --model=sos --run_dir=runs/sos --max_minutes=30

Any flag from "Every stage" on changes one setting of the preset; --list_presets shows theirs.
"""

import json
import sys
from typing import Any

from spanreader import runtime
from spanreader.commands.shared.command import Command
from spanreader.commands.shared.reader_flags import add_part_flags, named_parts
from spanreader.errors import UserError
from spanreader.models.config import Config
from spanreader.models.presets import describe_presets, preset
from spanreader.models.settings import settings_of
from spanreader.preprocessing.formats.columns import parse_columns
from spanreader.training.fine_tuning import fine_tuning_config
from spanreader.training.run_folder import RunFolder, kept_row
from spanreader.training.schedule import Budget, Cadence
from spanreader.training.trainer import train_reader

BUDGET = settings_of(Budget) + settings_of(Cadence)


def define_flags() -> Command:
    command = Command(__doc__)
    command.flag("Run", "model", str, "The preset to start from. Unset: sos.")
    command.flag("Run", "init_from", str, "Instead, fine-tune a run, a saved reader or 'shipped'.")
    command.flag("Run", "list_presets", bool, "List the presets and their settings.", False)
    command.flag("Run", "run_dir", str, "The run's folder. Unset: runs/MODEL.")
    command.flag("Run", "train_file", str, "A file, or squad-2.0. Unset: SQuAD 1.1, downloaded.")
    command.flag("Run", "validation_file", str, "Unset: 5% of the training data.")
    command.flag(
        "Run",
        "glove",
        str,
        "A file of vectors, or 840B.300d. Unset: GloVe 6B, or those of --init_from.",
    )
    command.flag(
        "Run", "cache_dir", str, "For downloads and preprocessing. Unset: the user's cache."
    )
    command.flag("Run", "columns", list, "Other names in the data, as passage=body,question=q.")
    add_part_flags(command, "Run")
    command.flag("Run", "teacher", str, "Distil a reader, several (a,b), or hf://owner/name.")
    command.flag("Run", "labels", list, "Files of model-labelled questions to train on too.")
    command.flag("Run", "backend", str, "tensorflow, jax or torch. Unset: KERAS_BACKEND.")
    command.flag("Run", "threads", int, "CPU cores to use. Unset: all.")
    command.setting_flags(BUDGET + settings_of(Config))
    return command


def run(command: Command) -> None:
    flags = command.flags
    if flags.list_presets:
        print(describe_presets())
        return
    parts = named_parts(command)
    changes = parts.settings | command.given(settings_of(Config))
    if flags.init_from is None:
        config = preset(_model(flags), **changes)
    else:
        config = fine_tuning_config(flags.init_from, **changes)
        if flags.model not in (None, config.preset):
            raise UserError(f"{flags.init_from} holds a {config.preset}. Leave --model out.")
    runtime.choose_backend(flags.backend)
    runtime.start_keras(flags.threads)
    run_dir = flags.run_dir or f"runs/{config.preset}{'-tuned' if flags.init_from else ''}"
    history = train_reader(
        config,
        run_dir,
        train_file=flags.train_file,
        glove=flags.glove,
        validation_file=flags.validation_file,
        init_from=flags.init_from,
        cache_dir=flags.cache_dir,
        parts=parts,
        teacher=flags.teacher,
        labels=flags.labels or (),
        columns=parse_columns(flags.columns),
        strategy=runtime.machine_strategy(),
        **command.given(BUDGET),
    )
    if history:  # only the chief of several workers has one
        row = kept_row(history)
        scores = "{validation_f1:.1f} F1 and {validation_exact_match:.1f} EM".format(**row)
        print(f"The reader in {run_dir} has {scores} on validation.", file=sys.stderr)
        if not sys.stdout.isatty():
            print(json.dumps(row))


def _model(flags: Any) -> str:
    """Without --model, that of the run in --run_dir, or else sos."""
    stored = flags.run_dir and RunFolder(flags.run_dir).read_settings()
    default = stored["config"].get("preset") if stored else "sos"
    return str(default if flags.model is None else flags.model)
