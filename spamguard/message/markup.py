"""What a parsed message leaves out of its HTML: the text of links, forms and scripts. Read on demand."""

import re
from collections.abc import Iterator
from itertools import islice

from msgspec import Struct
from selectolax.lexbor import LexborHTMLParser, LexborNode

from spamguard.message import charsets, headers
from spamguard.message.hiding import RENAMED
from spamguard.message.html import Slicer
from spamguard.message.links import shortened_link
from spamguard.message.part import Part
from spamguard.message.redirects import destination

MAX_PAGES = 10
MAX_BYTES = 2**20  # Of all pages together.
MAX_ANCHORS = 300
MAX_ANCHOR_NODES = 12
MAX_ANCHOR_CHARACTERS = 2000  # Of a link, and of its text.

_LINKS = f"a[href], {RENAMED}a[href], area[href]"
_PAGE_NAME = re.compile(r"\.(?:[sx]?html?|svg)\Z", re.IGNORECASE)
_UNPACKS_OR_LEAVES = re.compile(
    r"\b(?:atob|unescape|eval|fromCharCode|document\.write|location\.(?:replace|assign)) ?\("
    r"|\blocation(?:\.href)? ?=[^=]"
)


class Anchor(Struct, frozen=True):
    target: str
    text: str
    is_picture: bool

    @property
    def shows_target(self) -> bool:
        return bool(self.text) and self.text in self.target


class Markup(Struct):
    anchors: list[Anchor] = []
    asks_password: bool = False
    has_attached_form: bool = False
    has_attached_script: bool = False  # One that unpacks hidden content, or leaves for another page.


def markup_of(root: Part) -> Markup:
    markup, slicer, left = Markup(), Slicer(), MAX_BYTES
    for part, is_attached in islice(_pages_in(root), MAX_PAGES):
        part = part.without_middle(left) if part.size > left else part
        left -= part.size
        source = charsets.decode_page(part.content(), part.charset[: charsets.MAX_LABEL_CHARACTERS].lower())
        for tree in map(LexborHTMLParser, slicer.slices(source)):
            links = tree.css(_LINKS)[: MAX_ANCHORS - len(markup.anchors)]
            markup.anchors += map(_anchor, links)
            markup.asks_password |= tree.css_first('input[type="password" i]') is not None
            if is_attached:
                markup.has_attached_form |= tree.css_first("form input") is not None
                scripts = (script.text() for script in tree.tags("script"))
                markup.has_attached_script |= any(map(_UNPACKS_OR_LEAVES.search, scripts))
    return markup


def _pages_in(root: Part) -> Iterator[tuple[Part, bool]]:
    """Each with whether it is an attachment, which opens in a browser, where scripts run."""
    for part in root.leaves():
        name = headers.readable(part.filename, "")
        if part.content_type == "text/html" or _PAGE_NAME.search(name):
            yield part, bool(name)


def _anchor(node: LexborNode) -> Anchor:
    target = shortened_link(destination((node.attributes.get("href") or "").strip()), MAX_ANCHOR_CHARACTERS)
    # Links can nest, so reading all that is in each would be quadratic.
    inner = list(islice(node.traverse(include_text=True), MAX_ANCHOR_NODES))
    text = "".join((one.text_content or "")[:MAX_ANCHOR_CHARACTERS] for one in inner).strip()
    return Anchor(target, text[:MAX_ANCHOR_CHARACTERS], any(one.tag in ("img", "area") for one in inner))
