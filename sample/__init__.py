"""Model-written toy data, for smoke runs and tests."""
