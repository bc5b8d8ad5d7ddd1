"""Finds the passages that may answer a question, and ranks their answers."""
