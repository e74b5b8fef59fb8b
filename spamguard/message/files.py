"""The files that could be saved from a message: what each is called, what it is, and what it holds."""

import contextlib
import io
import struct
from collections.abc import Iterator
from itertools import islice

from spamguard.message import charsets, headers, mime
from spamguard.message.part import Contents, Part
from spamguard.message.record import File

MAX_NAMES = mime.MAX_PARTS  # Of all files together: each may need its charset guessed.
MAX_NAMES_IN_A_FIELD = 4  # Honest mail has a plain one and an encoded one at most.
MAX_MEMBERS = 10_000  # Of all archives in a message. A megabyte of real files has a tenth of that.
MAX_NAME_CHARACTERS = 255  # A file system's longest. Past it the middle is left out.

PACKAGE = "application/x-zip-package"  # A format that is a zip underneath, and has no better name.
_ZIP = "application/zip"

SNIFFED_BYTES = 2048  # Signatures lie well within this.
UNKNOWN = "application/octet-stream"

_WINDOWS_PROGRAM = "application/vnd.microsoft.portable-executable"
_DOS_PROGRAM = "application/x-dosexec"
# Programs decide verdicts by default, so their signatures do not depend on a library's choices.
_OTHER_PROGRAMS = {
    b"\x7fELF": "application/x-executable",
    b"\xce\xfa\xed\xfe": "application/x-mach-binary",
    b"\xcf\xfa\xed\xfe": "application/x-mach-binary",
    b"L\0\0\0\x01\x14\x02\0": "application/x-ms-shortcut",
}
COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"

PROGRAM_SIGNATURES = (b"MZ", *_OTHER_PROGRAMS)
PROGRAM_TYPES = frozenset((_WINDOWS_PROGRAM, _DOS_PROGRAM, *_OTHER_PROGRAMS.values()))
OPTICAL_DISK, HARD_DISK = DISK_IMAGE_TYPES = "application/x-iso9660-image", "application/x-raw-disk-image"

ZIP_SIGNATURE, _DIRECTORY_SIGNATURE = b"PK\x03\x04", b"PK\x01\x02"

_LOCAL_HEADER = struct.Struct("<18xI4xHH")  # The lengths of the data, the name and the extra field.
_SIZE_IS_ELSEWHERE = 0xFFFFFFFF  # Zip64.
_NAME_IS_UTF8 = 0x800
_FEW_MEMBERS = 10  # The standard library reads a directory whole, so a long one is passed over.

# Formats that are zips only underneath are known by a member: Office, OpenDocument and EPUB, Java, iWork.
_PACKAGE_MEMBERS = frozenset(
    "[Content_Types].xml _rels/.rels mimetype META-INF/MANIFEST.MF Index/Document.iwa".split()
)
# Or, having none that is sure to be there, by their extension.
_PACKAGE_EXTENSIONS = tuple(".3mf .apk .egg .ipa .jar .kmz .pkpass .sketch .war .whl .xmind .xpi".split())


def files_in(root: Part) -> tuple[list[File], bool]:
    """And whether a limit left any out."""
    lister = _Lister()
    files = list(dict.fromkeys(lister.files_in(root)))
    return files, lister.met_limit or lister.decoder.met_limit


class _Lister:
    def __init__(self) -> None:
        self.names_seen = 0
        self.members_left = MAX_MEMBERS
        self.decoder = mime.Decoder()
        self.met_limit = False

    def files_in(self, part: Part) -> Iterator[File]:
        if self.names_seen >= MAX_NAMES:
            self.met_limit = True
            return
        if not part.content_type.startswith("multipart/"):
            names = names_of(part)
            if names or not (part.children or part.is_text):
                self.names_seen += len(names) or 1
                yield from self._described(part, names or [""])
        for child in part.contents.parts if part.contents else part.children:
            yield from self.files_in(child)

    def _described(self, part: Part, names: list[str]) -> Iterator[File]:
        """Once for each name, since mail programs differ in which they take."""
        if part.children:
            yield from [File(name, "message/rfc822") for name in names]
            return
        decoder, contents = self.decoder, part.contents or Contents()
        head = decoder.head(part, SNIFFED_BYTES)
        kind = contents.real_type or real_type(head)
        members = contents.members
        # Anything may come before a zip's first header, and it still opens.
        if is_zip := head.startswith(ZIP_SIGNATURE) or "zip" in extensions_of(names):
            members = members + self._zip_names(decoder.content(part))
        self.met_limit |= len(members) > self.members_left
        listed = tuple(map(_shortened, members[: self.members_left]))
        self.members_left -= len(listed)
        for name in names:
            if is_zip and not contents.members and _is_package(name.rstrip(". "), members):
                yield File(name, PACKAGE if kind == _ZIP else kind, (), contents.has_macros)
            else:
                yield File(name, _ZIP if is_zip and members else kind, listed, contents.has_macros)

    def _zip_names(self, archive: bytes) -> list[str]:
        """One more than there is room for, if it has so many. An entry counts also if its name repeats."""
        most = self.members_left + 1
        names = zip_names(archive, most)
        entries = max(archive.count(ZIP_SIGNATURE), archive.count(_DIRECTORY_SIGNATURE))
        self.met_limit |= entries >= most
        self.members_left = max(self.members_left - max(entries - len(names), 0), min(len(names), most - 1))
        return names


