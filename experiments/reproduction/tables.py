"""The project's own tables, from its records with their labels."""

import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any

from spanreader.experiments.reproduction.ablations import recorded_ablations, seed_spread, verdict
from spanreader.experiments.reproduction.published import (
    ENSEMBLES,
    KING,
    PAPERS,
    PUBLISHED,
    SHARIFZADEH,
    SHIPPED,
    scoring_of,
)
from spanreader.experiments.study.collecting import collect_records
from spanreader.experiments.study.records import (
    WITH_WORDS,
    WITHOUT_WORDS,
    Record,
    Records,
    whole_history,
)
from spanreader.experiments.study.table_formats import Table, from_rows
from spanreader.experiments.study.tables import runs_table
from spanreader.experiments.study.variants import fold
from spanreader.storage import PathLike

# After the papers: each report's own model, the first one's baseline, and the shipped reader.
_HEADLINE = (*PAPERS, "sos", "baseline", "bigru_bilstm", SHIPPED)


def record_tables(records: Records) -> dict[str, Table]:
    """Those that have a row."""
    runs = _main_runs(records)
    tables = {
        "dev": dev_table(runs),
        "headline": headline_table(runs),
        "papers": papers_table(runs),
        "ensembles": ensembles_table(records),
        "splits": splits_table(runs),
        "ablations": ablation_table(records),
        "pieces": pieces_table(records),
        "trials": runs_table(fold(_open_trials(records))),
    }
    return {name: table for name, table in tables.items() if table[1:]}


def compare_runs(run_dirs: Sequence[PathLike]) -> Table:
    return runs_table(fold(collect_records(run_dirs)))


def headline_table(runs: Records) -> Table:
    """Each row's best run on validation, scored as its source was."""
    return from_rows(
        [
            {
                "Run": name,
                "Published F1 / EM": _published(record),
                "Ours": _scored_alike(record),
                "Scored by": scoring_of(record["row"]),
                "Vectors": _vectors(record),
                "Minutes": _minutes(record, runs),
            }
            for name, record in best_of_rows(runs, _HEADLINE).items()
        ]
    )


def best_of_rows(records: Records, rows: Sequence[str]) -> dict[str, Record]:
    def validation(name: str) -> float:
        return float(records[name]["scores"]["validation"][records[name]["main"]]["f1"])

    tries = (
        [name for name, x in _main_runs(records).items() if x.get("row") == row] for row in rows
    )
    return {(best := max(names, key=validation)): records[best] for names in tries if names}


def papers_table(runs: Records) -> Table:
    """By span search."""
    rows = []
    for name, record in runs.items():
        if record.get("row") in PAPERS:
            scores = {part: each.get("search") for part, each in record["scores"].items()}
            built = WITHOUT_WORDS in scores
            rows.append(
                {
                    "Run": name,
                    "Published F1 / EM": _published(record),
                    "Ours": _pair(scores["dev"]),
                    "95% interval of F1": _interval(scores["dev"]),
                    "With dev's words": _pair(scores.get("dev" if built else WITH_WORDS)),
                    "Without them": _pair(scores[WITHOUT_WORDS if built else "dev"]),
                    "Vectors": _vectors(record),
                    "Epochs": f"{whole_history(record, runs)[-1]['epoch']:.1f}",
                    "Minutes": _minutes(record, runs),
                    "On": _machine(record),
                }
            )
    if not any(row["With dev's words"] for row in rows):  # then it only repeats "Ours"
        rows = [row | {"Without them": ""} for row in rows]
    return from_rows(rows)


def ensembles_table(records: Records) -> Table:
    """By span search, above the papers' ensembles, each of which is of one network."""
    rows = []
    for name, record in records.items():
        if "members" in record and records.keys() >= set(record["members"]):
            members = [records[member] for member in record["members"]]
            dev, *alone = (each["scores"]["dev"]["search"] for each in (record, *members))
            rows.append(
                {
                    "Ensemble": name,
                    "Dev F1 / EM": _pair(dev),
                    "95% interval of F1": _interval(dev),
                    "Best member": _pair(max(alone, key=lambda scores: scores["f1"])),
                    "Members": ", ".join(record["members"]),
                    "Weights": "By validation" if record.get("weights") else "Equal",
                    "Vectors": "; ".join(dict.fromkeys(map(_vectors, members))),
                }
            )
    published = [
        {"Ensemble": f"{row} (published)", "Dev F1 / EM": "{:g} / {:g}".format(*scores)}
        for row, scores in ENSEMBLES.items()
    ]
    return from_rows(rows and rows + published)


def dev_table(runs: Records) -> Table:
    """Sharifzadeh's rows compare by the first reference; the other columns take the best of all."""
    rows = []
    for name, record in runs.items():
        dev = record["scores"]["dev"]
        rows.append(
            {
                "Experiment": name,
                "Published": _published(record),
                "Ours, scored alike": _scored_alike(record) if _published(record) else "",
                "Scored by": scoring_of(record["row"]) if _published(record) else "",
                "Separate argmax": _pair(dev["argmax"]),
                "Argmax F1, 95% interval": _interval(dev["argmax"]),
                "Span search": _pair(dev["search"]),
                "Search F1, 95% interval": _interval(dev["search"]),
                "Vectors": _vectors(record),
                "Parameters": f"{record['parameters']:,}",
                "Minutes": _minutes(record, runs),
                "On": _machine(record),
            }
        )
    return from_rows(rows)


