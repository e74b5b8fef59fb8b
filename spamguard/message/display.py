"""Which parts a mail program displays. Text in the others is there to mislead a filter.

Where mail programs differ, all that any of them may display counts.
"""

from collections.abc import Callable

from spamguard.message.mime import Part

_DISPLAYED_TYPES = frozenset(
    "text/plain text/html text/enriched text/calendar text/x-diff text/x-patch message/delivery-status "
    "message/global-delivery-status message/disposition-notification message/feedback-report".split()
)
_CODE_TYPES = ("text/css", "text/javascript")

# The text of a part, and whether it has links or pictures from the web.
Read = Callable[[Part], tuple[str, bool]]


def displayed_text(whole: Part, read: Read) -> str:
    """Of a multipart. Parts that are not displayed are read all the same, for their links and files."""
    parts = whole.children
    if whole.content_type == "multipart/alternative":  # RFC 2046 section 5.1.4: the last is the best.
        texts = _first_that_shows(parts[::-1], read)[::-1]
    elif whole.content_type == "multipart/related" and _starts_with_root(whole):
        texts = _first_that_shows(parts, read)
    else:
        texts = [read(part)[0] for part in parts]
    shown = "\n".join(text for part, text in zip(parts, texts, strict=True) if _is_for_reading(part))
    # With nothing else to see, a reader opens whatever there is.
    return shown if shown.strip() else "\n".join(texts)


def _first_that_shows(parts: list[Part], read: Read) -> list[str]:
    """Plain text does not displace HTML: some programs prefer HTML wherever it stands."""
    texts: list[str] = []
    shows_plain = shows_html = False
    for part in parts:
        is_plain, is_html = _has_body(part, "text/plain"), _has_body(part, "text/html")
        is_displaced = shows_html if is_html else is_plain and (shows_html or shows_plain)
        if is_displaced and part.content_type == "text/plain":
            texts.append("")  # Nearly all HTML mail has such a twin, and reading it would add nothing.
            continue
        text, has_links = read(part)
        texts.append("" if is_displaced else text)
        if has_links or text.strip():
            shows_plain, shows_html = shows_plain or is_plain, shows_html or is_html
    return texts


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
