"""The official scores, their intervals, paired tests and the error report."""
