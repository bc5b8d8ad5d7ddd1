"""Prints a table of a study, of records and run folders, or of the project's own results.

  spanreader results --experiments=mine.toml --beside=bidaf --output_dir=paper
  spanreader results runs/sos runs/sos-gru --format=tex
  spanreader results --table=papers

Seeds fold into a mean and a standard deviation. TensorFlow is not needed.
"""

import sys

from spanreader.commands.shared.command import Command


def define_flags() -> Command:
    command = Command(__doc__, takes_names=True)
    command.flag("Runs", "experiments", str, "A study file. Unset: the project's own.")
    command.flag("Runs", "results_dir", str, "The records. Unset: the study's.")
    command.flag("Runs", "data_file", str, "Show the scores that `reproduce` made on this file.")
    command.flag("Runs", "beside", list, "Our records and published rows to add, by name.")
    command.flag("Output", "table", str, "Which to print, such as chosen. Unset: the first.")
    command.flag("Output", "format", str, "<md|csv|tex>: of the printed table.", "md")
    command.flag("Output", "output_dir", str, "Write all tables, in all formats, and figures here.")
    return command


def run(command: Command) -> None:
    from spanreader.experiments.presenting import study_results
    from spanreader.experiments.study.table_formats import markdown

    flags = command.flags
    made = study_results(
        *command.names,
        experiments=flags.experiments,
        results_dir=flags.results_dir,
        data_file=flags.data_file,
        beside=flags.beside or (),
    )
    if flags.format == "md" and sys.stdout.isatty():
        print(markdown(made.table(flags.table), aligned=True), end="")
    else:
        print(made.text(flags.table, flags.format), end="")
    if flags.output_dir:
        made.write(flags.output_dir)
