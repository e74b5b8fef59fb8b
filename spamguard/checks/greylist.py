"""Greylisting (RFC 6647): doubtful mail from a stranger is deferred until its server tries again.

It is the last check, so that good mail never waits. Where in doubt, and after any failure, mail passes.
"""

import hashlib
import ipaddress
import logging
import time
from collections.abc import Sequence
from functools import partial
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from spamguard.checks.check import Check, Found, Judgement, Pending, Scan, Title
from spamguard.checks.reputation import has_good_record
from spamguard.db.clock import expiry_time
from spamguard.db.connection import Connection
from spamguard.db.database import writing
from spamguard.db.revisions import Snapshots
from spamguard.db.store import Store
from spamguard.durations import DAY_SECONDS, HOUR_SECONDS
from spamguard.envelope import Direction, Via, client_address, is_within
from spamguard.errors import UserError
from spamguard.settings import Settings, table
from spamguard.settings.servers import check_networks
from spamguard.verdict import Action, Finding

RETRY_SECONDS = 2 * DAY_SECONDS  # A later retry starts the wait again.
PASSED_SECONDS = 35 * DAY_SECONDS  # From its latest mail, so that a monthly sender waits only once.
ANYWHERE_SECONDS = HOUR_SECONDS  # Then the same message passes from any client: a pool may never repeat one.
PREFIXES = {4: 24, 6: 64}  # Of a client's network, by the version of IP.
MAX_ENTRIES = 1_000_000  # Some 80 MB.
MAX_RECIPIENTS = 10  # Of one message, that are noted. A retry for any of them counts.
LOCKED_SECONDS = 1.0

GREYLISTED, RETRIED = "GREYLISTED", "GREYLIST_PASSED"
_TRY_LATER = "4.7.1 Greylisted, please try again later"
# Each end is found by the index. An empty table has none.
_HAS_ROOM = "((SELECT max(id) FROM greylist) - (SELECT min(id) FROM greylist) >= ?) IS NOT TRUE"

log = logging.getLogger("spamguard")


class GreylistSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """[Greylisting](senders.md#greylisting)."""

    enabled: Annotated[bool, Meta(description="Defer doubtful mail until its server tries again.")] = False
    delay_seconds: Annotated[
        float, Meta(gt=0, le=HOUR_SECONDS, description="An earlier retry is deferred again.")
    ] = 240.0
    good_under: Annotated[
        float, Meta(ge=-1000, le=1000, description="Mail with fewer points is clearly good, and never waits.")
    ] = 0.0
    exempt: Annotated[
        tuple[str, ...], Meta(description="Networks that never wait, besides the trusted ones.")
    ] = ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7")  # Printers there may never retry.

    def __post_init__(self) -> None:
        check_networks(self.exempt)


GREYLIST = table("greylist", GreylistSettings)


class Keys(NamedTuple):
    """Hashes, so that the table holds no address."""

    attempts: dict[bytes, float]  # Each with the seconds after which a retry counts.
    servers: list[bytes]  # The source with the sender's domain, which once it has retried waits no more.


def _expire(connection: Connection, _: Settings) -> str:
    with writing(connection):
        expired = connection.execute("DELETE FROM greylist WHERE expires_at <= ?", (expiry_time(connection),))
    return f"{expired.rowcount:,} expired"


STORE = Store(
    migrations={
        6: [
            """CREATE TABLE greylist (
                id INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE, noted_at REAL NOT NULL,
                expires_at REAL NOT NULL
            )"""
        ]
    },
    upkeep={"Greylist": _expire},
    transient=["greylist"],
)


class GreylistCheck(Check):
    sections = (GREYLIST,)
    stores = (STORE,)
    titles = (
        Title(GREYLISTED, "Greylisted: its server is to try again", "已列入灰名单，等待对方重试"),
        Title(RETRIED, "Delayed by greylisting", "曾因灰名单而延迟"),
    )

    def is_needed(self, stored: Snapshots) -> bool:
        return GREYLIST.of(self.settings).enabled and not self.settings.marks.shadow

    def message(self, scan: Scan, judgements: Sequence[Judgement]) -> Pending:
        if self._is_from_stranger(scan) and self._is_doubtful(scan, judgements) and not has_good_record(scan):
            return self._greylisted(scan, len(judgements))
        return ()

    def _is_from_stranger(self, scan: Scan) -> bool:
        """Directly, since a queue of our own would retry for any sender."""
        envelope, relay = scan.envelope, self.settings.relay
        if not (scan.database and envelope.client_address) or envelope.direction is Direction.OUTGOING:
            return False
        if envelope.via is Via.DELIVERY or (relay.after_queue and envelope.via is not Via.MILTER):
            return False
        return not is_within(
            envelope.client_address, relay.trusted_networks + GREYLIST.of(self.settings).exempt
        )

    def _is_doubtful(self, scan: Scan, judgements: Sequence[Judgement]) -> bool:
        """For all recipients, since all would wait. What they all refuse needs no second look."""
        good_under = GREYLIST.of(self.settings).good_under
        return (
            len(judgements) == len(scan.envelope.recipients)  # Or a list or a rule has settled it for some.
            and all(one.score >= min(good_under, one.policy.tag_at) for one in judgements)
            and not all(one.score >= one.policy.reject_at for one in judgements)
        )

    async def _greylisted(self, scan: Scan, recipients: int) -> Found:
        keys = _keys(scan, GREYLIST.of(self.settings).delay_seconds)
        try:
            finding = await scan.query(partial(_attempt, keys), LOCKED_SECONDS)
        except (UserError, OSError) as error:
            log.warning("mail goes on without greylisting: %s", error)
            return ()
        return [[finding]] * recipients if finding else ()


