"""Reads a Word file as Word shows it with every tracked change accepted."""

from spanreader.documents.formats.text import passages_of
from spanreader.documents.formats.word.body import BodyReader
from spanreader.documents.formats.word.package import Package
from spanreader.documents.passages import Block, Document, Kind


def read(content: bytes) -> Document:
    package = Package(content)
    reader = BodyReader(package)
    blocks = list(reader.blocks(package.document))
    for kind in ("header", "footer"):
        # The first, even and odd pages of each section may all repeat one text.
        texts = {x.text: None for part in package.parts(kind) for x in reader.blocks(part)}
        if any(texts):
            blocks += [Block(f"Page {kind}", Kind.HEADING, level=0), *map(Block, texts)]
    problem = None
    if package.document.find(".//altChunk") is not None:
        problem = "It embeds another document, which is not read. Open it in Word and save it."
    return Document(passages_of(blocks), problem)
