"""Optional limits on the incoming mail of an hour, from one client and to one recipient.

A recipient over a limit is deferred at RCPT, so the others get the message. Only accepted mail is counted.
"""

import ipaddress
import logging
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Annotated

from msgspec import Meta, Struct

from spamguard.checks import hourly
from spamguard.checks.check import Check, Context, Objection, Title
from spamguard.checks.outgoing.settings import MAX_NAME_CHARACTERS, Limit
from spamguard.db.background import Work
from spamguard.db.connection import Connection
from spamguard.db.revisions import Snapshots
from spamguard.envelope import Direction, Envelope, Via, client_address, is_within
from spamguard.errors import UserError
from spamguard.settings import table
from spamguard.settings.servers import check_networks
from spamguard.settings.users import Users
from spamguard.verdict import Action, Finding, Tier, Verdict

IPV6_PREFIX = 64  # One host commonly has so much.

_REPLIES = {
    hourly.CLIENT: "4.7.1 Too much mail from your address, please try again later",
    hourly.RECIPIENT: "4.2.1 This recipient is getting too much mail, please try again later",
}

log = logging.getLogger("spamguard")


class RateLimitSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """[Limits on incoming mail](senders.md#rate-limits), which then waits for a query."""

    per_client: Annotated[
        Limit,
        Meta(description="Messages in an hour from one address, or IPv6 /64."),
    ] = "never"
    per_recipient: Annotated[Limit, Meta(description="Messages in an hour to one user.")] = "never"
    exempt: Annotated[
        tuple[str, ...], Meta(description="Networks that neither limit holds for, besides the trusted ones.")
    ] = ()

    def __post_init__(self) -> None:
        check_networks(self.exempt)


RATE_LIMIT = table("rate_limit", RateLimitSettings)

Limited = dict[tuple[str, str], int]  # The limits, by kind and name.


class RateLimitCheck(Check):
    tier = Tier.LISTS
    sections = (RATE_LIMIT,)
    stores = (hourly.STORE,)
    titles = (Title("RATE_LIMITED", "Over a rate limit", "超出频率限制"),)

    def is_needed(self, stored: Snapshots) -> bool:
        limits = RATE_LIMIT.of(self.settings)
        return limits.per_client != "never" or limits.per_recipient != "never"

    def rcpt(self, context: Context) -> Objection:
        limited = self._limited(context.envelope) if context.database else None
        return _asked(context, partial(_excess, limited)) if limited else None

    def admit(self, context: Context, verdicts: Sequence[Verdict]) -> Objection:
        limited = self._limited(context.envelope)
        return _asked(context, partial(hourly.add_one_to_each, counted=limited)) if limited else None

    @cached_property
    def _users(self) -> Users:
        return Users(self.settings.aliases)

    def _limited(self, envelope: Envelope) -> Limited:
        limits, client = RATE_LIMIT.of(self.settings), envelope.client_address
        if envelope.direction is Direction.OUTGOING or envelope.via is Via.DELIVERY or not client:
            return {}
        if is_within(client, self.settings.relay.trusted_networks + limits.exempt):
            return {}
        limited: Limited = {}
        if limits.per_client != "never":
            limited[hourly.CLIENT, _network_of(client)] = limits.per_client
        if limits.per_recipient != "never":
            for recipient in envelope.recipients:
                user = self._users.of(recipient)[:MAX_NAME_CHARACTERS].encode(errors="replace").decode()
                limited[hourly.RECIPIENT, user] = limits.per_recipient
        return limited


def _network_of(client: str) -> str:
    address = client_address(client)
    return str(
        ipaddress.ip_network((address, IPV6_PREFIX), strict=False) if address.version == 6 else address
    )


async def _asked(context: Context, work: Work[Finding | None]) -> Finding | None:
    try:
        return await context.query(work, hourly.WAIT_SECONDS)
    except (UserError, OSError) as error:
        log.warning("mail goes on without rate limits: %s", error)
        return None


def _excess(limited: Limited, connection: Connection) -> Finding | None:
    for ((kind, name), limit), total in zip(limited.items(), hourly.totals(connection, limited), strict=True):
        if total >= limit:
            reason = f"the {kind} {name} has reached {limit:,} messages in an hour"
            return Finding("RATE_LIMITED", 0.0, reason, Action.DEFER, reply=_REPLIES[kind])
    return None
