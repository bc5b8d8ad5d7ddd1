"""Tables and figures, to look at or to write out: the function behind `spanreader results`."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from spanreader import storage
from spanreader.errors import UserError, option
from spanreader.experiments.published import DEV_QUESTIONS, PUBLISHED
from spanreader.experiments.reproduction.tables import record_tables
from spanreader.experiments.study.collecting import collect_records, current, retagged
from spanreader.experiments.study.declared import Study
from spanreader.experiments.study.planning import set_results_aside
from spanreader.experiments.study.records import RESULTS, Records, load_records
from spanreader.experiments.study.study_file import nearest
from spanreader.experiments.study.table_formats import FORMATS, Table, markdown
from spanreader.experiments.study.tables import chosen_table, runs_table, warn_of_few_passages
from spanreader.experiments.study.variants import Variant, fold

if TYPE_CHECKING:
    from matplotlib.figure import Figure

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Results:
    tables: dict[str, Table]  # by name: rows of text, of which the first is the header
    figures: Callable[[], dict[str, "Figure"]]
    # The folders of each variant's seeds, for `compare`. An entry stands for its chosen one.
    seeds: dict[str, list[str]] = field(default_factory=dict)

    def text(self, table: str | None = None, format: str = "md") -> str:
        """One table, or else the first, as "md", "csv" or "tex"."""
        if format not in FORMATS:
            raise UserError(
                f"{option('format')} must be one of {', '.join(FORMATS)}, not {format!r}."
            )
        return FORMATS[format](self.table(table))

    def table(self, name: str | None = None) -> Table:
        if name is not None and name not in self.tables:
            raise UserError(f"There is no table {name!r}. Name one of {', '.join(self.tables)}.")
        return self.tables[name or next(iter(self.tables))]

    def write(self, output_dir: storage.PathLike) -> None:
        """Every table in every format, and the figures."""
        folder = Path(output_dir).expanduser()
        for name in self.tables:
            for suffix in FORMATS:
                with storage.replacing(folder / f"{name}.{suffix}") as partial:
                    partial.write_text(self.text(name, suffix), encoding="utf-8")
        for name, figure in self.figures().items():
            with storage.replacing(folder / f"{name}.png") as partial:
                figure.savefig(partial)

    def __repr__(self) -> str:
        return markdown(self.table(), aligned=True)

    def _repr_markdown_(self) -> str:
        return self.text()


def study_results(
    *paths: storage.PathLike,
    experiments: storage.PathLike | None = None,
    results_dir: storage.PathLike | None = None,
    beside: Sequence[str] = (),
    data_file: storage.PathLike | None = None,
) -> Results:
    """The results of a study file, or of records and run folders, or else the project's own.

    Args:
        beside: the project's records and published rows to show as well, by name.
        data_file: shows the scores that `run_study` recorded on this file.
    """
    files = {"data_file": Path(data_file).expanduser()} if data_file else {}
    study, records = Study(experiments, **files), {}
    study.results_dir = Path(results_dir or study.results_dir).expanduser()
    set_results_aside(study, files.get("data_file"))
    folder = study.results_dir
    if experiments or results_dir or not paths:
        records = load_records(folder)
        if not study.is_ours:
            records = current(study, records)
        if not records:
            raise UserError(f"{folder} holds no records. Make some with `spanreader reproduce`.")
        if study.is_ours and not any("study" in record for record in records.values()):
            records = retagged(study, records)
            if not (paths or beside) and (made := _ours(records, folder)).tables:
                return made
    by_path = {str(folder / name): {"variant": name} | x for name, x in records.items()}
    variants = fold(by_path | collect_records(paths))
    if not variants:
        raise UserError("None of these runs has a score yet. Wait for their first validation.")
    ours = _named(beside := [beside] if isinstance(beside, str) else beside)
    rows = [*(each["row"] for each in [*variants, *ours]), *beside]
    sizes = {size for each in variants for size in each.scores("dev", "questions")}
    if (beside or any(rows)) and sizes - {DEV_QUESTIONS}:
        log.warning("Our and published scores are on SQuAD 1.1 dev, and yours are on another file.")
    warn_of_few_passages(variants)
    tables = {"runs": runs_table(variants, ours, rows)}
    if any(each["trial"] and each.chosen for each in variants):
        tables["chosen"] = chosen_table(variants, ours, rows)

    def figures() -> dict[str, "Figure"]:
        from spanreader.experiments.study.figures import study_figures

        return study_figures(variants)

    return Results(tables, figures, {name: x.keys for x in variants for name in (x.name, x.title)})


def _ours(records: Records, folder: Path) -> Results:
    def figures() -> dict[str, "Figure"]:
        from spanreader.experiments.reproduction.figures import record_figures

        return record_figures(records, folder)

    return Results(record_tables(records), figures)


def _named(names: Sequence[str]) -> list[Variant]:
    """Our records by span search, as a user's are."""
    records = retagged(Study(), load_records()) if names else {}
    for name in names:
        if name not in records and not PUBLISHED.get(name):
            raise UserError(
                f"{option('beside')} names no record or row {name!r}. {nearest(name, records)}"
            )
    as_theirs = {"main": "search", **dict.fromkeys(["swept", "trial", "against"])}
    return fold(
        {
            str(RESULTS / name): records[name] | as_theirs | {"variant": f"{name} (spanreader)"}
            for name in names
            if name in records
        }
    )
