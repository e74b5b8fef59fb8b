"""Which container a file is. Its first bytes decide, or its name where a desktop would go by that."""

import re
from enum import Enum

from spamguard.images import is_image
from spamguard.message.files import COMPOUND_FILE, UNKNOWN, ZIP_SIGNATURE, extensions_of, real_type
from spamguard.message.part import Part

MIN_DISK_BYTES = 2**15  # An optical disk's signature comes after so many bytes of anything.


class Kind(Enum):
    """By its reader, in the order of opening: documents must leave time for what may hold programs."""

    MESSAGE = "texts:message"
    PAGE = "texts:web_page"
    CALENDAR = "texts:calendar"
    SIGNED_DATA = "signed:contents"
    WINMAIL = "outlook:winmail"
    RAR = "archives:rar"
    SEVEN_ZIP = "archives:seven_zip"
    TAR = "archives:tar"
    DISK = "disks:contents"
    OLD_OFFICE = "old_office:contents"
    OFFICE = "office:contents"
    RTF = "outlook:rich_text"
    PDF = "pdf:contents"
    IMAGE = "codes:in_image"
    ENCRYPTED = ""


_PKCS7 = rb"\x30.{1,5}\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07"  # RFC 5652 section 3.
_PKCS7_DATA = rb"\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x01\xa0"  # A detached signature has none.
_TAGS = (
    rb"(?i:!doctype|html|head|body|meta|script|style|title|svg|div|table|center|font|form|iframe|img|h1|p|a)"
)
_TEXT_START = rb"(?:\xef\xbb\xbf)?\s*+"
_SIGNATURES = {
    kind: re.compile(signature, re.DOTALL)
    for kind, signature in {
        Kind.SIGNED_DATA: _PKCS7 + rb"\x02.{1,300}?(?<!\x30\x0b)" + _PKCS7_DATA,
        Kind.ENCRYPTED: _PKCS7 + rb"\x03",
        Kind.WINMAIL: rb"\x78\x9f\x3e\x22",
        Kind.RAR: rb"Rar!\x1a\x07",
        Kind.SEVEN_ZIP: rb"7z\xbc\xaf\x27\x1c",
        Kind.TAR: rb"\x1f\x8b\x08|BZh[1-9]1AY|\xfd7zXZ\0|.{257}ustar",
        Kind.OLD_OFFICE: re.escape(COMPOUND_FILE),
        Kind.RTF: rb"\{\\rt",
        Kind.PDF: rb".{0,1024}?%PDF-\d",
        Kind.CALENDAR: _TEXT_START + rb"(?i:BEGIN:VCALENDAR)",
        Kind.PAGE: _TEXT_START + rb"(?><[?!](?!(?i:doctype (?:html|svg)))[^>]*+>\s*+)*+<%b[\s/>]" % _TAGS,
        Kind.MESSAGE: rb"(?=(?:[!-9;-~]++:[^\n]*+\n(?>[ \t][^\n]*+\n)*+)*?(?i:from|received):)[\w-]++:",
    }.items()
}
_BY_EXTENSION = {
    **dict.fromkeys("htm html shtm shtml xht xhtml svg".split(), Kind.PAGE),
    **dict.fromkeys("eml mht mhtml".split(), Kind.MESSAGE),
}
# These open also if other bytes come first.
_AFTER_ANYTHING = {"rar": Kind.RAR, "tar": Kind.TAR, "ics": Kind.CALENDAR}
_AFTER_ANYTHING |= dict.fromkeys("iso img udf vhd vhdx".split(), Kind.DISK)
_DOCUMENT_FOLDER = re.compile(rb"\[Content_Types\]\.xml|_rels/|docProps/|word/|xl/|ppt/|mimetype|customXml/")
_DOCUMENT_EXTENSION = re.compile(r"(?:doc|dot|xls|xlt|xla|ppt|pot|pps|ppa)[xmb]?|od[tsp]")


def kind_of(part: Part, head: bytes, names: list[str]) -> Kind | None:
    extensions = sorted(extensions_of(names))
    kind = _by_name(extensions, _BY_EXTENSION) or _by_content(head, extensions)
    if kind is Kind.PAGE and part.content_type == "text/html":
        return None  # It is read as one anyway.
    if kind or (kind := _by_name(extensions, _AFTER_ANYTHING)):
        return kind
    if part.content_type == "text/calendar":
        return Kind.CALENDAR
    could_be_disk = part.size > MIN_DISK_BYTES and b"\0" in head and real_type(head) == UNKNOWN
    return Kind.DISK if could_be_disk else None


def _by_name(extensions: list[str], kinds: dict[str, Kind]) -> Kind | None:
    return next(filter(None, map(kinds.get, extensions)), None)


def _by_content(head: bytes, extensions: list[str]) -> Kind | None:
    """A file can begin like one kind and open as another."""
    if _by_name(extensions, _AFTER_ANYTHING) is Kind.DISK:
        return Kind.DISK
    if "pdf" in extensions and _SIGNATURES[Kind.PDF].match(head):
        return Kind.PDF
    if is_image(head):
        return Kind.IMAGE
    if head.startswith(ZIP_SIGNATURE):
        is_named_so = any(map(_DOCUMENT_EXTENSION.fullmatch, extensions))
        is_document = is_named_so or ("zip" not in extensions and _DOCUMENT_FOLDER.search(head))
        return Kind.OFFICE if is_document else None
    return next((kind for kind, signature in _SIGNATURES.items() if signature.match(head)), None)
