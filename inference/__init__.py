"""Span search, the saved reader, `Reader` and scoring."""
