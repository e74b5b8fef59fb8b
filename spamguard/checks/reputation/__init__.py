"""What this site has seen of correspondents, of senders' domains and of the hosts that links lead to.

A reply or a regular correspondent gets a small bonus, and a link to a listed host a few points. Other
checks may ask `has_good_record`.
"""

import time
from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta, Struct

from spamguard.checks.authentication import (
    KNOWN_FORWARDER,
    claims_own_domain,
    forwarder_of,
    has_failed,
    proven_author,
)
from spamguard.checks.check import Check, Found, Judgement, ReportTaker, Scan, Title
from spamguard.checks.lists import hits
from spamguard.checks.lists.entries import covering_link
from spamguard.checks.lists.store import Lists
from spamguard.checks.reputation import learning, store, tables
from spamguard.checks.reputation.store import Reputations, domain_id, forwarder_id, hashed, host_id
from spamguard.db.connection import Connection
from spamguard.db.revisions import Snapshots
from spamguard.envelope import Direction
from spamguard.message.addresses import senders_of
from spamguard.message.links import hosts_of, locate
from spamguard.message.record import Message
from spamguard.outcome import Outcome
from spamguard.reports import SITE, Report
from spamguard.settings import Settings, table
from spamguard.settings.users import Users
from spamguard.verdict import Action, Finding, Policy, Tier

SPAM_LINK_HOST = "SPAM_LINK_HOST"
LINK_POINTS = 1.5  # Once for a message. It only matters to mail that the classifier already doubts.
MAX_CITED = 4  # The latest Message-IDs of a thread. Each costs a hash for each recipient.

# A message gets one of these at most.
_REPLY = Finding("KNOWN_REPLY", -2.0, "answers the recipient's mail to this authenticated sender")
_UNVERIFIED_REPLY = Finding("KNOWN_REPLY", -1.0, "answers the recipient's mail to this sender")
_REGULAR = Finding("KNOWN_SENDER", -1.0, "this authenticated sender has long sent the recipient good mail")


class ListSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """The allow and block lists themselves are kept with `spamguard allow` and `spamguard block`."""

    automatic: Annotated[
        bool,
        Meta(description="For a week, give a few points to link hosts that keep appearing only in spam."),
    ] = True


class CorrespondentSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """A small bonus for [known correspondents](senders.md#known-correspondents)."""

    enabled: Annotated[
        bool,
        Meta(description="Favour replies to our users' mail, and authenticated senders with a good record."),
    ] = True


LISTS = table("lists", ListSettings)
CORRESPONDENTS = table("correspondents", CorrespondentSettings)


class ReputationCheck(Check):
    tier = Tier.LISTS
    sections = (LISTS, CORRESPONDENTS)
    stores = (tables.STORE,)
    snapshots = (Reputations,)
    titles = (
        Title(SPAM_LINK_HOST, "Links to a site seen only in spam", "链接指向仅见于垃圾邮件的网站"),
        Title("KNOWN_REPLY", "Answers the recipient's own mail", "是对收件人邮件的回复"),
        Title("KNOWN_SENDER", "Regular correspondent", "常用联系人"),
        Title(KNOWN_FORWARDER, "Came through a known forwarder or list", "经由已知的转发方或邮件列表"),
    )
    withdraw_report = staticmethod(store.withdraw)

    def is_needed(self, stored: Snapshots) -> bool:
        return self._lists_hosts(stored) or self._gives_bonuses(stored)

    def message(self, scan: Scan, judgements: Sequence[Judgement]) -> Found:
        places = _listed_links(scan) if self._lists_hosts(scan.stored) else []
        author, cited = _author_and_thread(scan) if self._gives_bonuses(scan.stored) else ("", [])
        forwarder = self._forwarder_in_need(scan)
        if not (places or author or forwarder):
            return ()
        return [
            [
                *_link_findings(scan.stored, places, one.policy),
                *_bonus(scan, one.policy.user, author, cited),
                *_excuse(scan, one.policy.user, forwarder),
            ]
            for one in judgements
        ]

    def _forwarder_in_need(self, scan: Scan) -> str:
        """Of mail that fails. A patient forger can earn a record, so none excuses the use of our own name."""
        if not (has_failed(scan) and self._gives_bonuses(scan.stored)):
            return ""
        authors = senders_of("", scan.message.headers.get("from", ""), scan.raw)
        is_excusable = len(authors) == 1 and not claims_own_domain(scan, self.settings, authors)
        return forwarder_of(scan) if is_excusable else ""

    def _lists_hosts(self, stored: Snapshots) -> bool:
        return bool(stored[Reputations].listed_until) and LISTS.of(self.settings).automatic

    def _gives_bonuses(self, stored: Snapshots) -> bool:
        return stored[Reputations].favours_any and CORRESPONDENTS.of(self.settings).enabled

    @staticmethod
    def learn(connection: Connection, settings: Settings, outcomes: Sequence[Outcome]) -> None:
        outcomes = [one for one in outcomes if one.verdicts and not one.verdicts[0].is_test]
        authenticated = [
            one
            for one in outcomes
            if all(verdict.action is not Action.DEFER for verdict in one.verdicts)  # It will come again.
            and (one.envelope.direction is Direction.OUTGOING or one.verdicts[0].summary.authenticated_author)
        ]
        if authenticated and CORRESPONDENTS.of(settings).enabled:
            learning.learn_senders(connection, Users(settings.aliases), authenticated)
        if authenticated and LISTS.of(settings).automatic:
            learning.learn_links(connection, authenticated)
        forwarded = [one for one in outcomes if one.verdicts[0].summary.forwarder]
        if forwarded and CORRESPONDENTS.of(settings).enabled:
            learning.learn_forwarders(connection, Users(settings.aliases), forwarded)

    @staticmethod
    def read_report(raw: bytes, message: Message) -> ReportTaker:
        def take(connection: Connection, report: Report) -> None:
            if report.is_spam:
                store.bar(connection, report, authors := senders_of("", message.headers.get("from", "")))
                learning.learn_reported_spam(connection, authors, message.headers.get("message-id", ""))
            elif report.is_good:
                store.vouch(connection, report, hosts_of(message.links))

        return take


