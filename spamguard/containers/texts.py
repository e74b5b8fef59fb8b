"""Containers that are text themselves: saved messages, web pages, SVG drawings and invitations.

Each reader takes time in step with the file, and gets its declared charset.
"""

import re
from itertools import islice

from spamguard.containers import MAX_LINKS, enclosed, page
from spamguard.message import charsets
from spamguard.message.part import Contents
from spamguard.message.record import Unread
from spamguard.message.transfer import decode_base64

MAX_PROPERTIES = 500  # A year of a busy calendar.

_DRAWN_TEXT = re.compile(r"<(?=text[\s>]|tspan [xy]=)")
_GOES_TO = re.compile(r"""location(?:\.href|\.replace|\.assign)?\s{0,9}[=(]\s{0,9}["'`](https?:[^"'`\s]++)""")

_FOLD = re.compile(rb"\n[ \t]")
_PROPERTY = re.compile(
    r"^(summary|description|location|comment|x-alt-desc|url|conference|attach)"
    r"""((?:;(?>[^:"\n]++|"[^"\n]*+")*+)?):(.*)""",
    re.IGNORECASE | re.MULTILINE,
)
_ESCAPE = re.compile(r"\\([nN,;\\])")
_MARKUP = re.compile(r"<(?:a|br|p|div|html)[\s/>]", re.IGNORECASE)
_FILE_NAME = re.compile(r';(?:x-(?:apple-)?)?filename="?([^";]*)', re.IGNORECASE)


def message(file: bytes, charset: str) -> Contents:
    return Contents(parts=[enclosed(file, "message/rfc822")])


def web_page(file: bytes, charset: str) -> Contents:
    """It opens in a browser, where a script can lead on to another page."""
    source = charsets.decode(file, charset)
    links = _GOES_TO.findall(source)[:MAX_LINKS]
    if "<svg" not in source:
        return Contents(links=links, parts=[enclosed(file, "text/html", charset=charset)])
    return Contents(links=links, parts=[page(_DRAWN_TEXT.sub("\n<", source).replace("xlink:href", "href"))])


def calendar(file: bytes, charset: str) -> Contents | None:
    """What is shown of its events (RFC 5545 section 3.8.1), and none of the bookkeeping around them."""
    unfolded = _FOLD.sub(b"", file.replace(b"\r", b""))  # A fold may lie inside a character.
    source = charsets.decode(unfolded, charset)
    if "BEGIN:VCALENDAR" not in source.upper():
        return None
    contents = Contents()
    lines: list[str] = []
    markup: list[str] = []
    properties = _PROPERTY.finditer(source)
    for found in islice(properties, MAX_PROPERTIES):
        name, parameters, value = found[1].lower(), found[2], found[3]
        if name == "attach" and "base64" in parameters.lower():
            file_name = "".join(_FILE_NAME.findall(parameters)[:1])
            contents.parts.append(enclosed(decode_base64(value.encode()), name=file_name))
        elif name in ("url", "conference", "attach"):
            contents.links.append(value.strip())
        else:
            text = _ESCAPE.sub(lambda escape: "\n" if escape[1] in "nN" else escape[1], value)
            (markup if name == "x-alt-desc" or _MARKUP.search(text) else lines).append(text)
    if next(properties, None):
        contents.unread = Unread.LONG_FILE
    contents.text = "\n".join(dict.fromkeys(lines))
    contents.parts += map(page, dict.fromkeys(markup))
    return contents
