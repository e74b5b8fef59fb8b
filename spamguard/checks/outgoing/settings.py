"""The [outgoing] and [outgoing_limit] tables, and what follows from them for one sender."""

import math
import time
from typing import Annotated, Literal

from msgspec import Meta, Struct

from spamguard.envelope import Envelope
from spamguard.settings import Settings, named_tables, owners, table
from spamguard.settings.owners import Scoped
from spamguard.settings.servers import check_domains, check_networks
from spamguard.settings.users import Users, canonical_domain, is_address_or_login

MAX_NAME_CHARACTERS = 254  # As of an address (RFC 5321 section 4.5.3.1.3).

Limit = Annotated[int, Meta(ge=1)] | Literal["never"]
_ANY = Meta(description="Stop a login once its mail has gone to so many outside recipients in an hour.")
_SPAM = Meta(description="The same for its spam, if that was more than one message.")


class OutgoingSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """[Your users' mail](outgoing.md), and the limits that stop a stolen account."""

    networks: Annotated[
        tuple[str, ...],
        Meta(description="Clients whose mail is outgoing without a login. None may pass on outside mail."),
    ] = ()
    domains: Annotated[
        tuple[str, ...],
        Meta(description="Your own, besides `relay.accept_domains` and `quarantine.domains`."),
    ] = ()
    max_recipients: Annotated[Limit, _ANY] = 2000
    max_spam_recipients: Annotated[Limit, _SPAM] = 100
    postmaster: Annotated[
        str | None,
        Meta(description="Who hears of stops and held mail. Absent: `postmaster` at your first domain."),
    ] = None

    def __post_init__(self) -> None:
        check_networks(self.networks)
        check_domains("domains", self.domains)
        if (name := self.postmaster) is not None and not (is_address_or_login(name) and name.isprintable()):
            raise ValueError(f"postmaster {name!r} is not an address; write it like ann@example.com")


class OwnLimits(Scoped, frozen=True, forbid_unknown_fields=True):
    user: Annotated[str | None, Meta(description="Only for this login or address.")] = None
    group: Annotated[str | None, Meta(description="Only for the members of this group.")] = None
    domain: Annotated[str | None, Meta(description="Only for the logins in this domain.")] = None
    max_recipients: Annotated[Limit | None, _ANY] = None
    max_spam_recipients: Annotated[Limit | None, _SPAM] = None


def _validate(settings: Settings) -> None:
    for name, limits in OWN_LIMITS.of(settings).items():
        limits.check_references(OWN_LIMITS.name, name, settings.group, settings.window)


OUTGOING = table("outgoing", OutgoingSettings)
OWN_LIMITS = named_tables(
    "outgoing_limit",
    OwnLimits,
    "Other [limits](outgoing.md#limits) for a user, a group or a domain.",
    _validate,
)


def own_domains(settings: Settings) -> tuple[str, ...]:
    named = (*OUTGOING.of(settings).domains, *settings.relay.accept_domains, *settings.quarantine.domains)
    return tuple(map(canonical_domain, named))


def postmaster(settings: Settings) -> str:
    """Every server takes mail for it without a domain too (RFC 5321 section 4.5.1)."""
    return OUTGOING.of(settings).postmaster or "@".join(("postmaster", *own_domains(settings)[:1]))


class Senders:
    def __init__(self, settings: Settings) -> None:
        self._settings, self.users = settings, Users(settings.aliases)
        self._domains = frozenset(own_domains(settings))
        self._tables = owners.by_owner(OWN_LIMITS.of(settings), settings.aliases, for_logins=True)
        self._members = {
            owners.of_group(name): set(map(self.users.of_login, group.members))
            for name, group in settings.group.items()
            if owners.of_group(name) in self._tables
        }

    def login_of(self, envelope: Envelope) -> str:
        """Without one, the envelope's sender stands in: one server may send for the whole site."""
        name = self.users.of_login(envelope.login or envelope.sender)[:MAX_NAME_CHARACTERS]
        return name.encode(errors="replace").decode()

    def is_outside(self, recipient: str, login: str) -> bool:
        """The sender's domain says nothing, since a thief can write any."""
        _, at, domain = self.users.of_login(recipient).rpartition("@")
        return bool(at) and domain not in self._domains and not login.endswith(f"@{domain}")

    def has_own_sender(self, envelope: Envelope) -> bool:
        """Whether a bounce would reach one of our users."""
        return bool(envelope.sender) and not self.is_outside(
            envelope.sender, self.users.of_login(envelope.login)
        )

    def limit(self, key: str, login: str) -> float:
        """From the most specific tables that set it. Where those disagree, the most lenient wins."""
        settings, now = self._settings, time.time()
        groups = [group for group, members in self._members.items() if login in members]
        domains = [owners.of_domain(login.rpartition("@")[2])] if "@" in login else []
        for rank in ([owners.of_user(login)], groups, domains, [owners.SITE]):
            tables = [one for owner in rank for one in self._tables.get(owner, {}).values()]
            values = [getattr(one, key) for one in tables if one.is_in_force(settings.window, now)]
            if any(values):
                return max(map(_number, filter(None, values)))
        return _number(getattr(OUTGOING.of(settings), key))


def _number(limit: int | str) -> float:
    return math.inf if limit == "never" else float(limit)
