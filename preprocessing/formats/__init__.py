"""Reads SQuAD, MRQA, tables and annotation tools' exports into rows."""
