"""How the benchmarks write a figure that was measured several times."""

from statistics import median


def spread(values: list[float], decimals: int = 0) -> str:
    return "{} ({} to {})".format(*(f"{pick(values):.{decimals}f}" for pick in (median, min, max)))
