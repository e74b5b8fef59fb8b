"""HTML to what its reader sees: the visible text and the links."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode
from stringzilla import contains

from spamguard.message import any_of
from spamguard.message.hiding import RENAMED, Hiding
from spamguard.message.styles import UNKNOWN, WHITE, Sheet, read_sheet

_BLOCKS = (
    "p div br table h1 h2 h3 h4 h5 h6 center blockquote pre ol ul dl "
    "section article header footer address form".split()
)
_ITEMS = "td th li hr dd dt option caption".split()  # Only their start is an edge.
_BLOCK_EDGE = re.compile(rf"<(?=(?:/{any_of(_BLOCKS)}|{any_of(_BLOCKS + _ITEMS)})[\s/>])", re.ASCII)
_EDGE = "\f"  # White space to the parser, and unlike the line breaks of the source.
_NEVER_SHOWN = ["script", "style", "title", "noframes", "noembed", "iframe"]
_NO_SHEET = Sheet("")
_REFRESH = re.compile(r"""[\s\d.]*+[;,]?\s*+(?:url\s*+=\s*+)?["']?([^"']+)""", re.IGNORECASE)

# A browser does not show what is inside these. A mail program that does not know the tag does, so it counts
# where the page has next to no other text.
_FOLDING_TAGS = "details dialog select datalist video audio object meter progress rp svg".split()
_FOLDING_TAG = re.compile(rf"<{any_of(_FOLDING_TAGS)}[\s/>]", re.ASCII)
_FOLDED = (
    "details:not([open]), dialog:not([open]), datalist, video, audio, object[data], meter, progress, rp, "
    "select:not([size], [multiple]), desc, metadata, defs, symbol, [popover]"
)
_LABELS = {"details": "summary", "select": "option"}
_LEAST_OTHER_CHARACTERS = 20
_LEAST_FOLDED_CHARACTERS = 100  # Less is a menu or a caption, and too little to mislead.

# Nesting: each tag may search all the open elements.
MAX_TAGS_AT_ONCE = 1500
# Past more tags than a megabyte of real mail has, the slices are thin, and nothing counts as hidden.
MAX_TAGS, THIN_SLICE_TAGS = 50_000, 200
# Unclosed formatting tags are copied, attributes and all, into every later paragraph. Past either limit
# they get names that the parser does not treat so.
MAX_TAGS_AS_WRITTEN = 400
MAX_COPIED_CHARACTERS = 2_000_000  # Tags times characters.
# Each attribute is compared with those before it. Past this size a tag with too many is read as text.
MAX_UNCHECKED_CHARACTERS = 30_000
MAX_ATTRIBUTES = 200

_SLICE, _THIN_SLICE = [
    re.compile(rf"(?!\Z)[^<]*(?:<[^<]*){{0,{tags}}}") for tags in (MAX_TAGS_AT_ONCE, THIN_SLICE_TAGS)
]
_FORMATTING_TAGS = "a b i s u font strong em big code nobr small strike tt".split()
_FORMATTING = rf"(?={any_of(_FORMATTING_TAGS)}[\s/>])"
_FORMATTING_START, _FORMATTING_END = re.compile("<" + _FORMATTING), re.compile("</" + _FORMATTING)
_ROOT_START = re.compile("<(?=(?i:html|body))")  # When repeated, these pool their attributes.
_SPACE = r" \t\n\f\r"
_VALUE = rf"""[{_SPACE}]*+=[{_SPACE}]*+(?:"[^"<]*+"|'[^'<]*+'|(?!["'])[^{_SPACE}<>]*+)"""
_ATTRIBUTE = rf"[{_SPACE}/]*+[^{_SPACE}/<>][^{_SPACE}/<>=]*+(?:{_VALUE}|(?![{_SPACE}]*+=))"
_UNRULY_TAG = re.compile(
    rf"<(?=/?[A-Za-z])(?!/?+[^{_SPACE}/<>]*+(?:{_ATTRIBUTE}){{0,{MAX_ATTRIBUTES}}}[{_SPACE}/]*+>)"
)


class RenderedHtml:
    def __init__(self) -> None:
        self.text = ""
        self.links: list[str] = []
        self.implied_links: list[str] = []  # Where it leads without a link of the usual kind.
        self.hides_text = False


class Slicer:
    """Cuts HTML into pieces that the parser reads in linear time.

    The standard's algorithm (HTML section 13.2) is quadratic in several things that a sender controls.
    Ordinary mail goes through as it is written. The limits are for all the HTML of one message together.
    """

    def __init__(self) -> None:
        self._tags = self._characters = 0
        self.has_too_many_tags = False

    def slices(self, source: str) -> list[str]:
        tags, length = source.count("<"), len(source)
        self._tags += tags
        self._characters += length
        if self._characters > MAX_UNCHECKED_CHARACTERS:
            source = _UNRULY_TAG.sub("&lt;", source)
            opening = max(MAX_UNCHECKED_CHARACTERS - (self._characters - length), 0)
            source = source[:opening] + _ROOT_START.sub(f"<{RENAMED}", source[opening:])
        if self._tags > MAX_TAGS_AS_WRITTEN or self._tags * self._characters > MAX_COPIED_CHARACTERS:
            source = _FORMATTING_END.sub(f"</{RENAMED}", _FORMATTING_START.sub(f"<{RENAMED}", source))
        if self._tags > MAX_TAGS:
            self.has_too_many_tags = True
            return _THIN_SLICE.findall(source)
        return _SLICE.findall(source) if tags > MAX_TAGS_AT_ONCE else [source]


def read_html(source: str, slicer: Slicer) -> RenderedHtml:
    page = RenderedHtml()
    sheet, canvas = _NO_SHEET, WHITE
    # The parser's text() runs blocks together, and its separator would split `vi<b>ag</b>ra`.
    for piece in slicer.slices(_BLOCK_EDGE.sub(_EDGE + "<", source)):
        tree = LexborHTMLParser(piece)
        for node in tree.css("[href], [src], [action], [formaction], [http-equiv]"):
            attributes = node.attributes
            if link := attributes.get("href") or attributes.get("src") or attributes.get("action"):
                page.links.append(link.strip())
            if "action" in attributes or "formaction" in attributes or "http-equiv" in attributes:
                page.implied_links += _other_links(attributes, link)
        if sheet is _NO_SHEET and (styles := tree.tags("style")):
            sheet = read_sheet("".join(map(_rules_in, styles)))
        tree.strip_tags(_NEVER_SHOWN)
        if not slicer.has_too_many_tags:
            page.hides_text |= _remove(list(Hiding(sheet, canvas).hidden_in(tree)))
        text = _text_of(tree)
        may_fold = _FOLDING_TAG.search(piece) or contains(piece, "popover")
        page.text += _folded(tree, text) if may_fold else text
        canvas = UNKNOWN  # The next slice may begin inside anything.
    return page


def _other_links(attributes: dict[str, str | None], first: str | None) -> list[str]:
    links = [attributes.get("action"), attributes.get("formaction")]
    is_refresh = (attributes.get("http-equiv") or "").lower() == "refresh"
    if is_refresh and (refresh := _REFRESH.match(attributes.get("content") or "")):
        links.append(refresh[1])
    return [link.strip() for link in links if link and link != first]


def _rules_in(style: LexborNode) -> str:
    media = (style.attributes.get("media") or "all").lower()
    return style.text() if media in ("all", "screen") else f"@media{{{style.text()}}}"


def _folded(tree: LexborHTMLParser, whole: str) -> str:
    """The text, with only the summary of a closed `<details>` and the first choice of a menu."""
    folded = []
    for node in tree.css(_FOLDED):
        children = list(node.iter(include_text=True))
        label = next((child for child in children if child.tag == _LABELS.get(node.tag or "", "")), None)
        folded += [child for child in children if child is not label]
    _remove(folded)
    shown = _text_of(tree)
    if _letters(whole) - _letters(shown) < _LEAST_FOLDED_CHARACTERS:
        return whole
    _remove(tree.tags("summary"))
    return shown if _letters(_text_of(tree)) >= _LEAST_OTHER_CHARACTERS else whole


def _text_of(tree: LexborHTMLParser) -> str:
    return tree.body.text().replace(_EDGE, "\n") if tree.body else ""


def _letters(text: str) -> int:
    return len(text) - sum(map(text.count, " \t\n"))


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
