"""Which names a reader would take for one another."""

import re
from functools import lru_cache

from spamguard.checks.phishing import known
from spamguard.message.disguises import undisguise
from spamguard.message.sites import MAX_REMEMBERED_HOSTS

MIN_IMITATED_LETTERS = 5  # Shorter names resemble one another by chance.

_OTHER = "[\u0370-\u058f]"  # Greek, Cyrillic and Armenian.
_SCRIPTS_MEET = re.compile(f"[A-Za-z]{_OTHER}|{_OTHER}[A-Za-z]")
_WORD = re.compile(r"[^\W\d_]{4,}")  # Shorter ones are units and symbols: kΩ, μm.
_GREEK_SYMBOLS = "μΩΔαβγπ"


def skeleton(name: str) -> str:
    """The same for lower-case names that look the same (after Unicode TS 39 section 4)."""
    return name.replace("rn", "m").replace("vv", "w").replace("i", "l").replace("1", "l").replace("0", "o")


_BRAND_LABELS = {skeleton(label): label for label in known.BRAND_LABELS}


@lru_cache(MAX_REMEMBERED_HOSTS)
def imitated_by(site: str, own_sites: frozenset[str]) -> str | None:
    label = _as_shown(site.partition(".")[0])
    if len(label) < MIN_IMITATED_LETTERS:
        return None
    shape = skeleton(undisguise(label).lower())
    for own in own_sites:
        own_label = _as_shown(own.partition(".")[0])
        # A firm often holds its name both with accents and without.
        if skeleton(own_label) == shape and label != own_label and not _only_accents_differ(label, own_label):
            return own
    brand = _BRAND_LABELS.get(shape)
    return brand if brand != label else None


def _only_accents_differ(label: str, other: str) -> bool:
    return undisguise(label) == other and not re.search(_OTHER, label)


def mixes_scripts(host: str) -> bool:
    return (not host.isascii() or "xn--" in host) and any(
        has_disguised_word(_as_shown(label)) for label in host.split(".")
    )


def has_disguised_word(text: str) -> bool:
    """Whether a word reads as Latin but is partly written in another alphabet."""
    return not text.isascii() and any(
        _SCRIPTS_MEET.search(word.strip(_GREEK_SYMBOLS)) and undisguise(word).isascii()
        for word in _WORD.findall(text)
    )


def _as_shown(label: str) -> str:
    try:
        return label[4:].encode().decode("punycode") if label.startswith("xn--") else label
    except UnicodeError:
        return label
