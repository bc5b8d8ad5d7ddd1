"""Knows the formats that are not text by their first bytes, to name them in a refusal."""

import re
from pathlib import Path

from spanreader.errors import UserError

HEAD_BYTES = 8192
PARQUET, EXCEL = "a Parquet file", "an Excel workbook"

_ZIP = rb"PK\x03\x04"
_SIGNATURES = {
    PARQUET: rb"PAR1\x15",
    EXCEL: _ZIP + rb".*xl/(?:work|_rels|theme|styles|shared)",
    "a Word document": _ZIP + rb".*word/(?:document|_rels)",
    "an OpenDocument file": _ZIP + rb".*vnd\.oasis\.opendocument",
    "a NumPy file": rb"\x93NUMPY|" + _ZIP + rb".*\x93NUMPY",
    "an old or encrypted Office file (.xls, .doc)": rb"\xd0\xcf\x11\xe0",
    "a PDF document": rb"%PDF-\d",
    "an Arrow file": rb"ARROW1\0|\xff\xff\xff\xff",
    "an SQLite database": rb"SQLite format 3\0",
    "an HDF5 file": rb"\x89HDF",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "a safetensors file": rb'.{4}\0{4}\{"',
    "an image": rb"\x89PNG|\xff\xd8\xff",
    "fastText's binary format": rb"\xba\x16\x4f\x2f",
    # A header and a word, and then bytes that no text has.
    "word2vec's binary format": rb"\d+ \d+\n\S+(?= ).*(?:[\0-\x08\x0e-\x1f]|[ -~][\x80-\xbf])",
    "a gzip archive": rb"\x1f\x8b",
    "a zip archive": _ZIP,
    "a tar archive": rb".{257}ustar(?:\0|  \0)",
    "a bzip2 archive": rb"BZh\d1AY&SY",
    "an xz archive": rb"\xfd7zXZ",
    "a Zstandard archive": rb"\x28\xb5\x2f\xfd",
    "a 7-Zip archive": rb"7z\xbc\xaf",
}


def binary_format(content: bytes) -> str | None:
    head = content[:HEAD_BYTES]
    return next((name for name, x in _SIGNATURES.items() if re.match(x, head, re.DOTALL)), None)


def require_text(content: bytes, path: Path, remedy: str) -> None:
    if name := binary_format(content):
        if name.endswith("archive"):
            remedy = "Unpack it"
        raise UserError(f"{path} is {name}, which is not read here. {remedy}.")
