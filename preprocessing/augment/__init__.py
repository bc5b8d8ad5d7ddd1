"""Makes more of the training data: crops, negatives, decoys and varied text."""
