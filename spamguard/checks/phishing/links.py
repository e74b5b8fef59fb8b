"""Signs in where links lead, and in what they say of it."""

import ipaddress
import re

from spamguard.checks.phishing import known
from spamguard.checks.phishing.mail import Family, ShownMail, are_related, host_of
from spamguard.message.redirects import unwrapped
from spamguard.message.sites import site_of

MISLEADING, HIDEOUT, PICTURES = Family(), Family(), Family()

FEW_CHARACTERS = 200  # Of text: no more than a line about unsubscribing.

_USER_INFO = re.compile(r"https?://[^/\\?#@:.]*+\.[^/\\?#@]*+@", re.IGNORECASE)
_SHOWN_LINK = re.compile(r"(?:https?://|www\.)\S+", re.IGNORECASE)
_REDIRECT = re.compile(
    r"https?://(?:www\.|translate\.|l\.)?(?:google|bing|facebook|youtube|baidu)\.[a-z.]{2,6}"
    r"/(?:amp/|url\?|ck/a|l\.php|redirect\?|link\?|translate\?)",
    re.IGNORECASE,
)


def _is_public_address(host: str) -> bool:
    try:
        return (host[-1].isdigit() or host[0] == "[") and ipaddress.ip_address(host.strip("[]")).is_global
    except ValueError:
        return False


@MISLEADING.sign(3.5)
def link_with_user_info(mail: ShownMail) -> str | None:
    if any("@" in link and _USER_INFO.match(link) for link in mail.message.links) and any(
        _USER_INFO.match(anchor.target) and not anchor.shows_target for anchor in mail.markup.anchors
    ):
        return "a link puts a false host before an @, and leads to the one after it"
    return None


@MISLEADING.sign(2.5)
def link_text_lies(mail: ShownMail) -> str | None:
    """Click tracking looks the same, so it counts only for a name worth borrowing, shown by a stranger."""
    text = mail.message.text
    if not (mail.is_html and ("://" in text or "www." in text)) or mail.is_conversation:
        return None
    for anchor in mail.markup.anchors:
        if _SHOWN_LINK.fullmatch(anchor.text) and (host := host_of(anchor.target)):
            shown, real = site_of(host_of(anchor.text)), site_of(host)
            is_worth = shown in mail.own_sites or shown.partition(".")[0] in known.BRAND_LABELS
            if not shown or are_related(shown, real) or real in known.CLICK_COUNTERS or mail.is_authors(host):
                continue
            if _is_hideout(host) or (is_worth and not _carries_link_to(shown, anchor.target)):
                return f"a link shows {shown} but leads to {real}"
    return None


def _carries_link_to(site: str, link: str) -> bool:
    """As a click counter's or a gateway's does. A lure mostly has only the name, in its host or its path."""
    return site in map(site_of, map(host_of, unwrapped([link])[0]))


def _is_hideout(host: str) -> bool:
    return _is_public_address(host) or f".{host}".endswith(known.OPEN_HOSTING)


@HIDEOUT.sign(3.0)
def link_to_address(mail: ShownMail) -> str | None:
    if (
        mail.is_html
        and any(map(_is_public_address, mail.hosts))
        and not mail.is_conversation
        and not any(map(mail.is_authors, mail.targets))
    ):
        return "it links to a bare IP address, and not to the sender"
    return None


def _strays_to(mail: ShownMail, hosts: list[str]) -> bool:
    return mail.is_html and bool(hosts) and not mail.is_conversation and mail.leads_away


@HIDEOUT.sign(2.5)
def link_to_open_hosting(mail: ShownMail) -> str | None:
    hosts = [host for host in mail.hosts if f".{host}".endswith(known.OPEN_HOSTING)]
    if _strays_to(mail, hosts) and not set(hosts).isdisjoint(mail.targets):
        return "it links to a page that anybody could have put up, and not to the sender"
    return None


@HIDEOUT.sign(2.5)
def link_shortened(mail: ShownMail) -> str | None:
    """People paste short links as they are. Only a lure hides one behind a button."""
    if _strays_to(mail, [host for host in mail.hosts if host in known.SHORTENERS]):
        hidden = [anchor.target for anchor in mail.markup.anchors if not anchor.shows_target]
        if not known.SHORTENERS.isdisjoint(map(host_of, hidden)):
            return "a button hides a shortened link, and no link leads to the sender"
    return None


@HIDEOUT.sign(2.5)
def link_through_redirect(mail: ShownMail) -> str | None:
    if _strays_to(mail, list(filter(_REDIRECT.match, mail.message.links))) and len(mail.targets) <= 3:
        return "a link borrows a famous site's name by way of its redirector"
    return None


@PICTURES.sign(2.0)
def pictures_from_dump(mail: ShownMail) -> str | None:
    dumps = [site for site in map(site_of, mail.hosts) if site in known.PICTURE_DUMPS]
    if _strays_to(mail, dumps) and not all(site_of(host) in dumps for host in mail.targets):
        return f"its pictures are at {dumps[0]}, where anybody can upload, and no link leads to the sender"
    return None


@PICTURES.sign(1.5)
def picture_for_text(mail: ShownMail) -> str | None:
    if (
        len(" ".join(mail.message.text.split(maxsplit=FEW_CHARACTERS))) < FEW_CHARACTERS
        and _strays_to(mail, mail.hosts)
        and any(anchor.is_picture for anchor in mail.markup.anchors)
    ):
        return "it is little but a picture that links away from the sender"
    return None
