"""Model-written and model-labelled questions on real manuals: one set to fit, and one to report."""
