"""All the signs, and the search of one message for them."""

from collections.abc import Sequence

from spamguard.checks.phishing import content, header, known, links, names
from spamguard.checks.phishing.mail import ShownMail
from spamguard.message.record import Message
from spamguard.message.sites import site_of
from spamguard.verdict import Finding

FAMILIES = (
    names.POSING,
    *(header.FORGERY, header.THROWAWAY, header.DISGUISE, header.DIVERSION, header.PRETENCE),
    *(links.MISLEADING, links.HIDEOUT, links.PICTURES),
    *(content.TRAPS, content.LURES),
)


def signs_in(message: Message, raw: bytes, recipients: Sequence[str] = ()) -> list[Finding]:
    """The strongest sign of each family, the strongest first. The recipients' domains count as ours."""
    domains = {address.rpartition("@")[2].lower() for address in recipients if "@" in address}
    mail = ShownMail(message, raw, frozenset(map(site_of, domains)) - known.FREE_MAIL)
    found = []
    for family in FAMILIES:
        for sign in family:
            if reason := sign.reason_in(mail):
                found.append(Finding(sign.name, sign.points, reason))
                break
    return sorted(found, key=lambda finding: -finding.points)
