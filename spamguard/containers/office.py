"""Word, Excel and PowerPoint files (ECMA-376), and OpenDocument files. Each is a zip of XML."""

import io
import re
import zipfile
import zlib
from xml.parsers import expat

from spamguard.containers import MAX_FILES, MAX_LINKS, MAX_TEXT_CHARACTERS, enclosed, without_gaps
from spamguard.message.part import Contents
from spamguard.message.record import Unread

# Unpacked. A megabyte holds the text of some fifty pages.
MAX_XML_BYTES, MAX_MEMBER_BYTES = 2**21, 2**20
MAX_MEMBERS = 1000

_MACROS = re.compile(r"vbaproject\.bin\Z|\Axl/macrosheets/|\Abasic/.*/")
_MACRO_TYPE = re.compile(r"vbaProject|macrosheet", re.IGNORECASE)  # The members can have any name.
# A member can have any name, so it is known by how it begins.
_XML = re.compile(rb"(?:\xef\xbb\xbf)?\s*<|\xff\xfe<|\xfe\xff\0<")
_NEVER_SHOWN = re.compile(
    rb"(?:<\?xml[^>]*>)?\s*<(?:\w+:)?(?:styles|styleSheet|theme|sldLayout|sldMaster|notes|notesMaster"
    rb"|handoutMaster|glossaryDocument|calcChain|document-styles|document-settings|document-meta|xml|svg)[\s>]"
)
_HEAD_BYTES = 200
_EMBEDDED = re.compile(r"\.(?:x?html?|mht|rtf|pdf|exe)\Z")
_TEXT, _FORMULAS = ("t", "text:p", "text:h"), ("instrText", "f")
_BREAKS = {"p": "\n", "h": "\n", "si": "\n", "is": "\n", "br": "\n", "line-break": "\n", "tab": " ", "s": " "}
_FORMULA_LINK = re.compile(r'HYPERLINK[\s(]+"([^"]+)', re.IGNORECASE)


def contents(file: bytes, name: str) -> Contents:
    package, found, left = zipfile.ZipFile(io.BytesIO(file)), Contents(), MAX_XML_BYTES
    for member in sorted(package.infolist(), key=_turn)[:MAX_MEMBERS]:
        path = member.filename.lower()
        found.has_macros |= bool(_MACROS.search(path))
        try:
            head, is_embedded = package.open(member).read(_HEAD_BYTES), _EMBEDDED.search(path)
            is_xml = not is_embedded and _XML.match(head) and not _NEVER_SHOWN.match(head)
            if not (is_xml or (is_embedded and len(found.parts) < MAX_FILES)):
                continue
            if member.file_size > (most := min(left, MAX_MEMBER_BYTES)):
                found.unread = Unread.LONG_FILE
            data = package.open(member).read(most) if most else b""
            left -= len(data)
            if is_xml:
                _XmlReader(found).read(data)
            else:
                found.parts.append(enclosed(data, name=member.filename))
        except (expat.ExpatError, zipfile.BadZipFile, zlib.error, RuntimeError):
            found.unread = Unread.DAMAGED
    if len(found.text) > MAX_TEXT_CHARACTERS or len(package.infolist()) > MAX_MEMBERS:
        found.unread = Unread.LONG_FILE
    found.text, found.links = found.text[:MAX_TEXT_CHARACTERS], list(dict.fromkeys(found.links))[:MAX_LINKS]
    return found


def _turn(member: zipfile.ZipInfo) -> tuple[bool, bool, int, str]:
    """Links first and sheets of figures last, and slide 2 before slide 10."""
    path = member.filename
    return not path.endswith((".rels", "].xml")), "worksheets/" in path, len(path), path


class _XmlReader:
    """Adds one member's text and links to the contents. Expat fetches nothing, and bounds entities."""

    def __init__(self, found: Contents) -> None:
        self._found = found
        self._text: list[str] = []
        self._formulas: list[str] = []
        self._into: list[list[str] | None] = [None]  # For each open element, where its characters go.
        self._is_hidden = False

    def read(self, xml: bytes) -> None:
        parser = expat.ParserCreate()
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler, parser.buffer_text = self._characters, True
        try:
            parser.Parse(xml, False)  # It may have been cut short.
        finally:
            self._found.text += without_gaps("".join(self._text))
            self._found.links += _FORMULA_LINK.findall("".join(self._formulas))

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        local, into = name.rpartition(":")[2], self._into[-1]
        if local in _TEXT or name in _TEXT:
            into = None if self._is_hidden else self._text
        elif local in _FORMULAS:
            into = self._formulas
        elif local == "r":
            self._is_hidden = False
        elif local == "vanish":
            self._is_hidden = attributes.get("w:val") not in ("0", "false", "off")
        elif local == "Relationship" and attributes.get("TargetMode") == "External":
            self._found.links.append(attributes.get("Target", ""))
        elif local in ("Default", "Override"):
            self._found.has_macros |= bool(_MACRO_TYPE.search(attributes.get("ContentType", "")))
        elif local == "a" and "xlink:href" in attributes:
            self._found.links.append(attributes["xlink:href"])
        elif local == "fldSimple":
            self._formulas += attributes.values()
        self._into.append(into)

    def _end(self, name: str) -> None:
        self._into.pop()
        if gap := _BREAKS.get(name.rpartition(":")[2]):
            self._text.append(gap)

    def _characters(self, text: str) -> None:
        if (into := self._into[-1]) is not None:
            into.append(text)
