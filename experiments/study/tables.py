"""The tables of any study, or of any run folders: a row for each variant, with its seeds folded."""

import statistics
from collections.abc import Sequence

from spanreader.experiments.reproduction.published import PUBLISHED, REPORTS, scoring_of
from spanreader.experiments.study.table_formats import Table, from_rows
from spanreader.experiments.study.variants import Variant, differing_settings
from spanreader.training.run_folder import kept_row

_VALIDATION, _DEV = "Validation F1 / EM", "Dev F1 / EM"


def runs_table(
    variants: Sequence[Variant], beside: Sequence[Variant] = (), rows: Sequence[str] = ()
) -> Table:
    """Every variant, with the settings in which they differ."""
    keys = differing_settings(variants)
    shown = [
        _scores(each, variants)
        | {"At step": _kept_step(each)}
        | _costs(each)
        | {key: "" if (x := each.settings.get(key)) is None else str(x) for key in keys}
        for each in [*variants, *beside]
    ]
    return from_rows(shown + _published(rows))


def chosen_table(
    variants: Sequence[Variant], beside: Sequence[Variant] = (), rows: Sequence[str] = ()
) -> Table:
    """For a paper: each sweep by its best on validation, under its entry's name."""
    shown = [
        _scores(each, variants)
        | {"Run": each.title}
        | _costs(each)
        | {"Chosen on validation": ", ".join(f"{k} {x}" for k, x in (each["swept"] or {}).items())}
        for each in [*variants, *beside]
        if each.chosen
    ]
    return from_rows(shown + _published(rows))


def _scores(variant: Variant, others: Sequence[Variant]) -> dict[str, str]:
    cells = {"Run": variant.name, _VALIDATION: _folded(variant, "validation")}
    cells |= dict.fromkeys([_DEV, "95% interval of F1", "F1 difference"], "")
    if variant.chosen and variant.scores("dev"):
        cells[_DEV] = _folded(variant, "dev")
        if len(variant.runs) == 1:
            (ends,) = variant.scores("dev", "f1_interval")
            cells["95% interval of F1"] = "{:.1f} to {:.1f}".format(*ends)
        for base in others:
            if variant["against"] and base["entry"] == variant["against"] and base.chosen:
                gain = variant.mean("dev") - base.mean("dev")
                cells["F1 difference"] = f"{gain:+.1f} against {base['entry']}"
    several = any(len(each.runs) > 1 for each in others) and variant.settings
    return cells | {"Seeds": str(len(variant.runs)) if several else ""}


def _kept_step(variant: Variant) -> str:
    return _mean([kept_row(x["history"])["step"] for x in variant.runs if "history" in x], ",.0f")


def _costs(variant: Variant) -> dict[str, str]:
    return {
        "Minutes": _mean([run["minutes"] for run in variant.runs], ".1f"),
        "Parameters": f"{variant['parameters']:,}",
    }


def _published(rows: Sequence[str]) -> list[dict[str, str]]:
    return [
        {
            "Run": f"{row} (published{f'; {scoring_of(row).lower()}' * (row in REPORTS)})",
            _DEV: "{:g} / {:g}".format(*scores),
        }
        for row in dict.fromkeys(rows)
        if (scores := PUBLISHED.get(row))
    ]


def _folded(variant: Variant, part: str) -> str:
    """The mean over seeds, and their standard deviation."""
    return " / ".join(
        _mean(values, ".1f") + (f" \u00b1 {statistics.stdev(values):.1f}" if values[1:] else "")
        for measure in ("f1", "exact_match")
        if (values := variant.scores(part, measure))
    )


def _mean(values: Sequence[float], style: str) -> str:
    return format(statistics.mean(values), style) if values else ""