def _keys(scan: Scan, delay_seconds: float) -> Keys:
    envelope, results = scan.envelope, scan.authentication
    address = client_address(envelope.client_address)
    sources = [f"network {ipaddress.ip_network((address, PREFIXES[address.version]), strict=False)}"]
    if results and results.spf and results.spf.result == "pass":  # Large senders retry from other networks.
        sources.append(f"spf {results.spf.domain}")
    delays = dict.fromkeys(sources, delay_seconds)
    if message_id := scan.message.headers.get("message-id"):
        delays[f"message {message_id}"] = ANYWHERE_SECONDS
    attempts = {
        _digest(source, envelope.sender, recipient): delay
        for source, delay in delays.items()
        for recipient in sorted(envelope.recipients)[:MAX_RECIPIENTS]
    }
    return Keys(attempts, [_digest(source, envelope.sender.rpartition("@")[2]) for source in sources])


def _digest(*parts: str) -> bytes:
    return hashlib.blake2b("\n".join(parts).lower().encode(errors="replace"), digest_size=16).digest()


def _attempt(keys: Keys, connection: Connection) -> Finding | None:
    now, digests = time.time(), [*keys.attempts, *keys.servers]
    query = f"SELECT digest, noted_at FROM greylist WHERE digest IN ({', '.join('?' * len(digests))})"
    rows = connection.execute(f"{query} AND expires_at > ?", [*digests, now])
    ages = {bytes(digest): now - noted_at for digest, noted_at in rows}
    waits = {digest: ages[digest] for digest in keys.attempts if digest in ages}
    server_ages = [ages[digest] for digest in keys.servers if digest in ages]
    if server_ages or any(wait >= keys.attempts[digest] for digest, wait in waits.items()):
        if waits or min(server_ages) > DAY_SECONDS:  # Most mail of a known server then costs no write.
            _note(connection, keys.servers, now, PASSED_SECONDS, replacing=list(waits))
        if not waits:
            return None
        return Finding(RETRIED, 0.0, f"it came again after {_spelled(max(waits.values()))}")
    if not _note(connection, [one for one in keys.attempts if one not in waits], now, RETRY_SECONDS):
        return None
    left = min(delay - waits.get(digest, 0.0) for digest, delay in keys.attempts.items())
    reason = f"it is not clearly good, and its server is new here; a retry counts in {_spelled(left)}"
    return Finding(GREYLISTED, 0.0, reason, Action.DEFER, reply=_TRY_LATER)


def _note(
    connection: Connection, digests: list[bytes], now: float, seconds: float, replacing: Sequence[bytes] = ()
) -> bool:
    """False if there is no room. The oldest entries make way, but never one that may be awaiting a retry."""
    if not digests:
        return True
    old, most = [*digests, *replacing], MAX_ENTRIES - len(digests)
    rows = ", ".join(["(?, ?, ?)"] * len(digests))
    noting = (
        (f"DELETE FROM greylist WHERE digest IN ({', '.join('?' * len(old))}) AND {_HAS_ROOM}", [*old, most]),
        (
            "INSERT INTO greylist (digest, noted_at, expires_at) "
            f"SELECT * FROM (VALUES {rows}) AS noted WHERE {_HAS_ROOM}",
            [*(value for digest in digests for value in (digest, now, now + seconds)), most],
        ),
    )
    if connection.write(*noting):
        return True
    with writing(connection):
        (newest,) = connection.execute("SELECT coalesce(max(id), 0) FROM greylist").fetchone()
        connection.execute(
            "DELETE FROM greylist WHERE id <= ? AND noted_at < ?", (newest - most, now - RETRY_SECONDS)
        )
        return bool([connection.execute(*statement).rowcount for statement in noting][-1])


def _spelled(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"
