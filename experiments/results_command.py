"""Prints the results table, or compares your own run folders. TensorFlow is not needed.

spanreader results --output_dir=docs/results
spanreader results runs/sos runs/sos-gru --format=tex
"""

from collections.abc import Sequence
from pathlib import Path

from spanreader import storage
from spanreader.command import Command
from spanreader.errors import UserError
from spanreader.experiments import tables
from spanreader.experiments.formats import FORMATS, Table
from spanreader.experiments.records import LENGTHS_FILE, RESULTS, load_records


def define_flags() -> Command:
    command = Command(__doc__, takes_names=True)
    command.flag("Results", "results_dir", str, "The records. Unset: the project's own.")
    command.flag("Results", "format", str, f"<{'|'.join(FORMATS)}>: of the printed table.", "md")
    command.flag(
        "Results", "output_dir", str, "Write all tables, in all formats, and figures here."
    )
    return command


def results(command: Command) -> None:
    flags = command.flags
    if flags.format not in FORMATS:
        raise UserError(f"--format must be one of {', '.join(FORMATS)}, not {flags.format!r}.")
    results_dir = Path(flags.results_dir or RESULTS)
    if command.names:
        made = {"runs": tables.compare_runs(command.names)}
    elif records := load_records(results_dir):
        made = tables.record_tables(records)
    else:
        raise UserError(f"{results_dir} holds no records. Make some with `spanreader reproduce`.")
    print(FORMATS[flags.format](next(iter(made.values()))), end="")
    if flags.output_dir:
        _write_tables(made, Path(flags.output_dir))
        _write_figures(command.names, results_dir, Path(flags.output_dir))


def _write_tables(made: dict[str, Table], folder: Path) -> None:
    for name, table in made.items():
        for suffix, render in FORMATS.items():
            with storage.replacing(folder / f"{name}.{suffix}") as partial:
                partial.write_text(render(table), encoding="utf-8")


def _write_figures(run_dirs: Sequence[str], results_dir: Path, folder: Path) -> None:
    from spanreader.experiments.figures import plot_lengths, record_figures
    from spanreader.training.curves import plot_curves

    if run_dirs:
        figures = {"runs": plot_curves(*run_dirs)}
    else:
        figures = record_figures(load_records(results_dir))
        if (results_dir / LENGTHS_FILE).exists():
            figures["lengths"] = plot_lengths(storage.read_json(results_dir / LENGTHS_FILE))
    for name, figure in figures.items():
        with storage.replacing(folder / f"{name}.png") as partial:
            figure.savefig(partial)


def main(arguments: Sequence[str] | None = None) -> int:
    command = define_flags()
    return command.run(lambda: results(command), arguments)
