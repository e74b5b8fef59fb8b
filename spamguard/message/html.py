"""HTML to what its reader sees: the visible text and the links."""

import re

from msgspec import Struct
from selectolax.lexbor import LexborHTMLParser, LexborNode

from spamguard.message.hiding import Hiding
from spamguard.message.patterns import any_of
from spamguard.message.slicing import Slicer
from spamguard.message.styles import UNKNOWN, WHITE, Sheet

_BLOCKS = (
    "p div br table h1 h2 h3 h4 h5 h6 center blockquote pre ol ul dl "
    "section article header footer address form".split()
)
_ITEMS = "td th li hr dd dt option caption".split()  # Only their start is an edge.
_BLOCK_EDGE = re.compile(rf"<(?=(?:/{any_of(_BLOCKS)}|{any_of(_BLOCKS + _ITEMS)})[\s/>])", re.ASCII)
_EDGE = "\f"  # White space to the parser, and unlike the line breaks of the source.
_NEVER_SHOWN = ["script", "style", "title", "noframes", "noembed", "iframe"]
_NO_SHEET = Sheet("")


class Page(Struct):
    text: str
    links: list[str]
    hides_text: bool


def read_html(source: str, slicer: Slicer) -> Page:
    page = Page("", [], False)
    sheet, canvas = _NO_SHEET, WHITE
    # The parser's text() runs blocks together, and its separator would split `vi<b>ag</b>ra`.
    for piece in slicer.slices(_BLOCK_EDGE.sub(_EDGE + "<", source)):
        tree = LexborHTMLParser(piece)
        for node in tree.css("[href], [src], [action]"):
            attributes = node.attributes
            if link := attributes.get("href") or attributes.get("src") or attributes.get("action"):
                page.links.append(link.strip())
        if sheet is _NO_SHEET and (styles := tree.tags("style")):
            sheet = Sheet("".join(map(_rules_in, styles)))
        tree.strip_tags(_NEVER_SHOWN)
        if not slicer.has_too_many_tags:
            page.hides_text |= _remove(list(Hiding(sheet, canvas).hidden_in(tree)))
        page.text += tree.body.text().replace(_EDGE, "\n") if tree.body else ""
        canvas = UNKNOWN  # The next slice may begin inside anything.
    return page


def _rules_in(style: LexborNode) -> str:
    media = (style.attributes.get("media") or "all").lower()
    return style.text() if media in ("all", "screen") else f"@media{{{style.text()}}}"


def _remove(nodes: list[LexborNode]) -> bool:
    """Returns whether they held any text."""
    held_text = False
    # Inner ones first, so that no text is looked at twice. A node is only unlinked, never freed.
    for node in reversed(nodes):
        if node.parent is None or node.tag == "html":
            continue
        held_text = held_text or bool(node.text().strip())
        before = node.prev
        if node.is_element_node and before and (text := before.text_content or "").endswith(_EDGE):
            before.replace_with(text[:-1])  # A block that is not shown does not break a word.
        node.decompose(recursive=False)
    return held_text
