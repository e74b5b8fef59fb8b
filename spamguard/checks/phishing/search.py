"""All the signs, and the search of one message for them."""

from collections.abc import Sequence

from spamguard.checks.phishing import content, header, links, names
from spamguard.checks.phishing.mail import Family, ShownMail

FAMILIES = (
    names.POSING,
    *(header.FORGERY, header.THROWAWAY, header.DISGUISE, header.DIVERSION, header.PRETENCE),
    *(links.MISLEADING, links.HIDEOUT, links.PICTURES),
    *(content.TRAPS, content.LURES),
)


def signs_in(mail: ShownMail, families: Sequence[Family] = FAMILIES) -> dict[str, str]:
    """The strongest sign of each family, by name, with its reason."""
    found = {}
    for family in families:
        for sign in family:
            if reason := sign.reason_in(mail):
                found[sign.name] = reason
                break
    return found
