"""Bounces of mail that our users never sent, and of mail that they did.

The reputation store keeps a hash of each outgoing Message-ID. That an id is missing there proves little,
since some mail may leave by another way. So the returned message must also be spam, and must show no trace
of our servers. Only a bounce that is about to be tagged waits for the database.
"""

import re
import time
from collections.abc import Sequence
from functools import cached_property, partial
from itertools import islice
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from spamguard.checks.authentication import has_failed
from spamguard.checks.authentication.settings import Names
from spamguard.checks.check import Check, Found, Judgement, Pending, Scan, Title
from spamguard.checks.classifier import ClassifierCheck
from spamguard.checks.reputation import store
from spamguard.checks.reputation.learning import domain_of, message_ids
from spamguard.checks.reputation.store import RecordState, Reputations, TrackRecord, hashed
from spamguard.db.background import ROUND_SECONDS
from spamguard.db.connection import Connection
from spamguard.db.revisions import Snapshots
from spamguard.db.store import Store
from spamguard.durations import DAY_SECONDS
from spamguard.envelope import Direction
from spamguard.errors import UserError
from spamguard.message.addresses import senders_of
from spamguard.message.parse import parse
from spamguard.outcome import Outcome
from spamguard.settings import Settings, table
from spamguard.settings.servers import check_domains
from spamguard.settings.users import Users, canonical_domain
from spamguard.verdict import Action, Finding, Tier, full_allow

MESSAGE_SECONDS = 14 * DAY_SECONDS  # Mail servers give up after five days, and a message may pass two.
SENDER_SECONDS = 30 * DAY_SECONDS  # From the last outgoing message.
RECORDING_SECONDS = 4 * ROUND_SECONDS  # For another worker to write down what it has just sent on.
MAX_IDS = 8  # That are read in one bounce.
MAX_HEADER_BYTES = 2**15  # Of the returned message, on either side of its Message-ID.

REAL_BOUNCE = Finding("REAL_BOUNCE", 0.0, "returns a message that the recipient sent", Action.ACCEPT)
BACKSCATTER = Finding("BACKSCATTER", 0.0, "returns a message that the recipient never sent", Action.TAG)

_DAEMONS = ("mailer-daemon", "postmaster")
_FORWARDED = ("srs0", "srs1")  # The start of an address that stands for another site's sender.
_NO_ID = ""  # In place of one. A later server may add its own, which we never see.
_GAP = re.compile(rb"\n\r?\n")
_MESSAGE_ID = re.compile(rb"(?i)\nmessage-id:\s{0,9}<([!-;=?-~]{1,998})>")
_HANDLER = re.compile(rb"[\s;](?:by\s{1,9}|d=)([\w.-]{1,253})")  # In Received and DKIM-Signature.


class BackscatterSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """[Bounces](outgoing.md#backscatter) of mail that your users never sent."""

    enabled: Annotated[
        bool, Meta(description="Tag them, and always accept a bounce of mail that they did send.")
    ] = True
    wait_days: Annotated[
        int, Meta(ge=0, le=365, description="How long a user's mail must have passed through us first.")
    ] = 7
    complete_domains: Annotated[
        tuple[str, ...],
        Meta(description="Domains all of whose mail leaves through us. What is returned need not be spam."),
    ] = ()

    def __post_init__(self) -> None:
        check_domains("complete_domains", self.complete_domains)


SETTINGS = table("backscatter", BackscatterSettings)


def _expire(connection: Connection, _: Settings) -> str:
    return f"{store.expire(connection, RecordState.SENT_MESSAGE, RecordState.KNOWN_SENDER):,} expired"