def names_of(part: Part) -> list[str]:
    fields = [part.fields.get(field, "") for field in ("content-disposition", "content-type")]
    written = [name for field in fields for name in headers.file_names(field)[:MAX_NAMES_IN_A_FIELD]]
    return [_shortened(headers.readable(name, part.charset)) for name in dict.fromkeys(written)]


def extensions_of(names: list[str]) -> set[str]:
    return {name.rstrip(". ").rpartition(".")[2].lower() for name in names if "." in name}


def _shortened(name: str) -> str:
    if len(name) <= MAX_NAME_CHARACTERS:
        return name
    name, half = name.rstrip(". "), MAX_NAME_CHARACTERS // 2
    return f"{name[:half]}…{name[half:][-half:]}" if len(name) > MAX_NAME_CHARACTERS else name


def real_type(head: bytes) -> str:
    """A media type, by the first bytes. Text of any kind has no signature, and is unknown."""
    if head.startswith(b"MZ"):  # So may a line of text.
        return UNKNOWN if b"\0\0" not in head else _WINDOWS_PROGRAM if b"PE\0\0" in head else _DOS_PROGRAM
    for signature, media_type in _OTHER_PROGRAMS.items():
        if head.startswith(signature):
            return media_type
    if head.startswith(COMPOUND_FILE):  # What it holds is told by a directory that can lie anywhere in it.
        return "application/x-ole-storage"
    import filetype  # Here, so that `spamguard filter` pays for it only if there is a file.

    return (head and filetype.guess_mime(head)) or UNKNOWN


def zip_names(archive: bytes, most: int) -> list[str]:
    """From the headers alone (PKWARE's APPNOTE, section 4.3): nothing is unpacked.

    Both lists of names count: they can differ, and an archive that is cut short has lost the second.
    """
    is_short = archive.count(_DIRECTORY_SIGNATURE) <= max(most, _FEW_MEMBERS)
    listed = _directory_names(archive) if is_short else []
    found = dict.fromkeys([*islice(_local_names(archive), most), *listed])
    names = [name.partition(b"\0")[0] for name in islice(found, most)]
    # Without a label, and often in the sender's own charset: all together are enough to guess from.
    foreign = charsets.decode(b"".join([b"\0" + name for name in names if not name.isascii()]))
    return [name.decode() for name in names if name.isascii()] + foreign.split("\0")[1:]


def _is_package(name: str, members: list[str]) -> bool:
    """Whether a zip of this name opens as one document. One called .zip never does, whatever it holds."""
    name = name.lower()
    return not name.endswith(".zip") and (
        name.endswith(_PACKAGE_EXTENSIONS) or not _PACKAGE_MEMBERS.isdisjoint(members)
    )


def _local_names(archive: bytes) -> Iterator[bytes]:
    at = 0
    while 0 <= (at := archive.find(ZIP_SIGNATURE, at)) <= len(archive) - _LOCAL_HEADER.size:
        size, name_length, extra_length = _LOCAL_HEADER.unpack_from(archive, at)
        at += _LOCAL_HEADER.size + name_length
        if at <= len(archive):  # Half a name could end in anything.
            yield archive[at - name_length : at]
        at += extra_length + (0 if size == _SIZE_IS_ELSEWHERE else size)


def _directory_names(archive: bytes) -> list[bytes]:
    import zipfile

    with contextlib.suppress(zipfile.BadZipFile, NotImplementedError, ValueError, OverflowError):
        return [
            member.filename.encode("utf-8" if member.flag_bits & _NAME_IS_UTF8 else "cp437")
            for member in zipfile.ZipFile(io.BytesIO(archive)).infolist()
        ]
    return []
