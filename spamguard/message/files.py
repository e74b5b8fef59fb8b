"""The files that could be saved from a message: what each is called, what it is, and what it holds."""

from collections.abc import Iterator

from spamguard.message import headers, mime, zips
from spamguard.message.record import File
from spamguard.message.sniffing import SNIFFED_BYTES, UNKNOWN, real_type

MAX_NAMES = mime.MAX_PARTS  # Of all files together: each may need its charset guessed.
MAX_NAMES_IN_A_FIELD = 4  # Honest mail has a plain one and an encoded one at most.
MAX_SNIFFED_FILES = 200  # More than any honest message has.
MAX_ZIP_MEMBERS = 10_000  # In the whole message. A megabyte of real files has a tenth of that.
MAX_SAVED_MESSAGE_DEPTH = 3  # An .eml file in an .eml file: each level is decoded again.
MAX_NAME_CHARACTERS = 255  # A file system's longest. Past it the middle is left out.

PACKAGE = "application/x-zip-package"  # A format that is a zip underneath, and has no better name.
_ZIP = "application/zip"


def files_in(root: mime.Part) -> list[File]:
    return list(dict.fromkeys(_Lister().files_in(root, 0)))


class _Lister:
    def __init__(self) -> None:
        self.files_seen = self.names_seen = 0
        self.members_left = MAX_ZIP_MEMBERS
        self.splitter = mime.Splitter()  # For all saved messages together.

    def files_in(self, part: mime.Part, depth: int) -> Iterator[File]:
        if self.names_seen >= MAX_NAMES:
            return
        if not part.content_type.startswith("multipart/"):
            names = _names_of(part)
            if names or not (part.children or part.content_type.startswith(("text/", "message/"))):
                self.files_seen += 1
                self.names_seen += len(names) or 1
                yield from self._described(part, names or [""], depth)
        for child in part.children:
            yield from self.files_in(child, depth)

    def _described(self, part: mime.Part, names: list[str], depth: int) -> Iterator[File]:
        """Once for each name, since mail programs differ in which they take."""
        if part.children:
            yield from (File(name, "message/rfc822") for name in names)
            return
        head = part.head(SNIFFED_BYTES)
        kind = real_type(head) if self.files_seen <= MAX_SNIFFED_FILES else UNKNOWN
        extensions = {name.rstrip(". ").rpartition(".")[2].lower() for name in names}
        # Anything may come before a zip's first header, and it still opens.
        if head.startswith(zips.SIGNATURE) or "zip" in extensions:
            members = zips.names_in(part.content(), self.members_left)
            self.members_left -= len(members)
            listed = tuple(map(_shortened, members))
            for name in names:
                if zips.is_package(name.rstrip(". "), members):
                    yield File(name, PACKAGE if kind == _ZIP else kind)
                else:
                    yield File(name, _ZIP if members else kind, listed)
        else:
            yield from (File(name, kind) for name in names)
            if "eml" in extensions and depth < MAX_SAVED_MESSAGE_DEPTH:
                yield from self.files_in(self.splitter.message(part.content()), depth + 1)


def _names_of(part: mime.Part) -> list[str]:
    fields = (part.fields.get(field, "") for field in ("content-disposition", "content-type"))
    written = [name for field in fields for name in headers.file_names(field)[:MAX_NAMES_IN_A_FIELD]]
    return [_shortened(headers.readable(name, part.charset)) for name in dict.fromkeys(written)]


def _shortened(name: str) -> str:
    if len(name) <= MAX_NAME_CHARACTERS:
        return name
    name, half = name.rstrip(". "), MAX_NAME_CHARACTERS // 2
    return f"{name[:half]}…{name[half:][-half:]}" if len(name) > MAX_NAME_CHARACTERS else name
