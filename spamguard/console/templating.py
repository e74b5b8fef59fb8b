"""The templates, the filters that all of them have, and the one stylesheet."""

import time
import zlib
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from spamguard import charts

_FOLDER = Path(__file__).parent

# The frame's rules come first, so that a page's can overrule them.
_SHEETS = sorted((_FOLDER / "styles").glob("*.css"), key=lambda path: (not path.match("base*"), path.name))
STYLESHEET = b"\n".join(path.read_bytes() for path in (charts.FOLDER / "chart.css", *_SHEETS))
STYLESHEET_PATH = f"/console-{zlib.crc32(STYLESHEET):08x}.css"  # So a browser may keep it for good.

templates = Environment(
    loader=FileSystemLoader([_FOLDER / "templates", charts.FOLDER]),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.globals["stylesheet"] = STYLESHEET_PATH
templates.filters |= {
    "when": lambda moment: time.strftime("%Y-%m-%d %H:%M", time.localtime(moment)),
    "number": "{:,}".format,
    "points": "{:z.1f}".format,
}
