"""Finds pages whose content is lost or cut short. PDFium shows those as blank, without a word."""

import io
import logging
import zlib
from base64 import a85decode
from typing import Any

import pypdf

_OTHER_FILTERS = ("/FlateDecode", "/LZWDecode", "/ASCIIHexDecode", "/RunLengthDecode", "/Crypt")
_CHUNK = 2**14  # Unpacked, this much gives 16 MiB at the most.

logging.getLogger("pypdf").addHandler(logging.NullHandler())  # It remarks on every small flaw.
logging.getLogger("pypdf").propagate = False


def damaged_pages(content: bytes) -> list[int]:
    try:
        pages = list(pypdf.PdfReader(io.BytesIO(content)).pages)
    except Exception:  # PDFium has opened it, so this says nothing about any page.
        return []
    return [number for number, page in enumerate(pages, start=1) if not _is_whole(page)]


def _is_whole(page: pypdf.PageObject) -> bool:
    try:
        contents: Any = page["/Contents"] if "/Contents" in page else []  # noqa: SIM401
        streams: Any = contents if isinstance(contents, list) else [contents]
        return all(_unpacks(stream.get_object()) for stream in streams)
    except pypdf.errors.DependencyError:  # It is encrypted in a way that only PDFium can read.
        return True
    except Exception:  # The stream is missing, or cannot be parsed.
        return False


def _unpacks(stream: Any) -> bool:
    filters = stream["/Filter"] if "/Filter" in stream else []  # noqa: SIM401
    packed = stream._data  # pypdf's own unpacking hides errors too.
    for name in filters if isinstance(filters, list) else [filters]:
        if name == "/ASCII85Decode":
            packed = a85decode(packed.strip(), adobe=True)
        elif name == "/FlateDecode" and packed:
            unpacker = zlib.decompressobj()
            for start in range(0, len(packed), _CHUNK):
                unpacker.decompress(packed[start : start + _CHUNK])
            return unpacker.eof
        else:
            return name in _OTHER_FILTERS
    # Unpacked content begins with operators, which are plain text.
    return all(byte < 128 and (byte >= 32 or chr(byte).isspace()) for byte in packed[:8])
