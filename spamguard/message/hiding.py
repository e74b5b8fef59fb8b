"""Finding the text that HTML hides from its reader, which is there to mislead a filter.

Newsletters set a size of zero on a container and a real one on each thing in it, so an inherited
property is followed down only until something sets it again. That also keeps the work linear.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from spamguard.message.styles import UNKNOWN, WHITE, Colour, Sheet, Style, blends, read_style

MAX_NAMES = 20  # Classes of one element.
RENAMED = "x-"  # What the slicer puts before a tag's name, so that the parser treats it as no special one.

_STYLED = "[style], [color], [bgcolor], [hidden]"
# A height or a width does not confine what is inline, nor a table.
_BOXES = frozenset(
    "div p section article aside header footer main nav blockquote pre center ul ol li".split()
)
# The attributes that stand for a declaration, which `style` overrules.
_DECLARATIONS = {
    "hidden": "display:none;",
    "href": "color:link;",
    "size": "font-size:medium;",
    "background": "background-image:url;",
    "color": "color:{};",
    "bgcolor": "background-color:{};",
}


class Hiding:
    def __init__(self, sheet: Sheet, canvas: Colour) -> None:
        """`canvas` is the colour behind everything."""
        self._sheet = sheet
        self._canvas = canvas
        self._backgrounds: dict[int, Colour] = {}
        self._boxed: set[int] = set()

    def hidden_in(self, tree: LexborHTMLParser) -> Iterator[LexborNode]:
        """Elements and runs of text, outer ones first."""
        sheet = self._sheet
        if self._canvas == WHITE:  # In the first slice only, for what it can cost.
            for selector in sheet.removing:
                with suppress(SelectolaxError):  # A browser too passes over a rule that it cannot read.
                    yield from filter(self._stays_removed, tree.css(selector))
        colours = {WHITE}  # An element comes after those that may give it a background.
        for node in tree.css(f"{_STYLED}, [class], [id]" if sheet.hiding else _STYLED):
            gone, invisible, tiny, colour, background, room, is_block = self._style_of(node)
            if room is not None and (is_block or node.tag in _BOXES) and not _is_named(node, sheet.shown):
                yield from self._text_past(node, room)
            if background:
                colours.add(background)
            if gone and not _is_named(node, sheet.shown):
                yield node
            elif invisible and not _is_named(node, sheet.shown):
                yield from self._text_under(node, self._sets_visibility)
            elif tiny and not _is_named(node, sheet.resized):
                yield from self._text_under(node, self._sets_size)
            elif (
                colour
                and (colour in colours or blends(colour, WHITE))
                and blends(colour, self._background_of(node))
                and not _is_named(node, sheet.coloured)
            ):
                yield from self._text_under(node, self._sets_colour)

    def _stays_removed(self, node: LexborNode) -> bool:
        # Webmail puts the message into a body of its own.
        return (
            node.tag != "body"
            and self._style_of(node).gone is None
            and not _is_named(node, self._sheet.shown)
        )

    def _text_past(self, box: LexborNode, room: int) -> Iterator[LexborNode]:
        """A run of text that partly fits is cut in two. A box within a box is not gone through again."""
        if box.mem_id in self._boxed:
            return
        for node in list(box.traverse(include_text=True)):
            self._boxed.add(node.mem_id)
            text = " ".join((node.text_content or "").split())
            if len(text) > room:
                if room:
                    node.insert_before(text[:room])
                yield node
            room = max(room - len(text), 0)

    def _text_under(self, top: LexborNode, overrules: Callable[[LexborNode], bool]) -> Iterator[LexborNode]:
        pending = [top]
        while pending:
            for node in pending.pop().iter(include_text=True):
                if node.is_text_node:
                    yield node
                elif node.is_element_node and not overrules(node):
                    pending.append(node)

    def _sets_visibility(self, node: LexborNode) -> bool:
        style = self._style_of(node)
        return style.invisible is not None or style.colour is not None or _is_named(node, self._sheet.shown)

    def _sets_size(self, node: LexborNode) -> bool:
        # A table does not inherit the size in quirks mode, in which much mail is shown.
        return (
            node.tag == "table"
            or self._style_of(node).tiny is not None
            or _is_named(node, self._sheet.resized)
        )

    def _sets_colour(self, node: LexborNode) -> bool:
        is_set = self._style_of(node).colour is not None or _is_named(node, self._sheet.coloured)
        return is_set or self._own_background(node) is not None

    def _background_of(self, start: LexborNode) -> Colour:
        node: LexborNode | None = start
        path, background = [], None
        while background is None and node is not None and node.is_element_node:
            path.append(node.mem_id)
            background = self._backgrounds.get(node.mem_id)
            if background is None:
                background = self._own_background(node)
            node = node.parent
        background = self._canvas if background is None else background
        self._backgrounds.update(dict.fromkeys(path, background))
        return background

    def _own_background(self, node: LexborNode) -> Colour | None:
        return UNKNOWN if _is_named(node, self._sheet.painted) else self._style_of(node).background

    def _style_of(self, node: LexborNode) -> Style:
        attributes = node.attributes
        declarations = ""
        for name, value in attributes.items():
            if name in _DECLARATIONS:
                declarations += _DECLARATIONS[name].format(value)
        style = read_style(declarations + (attributes.get("style") or ""))
        if (rules := self._sheet.hiding) and ("class" in attributes or "id" in attributes):
            for name in _classes_and_id(attributes):
                if name in rules:
                    style = style.over(rules[name])
        return style


def _is_named(node: LexborNode, names: set[str]) -> bool:
    return bool(names) and not names.isdisjoint(_names_of(node))


def _names_of(node: LexborNode) -> list[str]:
    """What a rule of a sheet may call it."""
    return ["*", (node.tag or "").removeprefix(RENAMED), *_classes_and_id(node.attributes)]


def _classes_and_id(attributes: dict[str, str | None]) -> list[str]:
    classes = (attributes.get("class") or "").lower().split()[:MAX_NAMES]
    return [f"#{(attributes.get('id') or '').lower()}"] + [f".{name}" for name in classes]
