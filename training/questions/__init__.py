"""Writes questions about passages, and has a teacher label them."""
