"""The targets that a link carries: behind a mail gateway's wrapper, a redirector or a click counter.

Nothing is fetched. Anybody can make a link look like a wrapper, so a target is taken in addition to the
link that carries it. Only a gateway's wrapper, which is known by its host, gives way to its target.
"""

import re
import string
from collections.abc import Iterator
from itertools import islice
from urllib.parse import unquote

from stringzilla import contains

from spamguard.message.links import hosts_of, shortened_link
from spamguard.message.transfer import decode_base64

# For one message, counting each layer of each link: two gateways can wrap a quoted link again at every reply.
MAX_UNWRAPPED_CHARACTERS = 2_000_000
LEAST_CHARGED_CHARACTERS = 200  # A short link is not much less work.
MAX_FOLLOWED = 4  # Layers, by `destination`.
MAX_WRAPPER_CHARACTERS = 2**14  # Web servers refuse longer ones.

# They rewrite every link in the mail of their customers, so they say nothing about a sender.
_GATEWAYS = tuple(
    f".{host}"
    for host in "safelinks.protection.outlook.com safelinks.protection.office365.us urldefense.com "
    "urldefense.us urldefense.proofpoint.com linkprotect.cudasvc.com secure-web.cisco.com "
    "protection.sophos.com protect2.fireeye.com check.trendmicro.com".split()
)
_GOOGLE = re.compile(r"(?:www\.)?google\.(?:com|(?:com?\.)?[a-z]{2})")
_TRANSLATED = ".translate.goog"

# In lower case, after the scheme. Few links have any of these, and only those are taken apart.
_HINTS = ("ttp", "ahr0c", "%2f", "%74", "%70", "%25", "=www.", "=//", "url", "amp/", "amppro", "e.goog")
_SHORTEST_CARRIER = len("u=//a.bc")
_PARTS = re.compile(r"\s*+(?:https?:|(?=//))[/\\]*+[^/\\?#]*+([^?#]*+)(.*)", re.IGNORECASE | re.DOTALL)
_WHOLE_IN_PATH = re.compile(r"[/*=](?=https?:/)", re.IGNORECASE)
_TARGET = re.compile(r"(?:\A|[=*?])\s*+(?=https?:[/\\]|(?<==)(?://|www\.)\w)", re.IGNORECASE)
_IN_BASE64 = re.compile(r"aHR0c[\w+/-]+", re.ASCII)  # "http", and half of the next letter.
_WEB_LINK = re.compile(rb"https?://[!-~]+")
_WITHOUT_SCHEME = re.compile(r"[?&](?:url|q)=([\w-]+\.[\w-][^&#]*)")
_AMP_PAGE = re.compile(r"/(?:amp|[cv])/(?:s/)?([\w-]+\.[\w-].*)", re.DOTALL)

_PROOFPOINT_2 = re.compile(r"/v2/url\?(?:[^&]*+&)*?u=([^&]*)")
_PROOFPOINT_3 = re.compile(r"/v3/__(.+?)__;([\w-]*)")
_TAKEN_OUT = re.compile(r"\*(?:\*([\w-]))?", re.ASCII)
_RUN_LENGTHS = string.ascii_uppercase + string.ascii_lowercase + string.digits + "-_"  # From two up.


def unwrapped(links: list[str]) -> tuple[list[str], bool]:
    """The links, each followed by its targets, and whether the limit left any of them wrapped."""
    if not _may_carry("\n".join(links).replace("\nhttp", "\n")):
        return links, False
    found: list[str] = []
    pending, room = links[::-1], MAX_UNWRAPPED_CHARACTERS
    while pending:
        link = pending.pop()
        if _may_carry(link):
            room -= max(len(link), LEAST_CHARGED_CHARACTERS)
            if room >= 0 and (targets := _targets(link)):
                pending += reversed(targets)
                if _is_gateway(_host(link)):
                    continue
        found.append(link)
    return found, room < 0


def _may_carry(link: str) -> bool:
    rest = link[len("http") :].lower()
    for hint in _HINTS:  # noqa: SIM110 (quicker than `any`, and every link comes here)
        if contains(rest, hint):
            return True
    return False


def destination(link: str) -> str:
    """Where a click surely ends up: past the wrappers whose hosts are known to pass it on."""
    for _ in range(MAX_FOLLOWED):
        if not _may_carry(link):
            break
        host = _host(link)
        passes_on = _is_gateway(host) or (_GOOGLE.fullmatch(host) and ("/url?" in link or "/amp/" in link))
        if not passes_on or len(targets := _targets(link)) != 1:
            break
        link = targets[0]
    return link


def _host(link: str) -> str:
    return "".join(hosts_of([shortened_link(link)]))


def _is_gateway(host: str) -> bool:
    return f".{host}".endswith(_GATEWAYS)


def _targets(link: str) -> list[str]:
    if not (parts := _PARTS.match(shortened_link(link, MAX_WRAPPER_CHARACTERS))):
        return []
    path, query = parts.groups()
    if (host := _host(link)).endswith(_TRANSLATED):
        words = host.removesuffix(_TRANSLATED).split("--")
        return ["http://" + "-".join(word.replace("-", ".") for word in words) + path]
    if "urldefense." in host and (target := _behind_proofpoint(path + query)):
        return [target]
    is_google = _GOOGLE.fullmatch(host) or host.endswith(".cdn.ampproject.org")
    if is_google and (page := _AMP_PAGE.match(unquote(path))):
        return [f"http://{page[1]}{query}"]
    if whole := _WHOLE_IN_PATH.search(path):
        return [path[whole.end() :] + query]
    pieces = path.split("/") + re.split("[&#]", query)
    targets = [target for piece in pieces if len(piece) >= _SHORTEST_CARRIER for target in _carried_by(piece)]
    if _is_gateway(host) or (is_google and path == "/url"):
        targets += [f"http://{unquote(bare)}" for bare in _WITHOUT_SCHEME.findall(query)]
    return list(dict.fromkeys(targets))


def _carried_by(piece: str) -> Iterator[str]:
    """In one parameter, or one segment of a path. Some senders encode it twice."""
    once = unquote(piece)
    for text in (once, unquote(once)):
        if start := _TARGET.search(text):
            target = text[start.end() :]
            yield target if target[0] in "hH" else "http://" + target.lstrip("/")
            return
    if (encoded := _IN_BASE64.search(once)) and (link := _WEB_LINK.match(_from_base64(encoded[0]))):
        yield link[0].decode()


def _from_base64(text: str) -> bytes:
    """In either alphabet (RFC 4648 section 5)."""
    return decode_base64(text.replace("-", "+").replace("_", "/").encode())


def _behind_proofpoint(rest: str) -> str:
    """Version 2 respells the escapes. Version 3 puts stars for some characters, and lists them after."""
    if escaped := _PROOFPOINT_2.match(rest):
        return unquote(escaped[1].replace("-", "%").replace("_", "/"))
    if not (starred := _PROOFPOINT_3.match(rest)):
        return ""
    taken = iter(_from_base64(starred[2]).decode(errors="replace"))

    def put_back(stars: re.Match[str]) -> str:
        return "".join(islice(taken, _RUN_LENGTHS.index(stars[1]) + 2 if stars[1] else 1))

    return _TAKEN_OUT.sub(put_back, starred[1])
