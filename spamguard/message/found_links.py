"""Finding the links in a text, and gathering those of a whole message within the limits."""

import re

from stringzilla import contains

from spamguard.message.links import MAX_HOST_CHARACTERS, MAX_LINK_CHARACTERS, shortened_link
from spamguard.message.record import Message
from spamguard.message.redirects import unwrapped
from spamguard.message.sites import has_known_suffix
from spamguard.patterns import compile_lazily

MAX_LINKS = 200  # Past it the middle is set aside, so that padding at one end cannot displace the rest.
MAX_SURPLUS_LINKS = 10_000  # Only the block lists look at these.
TOO_MANY_LINKS = "too many links"  # A trait.

_REST_OF_LINK = r"""[^\0- <>"')\]\xa0\u2000-\uffff]+"""  # Chinese puts no space after a link.
# A pattern that begins with a fixed character is much quicker to find, so what precedes a slash is read
# backwards: a scheme, or what may be the end of a host's name.
_LINK = compile_lazily(
    f"/(?:(?<=:/)/(?i:(?<=(https)...)|(?<=(http)...)|(?<=(ftp)...)|)({_REST_OF_LINK})"
    r"|(?<=[A-Za-z]{2}/)(?<![^.]{11}/)(?<![ /]../)(?<![ /][^.]../))"
)
_PATH = compile_lazily(f"(?:{_REST_OF_LINK})?")
_WWW_LINK = compile_lazily(r"(?<![\w/.@-])...\." + _REST_OF_LINK, re.ASCII)
_HOST_BACKWARDS = re.compile(r"[a-z]{2,24}+(?>\.[a-z0-9][a-z0-9-]*+)++(?![\w/\\@])", re.ASCII | re.IGNORECASE)
_PUNCTUATION = ".,;!?"


class Links:
    """The links of a message, or of one part."""

    def __init__(self) -> None:
        self.written: list[str] = []  # In an attribute, or in text with a scheme or "www.".
        self.implied: list[str] = []  # Such as `shop.example/offer`.
        self.unseen: list[str] = []  # In a part that is not displayed.

    def add(self, other: "Links") -> None:
        self.written += other.written
        self.implied += other.implied
        self.unseen += other.unseen

    def find_in(self, text: str) -> None:
        # Most of a text has no slash, and `find` passes over it far quicker than a pattern.
        at = done = 0
        while (at := text.find("/", at)) >= 0 and (link := _LINK.search(text, at)):
            https, http, ftp, rest = link.groups()
            if scheme := https or http or ftp:
                self.written.append(f"{scheme}://{rest.rstrip(_PUNCTUATION)}")
            elif not rest and link.start() >= done:
                done = self._note_host_before(text, link.start(), done)
            at = link.end()
        if contains(text, "www."):
            self.written += _www_links(text, "www.")
        if contains(text, "WWW."):
            self.implied += _www_links(text, "WWW.")

    def _note_host_before(self, text: str, slash: int, start: int) -> int:
        """Returns how far it has read."""
        backwards = _HOST_BACKWARDS.match(text[max(start, slash - MAX_HOST_CHARACTERS) : slash][::-1])
        if not backwards or not has_known_suffix(host := backwards[0][::-1]):
            return slash
        path = _PATH.match(text, slash)
        assert path
        if not host.startswith("www."):
            self.implied.append(_with_scheme(host + path[0]))
        return path.end()

    def put_into(self, message: Message) -> None:
        if not (self.written or self.implied or self.unseen):
            return
        written = list(dict.fromkeys(self.written))
        links, met_limit = unwrapped(written + self.implied)
        message.links, surplus = _limited(written)
        if links != written:
            message.written_links = message.links
            message.links, surplus = _limited(list(dict.fromkeys(links)))
        if self.unseen:
            unseen, met_again = unwrapped(list(dict.fromkeys(self.unseen)))
            surplus, met_limit = [*surplus, *map(shortened_link, unseen)], met_limit or met_again
        message.surplus_links = surplus[:MAX_SURPLUS_LINKS]
        if met_limit or len(surplus) > MAX_SURPLUS_LINKS:
            message.traits.append(TOO_MANY_LINKS)


def _www_links(text: str, www: str) -> list[str]:
    links, at = [], 0
    while (at := text.find(www, at)) >= 0:
        if link := _WWW_LINK.match(text, at):
            links.append(_with_scheme(link[0]))
        at = link.end() if link else at + len(www)
    return links


def _with_scheme(link: str) -> str:
    return f"http://{link.rstrip(_PUNCTUATION)}"


def _limited(links: list[str]) -> tuple[list[str], list[str]]:
    """Those at both ends, and those between."""
    if links and max(map(len, links)) > MAX_LINK_CHARACTERS:
        links = list(dict.fromkeys(map(shortened_link, links)))
    if len(links) <= MAX_LINKS:
        return links, []
    tail = MAX_LINKS // 4
    return links[: MAX_LINKS - tail] + links[-tail:], links[MAX_LINKS - tail : -tail]
