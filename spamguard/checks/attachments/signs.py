"""What is doubtful in a stranger's mail, short of any policy: disk images, macros, and what was not read."""

from collections.abc import Iterator, Sequence

from spamguard.checks.attachments.files import SavedFile
from spamguard.checks.check import Scan, Title
from spamguard.checks.reputation import has_good_record
from spamguard.message.files import DISK_IMAGE_TYPES
from spamguard.message.record import Unread
from spamguard.verdict import Finding, Reach

DISK_IMAGE, MACROS, PARTLY_UNREAD = "DISK_IMAGE", "MACROS", "PARTLY_UNREAD"
TITLES = (
    Title(DISK_IMAGE, "A disk image from a stranger", "陌生人发来的磁盘映像"),
    Title(MACROS, "A document with macros from a stranger", "陌生人发来的含宏文档"),
    Title(PARTLY_UNREAD, "Some of it was not read", "部分内容未被读取"),
)

DISK_IMAGE_POINTS, MACRO_POINTS = 3.0, 2.5
# The other causes are common in good mail, or are not the sender's doing. They are named, and cost nothing.
UNREAD_POINTS: dict[str, float] = {
    Unread.TOO_MUCH_TEXT: 1.0,
    Unread.TOO_MANY_PARTS: 2.0,
    Unread.TOO_COSTLY: 2.0,
}

_DISK_IMAGES = (".iso", ".img", ".udf", ".vhd", ".vhdx")
_WITH_MACROS = tuple(".docm .dotm .xlsm .xltm .xlam .pptm .potm .ppsm .ppam".split())


def signs_in(scan: Scan, files: Sequence[SavedFile]) -> list[Finding]:
    signs = list(_signs(files))
    if reasons := scan.message.unread + [Unread.TOO_LARGE] * scan.is_cut:
        points = max(UNREAD_POINTS.get(reason, 0.0) for reason in reasons)
        signs.append((PARTLY_UNREAD, points, "; ".join(reasons)))
    if signs and has_good_record(scan):
        signs = [(name, 0.0, reason) for name, _, reason in signs if name == PARTLY_UNREAD]
    return [Finding(*sign, reach=Reach.TAG) for sign in signs]


def _signs(files: Sequence[SavedFile]) -> Iterator[tuple[str, float, str]]:
    """The name counts only for a member of an archive, of which no more is known."""
    for file in files:
        if file.real_type in DISK_IMAGE_TYPES or (file.is_member and file.name.endswith(_DISK_IMAGES)):
            yield DISK_IMAGE, DISK_IMAGE_POINTS, f"{file} is a disk image"
            break
    for file in files:
        if file.has_macros or (file.is_member and file.name.endswith(_WITH_MACROS)):
            yield MACROS, MACRO_POINTS, f"{file} has macros"
            break
