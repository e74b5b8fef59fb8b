"""Files that hold text, links or other files: documents, archives, invitations and wrapped messages.

`reading` is the way in. `opening` tells containers by `kinds`, and hands each to its reader, which gives its
`Contents`. Those in `texts` run on the spot. The others run in the child process, and may raise anything.
"""

import re
from urllib.parse import quote

from spamguard.message.files import UNKNOWN
from spamguard.message.part import Part

MAX_TEXT_CHARACTERS = 10_000  # Of one document: half of what is read of a message.
MAX_LINKS = 1000
MAX_FILES = 200  # That are taken out of one container.
MAX_NAME_CHARACTERS = 300
MIN_CODE_SIDE = 21  # Pixels. The smallest QR code has so many squares, and HTML can enlarge it.

_GAP = re.compile(r"\s{40,}")


def enclosed(content: bytes, content_type: str = UNKNOWN, name: str = "", charset: str = "") -> Part:
    """What a container holds, as if it had been attached to the message."""
    escaped = quote(name[-MAX_NAME_CHARACTERS:], errors="replace")
    fields = {"content-disposition": f"attachment; filename*=utf-8''{escaped}"} if name else {}
    return Part(fields, content_type, {"charset": charset}, "", content, 0, len(content))


def without_gaps(text: str) -> str:
    """Blank padding must not use up what is read of a document."""
    return _GAP.sub("\n\n", text)


def page(html: str) -> Part:
    return enclosed(html.encode(errors="replace"), "text/html", charset="utf-8")
