"""The benchmark's measurements as a table."""

from statistics import median
from typing import Any

from spanreader.experiments.benchmark.contenders import NARROW
from spanreader.experiments.study.table_formats import markdown

OURS, STOCK = "ours", "stock Keras"


def report(results: dict[str, Any]) -> str:
    peaks = [_peak(each["peak_flops"], OURS) for each in results["presets"].values()]
    header = ["Preset", "Path", "Trains", "x stock", "Of peak", "Answers", "x stock", "Peak GiB"]
    rows = [header]
    for name, measured in results["presets"].items():
        stock = measured["contenders"][STOCK]
        for path, each in measured["contenders"].items():
            count = "native_flop_per_example" if path.startswith(OURS) else "flop_per_example"
            flops = median(each["train"]) * measured[count]
            rows.append(
                [
                    name if path == OURS else "",
                    path,
                    spread(each["train"]),
                    _ratio(each["train"], stock["train"]),
                    f"{flops / _peak(measured['peak_flops'], path):.0%}",
                    spread(each["answer"]) if "answer" in each else "",
                    _ratio(each["answer"], stock["answer"]) if "answer" in each else "",
                    f"{each['peak_bytes'] / 2**30:.1f}",
                ]
            )
    return (
        f"{results['machine']}. Vectors: {results['vectors']}.\n"
        f"Matrix-product peak in float32: {spread([rate / 1e9 for rate in peaks])} GFLOP/s.\n"
        f"Examples a second: the median of {results['rounds']} rounds (lowest to highest).\n\n"
        + markdown(rows)
    )


def _peak(products: dict[str, list[float]], path: str) -> float:
    """The best round of the fastest product that a path's precision allows."""
    return max(max(rates) for name, rates in products.items() if name != NARROW or NARROW in path)


def spread(values: list[float], decimals: int = 0) -> str:
    return "{} ({} to {})".format(*(f"{pick(values):.{decimals}f}" for pick in (median, min, max)))


def _ratio(rates: list[float], baseline: list[float]) -> str:
    return f"{median(rates) / median(baseline):.1f}"
