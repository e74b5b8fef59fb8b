"""Domain names, in the one spelling in which they are compared."""

import re

MAX_DOMAIN_LENGTH = 253  # RFC 1035 section 2.3.4, as text.

_DOMAIN = re.compile(r"[a-z0-9_-]{1,63}(?:\.[a-z0-9_-]{1,63})*")


def domain_name(text: str) -> str:
    """As DNS knows it, in lower case. Empty if it is no name, so the result is safe in a query or a field."""
    if len(text) > MAX_DOMAIN_LENGTH + 1:
        return ""
    if not text.isascii():
        from ada_url import idna_to_ascii

        text = idna_to_ascii(text.encode(errors="replace")).decode("latin_1")
    name = text.lower().removesuffix(".")
    return name if len(name) <= MAX_DOMAIN_LENGTH and _DOMAIN.fullmatch(name) else ""


def is_within(domain: str, parent: str) -> bool:
    return domain == parent or domain.endswith(f".{parent}")