def splits_table(runs: Records) -> Table:
    """By separate argmax, as in the first report's Table 1."""
    parts = ("train", "validation", "dev")
    rows = [["Experiment", "Train sample", "Validation", "Dev", "Steps", "Batch", "Vectors"]]
    for name, record in runs.items():
        scores = [_pair(record["scores"][part]["argmax"]) for part in parts]
        sizes = [f"{record['steps']:,}", str(record["config"]["batch_size"])]
        rows.append([name, *scores, *sizes, _vectors(record)])
    return rows


def ablation_table(records: Records) -> Table:
    """Each change beside the claim that it tests. Verdicts go by separate argmax on dev."""
    header = "Experiment|Change|The report|Dev F1 / EM|F1 difference|With span search"
    rows = [[*header.split("|"), "Spread of seeds", "Verdict", "Vectors"]]
    spread = seed_spread(records)
    for ablation in recorded_ablations(records):
        experiment = ablation.experiment
        gains = [ablation.gain("dev", rule) for rule in ("argmax", "search")]
        rows.append(
            [
                experiment.name,
                ablation.change,
                experiment.claim,
                _pair(ablation.record["scores"]["dev"]["argmax"]),
                *(f"{gain:+.1f}" for gain in gains),
                "" if spread is None else f"{spread:.1f}",
                verdict(experiment.predicts, gains[0], spread),
                _vectors(ablation.record),
            ]
        )
    return rows


def pieces_table(records: Records) -> Table:
    """Validation scores by span search, under the run that they were changed from."""

    def row(name: str, change: str = "", gain: str = "") -> list[str]:
        sizes = [f"{records[name][key]:,}" for key in ("steps", "parameters")]
        scores = _pair(records[name]["scores"]["validation"]["search"])
        return [name, change, scores, gain, *sizes, _vectors(records[name])]

    rows = [
        "Experiment|Change|Validation F1 / EM|F1 difference|Steps|Parameters|Vectors".split("|")
    ]
    trials = recorded_ablations(records, trials=True)
    for base, changed in itertools.groupby(trials, lambda x: str(x.experiment.against)):
        rows.append(row(base))
        rows += [
            row(x.experiment.name, x.change, f"{x.gain('validation', 'search'):+.1f}")
            for x in changed
        ]
    return rows


def _open_trials(records: Records) -> dict[str, Record]:
    """The trials that the table of pieces does not show."""
    bases = {x.get("against") for x in records.values() if x.get("trial")}
    return {
        name: record
        for name, record in records.items()
        if record.get("trial") and not record["against"] and name not in bases
    }


def _main_runs(records: Records) -> dict[str, Record]:
    """All but ablations and the trials that were not chosen, with each row's tries together."""
    chosen = {each["variant"] for each in fold(_open_trials(records)) if each.chosen}
    runs = {
        name: x
        for name, x in records.items()
        if "config" in x and (x["variant"] in chosen if x.get("trial") else not x.get("against"))
    }
    places = {row: place for place, row in enumerate(PUBLISHED)}
    return dict(sorted(runs.items(), key=lambda x: places.get(x[1].get("row", ""), len(places))))


def _scored_alike(record: Record) -> str:
    dev, row = record["scores"]["dev"], record["row"]
    if row in SHARIFZADEH:
        return _pair(dev["argmax"]["first_reference"])
    return _pair(dev["argmax" if row in KING else "search"])


def _vectors(record: Record) -> str:
    name = re.sub(r"(\.txt|\.gz)+$", "", record["vectors"])
    name = name.replace(".zip", f".{record['config']['glove_size']}d")
    stands_in = "vectors" in record.get("recipe", {}) and record.get("row") in PAPERS
    return f"{name}, a stand-in for the paper's" if stands_in else name


def _minutes(record: Record, runs: Records) -> str:
    return f"{whole_history(record, runs)[-1]['minutes']:.0f}"


def _machine(record: Record) -> str:
    maker_and_line = record["hardware"].replace("(R)", "").split()[:2]
    narrow = ", AVX2" if "(avx2)" in record["hardware"] else ""  # and nothing wider
    return f"{record['cores']} x {' '.join(maker_and_line)}{narrow}"


def _interval(scores: Mapping[str, Any]) -> str:
    return "{:.1f} to {:.1f}".format(*scores["f1_interval"])


def _published(record: Record) -> str:
    published = PUBLISHED.get(record.get("row", ""))
    return "{:g} / {:g}".format(*published) if published else ""


def _pair(scores: Mapping[str, Any] | None) -> str:
    return f"{scores['f1']:.1f} / {scores['exact_match']:.1f}" if scores else ""
