"""Decoders: from a vector for each passage word to start and end logits. See `base.py`."""
