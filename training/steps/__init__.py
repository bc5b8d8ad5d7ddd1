"""The training step of each Keras backend."""
