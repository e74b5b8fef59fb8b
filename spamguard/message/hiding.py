"""Finding the text that HTML hides from its reader, which is there to mislead a filter.

Newsletters set a size of zero on a container and a real one on each thing in it, so an inherited
property is followed down only until something sets it again. That also keeps the work linear.
"""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

MAX_STYLE_CHARACTERS = 2000  # Of one element or rule. A longer style is taken to hide nothing.
MAX_SHEET_CHARACTERS = 100_000  # Several times the sheet of an elaborate newsletter.

Colour = tuple[int, ...]  # Red, green and blue.
WHITE: Colour = (255, 255, 255)
UNKNOWN: Colour = ()  # An image, or a colour that we cannot read: it blends with nothing.
_INDISTINCT = 12  # Steps of 255 between colours that look the same.

_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.DOTALL)
_DECLARATION = re.compile(
    r";\s*(display|visibility|opacity|overflow|position|left|top|text-indent|(?:max-)?(?:height|width)"
    r"|font(?:-size)?|color|background(?:-color|-image)?)\s*:\s*([^;!]*)(!?)"
)
_ZERO = re.compile(r"(?:0+(?:\.0*)?|\.0+)[a-z%]*")
_FAINT = re.compile(r"0*\.0[0-4]\d*")
_TINY = re.compile(r"(?:0*[0-2](?:\.\d*)?|\.\d+)p[xt]|0*\.0\d*r?em|\d%")
_FAR_OFF = re.compile(r"-\d{3}")
_HEX_COLOUR = re.compile(r"#?([0-9a-f]{6}|[0-9a-f]{3})")
_RGB_COLOUR = re.compile(r"rgba?\((\d{1,3}),(\d{1,3}),(\d{1,3})(?:,1)?\)")
_TRANSPARENT = re.compile(r"transparent|rgba\(.*,\s*0(?:\.0*)?\s*\)")
_NAMED_COLOURS = {
    "white": "fff",
    "black": "000",
    "red": "f00",
    "blue": "00f",
    "yellow": "ff0",
    "snow": "fffafa",
}
_NO_BACKGROUND = ("", "none", "transparent", "inherit", "initial")
_LAST_NAME = re.compile(r"(?<![\w-])([.#]?[\w-]+|\*)\]?\s*(?:,|\Z)|([.#][\w-]+)")
_PLAIN_SELECTOR = re.compile(r"\s*\w*([.#][\w-]+)\s*")

MAX_NAMES = 20  # Classes of one element.
RENAMED = "x-"  # What the slicer puts before a tag's name, so that the parser treats it as no special one.

_STYLED = "[style], [color], [bgcolor], [hidden]"
# The attributes that stand for a declaration, which `style` overrules.
_DECLARATIONS = {
    "hidden": "display:none;",
    "href": "color:link;",
    "size": "font-size:medium;",
    "background": "background-image:url;",
    "color": "color:{};",
    "bgcolor": "background-color:{};",
}


class Style(NamedTuple):
    """None stands for what is left to be inherited."""

    gone: bool | None  # With all that is inside it.
    invisible: bool | None
    tiny: bool | None
    colour: Colour | None
    background: Colour | None

    def over(self, weaker: "Style") -> "Style":
        return Style._make(other if own is None else own for own, other in zip(self, weaker, strict=True))

    @property
    def may_hide(self) -> bool:
        return bool(self.gone or self.invisible or self.tiny) or _blends(self.colour, WHITE)


_NO_STYLE = Style(None, None, None, None, None)
_UNREAD_STYLE = Style(False, False, False, UNKNOWN, UNKNOWN)


class Sheet:
    """A style sheet without the cascade: where rules may disagree, the text counts as seen.

    Rules are filed by name: `td`, `.class` or `#id`.
    """

    def __init__(self, source: str) -> None:
        self.hiding: dict[str, Style] = {}  # Rules that hold on every screen.
        self.shown: set[str] = set()
        self.resized: set[str] = set()
        self.coloured: set[str] = set()
        self.painted: set[str] = set()
        depth = 0
        for rule in _COMMENT.sub("", source[:MAX_SHEET_CHARACTERS].lower()).split("}"):
            before, brace, declarations = rule.rpartition("{")
            depth = max(depth + rule.count("{") - 1, 0)  # Inside @media it is above zero.
            if brace:
                self._add(before.rpartition("{")[2], declarations, is_conditional=depth > 0)

    def _add(self, selectors: str, declarations: str, is_conditional: bool) -> None:
        style = _read_style(declarations)
        if style == _NO_STYLE:
            return
        if style.may_hide and not is_conditional:
            for selector in selectors.split(","):
                if plain := _PLAIN_SELECTOR.fullmatch(selector):
                    self.hiding[plain[1]] = style
        names = [last or other for last, other in _LAST_NAME.findall(selectors)]
        if style.gone is False or style.invisible is False:
            self.shown.update(names)
        if style.tiny is False:
            self.resized.update(names)
        if style.colour is not None and not _blends(style.colour, WHITE):
            self.coloured.update(names)
        if style.background is not None and not _blends(style.background, WHITE):
            self.painted.update(names)


