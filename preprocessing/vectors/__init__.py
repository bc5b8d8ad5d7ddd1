"""Reads, trims and builds word vectors."""
