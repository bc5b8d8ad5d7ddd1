"""Tables of results. A row is a variant with its seeds folded, and a column is a function of it."""

import logging
import statistics
from collections.abc import Callable, Mapping, Sequence

from spanreader.evaluation.bootstrap import intervals_of, paired_test_of
from spanreader.evaluation.comparison import ENOUGH_PASSAGES
from spanreader.experiments.published import PUBLISHED, REPORTS, scoring_of
from spanreader.experiments.study.table_formats import Table, from_rows
from spanreader.experiments.study.variants import Variant, differing_settings
from spanreader.training.run_folder import kept_row

log = logging.getLogger(__name__)

Column = Callable[[Variant], str]
DEV = "Dev F1 / EM"


def table(
    variants: Sequence[Variant],
    columns: Mapping[str, Column],
    last_rows: Sequence[Mapping[str, str]] = (),
) -> Table:
    rows = [{name: column(each) for name, column in columns.items()} for each in variants]
    return from_rows([*rows, *last_rows])


def name(variant: Variant) -> str:
    return variant.name


def score(part: str, rule: str | None = None) -> Column:
    """F1 / EM, each as the mean over seeds and their standard deviation."""

    def column(variant: Variant) -> str:
        return " / ".join(
            _mean(values, ".1f") + (f" \u00b1 {statistics.stdev(values):.1f}" if values[1:] else "")
            for measure in ("f1", "exact_match")
            if (values := variant.scores(part, measure, rule))
        )

    return column


def interval(rule: str | None = None) -> Column:
    """The 95% interval of dev F1 over passages. Seeds count by their mean on each passage."""

    def column(variant: Variant) -> str:
        ends = variant.scores("dev", "f1_interval", rule)
        if ends[1:]:
            known = rule is None and variant.passage_totals is not None
            ends = [intervals_of(variant.passage_totals)["f1_interval"]] if known else []
        return "{:.1f} to {:.1f}".format(*ends[0]) if ends else ""

    return column


def count(key: str) -> Column:
    return lambda variant: _mean([run[key] for run in variant.runs if key in run], ",.0f")


def published_pair(scores: tuple[float, float] | None) -> str:
    return "{:.1f} / {:.1f}".format(*scores) if scores else ""


def runs_table(
    variants: Sequence[Variant], beside: Sequence[Variant] = (), rows: Sequence[str] = ()
) -> Table:
    """Every variant, with the settings in which they differ. `rows` are published rows to add."""

    def setting(key: str) -> Column:
        return lambda each: "" if (value := each.settings.get(key)) is None else str(value)

    def kept_step(each: Variant) -> str:
        return _mean([kept_row(x["history"])["step"] for x in each.runs if "history" in x], ",.0f")

    columns = _usual_columns(variants) | {"At step": kept_step}
    columns |= {key: setting(key) for key in differing_settings(variants)}
    return table([*variants, *beside], columns, _published(rows))


def chosen_table(
    variants: Sequence[Variant], beside: Sequence[Variant] = (), rows: Sequence[str] = ()
) -> Table:
    """For a paper: each sweep by its best on validation, under its entry's name."""

    def choice(each: Variant) -> str:
        return ", ".join(f"{key} {value}" for key, value in (each["swept"] or {}).items())

    columns = _usual_columns(variants) | {"Run": lambda x: x.title, "Chosen on validation": choice}
    return table([each for each in [*variants, *beside] if each.chosen], columns, _published(rows))


def warn_of_few_passages(variants: Sequence[Variant]) -> None:
    sizes = [len(x.passage_totals) for x in variants if x.passage_totals is not None]
    if sizes and min(sizes) < ENOUGH_PASSAGES:
        log.warning(
            "Dev has only %d passages. With fewer than %d, the intervals are too narrow, and no "
            "p-value is given.",
            min(sizes),
            ENOUGH_PASSAGES,
        )


def _usual_columns(variants: Sequence[Variant]) -> dict[str, Column]:
    differences = _differences(variants)
    has_seeds = any(each.runs[1:] for each in variants)

    def if_chosen(column: Column) -> Column:
        return lambda each: column(each) if each.chosen else ""

    def difference(key: str) -> Column:
        return lambda each: differences.get(each.name, {}).get(key, "")

    def minutes(each: Variant) -> str:
        """Those of a record that only stands beside the study are from another machine."""
        own = any(each is variant for variant in variants)
        return _mean([run["minutes"] for run in each.runs if own and "minutes" in run], ".1f")

    return {
        "Run": name,
        "Validation F1 / EM": score("validation"),
        DEV: if_chosen(score("dev")),
        "95% interval of F1": if_chosen(interval()),
        **{key: difference(key) for key in ("F1 difference", "Its 95% interval", "p")},
        "Seeds": lambda each: str(len(each.runs)) if has_seeds and each.settings else "",
        "Minutes": minutes,
        "Parameters": count("parameters"),
    }


def _differences(variants: Sequence[Variant]) -> dict[str, dict[str, str]]:
    """Each variant against the one that it names or, if none names any, against the first."""
    scored = [each for each in variants if each.chosen and each.scores("dev")]
    is_named = any(each["against"] for each in variants)
    cells = {}
    for each in scored:
        base = each.base if is_named else scored[0]
        if base is None or base is each or not base.chosen or not base.shares_dev_with(each):
            continue
        gain = each.mean("dev") - base.mean("dev")
        cells[each.name] = row = {"F1 difference": f"{gain:+z.1f} against {base.title}"}
        if each.passage_totals is not None and base.passage_totals is not None:
            test = paired_test_of(each.passage_totals, base.passage_totals)
            row["Its 95% interval"] = "{:+z.1f} to {:+z.1f}".format(*test["f1_interval"])
            if len(each.passage_totals) >= ENOUGH_PASSAGES:
                row["p"] = f"{test['p_value']:.3f}"
    return cells


def _published(rows: Sequence[str]) -> list[dict[str, str]]:
    return [
        {
            "Run": f"{row} (published{f'; {scoring_of(row).lower()}' * (row in REPORTS)})",
            DEV: published_pair(PUBLISHED[row]),
        }
        for row in dict.fromkeys(rows)
        if PUBLISHED.get(row)
    ]


def _mean(values: Sequence[float], style: str) -> str:
    return format(statistics.mean(values), style) if values else ""
