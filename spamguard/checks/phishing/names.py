"""Signs that the sender poses as somebody else, and which names a reader would take for one another."""

import re
from collections.abc import Iterator
from functools import lru_cache

from spamguard.checks.phishing import known
from spamguard.checks.phishing.mail import Family, ShownMail, are_related
from spamguard.checks.phishing.sender import is_well_known
from spamguard.message.disguises import undisguise
from spamguard.message.sites import MAX_REMEMBERED_HOSTS, site_of

MIN_IMITATED_LETTERS = 5  # Shorter names resemble one another by chance.

_OTHER = "[\u0370-\u058f]"  # Greek, Cyrillic and Armenian.
_SCRIPTS_MEET = re.compile(f"[A-Za-z]{_OTHER}|{_OTHER}[A-Za-z]")
_LONG_WORD = re.compile(r"[^\W\d_]{4,}")  # Shorter ones are units and symbols: kΩ, μm.
_GREEK_SYMBOLS = "μΩΔαβγπ"

POSING = Family()

MAX_BRAND_WORDS = 3

_ADDRESS_DOMAIN = re.compile(r"\w@((?:[\w-]{1,63}\.){1,8}[a-z]{2,20})")
_DOMAIN = re.compile(r"(?<![\w.-])(?:[a-z0-9-]{1,63}\.){1,8}[a-z]{2,20}(?![\w-])")
_USUAL_ENDING = (".com", ".net", ".org", ".gov", ".me", ".io")
_WORD = re.compile(r"[^\W\d_]+|365")


def skeleton(name: str) -> str:
    """The same for lower-case names that look the same (after Unicode TS 39 section 4)."""
    return name.replace("rn", "m").replace("vv", "w").replace("i", "l").replace("1", "l").replace("0", "o")


_BRAND_LABELS = {skeleton(label): label for label in known.BRAND_LABELS}
_BRANDS = {skeleton(labels[0]): name for name, labels in known.BRANDS.items()}
_OFFICE_WORDS = frozenset(map(skeleton, known.OFFICE_WORDS))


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
        for word in _LONG_WORD.findall(text)
    )


def _as_shown(label: str) -> str:
    try:
        return label[4:].encode().decode("punycode") if label.startswith("xn--") else label
    except UnicodeError:
        return label


def _foreign(mail: ShownMail, domains: list[str]) -> list[str]:
    if not domains:
        return []
    # Some forwarders keep the old address in the new one: ann=example.com@relay.example.
    sites = [site for site in map(site_of, domains) if not are_related(site, mail.author.site)]
    # A calendar or a file service names the person for whom it writes, and sends the replies to them.
    is_service = is_well_known(mail) or (
        not mail.is_verified and mail.author.site in known.well_known_sites()
    )
    sender_for = mail.reply_to.site if is_service else ""
    return [
        site for site in sites if site != sender_for and site.partition(".")[0] not in mail.author.address
    ]


@POSING.sign(4.0)
def name_claims_us(mail: ShownMail) -> str | None:
    for site in _foreign(mail, _DOMAIN.findall(mail.claim)):
        if site in mail.own_sites:
            return f"the sender's name claims our domain {site}, but the address is elsewhere"
    return None


@POSING.sign(3.0)
def name_claims_address(mail: ShownMail) -> str | None:
    for site in _foreign(mail, _ADDRESS_DOMAIN.findall(mail.claim)):
        return f"the sender's name is an address at {site}, but the real one is elsewhere"
    return None


@POSING.sign(1.5)
def name_claims_site(mail: ShownMail) -> str | None:
    domains = [domain for domain in _DOMAIN.findall(mail.claim) if domain.endswith(_USUAL_ENDING)]
    for site in _foreign(mail, domains):
        if mail.leads_away and site not in map(site_of, mail.targets):
            return f"the sender's name claims {site}, where neither the address nor any link is"
    return None


@POSING.sign(4.0)
def name_claims_brand(mail: ShownMail) -> str | None:
    for brand, others in _borrowed_brands(mail):
        if _OFFICE_WORDS.issuperset(others):
            links = " and links elsewhere" if mail.hosts else ""
            return f"says it is {known.as_written(brand)}, but is sent from {mail.author.domain}{links}"
    return None


@POSING.sign(2.0)
def name_borrows_brand(mail: ShownMail) -> str | None:
    """Dealers and user groups name a brand too, but they link to themselves."""
    for brand, _ in _borrowed_brands(mail):
        if mail.is_html and mail.leads_away:
            return f"the sender's name mentions {brand}, and no link leads to them or to the sender"
    return None


def _borrowed_brands(mail: ShownMail) -> Iterator[tuple[str, list[str]]]:
    """Each brand that the name holds without a right to it, and the name's other words."""
    for brand, others in _brands_in(mail.claim):
        if not _belongs_to(brand, mail.author.site, mail.author.address) and not (
            mail.targets and all(_belongs_to(brand, site_of(host)) for host in mail.targets)
        ):
            yield brand, others


@lru_cache(1024)
def _brands_in(name: str) -> list[tuple[str, list[str]]]:
    words = list(map(skeleton, _WORD.findall(name)))
    return [
        (brand, words[:start] + words[end:])
        for start in range(len(words))
        for end in range(start + 1, min(start + MAX_BRAND_WORDS, len(words)) + 1)
        if (brand := _BRANDS.get("".join(words[start:end])))
    ]


def _belongs_to(brand: str, site: str, address: str = "") -> bool:
    label = site.partition(".")[0].replace("-", "")
    is_lent = site in known.FREE_MAIL or site == "onmicrosoft.com"
    is_providers = site in known.FREE_MAIL and address.startswith(("noreply@", "no-reply@"))
    return (is_providers or not is_lent) and any(own in label for own in known.BRANDS[brand])


@POSING.sign(4.0)
def look_alike_domain(mail: ShownMail) -> str | None:
    for host in (mail.author.domain, mail.reply_to.domain, *mail.hosts):
        if original := imitated_by(site_of(host), mail.own_sites):
            return f"the domain of the sender or of a link is made to look like {original}"
    return None


@POSING.sign(3.5)
def mixed_script_domain(mail: ShownMail) -> str | None:
    for host in (mail.author.domain, mail.reply_to.domain, *mail.hosts):
        if mixes_scripts(host):
            return "a domain mixes Latin letters with look-alikes from another alphabet"
    return None
