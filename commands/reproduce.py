"""Trains and scores the named entries of a study, or all of them. See docs/study.md.

  spanreader reproduce --experiments=mine.toml
  spanreader reproduce sos baseline --results_dir=runs/records

A run that has a record in --results_dir is skipped, and a broken-off one resumes.
"""

from spanreader import runtime
from spanreader.commands.shared.command import Command


def define_flags() -> Command:
    command = Command(__doc__, takes_names=True)
    command.flag("Study", "experiments", str, "A study file. Unset: the project's own.")
    command.flag("Data", "train_file", str, "Unset: the study's, or SQuAD 1.1 train, downloaded.")
    command.flag("Data", "data_file", str, "Unset: the study's, or SQuAD 1.1 dev, downloaded.")
    command.flag(
        "Data",
        "glove",
        list,
        "A zip, or a file for each width (*.100d.*). Unset: the study's, or GloVe 6B.",
    )
    command.flag("Data", "cache_dir", str, "Unset: the user's cache.")
    command.flag(
        "Runs", "results_dir", str, "For records. Unset: results/STUDY beside a study, or our own."
    )
    command.flag("Runs", "runs_dir", str, "For run folders. Unset: runs/STUDY.")
    command.flag("Runs", "threads", int, "CPU cores to use in all. Unset: all.")
    command.flag("Runs", "jobs", int, "Runs at once. Unset: one a core, or one on a GPU.")
    command.flag("Runs", "backend", str, "<tensorflow|jax|torch>: Unset: KERAS_BACKEND's.")
    command.flag(
        "Runs", "dry_run", bool, "Only say what is left, and how long it will take.", False
    )
    return command


def run(command: Command) -> None:
    from spanreader.experiments.study.running import run_study

    runtime.as_script(command.flags.threads)
    flags = command.flags.flag_values_dict()
    run_study(flags.pop("experiments"), *command.names, **flags)
