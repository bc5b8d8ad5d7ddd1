"""Published figures, recorded runs, tables, plots and benchmarks."""
