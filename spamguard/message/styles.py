"""What CSS says about whether text can be seen: an element's own style, and the rules of a sheet."""

import colorsys
import math
import re
from functools import lru_cache
from typing import NamedTuple

MAX_STYLE_CHARACTERS = 2000  # Of one element or rule. A longer style is taken to hide nothing.
MAX_SHEET_CHARACTERS = 100_000  # Several times the sheet of an elaborate newsletter.
_MAX_KEPT_SHEET = 20_000

Colour = tuple[int, ...]  # Red, green and blue.
WHITE: Colour = (255, 255, 255)
UNKNOWN: Colour = ()  # An image, or a colour that we cannot read: it blends with nothing.
_INDISTINCT = 17  # Steps of 255 between colours that look the same.

# In pixels.
_LEAST_LEGIBLE = 4  # Of type, and of a box that it shows through.
_LINE = 10
_LOW_BOX = 60  # A higher one is taken to show all that is in it.
_OFF_THE_EDGE = -100
_OFF_THE_PAGE = 5000  # A page from a layout program places its text a few thousand down.
_LINE_CHARACTERS = 200  # More than a wide window has.

MAX_SELECTORS = 10  # Of those that hide by more than a class or an id. Each is a search of the page.

_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.DOTALL)
_DECLARATION = re.compile(
    r";\s*(?:-webkit-)?(display|(?:content-)?visibility|opacity|filter|overflow(?:-[xy])?|clip(?:-path)?|position"
    r"|(?:margin-)?(?:left|top)|right|bottom|text-indent|transform|scale|zoom|(?:max-)?(?:height|width)"
    r"|font(?:-size)?|color|background(?:-color|-image)?)\s*:\s*([^;!]*)(!?)"
)
_ESCAPE = re.compile(r"\\(?:0{0,4}([2-7][0-9a-f])\s?|(?=[g-z-]))")
_LENGTH = re.compile(r"([+-]?(?:\d{1,9}(?:\.\d*)?|\.\d+))([a-z%]*)")
_PIXELS = {"": 1, "px": 1, "pt": 4 / 3, "pc": 16, "mm": 3.8, "cm": 38, "in": 96, "em": 16, "rem": 16, "ex": 8}
_PIXELS |= {"ch": 8, "vw": 8, "vh": 8}
_NEXT_TO_NOTHING = r"(?:(?:0*\.0\d*|0+(?:\.0*)?|0?\.10*)(?![\d.%])|(?:\d|10)%)"  # A factor of up to a tenth.
_FAINT = re.compile(_NEXT_TO_NOTHING)
# What each of these properties hides an element with.
_VANISHING = {
    "display": re.compile(r"none\Z"),
    "content-visibility": re.compile("hidden"),
    "opacity": _FAINT,
    "scale": _FAINT,
    "zoom": re.compile(rf"(?=[0.]*[1-9]){_NEXT_TO_NOTHING}"),  # Zero means no zoom.
    "filter": re.compile(rf".*opacity\(\s*{_NEXT_TO_NOTHING}"),
    "transform": re.compile(rf".*(?:scale[xy]?\(\s*{_NEXT_TO_NOTHING}|translate[xy]?\((?:\w+,)?\s*-\d{{4}})"),
    "clip-path": re.compile(r"inset\(\s*(?:[5-9]\d|100)%\s*\)|circle\(\s*0[a-z%]*[\s)]|polygon\([0\s,]*\)"),
}
_PUSHING = {"text-indent": _OFF_THE_EDGE, "margin-left": -_OFF_THE_PAGE, "margin-top": -_OFF_THE_PAGE}
_EMPTY_CLIP = re.compile(r"rect\((?:[\s,]*+[0-2](?:px)?){4}\s*\)")
_HEIGHTS, _WIDTHS = ("height", "max-height"), ("width", "max-width")
_CLIPPING = ("hidden", "clip", "auto", "scroll")
_HEX_COLOUR = re.compile(r"#?([0-9a-f]{6}(?=(?:ff)?\Z)|[0-9a-f]{3}(?=f?\Z))f*")
_NUMBER = r"(\d{1,3}+(?>\.\d++)?+)(%|deg|)[\s,/]*+"
_COLOUR_FUNCTION = re.compile(rf"(rgb|hsl)a?\(\s*+{_NUMBER * 3}(?:1|1\.0++|100%)?\s*+\)")
_TRANSPARENT = re.compile(
    rf"transparent|#(?:[0-9a-f]{{3}}0|[0-9a-f]{{6}}0[0-9a-f])"
    rf"|(?:rgb|hsl)a?\((?:[\d.%deg]++[\s,/]++){{3}}{_NEXT_TO_NOTHING}\s*\)"
)
# The basic ones, and those that are nearly white.
_NAMED_COLOURS = dict(
    pair.split("=")
    for pair in "white=fff black=000 red=f00 blue=00f yellow=ff0 lime=0f0 aqua=0ff fuchsia=f0f gray=808080 "
    "grey=808080 silver=c0c0c0 maroon=800000 green=008000 navy=000080 olive=808000 purple=800080 teal=008080 "
    "snow=fffafa ivory=fffff0 azure=f0ffff ghostwhite=f8f8ff whitesmoke=f5f5f5 mintcream=f5fffa "
    "floralwhite=fffaf0 aliceblue=f0f8ff honeydew=f0fff0 seashell=fff5ee".split()
)
_BACKGROUNDS = ("background-image", "background-color", "background")
_NO_BACKGROUND = ("", "none", "transparent", "inherit", "initial")
_LAST_NAME = re.compile(r"(?<![\w-])([.#]?[\w-]+|\*)\]?\s*(?:,|\Z)|([.#][\w-]+)")
_COMPOUND = (
    r"""(?=\S)(?>[a-z][a-z0-9]*+)?+(?>[.#][a-z_][\w-]*+|\[[a-z-]++(?:=(?:[a-z]\w*+|"[\w -]*+"))?\]){0,3}+"""
)
_SHORT_SELECTOR = re.compile(rf"(?=[^>+]){_COMPOUND}(?:(?:\s*+[>+]\s*+|\s++)(?=[^>+]){_COMPOUND})?", re.ASCII)
_EVERY_SCREEN = re.compile(r"@media\s++(?:only\s++)?(?:screen|all)\s*+{")
_PLAIN_SELECTOR = re.compile(r"\s*\w*([.#][\w-]+)\s*")


