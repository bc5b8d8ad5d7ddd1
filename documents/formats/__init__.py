"""Reads each kind of document into paragraphs, headings and table rows."""
