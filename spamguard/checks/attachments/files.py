"""Each file as a policy sees it: the name that it would be saved by, and whether it runs when opened."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from msgspec import Struct

from spamguard.message.files import PROGRAM_TYPES
from spamguard.message.record import File

# Not .com, which ends every other site's name. One that a 64-bit Windows would run is known by its content.
_PROGRAMS = frozenset("exe scr pif cpl msi msp msix msixbundle appx appxbundle appref-ms lnk scf xll".split())
# What a double click runs. It shows .ps1, .sh and .py in an editor, unless the user has arranged otherwise.
_SCRIPTS = frozenset("bat cmd js jse vbs vbe wsf wsh hta msc reg jar jnlp".split())
# What a program would pretend to be.
_DECOYS = frozenset(
    "pdf doc docx xls xlsx ppt pptx odt ods rtf txt csv htm html jpg jpeg png gif bmp tif tiff "
    "mp3 mp4 wav avi mov mpg zip rar".split()
)
# Beside these in an archive, a script is part of somebody's source tree or saved web page.
_SOURCE_CODE = frozenset("c cc cpp cs css go gradle h java kt php pl py rb rs sh ts".split())
_PROJECT_FILES = frozenset(("package.json", "makefile", "pom.xml", "readme.md", ".gitignore"))

_RIGHT_TO_LEFT_OVERRIDE = "\u202e"  # Shows what follows backwards, so "fdp.exe" reads "exe.pdf".
_PADDED_EXTENSION = re.compile(r"[\s_]{8}\.[^.]*\Z")  # Pushed out of the column that shows the name.


class SavedFile(Struct, frozen=True):
    name: str  # As `saved_name` gives it.
    real_type: str  # Empty for a member of an archive.
    kind: str  # One of the settings' KINDS, or empty.
    written: str
    archive: str | None = None
    has_macros: bool = False

    @property
    def is_member(self) -> bool:
        return self.archive is not None

    def __str__(self) -> str:
        """Control characters are shown as escapes, so the name cannot disguise itself again."""
        if self.is_member:
            return f"{self.written!r} in {self.archive!r}"
        return f"{self.written!r} ({self.real_type})"


def saved_files(files: Iterable[File]) -> Iterator[SavedFile]:
    listed = set()
    for file in files:
        name = saved_name(file.name)
        yield SavedFile(
            name, file.real_type, _kind(name, file.name, file.real_type), file.name, None, file.has_macros
        )
        if file.members not in listed:  # An archive with two names comes twice.
            listed.add(file.members)
            yield from _members_of(file)


def saved_name(written: str) -> str:
    """Without folders, invisible characters, and the dots and spaces that Windows drops from the end."""
    name = written.partition("\0")[0].replace("\\", "/").rpartition("/")[2]
    if not name.isprintable():
        name = "".join(" " if one.isspace() else one for one in name if one.isprintable() or one.isspace())
    return folded(name).rstrip(". ")


def folded(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip().casefold())


def _members_of(archive: File) -> Iterator[SavedFile]:
    names = {written: name for written in archive.members if (name := saved_name(written))}
    is_project = any(name in _PROJECT_FILES or _extension(name) in _SOURCE_CODE for name in names.values())
    for written, name in names.items():
        is_source = is_project and _extension(name) in _SCRIPTS and _RIGHT_TO_LEFT_OVERRIDE not in written
        yield SavedFile(name, "", "" if is_source else _kind(name, written, ""), written, archive.name)


def _kind(name: str, written: str, real_type: str) -> str:
    extension = _extension(name)
    is_program = extension in _PROGRAMS or real_type in PROGRAM_TYPES
    # A forwarded message is named after its subject, such as "About Node.js", and opens as a message.
    is_script = extension in _SCRIPTS and not (extension == "js" and real_type == "message/rfc822")
    if not is_program and not is_script:
        return ""
    apparent = _extension(name.rpartition(".")[0].rstrip("._ "))
    is_obscured = _RIGHT_TO_LEFT_OVERRIDE in written or _PADDED_EXTENSION.search(name)
    if extension in _DECOYS or apparent in _DECOYS or is_obscured:
        return "disguised"
    return "programs" if is_program else "scripts"


def _extension(name: str) -> str:
    _, dot, extension = name.rpartition(".")
    return extension if dot else ""