class Style(NamedTuple):
    """None stands for what is left to be inherited."""

    gone: bool | None  # With all that is inside it.
    invisible: bool | None
    tiny: bool | None
    colour: Colour | None
    background: Colour | None
    room: int | None = None  # For so many characters, if it is a box that cuts off what does not fit.
    is_block: bool | None = None

    def over(self, weaker: "Style") -> "Style":
        return Style._make([other if own is None else own for own, other in zip(self, weaker, strict=True)])

    @property
    def may_hide(self) -> bool:
        return (
            bool(self.gone or self.invisible or self.tiny)
            or self.room is not None
            or blends(self.colour, WHITE)
        )


_NO_STYLE = Style(None, None, None, None, None)
_UNREAD_STYLE = Style(False, False, False, UNKNOWN, UNKNOWN)


class Sheet:
    """A style sheet without the cascade: where rules may disagree, the text counts as seen.

    Rules are filed by name: `td`, `.class` or `#id`.
    """

    def __init__(self, source: str) -> None:
        self.hiding: dict[str, Style] = {}  # Rules that hold on every screen.
        self.removing: list[str] = []  # Other selectors of such rules, for what is not displayed at all.
        self.shown: set[str] = set()
        self.resized: set[str] = set()
        self.coloured: set[str] = set()
        self.painted: set[str] = set()
        depth = 0
        for rule in _EVERY_SCREEN.sub("", _COMMENT.sub("", source[:MAX_SHEET_CHARACTERS].lower())).split("}"):
            before, brace, declarations = rule.rpartition("{")
            depth = max(depth + rule.count("{") - 1, 0)  # Inside @media it is above zero.
            if brace:
                self._add(before.rpartition("{")[2], declarations, is_conditional=depth > 0)

    def _add(self, selectors: str, declarations: str, is_conditional: bool) -> None:
        style = read_style(declarations)
        if style == _NO_STYLE:
            return
        if style.may_hide and not is_conditional:
            for selector in selectors.split(","):
                if plain := _PLAIN_SELECTOR.fullmatch(selector):
                    self.hiding[plain[1]] = style
                elif style.gone and len(self.removing) < MAX_SELECTORS:
                    self.removing += filter(_SHORT_SELECTOR.fullmatch, [selector.strip()])
        names = [last or other for last, other in _LAST_NAME.findall(selectors)]
        if (style.gone is False and style.room is None) or style.invisible is False:
            self.shown.update(names)
        if style.tiny is False:
            self.resized.update(names)
        if style.colour is not None and not blends(style.colour, WHITE):
            self.coloured.update(names)
        if style.background is not None and not blends(style.background, WHITE):
            self.painted.update(names)


def read_sheet(source: str) -> Sheet:
    return _parsed_sheet(source) if len(source) <= _MAX_KEPT_SHEET else Sheet(source)


@lru_cache(maxsize=32)
def _parsed_sheet(source: str) -> Sheet:
    """A newsletter comes to many users, and a few templates serve most senders."""
    return Sheet(source)


