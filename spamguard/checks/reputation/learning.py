"""How reputations are earned and lost: by outgoing mail, and by mail with a proven author or forwarder.

Correspondents, senders' domains and linked sites all earn a record in the same way: by good mail on many
days, over weeks. No burst of innocent mail can do that.
"""

import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from spamguard.checks.authentication import KNOWN_FORWARDER
from spamguard.checks.classifier import CLASSIFIER
from spamguard.checks.reputation import store
from spamguard.checks.reputation.store import (
    RecordState,
    TrackRecord,
    domain_id,
    forwarder_id,
    hashed,
    host_id,
    site_id,
)
from spamguard.classifier.model import LINE_POINTS, POINTS_PER_DECADE
from spamguard.db.connection import Connection
from spamguard.durations import DAY_SECONDS
from spamguard.envelope import Direction
from spamguard.message.addresses import canonical_address
from spamguard.message.links import MAX_HOST_CHARACTERS, hosts_of
from spamguard.message.record import Message
from spamguard.message.sites import is_widely_used, site_of
from spamguard.outcome import Outcome
from spamguard.settings.users import Users
from spamguard.verdict import Action, Verdict

MIN_GOOD_DAYS = 5
MIN_RECORD_SECONDS = 14 * DAY_SECONDS  # Longer than a spammer's domain tends to last.
GOOD_POINTS = LINE_POINTS - POINTS_PER_DECADE / 2  # Doubtful mail neither builds a record nor ends it.
CERTAIN_POINTS = LINE_POINTS + POINTS_PER_DECADE  # The classifier's alone, so no listing can feed itself.

MAX_RECIPIENTS = 50  # Mail to more is no correspondence.
MESSAGE_SECONDS = 30 * DAY_SECONDS  # For a reply to come, or a report.
SENDER_SECONDS = 90 * DAY_SECONDS  # From the last message that counted.
SITE_SECONDS = 400 * DAY_SECONDS  # Some good mail comes once a year.

MIN_SENDERS = 3  # Different domains. One misjudged newsletter has many addresses, but one domain.
MIN_SUSPECT_SECONDS = 3600
MIN_KNOWN_SITES = 500  # Until then, "not in good mail" says too little.
MAX_HOSTS = 5  # Spam that cites more is padded with other people's links.
HOST_SECONDS = 7 * DAY_SECONDS  # Of a suspicion, and then of a listing.

_EARNED = {
    RecordState.NEW_CORRESPONDENT: RecordState.GOOD_CORRESPONDENT,
    RecordState.NEW_DOMAIN: RecordState.GOOD_DOMAIN,
    RecordState.NEW_SITE: RecordState.GOOD_SITE,
}
_GOOD_SITES = (RecordState.GOOD_SITE, RecordState.TRUSTED_SITE)
_BORROWED = (".gif", ".jpg", ".jpeg", ".png", ".svg", ".webp", ".css")  # Spam shows other sites' pictures.
_MESSAGE_ID = re.compile(r"<([^<>\s]++)>")  # RFC 5322 section 3.6.4.


class RecordUpdates:
    """The good mail and the spam that a batch adds to each record."""

    def __init__(self, now: int) -> None:
        self._now = now
        self._counts: dict[int, TrackRecord] = {}

    def add(
        self, key: int, start: RecordState, is_good: bool, user_hash: int = 0, subject_hash: int = 0
    ) -> None:
        counts = self._counts.setdefault(key, TrackRecord(key, start, user_hash, subject_hash))
        counts.good += is_good
        counts.spam += not is_good

    def write(self, connection: Connection) -> list[TrackRecord]:
        """Returns the records that have got spam, or the first good mail of a day."""
        stored, changed, more_good = store.find(connection, self._counts, self._now), [], {}
        for key, new in self._counts.items():
            record = stored.get(key) or TrackRecord(key, new.state, new.user_hash, new.subject_hash)
            if self._advance(record, new):
                changed.append(record)
            elif new.state == RecordState.NEW_DOMAIN:
                more_good[key] = new.good
        store.put(connection, changed)
        store.add_good(connection, more_good)
        return changed

    def _advance(self, record: TrackRecord, new: TrackRecord) -> bool:
        now, start = self._now, RecordState(new.state)
        is_new_day = now // DAY_SECONDS > record.seen_at // DAY_SECONDS
        if record.state == RecordState.TRUSTED_SITE:
            return False
        if new.spam and start is RecordState.NEW_CORRESPONDENT and not record.days:
            return False  # There is nothing to lose.
        if new.spam:  # The record must be earned anew.
            record.state, record.good, record.days, record.spam = start, 0, 0, record.spam + new.spam
        elif is_new_day:
            record.since = record.since if record.days else now
            record.good, record.days = record.good + new.good, record.days + 1
            if record.days >= MIN_GOOD_DAYS and now - record.since >= MIN_RECORD_SECONDS:
                record.state = _EARNED[start]
        else:
            return False
        record.seen_at = max(record.seen_at, now)
        lifetime = SITE_SECONDS if start is RecordState.NEW_SITE else SENDER_SECONDS
        record.expires_at = record.seen_at + lifetime
        return True


