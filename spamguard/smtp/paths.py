"""The arguments of MAIL and RCPT (RFC 5321 section 4.1.2), and of Postfix's XFORWARD. No I/O.

Addresses and values keep their spelling, since only the final server may interpret them. XFORWARD tells the
next server who the original client was.
"""

import ipaddress
import re
from collections.abc import Container, Iterable, Mapping
from functools import lru_cache

from msgspec import Struct

from spamguard.envelope import is_within
from spamguard.patterns import compile_lazily
from spamguard.settings.servers import RelaySettings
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
_FROM = compile_lazily(rf"(?ai:FROM:){_PATH}")
_TO = compile_lazily(rf"(?ai:TO:){_PATH}")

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

ATTRIBUTES = ("NAME", "ADDR", "PORT", "PROTO", "HELO", "IDENT", "SOURCE")
UNAVAILABLE = "[UNAVAILABLE]"
MAX_VALUE = 255  # Both bounds are from Postfix's XFORWARD_README.
MAX_COMMAND = 510
MAX_REMEMBERED_WORDS = 256  # Most attributes have the same few values in message after message.

Origin = Mapping[str, str]  # Attributes, decoded. One that is unknown is absent or empty.

_NEEDS_ESCAPE = re.compile(r"[^!-~]|[+=]")
_ESCAPE = re.compile(r"\+([0-9A-Fa-f]{2})")
_UNPRINTABLE = re.compile(r"[^!-~]")


class Path(Struct, frozen=True):
    address: str  # Empty for the null sender. Bytes that are not UTF-8 are kept as lone surrogates.
    parameters: dict[str, str] = {}  # From the keyword in capitals to "=value", or to "".

    @property
    def readable(self) -> str:
        """The address as valid text, for the pipeline and the log."""
        if self.address.isascii():
            return self.address
        return self.address.encode(errors="surrogateescape").decode(errors="replace")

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


def encode_xtext(text: str) -> str:
    """RFC 3461 section 4, for ASCII text."""
    return _NEEDS_ESCAPE.sub(lambda match: f"+{ord(match[0]):02X}", text)


def decode_xtext(xtext: str) -> str:
    """A stray "+" stays, since Postfix before 2.3 sent its values unencoded."""
    return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), xtext)


def tidy(value: str) -> str:
    """A client's word, made safe for a log line or a command."""
    return _UNPRINTABLE.sub("?", value[:MAX_VALUE])


def parse_xforward(argument: str) -> dict[str, str]:
    return dict(map(_parse_word, argument.split() or [""]))


def xforward_commands(origin: Origin, offered: Iterable[str]) -> list[str]:
    """Commands that set every attribute on offer, so that nothing is left over from an earlier client."""
    commands: list[str] = []
    for name in offered:
        word = _spell_word(name, origin.get(name, ""))
        if not commands or len(commands[-1]) + len(word) > MAX_COMMAND:
            commands.append("XFORWARD")
        commands[-1] += word
    return commands


@lru_cache(MAX_REMEMBERED_WORDS)
def _parse_word(word: str) -> tuple[str, str]:
    name, equals, xtext = word.partition("=")
    name, value = name.upper(), decode_xtext(xtext)
    if name not in ATTRIBUTES or not equals or len(value) > MAX_VALUE:
        raise RefusalError(501, "5.5.4 Syntax: XFORWARD attribute=value ...")
    value = "" if value.upper() == UNAVAILABLE else tidy(value)
    if name == "ADDR" and value:
        try:
            value = str(ipaddress.ip_address(value.upper().removeprefix("IPV6:")))
        except ValueError:
            raise RefusalError(501, "5.5.4 Bad XFORWARD address") from None
    return name, value


@lru_cache(MAX_REMEMBERED_WORDS)
def _spell_word(name: str, value: str) -> str:
    xtext = encode_xtext(f"IPV6:{value}" if name == "ADDR" and ":" in value else value)
    return f" {name}={xtext if 0 < len(xtext) <= MAX_VALUE else UNAVAILABLE}"
