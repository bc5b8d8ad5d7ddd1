"""The project's own tables. Each is a choice of runs and of columns."""

import re
from collections.abc import Sequence

from spanreader.experiments import published
from spanreader.experiments.reproduction import selecting
from spanreader.experiments.study.records import WITH_WORDS, WITHOUT_WORDS, Record, Records, stages
from spanreader.experiments.study.table_formats import Table
from spanreader.experiments.study.tables import (
    DEV,
    Column,
    count,
    interval,
    name,
    published_pair,
    runs_table,
    score,
    table,
)
from spanreader.experiments.study.variants import Variant, fold
from spanreader.models.config import Config
from spanreader.models.settings import Role, settings_of

_TRAINED = "_trained"  # The entry of a trained reader in the package has this after its name.


def record_tables(records: Records) -> dict[str, Table]:
    """Those that have a row."""
    variants = fold(records)
    runs = selecting.main_runs(variants)

    def training(each: Variant) -> str:
        changes = selecting.changes_from_preset(each)
        network = {setting.name for setting in settings_of(Config) if setting.role is Role.NETWORK}
        epochs = sum(stage["history"][-1]["epoch"] for stage in stages(each.runs[0], records))
        whose = "Ours" if changes or each["row"] not in published.PUBLISHED else "The paper's"
        is_altered = each["row"] in published.REPORTS and changes & network
        return f"{whose}, {round(epochs, 1):g} epochs" + ", another network" * bool(is_altered)

    def time(each: Variant) -> str:
        return " + ".join(map(_minutes_and_machine, stages(each.runs[0], records)))

    headline: dict[str, Column] = {
        "Model": lambda each: published.TITLES[each["row"]],
        "Published": _published,
        "Measured": _scored_alike,
        "Training": training,
        "Vectors": _vectors,
        "Command": lambda each: f"spanreader reproduce {each['entry']} --results_dir=again",
    }
    dev: dict[str, Column] = {
        "Experiment": name,
        "Published": _published,
        "Ours, scored alike": lambda each: _published(each) and _scored_alike(each),
        "Scored by": lambda each: _published(each) and published.scoring_of(each["row"]),
        "Separate argmax": score("dev", "argmax"),
        "Argmax F1, 95% interval": interval("argmax"),
        "Span search": score("dev", "search"),
        "Search F1, 95% interval": interval("search"),
        "Vectors": _vectors,
        "Parameters": count("parameters"),
        "Training time": time,
    }
    papers: dict[str, Column] = {
        "Run": name,
        "Published": _published,
        "Measured": score("dev"),
        "95% interval of F1": interval(),
        "Training": training,
        "Vectors": _vectors,
        "With vectors for dev's words": score(WITH_WORDS),
        "Without vectors for dev's words": score(WITHOUT_WORDS),
        "Training time": time,
    }
    trained: dict[str, Column] = {
        "Reader": lambda each: each.name.removesuffix(_TRAINED),
        "Dev F1 / EM by span search": score("dev", "search"),
        "95% interval of F1": interval("search"),
        **{key: (dev | papers)[key] for key in ("Vectors", "Parameters", "Training time")},
    }
    splits: dict[str, Column] = {
        "Experiment": name,
        "Train sample": score("train", "argmax"),
        "Validation": score("validation", "argmax"),
        "Dev": score("dev", "argmax"),
        "Steps": count("steps"),
        "Batch": lambda each: str(each.settings["batch_size"]),
        "Vectors": _vectors,
    }
    tables = {
        "dev": table(runs, dev),
        "headline": table(selecting.best_of_rows(variants, list(published.TITLES)), headline),
        "papers": table([each for each in runs if each["row"] in published.PAPERS], papers),
        "trained": table([each for each in runs if each.name.endswith(_TRAINED)], trained),
        "ensembles": _ensembles(variants),
        "splits": table(runs, splits),
        "ablations": _ablations(variants),
        "pieces": _pieces(variants),
        "trials": runs_table([each for each in variants if each["trial"] and each["row"]]),
    }
    return {key: rows for key, rows in tables.items() if rows[1:]}


def _ensembles(variants: Sequence[Variant]) -> Table:
    """Ours stand above the papers' ensembles, each of which is of one network."""

    def best_member(ensemble: Variant) -> str:
        members = [each for each in variants if each.name in ensemble["members"]]
        best = max(members, key=lambda each: each.mean("dev", "search"), default=None)
        return score("dev", "search")(best) if best else ""

    columns: dict[str, Column] = {
        "Ensemble": name,
        DEV: score("dev"),
        "95% interval of F1": interval(),
        "Best member": best_member,
        "Members": lambda each: ", ".join(each["members"]),
    }
    theirs = [
        {"Ensemble": f"{row} (published)", DEV: published_pair(scores)}
        for row, scores in published.ENSEMBLES.items()
    ]
    ours = [each for each in variants if each["members"]]
    return table(ours, columns, theirs if ours else ())


def _ablations(variants: Sequence[Variant]) -> Table:
    """Each change stands beside the claim that it tests. Verdicts go by separate argmax on dev."""
    noise = selecting.noise(variants)
    columns: dict[str, Column] = {
        "Experiment": name,
        "Change": selecting.change,
        "The report": lambda each: each["claim"] or "",
        DEV: score("dev", "argmax"),
        "F1 difference": _gain("dev", "argmax"),
        "With span search": _gain("dev", "search"),
        "Verdict": lambda each: selecting.verdict(
            each["predicts"], selecting.gain(each, "dev", "argmax"), noise
        ),
        "Vectors": _vectors,
    }
    return table(selecting.ablations(variants), columns)


def _pieces(variants: Sequence[Variant]) -> Table:
    """Validation scores of short trials, under the run that they were changed from."""
    changed = selecting.ablations(variants, trials=True)
    columns: dict[str, Column] = {
        "Experiment": name,
        "Change": selecting.change,
        "Validation F1 / EM": score("validation", "search"),
        "F1 difference": _gain("validation", "search"),
        "Steps": count("steps"),
        "Parameters": count("parameters"),
        "Vectors": _vectors,
    }
    bases = [each for each in variants if any(each is other.base for other in changed)]
    return table([*bases, *changed], columns)


def _gain(part: str, rule: str) -> Column:
    return lambda each: f"{selecting.gain(each, part, rule):+z.1f}" if each.base else ""


def _published(variant: Variant) -> str:
    return published_pair(published.PUBLISHED.get(variant["row"]))


def _scored_alike(variant: Variant) -> str:
    """The score by the rule that the row's source used."""
    if variant["row"] in published.SHARIFZADEH:
        (first, *_) = variant.scores("dev", "first_reference", "argmax")
        return published_pair((first["f1"], first["exact_match"]))
    return score("dev", "argmax" if variant["row"] in published.KING else "search")(variant)


def _vectors(variant: Variant) -> str:
    file = re.sub(r"(\.txt|\.gz|\.npz)+$", "", variant["vectors"])
    return file.replace(".zip", f".{variant.settings['glove_size']}d")


def _minutes_and_machine(record: Record) -> str:
    maker_and_line = " ".join(record["hardware"].replace("(R)", "").split()[:2])
    only_avx2 = " with AVX2" if "(avx2)" in record["hardware"] else ""
    machine = record.get("gpu") or f"{record['cores']} x {maker_and_line}{only_avx2}"
    return f"{record['minutes']:.0f} min on {machine}"
