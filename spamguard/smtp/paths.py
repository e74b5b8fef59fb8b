"""The arguments of MAIL and RCPT: an address and its parameters (RFC 5321 section 4.1.2). No I/O.

Addresses and values keep their spelling, since only the final server may interpret them.
"""

import re
from collections.abc import Container, Mapping

from msgspec import Struct

from spamguard.envelope import is_within
from spamguard.settings.relay import RelaySettings
from spamguard.settings.users import domain_spellings
from spamguard.smtp.replies import RefusalError

# Wider than the RFC, as real senders are, but with nothing that another server could read as a
# second address, a comment or the end of the line.
_ATOM = r'[^\x00-\x20\x7f<>()\[\]\\",;:@]'
_QUOTED = r'"(?:[^\x00-\x1f\x7f"\\]|\\[ -~])*"'
_DOMAIN = rf"(?:{_ATOM}+|\[[0-9A-Za-z:.]+\])"
_MAILBOX = rf"(?=[^@> ]){_ATOM}*(?:{_QUOTED}{_ATOM}*)*(?:@{_DOMAIN})?"
_ROUTE = rf"@{_DOMAIN}(?:,@{_DOMAIN})*:"  # Accepted and dropped, as RFC 5321 appendix C asks.
_PATH = rf" *(?:<(?:(?:{_ROUTE})?({_MAILBOX}))?>|({_MAILBOX}))(?: ([^\x00-\x1f\x7f]*))?"
_FROM = re.compile(rf"(?ai:FROM:){_PATH}")
_TO = re.compile(rf"(?ai:TO:){_PATH}")

_ANY_VALUE = re.compile(r"=.+")
_MAIL_PARAMETERS = {
    "SIZE": re.compile(r"=[0-9]{1,20}"),
    "BODY": re.compile(r"(?ai)=(7BIT|8BITMIME)"),
    "SMTPUTF8": re.compile(""),
    "RET": re.compile(r"(?ai)=(FULL|HDRS)"),
    "ENVID": _ANY_VALUE,
    "AUTH": _ANY_VALUE,
}
_RCPT_PARAMETERS = {"NOTIFY": re.compile(r"=[A-Za-z,]+"), "ORCPT": _ANY_VALUE}
# AUTH is absent: we do not log in to the next hop, so we vouch for nobody (RFC 4954 section 5).
_EXTENSION_OF = {"SIZE": "SIZE", "BODY": "8BITMIME", "SMTPUTF8": "SMTPUTF8"} | dict.fromkeys(
    ("RET", "ENVID", "NOTIFY", "ORCPT"), "DSN"
)
EXTENSIONS = frozenset(_EXTENSION_OF.values())

# Once it has seen that the domain is its own, a server may route on these, quoted or not.
_ROUTING = re.compile(rb"[%!@]")


class Path(Struct, frozen=True):
    address: str  # Empty for the null sender. Bytes that are not UTF-8 are kept as lone surrogates.
    parameters: dict[str, str] = {}  # From the keyword in capitals to "=value", or to "".

    @property
    def readable(self) -> str:
        """The address as valid text, for the pipeline and the log."""
        address = self.address
        return (
            address
            if address.isascii()
            else address.encode(errors="surrogateescape").decode(errors="replace")
        )

    @property
    def declared_size(self) -> int:
        return int(self.parameters["SIZE"][1:]) if "SIZE" in self.parameters else 0

    def spelled_for(self, extensions: Container[str]) -> str:
        """The argument to send to a server, without the parameters that it would refuse."""
        argument = f"<{self.address}>"
        for keyword, value in self.parameters.items():
            if keyword in _EXTENSION_OF and _EXTENSION_OF[keyword] in extensions:
                argument += f" {keyword}{value}"
        return argument


def parse_sender(argument: str) -> Path:
    if match := _FROM.fullmatch(argument):
        return Path(match[1] or match[2] or "", _parse_parameters(match[3], _MAIL_PARAMETERS))
    raise RefusalError(501, "5.1.7 Syntax: MAIL FROM:<address>")


def parse_recipient(argument: str) -> Path:
    if (match := _TO.fullmatch(argument)) and (address := match[1] or match[2]):
        return Path(address, _parse_parameters(match[3], _RCPT_PARAMETERS))
    raise RefusalError(501, "5.1.3 Syntax: RCPT TO:<address>")


def _parse_parameters(text: str | None, known: Mapping[str, re.Pattern[str]]) -> dict[str, str]:
    parameters: dict[str, str] = {}
    for word in filter(None, text.split(" ")) if text else ():
        keyword, equals, value = word.partition("=")
        keyword = keyword.upper()
        if keyword not in known:
            raise RefusalError(555, "5.5.4 Unsupported parameter")
        if keyword in parameters or not known[keyword].fullmatch(equals + value):
            raise RefusalError(501, f"5.5.4 Bad {keyword} parameter")
        parameters[keyword] = equals + value
    return parameters


class Access:
    """Whom we trust and whose mail we take. The next hop trusts us, so relay control is ours to do."""

    def __init__(self, settings: RelaySettings) -> None:
        self._networks = settings.trusted_networks
        self._domains = {form for name in settings.accept_domains for form in domain_spellings(name)}

    def trusts(self, address: str) -> bool:
        return is_within(address, self._networks)

    def takes_mail_for(self, address: str, *, from_loopback: bool) -> bool:
        if not self._domains:
            return from_loopback
        # As bytes, because str.lower() turns some other letters into ASCII ones.
        lowered = address.encode(errors="surrogateescape").lower()
        local_part, at, domain = lowered.rpartition(b"@")
        if not at:
            return lowered == b"postmaster"  # RFC 5321 section 4.5.1.
        return domain in self._domains and not _ROUTING.search(local_part)