def _read_style(declarations: str) -> Style:
    return _parsed_style(declarations) if len(declarations) <= MAX_STYLE_CHARACTERS else _UNREAD_STYLE


@lru_cache(maxsize=1024)
def _blends(colour: Colour | None, background: Colour | None) -> bool:
    if not colour or not background:
        return False
    return max(map(abs, map(int.__sub__, colour, background))) <= _INDISTINCT


@lru_cache(maxsize=2048)
def _parsed_style(declarations: str) -> Style:
    found = _DECLARATION.findall(";" + _COMMENT.sub("", declarations.lower()))
    # The last declaration wins, unless an earlier one is !important.
    values = {name: value.strip() for name, value, _ in sorted(found, key=lambda declaration: declaration[2])}
    size = values.get("font-size") or values.get("font", "").partition("/")[0].partition(" ")[0]
    colour, visibility = values.get("color"), values.get("visibility")
    if colour and _TRANSPARENT.fullmatch(colour):
        visibility = "hidden"
    backgrounds = [values.get(name, "") for name in ("background-image", "background-color", "background")]
    return Style(
        gone=_is_gone(values) or (False if "display" in values else None),
        invisible=visibility in ("hidden", "collapse") if visibility else None,
        tiny=bool(_ZERO.fullmatch(size) or _TINY.fullmatch(size)) if size else None,
        colour=_colour(colour) if colour else None,
        background=next((_colour(value) for value in backgrounds if value not in _NO_BACKGROUND), None),
    )


def _is_gone(values: dict[str, str]) -> bool:
    if values.get("display") == "none":
        return True
    if (opacity := values.get("opacity")) and (_ZERO.fullmatch(opacity) or _FAINT.fullmatch(opacity)):
        return True
    sides = ("height", "max-height", "width", "max-width") if values.get("overflow") == "hidden" else ()
    if any(_ZERO.fullmatch(values.get(side, "")) for side in sides):
        return True
    offsets = ("text-indent", "left", "top") if "position" in values else ("text-indent",)
    return any(_FAR_OFF.match(values[offset]) for offset in offsets if offset in values)


def _colour(value: str) -> Colour:
    value = _NAMED_COLOURS.get(value, value).replace(" ", "")
    if digits := _HEX_COLOUR.fullmatch(value):
        return tuple(bytes.fromhex(digits[1] if len(digits[1]) == 6 else "".join(2 * d for d in digits[1])))
    numbers = _RGB_COLOUR.fullmatch(value)
    return tuple(map(int, numbers.groups())) if numbers else UNKNOWN


class Hiding:
    def __init__(self, sheet: Sheet, canvas: Colour) -> None:
        """`canvas` is the colour behind everything."""
        self._sheet = sheet
        self._canvas = canvas
        self._backgrounds: dict[int, Colour] = {}

    def hidden_in(self, tree: LexborHTMLParser) -> Iterator[LexborNode]:
        """Elements and runs of text, outer ones first."""
        sheet = self._sheet
        colours = {WHITE}  # An element comes after those that may give it a background.
        for node in tree.css(f"{_STYLED}, [class], [id]" if sheet.hiding else _STYLED):
            gone, invisible, tiny, colour, background = self._style_of(node)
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
                and (colour in colours or _blends(colour, WHITE))
                and _blends(colour, self._background_of(node))
                and not _is_named(node, sheet.coloured)
            ):
                yield from self._text_under(node, self._sets_colour)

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
        style = _read_style(declarations + (attributes.get("style") or ""))
        if (rules := self._sheet.hiding) and ("class" in attributes or "id" in attributes):
            for name in _names_of(node):
                if name in rules:
                    style = style.over(rules[name])
        return style


def _is_named(node: LexborNode, names: set[str]) -> bool:
    return bool(names) and not names.isdisjoint(_names_of(node))


def _names_of(node: LexborNode) -> list[str]:
    """What a rule of a sheet may call it."""
    attributes = node.attributes
    classes = (attributes.get("class") or "").lower().split()[:MAX_NAMES]
    names = ["*", (node.tag or "").removeprefix(RENAMED), f"#{(attributes.get('id') or '').lower()}"]
    return names + [f".{name}" for name in classes]
