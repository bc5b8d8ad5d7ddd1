"""Reads each kind of document into blocks: headings, paragraphs, list items, code and rows.

A format is one module with `read(content: bytes) -> Document`. `text.py` and `tables.py` hold what
the formats share, and docs/document-formats.md has the steps for adding one.
"""