def message_ids(field: str) -> list[str]:
    return _MESSAGE_ID.findall(field)


def domain_of(address: str) -> str:
    """The registered one."""
    return site_of(address.rpartition("@")[2][-MAX_HOST_CHARACTERS:])


def learn_senders(connection: Connection, users: Users, outcomes: Sequence[Outcome]) -> None:
    updates, messages = RecordUpdates(int(outcomes[-1].at)), list[TrackRecord]()
    for outcome in outcomes:
        if outcome.envelope.direction is Direction.OUTGOING:
            messages += _awaited_replies(outcome, users)
            continue
        summary, is_spam = outcome.verdicts[0].summary, _is_certain_spam(outcome)
        author = summary.authenticated_author
        for recipient, verdict in _correspondence(outcome):
            if (is_good := _is_good(verdict)) or _is_flagged(verdict):
                user = users.of(recipient)
                updates.add(
                    hashed(user, author), RecordState.NEW_CORRESPONDENT, is_good, hashed(user), hashed(author)
                )
        # One user's strict threshold or block list must not cost a domain its record with the whole site.
        if is_spam or any(map(_is_good, outcome.verdicts)):
            updates.add(domain_id(domain_of(author)), RecordState.NEW_DOMAIN, is_good=not is_spam)
        if not is_spam:
            key, until = _message_key(author, summary.message_id), int(outcome.at) + MESSAGE_SECONDS
            messages.append(TrackRecord(key, RecordState.AUTHENTICATED_MESSAGE, expires_at=until))
    updates.write(connection)
    store.put(connection, {one.id: one for one in messages}.values())


def learn_forwarders(connection: Connection, users: Users, outcomes: Sequence[Outcome]) -> None:
    """An honest forwarder passes spam on too, so only spam that its record has excused ends that record."""
    updates = RecordUpdates(int(outcomes[-1].at))
    for outcome in outcomes:
        for recipient, verdict in _correspondence(outcome):
            was_excused = any(finding.name == KNOWN_FORWARDER for finding in verdict.findings)
            if (is_good := _is_good(verdict)) or (was_excused and _is_certain_spam(outcome)):
                user = users.of(recipient)
                key = forwarder_id(user, verdict.summary.forwarder)
                updates.add(key, RecordState.NEW_CORRESPONDENT, is_good, hashed(user))
    updates.write(connection)


def learn_reported_spam(connection: Connection, authors: Iterable[str], message_id: str) -> None:
    """It costs the author's domain its record, unless the message was a forgery."""
    updates = RecordUpdates(now := int(time.time()))
    for author in authors:
        if store.find(connection, [_message_key(author, message_id)], now):
            updates.add(domain_id(domain_of(author)), RecordState.NEW_DOMAIN, is_good=False)
    updates.write(connection)


def learn_links(connection: Connection, outcomes: Sequence[Outcome]) -> None:
    updates = RecordUpdates(now := int(outcomes[-1].at))
    spam_from: dict[str, set[str]] = defaultdict(set)
    for outcome in outcomes:
        summary = outcome.verdicts[0].summary
        if any(map(_is_good, outcome.verdicts)):
            for site in set(map(site_of, hosts_of(summary.links))):
                updates.add(site_id(site), RecordState.NEW_SITE, is_good=True)
        elif summary.authenticated_author and _is_certain_spam(outcome):
            for host in _advertised(outcome):
                spam_from[host].add(domain_of(summary.authenticated_author))
    changed = updates.write(connection)
    store.clear_hosts(connection, [one.id for one in changed if one.state == RecordState.GOOD_SITE])
    if spam_from:
        _suspect(connection, spam_from, now)


def learn_from_examples(connection: Connection, good_mail: Iterable[Message]) -> None:
    trust_sites(connection, {site_of(host) for message in good_mail for host in hosts_of(message.links)})


