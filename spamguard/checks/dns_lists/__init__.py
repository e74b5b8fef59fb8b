"""Points for a client, a sender's domain or a link's domain that one of the site's DNS lists holds."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from spamguard.checks.authentication import has_failed
from spamguard.checks.check import Check, Found, Judgement, Scan, Title
from spamguard.checks.dns_lists.health import entry_for, health_of
from spamguard.checks.dns_lists.settings import DNS_LISTS, finding_name
from spamguard.checks.lists import Covering, hits
from spamguard.checks.lists.entries import covering_link, covering_sender
from spamguard.checks.lists.store import Lists
from spamguard.db.revisions import Snapshots
from spamguard.dns import TemporaryError, is_offline
from spamguard.message.addresses import senders_of
from spamguard.message.links import hosts_of, locate
from spamguard.message.sites import site_of
from spamguard.verdict import Finding, Policy, Tier

if TYPE_CHECKING:
    from spamguard.dns.resolver import Lookups

MAX_SENDER_DOMAINS = 2  # The envelope's and the author's.
MAX_LINK_DOMAINS = 10

_DOMAIN = re.compile(r".+\.[^\W\d][\w-]*")  # Lists of domains take a query for an address amiss.


class ListQuery(NamedTuple):
    list_name: str
    role: str  # As in a list's `checks`.
    subject: str
    name: str


class DnsListCheck(Check):
    tier = Tier.LISTS
    sections = (DNS_LISTS,)
    titles = (Title("DNSLIST_", "On the DNS list {name}", "列于 DNS 名单 {name}"),)

    def is_needed(self, stored: Snapshots) -> bool:
        return bool(DNS_LISTS.of(self.settings)) and not is_offline()

    def prepare(self, scan: Scan) -> None:
        if scan.lookups:
            self._start(scan, scan.lookups)

    def _start(self, scan: Scan, lookups: "Lookups") -> list[ListQuery]:
        """Sends all its queries at once. A second call sends none again."""
        subjects, queries = _subjects(scan), []
        for list_name, dns_list in DNS_LISTS.of(self.settings).items():
            wanted = [
                ListQuery(list_name, role, subject, f"{entry}.{dns_list.domain}")
                for role in dns_list.checks
                for subject, entry in subjects[role].items()
            ]
            if wanted:
                (health := health_of(dns_list, lookups.resolver.servers)).test_if_due()
                if not health.is_set_aside:
                    queries += wanted
        queries = _within(self.settings.dns.max_queries // 2, queries)  # The rest is for authentication.
        for query in queries:
            lookups.start(query.name, "A")
        return queries

    async def message(self, scan: Scan, judgements: Sequence[Judgement]) -> Found:
        if not (lookups := scan.lookups):
            return ()
        listed = [query for query in self._start(scan, lookups) if await self._is_listed(query, lookups)]
        return [self._findings(listed, scan, one.policy) for one in judgements] if listed else ()

    async def _is_listed(self, query: ListQuery, lookups: "Lookups") -> bool:
        try:
            codes = await lookups.query(query.name, "A")
        except TemporaryError:
            return False
        if not codes:
            return False
        dns_list = DNS_LISTS.of(self.settings)[query.list_name]
        health = health_of(dns_list, lookups.resolver.servers)
        if health.test and not await lookups.wait_for(health.test):
            return False
        health.note_answer(codes)
        return not health.is_set_aside and any(map(dns_list.counts, codes))

    def _findings(self, listed: list[ListQuery], scan: Scan, policy: Policy) -> list[Finding]:
        """One for each list, however much of the message it holds."""
        findings: dict[str, Finding] = {}
        room = dict.fromkeys((1, -1), self.settings.dns.max_list_points)  # Upwards and downwards.
        for query in listed:
            if query.list_name in findings or self._is_allowed(query, scan, policy):
                continue
            points = DNS_LISTS.of(self.settings)[query.list_name].points or 0.0
            sign = -1 if points < 0 else 1
            granted = min(abs(points), room[sign])
            room[sign] -= granted
            findings[query.list_name] = Finding(
                finding_name(query.list_name),
                sign * granted,
                f"{query.subject} ({query.role}) is on the DNS list {query.list_name}",
            )
        return list(findings.values())

    def _is_allowed(self, query: ListQuery, scan: Scan, policy: Policy) -> bool:
        rankings = [hits(scan.stored[Lists], covering, policy) for covering in _coverings(query, scan)]
        return bool(rankings) and all(ranking and not ranking[0].blocks for ranking in rankings)


def _within(allowance: int, queries: list[ListQuery]) -> list[ListQuery]:
    """Links give way first, since the sender chooses how many there are."""
    names = {query.name: None for query in sorted(queries, key=lambda query: query.role == "links")}
    kept = list(names)[:allowance]
    return [query for query in queries if query.name in kept]


def _senders(scan: Scan) -> set[str]:
    return senders_of(scan.envelope.sender, scan.message.headers.get("from", ""), scan.raw)


def _domain_of(address: str) -> str:
    return site_of(address.rpartition("@")[2])


def _subjects(scan: Scan) -> dict[str, dict[str, str]]:
    """For each role, what there is to look up, and how a list spells it."""
    client = scan.client_address
    envelope_domain = _domain_of(scan.envelope.sender.lower())
    senders = sorted(
        set(filter(_DOMAIN.fullmatch, map(_domain_of, _senders(scan)))),
        key=lambda domain: (domain != envelope_domain, domain),
    )
    sites = {site_of(host): None for link in scan.message.links for host in hosts_of((link,))}
    links = list(filter(_DOMAIN.fullmatch, sites))
    if len(links) > MAX_LINK_DOMAINS:  # From both ends, so that padding one end hides nothing.
        del links[MAX_LINK_DOMAINS // 2 : -MAX_LINK_DOMAINS // 2]
    return {
        "client": {client: entry_for(client)} if client else {},
        "sender": {domain: domain for domain in senders[:MAX_SENDER_DOMAINS]},
        "links": {domain: domain for domain in links},
    }


def _coverings(query: ListQuery, scan: Scan) -> Iterator[Covering]:
    """The entries that would allow each use of a listed domain. Mail of an allowed client never gets here."""
    if query.role == "links":
        for host, rest in map(locate, scan.message.links):
            if site_of(host) == query.subject:
                yield covering_link(host, rest)
    elif query.role == "sender" and not has_failed(scan):
        # Allowing ann@example.com is enough, though her envelope says bounces@example.com.
        addresses = [address for address in _senders(scan) if _domain_of(address) == query.subject]
        wildcards = scan.stored[Lists].wildcards
        yield [entry for address in addresses for entry in covering_sender(address, wildcards)]