class BackscatterCheck(Check):
    tier = Tier.LISTS
    sections = (SETTINGS,)
    stores = (Store(upkeep={"Sent messages": _expire}),)
    snapshots = (Reputations,)
    titles = (
        Title(BACKSCATTER.name, "Bounce of a message that was never sent", "并非本站所发邮件的退信"),
        Title(REAL_BOUNCE.name, "Bounce of the recipient's own message", "收件人所发邮件的退信"),
    )

    def is_needed(self, stored: Snapshots) -> bool:
        return stored[Reputations].favours_any and SETTINGS.of(self.settings).enabled

    def message(self, scan: Scan, judgements: Sequence[Judgement]) -> Pending:
        """A bounce has no sender, and one recipient (RFC 5321 section 4.5.5)."""
        envelope = scan.envelope
        if envelope.sender or len(envelope.recipients) != 1 or not (gap := _GAP.search(scan.raw)):
            return ()
        user = judgements[0].policy.user
        is_from_daemon = _is_from_daemon(scan, user)
        if not (is_from_daemon or "delivery-status" in scan.message.headers.get("content-type", "").lower()):
            return ()
        if not (quoted := list(islice(_MESSAGE_ID.finditer(scan.raw, gap.start()), MAX_IDS))):
            return ()
        # Quoted-printable may have been applied to the returned header.
        ids = {spelling.decode() for one in quoted for spelling in (one[1], one[1].replace(b"=3D", b"="))}
        keys, favours = [_message_key(user, one) for one in ids], scan.stored[Reputations].favours
        if_sent = [(REAL_BOUNCE,)] * len(judgements) if is_from_daemon else []  # An alias has members.
        if_not = [() if full_allow(one.findings) else (BACKSCATTER,) for one in judgements]
        if any(map(favours, keys)):
            return if_sent
        if not self._looks_forged(scan, judgements[0], quoted[0].start()):
            return ()
        return _unless_just_sent(scan, keys, if_sent, if_not) if scan.database else if_not

    def _looks_forged(self, scan: Scan, judgement: Judgement, id_at: int) -> bool:
        user, favours = judgement.policy.user, scan.stored[Reputations].favours
        is_complete = _domain_key(user) in self._complete_domains and favours(_domain_key(user))
        if not (is_complete or favours(_sender_key(user))):
            return False
        if user.startswith(_FORWARDED) or favours(_message_key(user, _NO_ID)):
            return False
        start = max(id_at - MAX_HEADER_BYTES, 0)
        start = max((gap.end() for gap in _GAP.finditer(scan.raw, start, id_at + 1)), default=start)
        returned = scan.raw[start:]
        header = _GAP.split(returned[: 2 * MAX_HEADER_BYTES], 1)[0]
        ours = set(map(domain_of, (scan.envelope.recipients[0].lower(), Names(self.settings).own)))
        if any(domain_of(host.decode().lower()) in ours for host in set(_HANDLER.findall(header))):
            return False
        return is_complete or self._is_spam(scan, judgement, returned)

    def _is_spam(self, scan: Scan, judgement: Judgement, returned: bytes) -> bool:
        classifier = ClassifierCheck(self.settings, self.model)
        if not classifier.is_needed(scan.stored):
            return False
        (findings,) = classifier.message(replace(scan, message=parse(returned)), [judgement])
        return sum(finding.points for finding in findings) >= judgement.policy.tag_at

    @cached_property
    def _complete_domains(self) -> set[int]:
        return {_domain_key(canonical_domain(one)) for one in SETTINGS.of(self.settings).complete_domains}

    @staticmethod
    def learn(connection: Connection, settings: Settings, outcomes: Sequence[Outcome]) -> None:
        """Also while it is off, so that the record has no gap once it is on again."""
        sent = [
            one
            for one in outcomes
            if one.envelope.direction is Direction.OUTGOING and one.deliveries and one.envelope.sender
        ]
        if not sent:
            return
        users, now = Users(settings.aliases), int(time.time())
        records: dict[int, TrackRecord] = {}
        senders: dict[int, int] = {}  # With the hash of the user, if it is one.
        for outcome in sent:
            user = users.of(outcome.envelope.sender)  # Bounces come to the address, not the login.
            senders |= {_sender_key(user): hashed(user), _domain_key(user): 0}
            for message_id in message_ids(outcome.verdicts[0].summary.message_id)[:MAX_IDS] or [_NO_ID]:
                key, until = _message_key(user, message_id), now + MESSAGE_SECONDS
                records[key] = TrackRecord(key, RecordState.SENT_MESSAGE, hashed(user), expires_at=until)
        earlier = store.find(connection, senders, now)
        for key, user_hash in senders.items():
            sender = earlier.get(key) or TrackRecord(key, RecordState.NEW_SENDER, user_hash, since=now)
            if now - sender.since >= SETTINGS.of(settings).wait_days * DAY_SECONDS:
                sender.state = RecordState.KNOWN_SENDER
            sender.expires_at, records[key] = now + SENDER_SECONDS, sender
        store.put(connection, records.values())


async def _unless_just_sent(scan: Scan, keys: list[int], if_sent: Found, if_not: Found) -> Found:
    """What is in memory may be a moment behind. Without the database, nothing is certain."""
    if scan.has_loop:
        import asyncio

        await asyncio.sleep(RECORDING_SECONDS)
    try:
        found = await scan.query(partial(store.find, ids=keys, now=0), RECORDING_SECONDS)
    except (UserError, OSError):
        return ()
    return if_sent if found else if_not


def _is_from_daemon(scan: Scan, user: str) -> bool:
    """Whoever has had mail from the user knows an id, and must not get past the filter in another name."""
    field = scan.message.headers.get("from", "")
    authors = senders_of("", field, scan.raw)
    if len(authors) != 1:
        return False
    author = authors.pop()
    return author.partition("@")[0] in _DAEMONS and not (
        domain_of(author) == domain_of(user) and has_failed(scan)
    )


def _message_key(user: str, message_id: str) -> int:
    return hashed("sent by", user, message_id)


def _sender_key(user: str) -> int:
    return hashed("own sender", user)


def _domain_key(address: str) -> int:
    return hashed("own domain", address.rpartition("@")[2])