def has_good_record(scan: Scan) -> bool:
    """Whether the author is authenticated, and their registered domain has long sent this site good mail."""
    results, reputations = scan.authentication, scan.stored[Reputations]
    if not (results and results.author_domain and reputations.favours_any):
        return False
    key = domain_id(learning.domain_of(results.author_domain))
    return reputations.favours(key) and bool(authenticated_author(scan))


def authenticated_author(scan: Scan) -> str:
    """The address in From, if its domain has an aligned pass."""
    author = proven_author(scan)
    return author if author and author == _sole_author(scan) else ""


def _sole_author(scan: Scan) -> str:
    """Empty where it is in doubt who wrote."""
    headers = scan.message.headers
    if "list-post" in headers:  # A discussion list may put its own address on anybody's mail.
        return ""
    field = headers.get("from", "")
    authors = senders_of("", field, scan.raw)
    # A report has only the decoded field, and must be able to end the bonus.
    return authors.pop() if len(authors) == 1 and authors <= senders_of("", field) else ""


def _author_and_thread(scan: Scan) -> tuple[str, list[str]]:
    """Where nobody is authenticated, the author is only of use for a reply."""
    headers = scan.message.headers
    cited = learning.message_ids(headers.get("references", "") + headers.get("in-reply-to", ""))[-MAX_CITED:]
    if scan.authentication is not None:
        return authenticated_author(scan), cited
    return _sole_author(scan) if cited else "", cited


def _bonus(scan: Scan, user: str, author: str, cited: list[str]) -> list[Finding]:
    if not author:
        return []
    favours, is_verified = scan.stored[Reputations].favours, scan.authentication is not None
    # A Message-ID can be public, so it counts only from an address to which that message went.
    if any(favours(hashed(user, author, message_id)) for message_id in cited):
        return [_REPLY if is_verified else _UNVERIFIED_REPLY]
    return [_REGULAR] if is_verified and favours(hashed(user, author)) else []


def _excuse(scan: Scan, user: str, forwarder: str) -> list[Finding]:
    if not (forwarder and scan.stored[Reputations].favours(forwarder_id(user, forwarder))):
        return []
    return [Finding(KNOWN_FORWARDER, 0.0, f"{forwarder} has long passed good mail on to the recipient")]


def _listed_links(scan: Scan) -> list[tuple[str, str]]:
    links, until, now = scan.message.links, scan.stored[Reputations].listed_until, time.time()
    listed = {host for host in hosts_of(links) if until.get(host, 0) > now}
    return [place for place in map(locate, links) if place[0] in listed] if listed else []


def _link_findings(stored: Snapshots, places: list[tuple[str, str]], policy: Policy) -> list[Finding]:
    for host, rest in places:
        if any((hashed(user), host_id(host)) in stored[Reputations].vouched for user in (policy.user, SITE)):
            continue
        ranking = hits(stored[Lists], covering_link(host, rest), policy)
        if not ranking or ranking[0].blocks:
            return [Finding(SPAM_LINK_HOST, LINK_POINTS, f"{host} has lately been seen in spam alone")]
    return []
