"""Answers from a folder: files -> passages -> index -> the best few -> `Reader`."""
