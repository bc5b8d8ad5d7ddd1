"""Opens the XML parts of a .docx archive, and looks up the styles in them."""

import io
import posixpath
import zipfile
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from defusedxml.ElementTree import fromstring

from spanreader.documents.formats.text import TEXT_BYTES, check_size
from spanreader.errors import UserError

_OFFICE_CONTAINER = b"\xd0\xcf\x11\xe0"


class Package:
    """Tags and attributes lose their namespaces, which differ between Word's two dialects."""

    def __init__(self, content: bytes) -> None:
        if content.startswith(_OFFICE_CONTAINER):
            raise UserError("It is encrypted, or an old .doc file. Save it again as plain .docx.")
        self._archive = zipfile.ZipFile(io.BytesIO(content))
        self._unpacked_bytes = 0
        self._main = self._targets("", "officeDocument")[0]
        self.document = self._parse(self._main)
        self._styles = {x.get("styleId"): x for part in self.parts("styles") for x in part}

    def parts(self, kind: str) -> list[Element]:
        """The document's parts of one kind, such as "header" or "numbering"."""
        return [self._parse(name) for name in self._targets(self._main, kind)]

    def styles(self, style_id: str | None) -> Iterator[Element]:
        """A style, and then those that it is based on."""
        seen: set[str | None] = {None}
        while style_id not in seen and (style := self._styles.get(style_id)) is not None:
            yield style
            seen.add(style_id)
            style_id = value(style, "basedOn")

    def _targets(self, source: str, kind: str) -> list[str]:
        folder, name = posixpath.split(source)
        if (
            listing := posixpath.join(folder, "_rels", f"{name}.rels")
        ) not in self._archive.NameToInfo:
            return []
        return [
            posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip("/")
            for link in self._parse(listing)
            if link.get("Type", "").endswith(f"/{kind}") and link.get("TargetMode") != "External"
        ]

    def _parse(self, name: str) -> Element:
        self._unpacked_bytes += self._archive.getinfo(name).file_size
        check_size(self._unpacked_bytes, TEXT_BYTES, "Unpacked, its text")
        root: Element = fromstring(self._archive.read(name))
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
            element.attrib = {key.rpartition("}")[2]: x for key, x in element.attrib.items()}
        return root


def value(element: Element | None, path: str) -> str | None:
    """A property's value, which is "1" for a switch that stands without one."""
    found = None if element is None else element.find(path)
    return None if found is None else found.get("val", "1")


def first_value(elements: list[Element], path: str) -> str | None:
    """The value of the first element that sets the property."""
    return next((x for each in elements if (x := value(each, path)) is not None), None)


def is_on(setting: str | None) -> bool:
    return setting not in (None, "0", "false", "off")
