"""Keras layers, one idea a file. They know nothing of SQuAD or of presets."""