def trust_sites(connection: Connection, sites: set[str]) -> None:
    """No host of theirs is ever listed again."""
    store.put(connection, [TrackRecord(site_id(site), RecordState.TRUSTED_SITE) for site in sites])
    store.clear_hosts(connection, map(site_id, sites))


def _correspondence(outcome: Outcome) -> Iterable[tuple[str, Verdict]]:
    recipients = outcome.envelope.recipients
    return zip(recipients, outcome.verdicts, strict=False) if len(recipients) <= MAX_RECIPIENTS else ()


def _awaited_replies(sent: Outcome, users: Users) -> Iterator[TrackRecord]:
    """None for an automatic answer, which goes to spammers too, with no sender (RFC 3834 section 3.3)."""
    ids = message_ids(sent.verdicts[0].summary.message_id)
    if not (ids and sent.envelope.sender):
        return
    user = users.of(sent.envelope.sender)  # Replies come to the address, not the login.
    for recipient, verdict in _correspondence(sent):
        if not _is_flagged(verdict):  # A stolen account's spam must not push out the rest.
            author, until = canonical_address(recipient), int(sent.at) + MESSAGE_SECONDS
            key = hashed(user, author, ids[0])
            yield TrackRecord(key, RecordState.AWAITED_REPLY, hashed(user), hashed(author), expires_at=until)


def _suspect(connection: Connection, spam_from: dict[str, set[str]], now: int) -> None:
    """Anybody can link to a host, so it is listed only once its own domain has sent such spam too."""
    ids = [key for host in spam_from for key in (host_id(host), site_id(site_of(host)))]
    stored, changed = store.find(connection, ids, now), []
    for host, senders in spam_from.items():
        site = site_of(host)
        of_site = stored.get(site_id(site))
        if is_widely_used(site) or (of_site and of_site.state in _GOOD_SITES):
            continue
        suspect = stored.get(host_id(host)) or TrackRecord(
            host_id(host), RecordState.SUSPECT_HOST, 0, site_id(site), now, now, now + HOST_SECONDS, host=host
        )
        if suspect.state == RecordState.LISTED_HOST:
            continue  # It runs out on time, and must then be earned anew.
        earlier = suspect.senders
        kept = sorted(senders.union(earlier.split()), key=lambda one: (one != site, one))[:MIN_SENDERS]
        suspect.senders = " ".join(kept)
        is_proven = site in kept and len(kept) == MIN_SENDERS and now - suspect.since >= MIN_SUSPECT_SECONDS
        if is_proven and store.count(connection, RecordState.NEW_SITE, *_GOOD_SITES) >= MIN_KNOWN_SITES:
            suspect.state, suspect.expires_at = RecordState.LISTED_HOST, now + HOST_SECONDS
        if suspect.state == RecordState.LISTED_HOST or suspect.senders != earlier:
            changed.append(suspect)
    store.put(connection, changed)


def _advertised(spam: Outcome) -> set[str]:
    """The hosts that it counts against. Never its recipients' own, which phishing cites."""
    hosts = hosts_of([link for link in spam.verdicts[0].summary.links if not link.endswith(_BORROWED)])
    ours = {domain_of(canonical_address(recipient)) for recipient in spam.envelope.recipients}
    return {host for host in hosts if site_of(host) not in ours} if len(hosts) <= MAX_HOSTS else set()


def _message_key(author: str, message_id: str) -> int:
    return hashed("message from", author, *message_ids(message_id)[:1])


def _unaided_points(verdict: Verdict) -> float:
    """The score without any bonus, so that no record can feed itself."""
    return sum(one.points for one in verdict.findings if one.points > 0 or one.name == CLASSIFIER)


def _is_flagged(verdict: Verdict) -> bool:
    return verdict.action is not Action.ACCEPT or _unaided_points(verdict) >= verdict.threshold


def _is_good(verdict: Verdict) -> bool:
    is_classified = any(finding.name == CLASSIFIER for finding in verdict.findings)
    return is_classified and _unaided_points(verdict) < GOOD_POINTS and not _is_flagged(verdict)


def _is_certain_spam(outcome: Outcome) -> bool:
    findings = (finding for verdict in outcome.verdicts for finding in verdict.findings)
    return all(verdict.action is not Action.ACCEPT for verdict in outcome.verdicts) and any(
        finding.name == CLASSIFIER and finding.points >= CERTAIN_POINTS for finding in findings
    )
