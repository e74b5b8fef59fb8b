"""Whether a sender hangs together: plain facts about the domain, the name, the text and the links.

Text cannot tell a shop from a fraud who copies one, and these can. Each is weak alone. Those that speak for
a sender hold only if the domain in From stands behind the message.
"""

import re
import string

from spamguard.checks.phishing import known
from spamguard.checks.phishing.mail import ShownMail, are_related
from spamguard.message.sites import site_of

# Each as it goes into a reason.
FOR_SENDER = {
    "well known": "is well known, or has a good record here",
    "in name": "is in the sender's name",
    "in text": "is named in the text",
    "linked": "is where its links lead",
}
AGAINST_SENDER = {
    "nameless": "names {site} neither as its sender nor in its text",
    "links away": "links only to other sites than {site}",
    "replies to free mail": "asks for replies to a free mailbox",
    "replies elsewhere": "asks for replies at {reply_site}",
    "new suffix": "comes from a domain under one of the new, cheap suffixes",
    "numbered domain": "comes from a domain with digits in it",
    "numbered mailbox": "comes from a numbered mailbox",
    "quotes recipient": "opens with the recipient's address",
}

_OPENING, _CLOSING = 3000, 2000  # Characters. A firm names itself at the top or in its footer.
_GREETING = 600
_OLD_SUFFIXES = frozenset("com net org edu gov mil int arpa example test invalid local lan internal".split())
_NOT_IN_NAMES = bytes(set(range(256)) - set((string.ascii_letters + string.digits).encode()))
_LOWER_CASE = bytes(range(256)).lower()
_NAME_WORD = re.compile(r"[a-z0-9]{3,}")
_LETTERS_WITH_DIGITS = re.compile(r"[a-z]\d|\d[a-z]")
_THREE_DIGITS = re.compile(r"\d\D*+\d\D*+\d")


def facts_about(mail: ShownMail) -> list[str]:
    if mail.is_own_machine:
        return []
    author, reply_to, message = mail.author, mail.reply_to, mail.message
    label, _, suffix = author.site.partition(".")
    suffix, has_domain = suffix.rpartition(".")[2], not mail.is_free_mail
    is_famous, in_name, in_text, linked, links_away = is_well_known(mail), False, False, False, False
    if mail.is_signed or mail.is_html:
        sites = set(map(site_of, mail.hosts))
        if has_domain:
            in_name = _is_in_name(label, author.name)
            in_text = (mail.is_signed or not in_name) and _is_in_text(label, message.plain)
            linked = any(are_related(site, author.site) for site in sites)
        links_away = mail.is_html and bool(sites) and not linked and sites.isdisjoint(known.CLICK_COUNTERS)
    greeting = message.plain[:_GREETING]
    holds = {
        "well known": is_famous,
        "in name": mail.is_signed and in_name,
        "in text": mail.is_signed and in_text,
        "linked": mail.is_signed and linked,
        "nameless": mail.is_html and has_domain and not (in_name or in_text or is_famous),
        "links away": links_away,
        "replies to free mail": reply_to.site in known.FREE_MAIL and reply_to.address != author.address,
        "replies elsewhere": reply_to.site and not are_related(reply_to.site, author.site),
        "new suffix": len(suffix) > 2 and suffix not in _OLD_SUFFIXES and not suffix.startswith("xn--"),
        # Names of digits alone are common in China, both as domains and as free mailboxes.
        "numbered domain": has_domain and not label.startswith("xn--") and _LETTERS_WITH_DIGITS.search(label),
        "numbered mailbox": has_domain and _THREE_DIGITS.search(author.address.partition("@")[0]),
        "quotes recipient": "@" in greeting
        and (recipient := mail.recipient)
        and recipient in greeting.lower(),
    }
    return [name for name, is_so in holds.items() if is_so]


def is_well_known(mail: ShownMail) -> bool:
    return mail.is_signed and (mail.has_record or mail.author.site in known.well_known_sites())


def reason_for(mail: ShownMail, facts: list[str]) -> str:
    return f"it is signed by {mail.author.site}, which {_listed([FOR_SENDER[name] for name in facts])}"


def reason_against(mail: ShownMail, facts: list[str]) -> str:
    wording = _listed([AGAINST_SENDER[name] for name in facts])
    return "it " + wording.format(site=mail.author.site or "its domain", reply_site=mail.reply_to.site)


def _listed(clauses: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(clauses[:-1]), clauses[-1]]))


def _is_in_name(label: str, name: str) -> bool:
    label = label.replace("-", "")
    words = _NAME_WORD.findall(name.lower())
    is_part = any(word in label if len(word) > 3 else label.startswith(word) for word in words)
    return is_part or (len(label) > 1 and label.encode() in _squeezed(name))


def _is_in_text(label: str, text: str) -> bool:
    return len(label) > 2 and _squeezed(label) in _squeezed(text[:_OPENING] + text[-_CLOSING:])


def _squeezed(text: str) -> bytes:
    """Only its letters and digits, as a domain would spell them."""
    return text.encode().translate(_LOWER_CASE, _NOT_IN_NAMES)