def read_style(declarations: str) -> Style:
    return _parsed_style(declarations) if len(declarations) <= MAX_STYLE_CHARACTERS else _UNREAD_STYLE


@lru_cache(maxsize=1024)
def blends(colour: Colour | None, background: Colour | None) -> bool:
    if not colour or not background:
        return False
    return max(map(abs, map(int.__sub__, colour, background))) <= _INDISTINCT


@lru_cache(maxsize=2048)
def _parsed_style(declarations: str) -> Style:
    values = _values(declarations.lower())
    if not values:
        return _NO_STYLE
    size = values.get("font-size") or values.get("font", "").partition("/")[0].partition(" ")[0]
    colour, visibility = values.get("color"), values.get("visibility")
    if colour and _TRANSPARENT.fullmatch(colour):
        visibility = "hidden"
    backgrounds = [values[name] for name in _BACKGROUNDS if values.get(name, "") not in _NO_BACKGROUND]
    return Style(
        gone=_is_gone(values) or (False if "display" in values else None),
        invisible=visibility in ("hidden", "collapse") if visibility else None,
        tiny=_is_tiny(size) if size else None,
        colour=_colour(colour) if colour else None,
        background=_colour(backgrounds[0]) if backgrounds else None,
        room=_room(values),
        is_block=values["display"].endswith(("block", "flex", "grid")) if "display" in values else None,
    )


def _values(declarations: str) -> dict[str, str]:
    """Of the properties that can hide. The last declaration wins, unless an earlier one is !important."""
    if "/*" in declarations or "--" in declarations:
        declarations = _COMMENT.sub("", declarations)
    if "\\" in declarations:
        declarations = _ESCAPE.sub(_unescaped, declarations)
    values: dict[str, str] = {}
    important: dict[str, str] = {}
    for name, value, mark in _DECLARATION.findall(";" + declarations):
        (important if mark else values)[name] = value.strip()
    return values | important if important else values


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else ""


def _pixels(length: str | None) -> float:
    """NaN, which is neither more nor less than anything, for what is missing or depends on the page."""
    if not (length and (parts := _LENGTH.fullmatch(length))):
        return math.nan
    return float(parts[1]) and float(parts[1]) * _PIXELS.get(parts[2], math.nan)


@lru_cache(maxsize=256)
def _is_tiny(size: str) -> bool:
    if size.endswith("%"):
        return 0 <= _pixels(size[:-1]) * _PIXELS["em"] / 100 < _LEAST_LEGIBLE
    # A bare number in `font` is a weight.
    return 0 <= _pixels(size) < _LEAST_LEGIBLE and not size.strip("0").isdigit()


def _is_gone(values: dict[str, str]) -> bool:
    for name, value in values.items():
        if name in _VANISHING and _VANISHING[name].match(value):
            return True
        if name in _PUSHING and _pixels(value) <= _PUSHING[name]:
            return True
    if values.get("overflow") == "hidden" and 0 in map(_pixels, map(values.get, _HEIGHTS + _WIDTHS)):
        return True
    if values.get("position", "static") == "static":
        return False
    return (
        any(_pixels(values.get(side)) <= _OFF_THE_EDGE for side in ("left", "top"))
        or any(abs(_pixels(values.get(side))) >= _OFF_THE_PAGE for side in ("left", "top", "right", "bottom"))
        or (values["position"] != "relative" and bool(_EMPTY_CLIP.match(values.get("clip", ""))))
    )


def _room(values: dict[str, str]) -> int | None:
    overflow = values.get("overflow-y") or values.get("overflow") or values.get("overflow-x")
    if overflow not in _CLIPPING:
        return None
    if any(0 <= _pixels(values.get(side)) <= _LEAST_LEGIBLE for side in _HEIGHTS + _WIDTHS):
        return 0
    heights = [height for height in map(_pixels, map(values.get, _HEIGHTS)) if 0 < height <= _LOW_BOX]
    return math.ceil(min(heights) / _LINE) * _LINE_CHARACTERS if heights else None


@lru_cache(maxsize=512)
def _colour(value: str) -> Colour:
    if digits := _HEX_COLOUR.fullmatch(_NAMED_COLOURS.get(value, value).replace(" ", "")):
        return tuple(bytes.fromhex(digits[1] if len(digits[1]) == 6 else "".join(2 * d for d in digits[1])))
    if not (function := _COLOUR_FUNCTION.fullmatch(value)):
        return UNKNOWN
    first, second, third = map(float, function.groups()[1::2])
    if function[1] == "hsl":
        shares = colorsys.hls_to_rgb(first / 360, min(third / 100, 1), min(second / 100, 1))
    else:
        whole = 100 if function[3] else 255
        shares = (first / whole, second / whole, third / whole)
    return tuple(round(255 * min(share, 1)) for share in shares)
