"""Attentions. Each takes `(passage, question, passage_mask, question_mask)` to `Attended`."""
