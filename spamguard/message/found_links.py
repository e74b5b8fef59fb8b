"""Finding the links in a text, and gathering those of a whole message within the limits."""

import re

from stringzilla import contains

from spamguard.message.links import MAX_HOST_CHARACTERS, MAX_LINK_CHARACTERS, shortened_link
from spamguard.message.record import Message
from spamguard.message.redirects import unwrapped
from spamguard.message.sites import has_known_suffix

MAX_LINKS = 200  # Past it the middle is set aside, so that padding at one end cannot displace the rest.
MAX_SURPLUS_LINKS = 10_000  # Only the block lists look at these.
TOO_MANY_LINKS = "too many links"  # A trait.

_REST_OF_LINK = r"""[^\0- <>"')\]\xa0\u2000-\uffff]+"""  # Chinese puts no space after a link.
# A pattern that begins with fixed characters is much quicker to find, so the scheme is read backwards.
_LINK = re.compile(f"://(?i:(?<=(https)...)|(?<=(http)...)|(?<=(ftp)...)|)({_REST_OF_LINK})")
_WWW_LINK = re.compile(r"www\.(?<![\w/.@-]www\.)" + _REST_OF_LINK, re.ASCII)
_CAPITAL_WWW_LINK = re.compile(r"WWW\.(?<![\w/.@-]WWW\.)" + _REST_OF_LINK, re.ASCII)
# So is the host before a path. Each match takes a whole path, also that of a link with a scheme.
_PATH = re.compile(f"/(?:(?<=[A-Za-z]{{2}}/)|(?<=:/)(/))(?:{_REST_OF_LINK})?")
_HOST_BACKWARDS = re.compile(r"[a-z]{2,24}+(?:\.[a-z0-9][a-z0-9-]*+)++(?![\w/\\@])", re.ASCII | re.IGNORECASE)
_PUNCTUATION = ".,;!?"


class Links:
    """The links of one message."""

    def __init__(self) -> None:
        self.written: list[str] = []  # In an attribute, or in text with a scheme or "www.".
        self.implied: list[str] = []  # Such as `shop.example/offer`.

    def find_in(self, text: str) -> None:
        if contains(text, "://"):
            for https, http, ftp, rest in _LINK.findall(text):
                if scheme := https or http or ftp:
                    self.written.append(f"{scheme}://{rest.rstrip(_PUNCTUATION)}")
        if contains(text, "www."):
            self.written += map(_with_scheme, _WWW_LINK.findall(text))
        if contains(text, "WWW."):
            self.implied += map(_with_scheme, _CAPITAL_WWW_LINK.findall(text))
        if "/" in text:
            self._find_hosts_with_paths(text)

    def _find_hosts_with_paths(self, text: str) -> None:
        done = 0
        for path in _PATH.finditer(text):
            start = path.start()
            if not path[1] and "." in (before := text[max(done, start - MAX_HOST_CHARACTERS) : start]):
                host = backwards[0][::-1] if (backwards := _HOST_BACKWARDS.match(before[::-1])) else ""
                if host and not host.startswith("www.") and has_known_suffix(host):
                    self.implied.append(_with_scheme(host + path[0]))
            done = path.end()

    def put_into(self, message: Message) -> None:
        written = list(dict.fromkeys(self.written))
        links, met_limit = unwrapped(written + self.implied)
        message.links, surplus = _limited(links)
        message.surplus_links = surplus[:MAX_SURPLUS_LINKS]
        if links != written:
            message.written_links = _limited(written)[0]
        if met_limit or len(surplus) > MAX_SURPLUS_LINKS:
            message.traits.append(TOO_MANY_LINKS)


def _with_scheme(link: str) -> str:
    return f"http://{link.rstrip(_PUNCTUATION)}"


def _limited(links: list[str]) -> tuple[list[str], list[str]]:
    """Those at both ends, and those between."""
    short = [link if len(link) <= MAX_LINK_CHARACTERS else shortened_link(link) for link in links]
    links = list(dict.fromkeys(short))
    if len(links) <= MAX_LINKS:
        return links, []
    tail = MAX_LINKS // 4
    return links[: MAX_LINKS - tail] + links[-tail:], links[MAX_LINKS - tail : -tail]
