"""Files -> examples -> tokens with offsets -> windows -> trimmed vectors -> batches."""
