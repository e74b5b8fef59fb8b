"""Which parts a mail program displays. Text in the others is there to mislead a filter.

Where mail programs differ, all that any of them may display counts.
"""

from collections.abc import Callable
from typing import NamedTuple

from spamguard.message.found_links import Links
from spamguard.message.part import Part

_DISPLAYED_TYPES = frozenset(
    "text/plain text/html text/enriched text/calendar text/x-diff text/x-patch message/delivery-status "
    "message/global-delivery-status message/disposition-notification message/feedback-report".split()
)
_CODE_TYPES = ("text/css", "text/javascript")


class Reading(NamedTuple):
    part: Part
    text: str
    links: Links


Read = Callable[[Part], Reading]


def displayed_text(whole: Part, read: Read, links: Links) -> str:
    """Of a multipart, whose links are added to `links`. What is not displayed is read too, for the lists."""
    parts = whole.children
    if whole.content_type == "multipart/alternative":  # RFC 2046 section 5.1.4: the last is the best.
        chosen, displaced = _first_that_shows(parts[::-1], read)
        chosen.reverse()
    elif whole.content_type == "multipart/related" and _starts_with_root(whole):
        chosen, displaced = _first_that_shows(parts, read)
    else:
        chosen, displaced = list(map(read, parts)), []
    stray = [one for one in chosen if not _is_for_reading(one.part)]
    # With nothing else to see, a reader opens whatever there is.
    if stray and any(one.text.strip() for one in chosen if _is_for_reading(one.part)):
        chosen, displaced = [one for one in chosen if _is_for_reading(one.part)], displaced + stray
    for one in chosen:
        links.add(one.links)
    for one in displaced:
        links.unseen += one.links.written + one.links.implied + one.links.unseen
    return "\n".join([one.text for one in chosen])


def _first_that_shows(parts: list[Part], read: Read) -> tuple[list[Reading], list[Reading]]:
    """What stands, and what is displaced. Plain text displaces no HTML, which some programs always prefer."""
    chosen: list[Reading] = []
    displaced: list[Reading] = []
    shows_plain = shows_html = False
    for part in parts:
        is_plain, is_html = _has_body(part, "text/plain"), _has_body(part, "text/html")
        if shows_html if is_html else is_plain and (shows_html or shows_plain):
            if part.content_type != "text/plain":  # Nearly all HTML has such a twin, which adds nothing.
                displaced.append(read(part))
            continue
        chosen.append(one := read(part))
        if one.text.strip() or any(link.startswith("http") for link in one.links.written):
            shows_plain, shows_html = shows_plain or is_plain, shows_html or is_html
    return chosen, displaced


def _has_body(part: Part, content_type: str) -> bool:
    if part.content_type.startswith("multipart/"):
        return any(_has_body(child, content_type) for child in part.children)
    return part.content_type == content_type and not part.filename


def _starts_with_root(related: Part) -> bool:
    """Only the root is displayed (RFC 2387 section 3.2), and some programs take the first part for it."""
    start = related.parameters.get("start", "").strip("<>")
    return not start or all(
        start != part.fields.get("content-id", "").strip("<>") for part in related.children[1:]
    )


def _is_for_reading(part: Part) -> bool:
    declared = part.content_type
    if declared in _DISPLAYED_TYPES or part.children or not declared.startswith(("text/", "message/")):
        return True
    return bool(part.filename) and declared not in _CODE_TYPES
