"""The results tables, from the records, and the comparison of users' run folders."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from spanreader.experiments.ablations import recorded_ablations, seed_spread, verdict
from spanreader.experiments.declared import declared_experiments, declared_runs
from spanreader.experiments.formats import Table
from spanreader.experiments.published import PUBLISHED, SHARIFZADEH, row_of
from spanreader.experiments.records import Record, Records
from spanreader.models.config import Config
from spanreader.storage import PathLike
from spanreader.training.run_folder import RunFolder, load_history


def record_tables(records: Records) -> dict[str, Table]:
    return {
        "dev": dev_table(records),
        "splits": splits_table(records),
        "headline": headline_table(records),
        "ablations": ablation_table(records),
        "pieces": pieces_table(records),
    }


def headline_table(records: Records) -> Table:
    """The recorded presets that have a published score, and our own."""
    rows = [["Run", "Published F1 / EM", "Ours", "Ours with span search", "Minutes", "On"]]
    for name in _in_order(records):
        if (record := records.get(name)) and (_published(name) or name.startswith("fast_reader")):
            scores = [_pair(record["scores"]["dev"][rule]) for rule in ("argmax", "search")]
            minutes = f"{record['minutes']:.0f}"
            rows.append([name, _published(name), *scores, minutes, _machine(record)])
    return rows


def dev_table(records: Records) -> Table:
    header = "Experiment|Published|Separate argmax|95% interval of F1|Span search|First reference"
    rows = [[*header.split("|"), "Parameters", "Minutes", "On"]]
    for name in _in_order(records):
        if name not in records:
            rows.append([name, _published(name), "not run", *[""] * 6])
            continue
        record = records[name]
        dev = record["scores"]["dev"]
        main = dev[record["main"]]
        rows.append(
            [
                name,
                _published(name),
                _pair(dev.get("argmax")),
                "{:.1f} to {:.1f}".format(*main["f1_interval"]),
                _pair(dev["search"]),
                _pair(main["first_reference"] if row_of(name) in SHARIFZADEH else None),
                f"{record['parameters']:,}",
                f"{record['minutes']:.0f}",
                _machine(record) if "hardware" in record else "",
            ]
        )
    return rows


def splits_table(records: Records) -> Table:
    """By separate argmax, as in the first report's Table 1."""
    parts = ("train", "validation", "dev")
    rows = [["Experiment", "Train sample", "Validation", "Dev", "Steps", "Batch", "Vectors"]]
    for name in _in_order(records):
        if "history" in (record := records.get(name, {})):
            scores = [_pair(record["scores"][part]["argmax"]) for part in parts]
            sizes = [f"{record['steps']:,}", str(record["config"]["batch_size"])]
            rows.append([name, *scores, *sizes, record["vectors"]])
    return rows


def ablation_table(records: Records) -> Table:
    """Each change beside the claim that it tests. Verdicts go by separate argmax on dev."""
    header = "Experiment|Change|The report|Dev F1 / EM|F1 difference|With span search"
    rows = [[*header.split("|"), "Spread of seeds", "Verdict"]]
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
            ]
        )
    return rows


def pieces_table(records: Records) -> Table:
    """Validation scores by span search, under the run that they were changed from."""

    def row(name: str, change: str = "", gain: str = "") -> list[str]:
        sizes = [f"{records[name][key]:,}" for key in ("steps", "parameters")]
        return [name, change, _pair(records[name]["scores"]["validation"]["search"]), gain, *sizes]

    rows = [["Experiment", "Change", "Validation F1 / EM", "F1 difference", "Steps", "Parameters"]]
    trials = recorded_ablations(records, trials=True)
    for base, changed in itertools.groupby(trials, lambda x: str(x.experiment.against)):
        rows.append(row(base))
        rows += [
            row(x.experiment.name, x.change, f"{x.gain('validation', 'search'):+.1f}")
            for x in changed
        ]
    return rows


def compare_runs(run_dirs: Sequence[PathLike]) -> Table:
    """Each run at its best validation F1, with the settings in which the runs differ."""
    histories = [load_history(run_dir) for run_dir in run_dirs]
    settings = [RunFolder(run_dir).read_settings() or {} for run_dir in run_dirs]
    described = [
        Config().replace(**each["config"]).to_dict()
        | each["budget"]
        | {flag: f and f"{f['name']} ({f['sha256'][:6]})" for flag, f in each["data"].items()}
        for each in settings
    ]
    differing = [key for key in described[0] if any(d[key] != described[0][key] for d in described)]
    rows = [["Run", "Validation F1 / EM", "At step", "Minutes", "Parameters", *differing]]
    for run_dir, history, each, values in zip(
        run_dirs, histories, settings, described, strict=True
    ):
        best = max(history, key=lambda row: row["validation_f1"])
        rows.append(
            [
                str(run_dir),
                f"{best['validation_f1']:.1f} / {best['validation_exact_match']:.1f}",
                f"{best['step']:,}",
                f"{history[-1]['minutes']:.1f}",
                f"{each['parameters']:,}",
                *(str(values[key]) for key in differing),
            ]
        )
    return rows


def _in_order(records: Records) -> list[str]:
    everything = [*PUBLISHED, *declared_experiments(), *records]
    elsewhere = {x.name for x in declared_runs() if x.against or x.trial}
    names = [name for name in dict.fromkeys(everything) if name not in elsewhere]
    return sorted(names, key=lambda name: names.index(row_of(name) if _published(name) else name))


def _machine(record: Record) -> str:
    maker_and_line = record["hardware"].replace("(R)", "").split()[:2]
    narrow = ", AVX2" if "(avx2)" in record["hardware"] else ""  # and nothing wider
    return f"{record['cores']} x {' '.join(maker_and_line)}{narrow}"


def _published(name: str) -> str:
    published = PUBLISHED.get(row_of(name))
    return "{:g} / {:g}".format(*published) if published else ""


def _pair(scores: Mapping[str, Any] | None) -> str:
    return f"{scores['f1']:.1f} / {scores['exact_match']:.1f}" if scores else ""
