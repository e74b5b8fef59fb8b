"""A few points for a link to a host that has been listed automatically."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Annotated

from msgspec import Meta, Struct

from spamguard.checks.check import Check, Found, Judgement, ReportTaker, Scan, Title
from spamguard.checks.classifier import CLASSIFIER
from spamguard.checks.lists import hits
from spamguard.checks.lists.entries import covering_link
from spamguard.checks.lists.store import Lists
from spamguard.checks.reputation import link_hosts_store as link_hosts
from spamguard.checks.reputation.link_hosts_store import ListedHosts, Suspect
from spamguard.classifier.about import LINE_POINTS, POINTS_PER_DECADE
from spamguard.db.connection import Connection
from spamguard.db.revisions import Snapshots
from spamguard.durations import DAY_SECONDS
from spamguard.message.addresses import canonical_address, senders_of
from spamguard.message.links import MAX_HOST_CHARACTERS, hosts_of, locate
from spamguard.message.record import Message
from spamguard.message.sites import is_widely_used, site_of
from spamguard.outcome import Outcome
from spamguard.reports import Report
from spamguard.settings import Settings, table
from spamguard.verdict import Action, Finding, Policy, Tier, Verdict


class ListSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """The allow and block lists themselves are kept with `spamguard allow` and `spamguard block`."""

    automatic: Annotated[
        bool,
        Meta(description="For a week, give a few points to link hosts that keep appearing only in spam."),
    ] = True


SPAM_LINK_HOST = "SPAM_LINK_HOST"
POINTS = 1.5  # Once for a message. It only tips mail that the classifier already doubts.


LISTS = table("lists", ListSettings)


class LinkHostCheck(Check):
    tier = Tier.LISTS
    sections = (LISTS,)
    stores = (link_hosts.STORE,)
    snapshots = (ListedHosts,)
    titles = (Title("SPAM_LINK_HOST", "Links to a site seen only in spam", "链接指向仅见于垃圾邮件的网站"),)

    @staticmethod
    def learn(connection: Connection, settings: Settings, outcomes: Sequence[Outcome]) -> None:
        learn_from_traffic(connection, settings, outcomes)

    @staticmethod
    def read_report(raw: bytes, message: Message) -> ReportTaker:
        def vouch(connection: Connection, report: Report) -> None:
            if report.is_good:
                link_hosts.vouch_as(connection, report.owner, report.digest, hosts_of(message.links))

        return vouch

    @staticmethod
    def withdraw_report(connection: Connection, report: Report) -> None:
        link_hosts.vouch_as(connection, report.owner, report.digest, ())

    def is_needed(self, stored: Snapshots) -> bool:
        return LISTS.of(self.settings).automatic and bool(stored[ListedHosts].until)

    def message(self, scan: Scan, judgements: Sequence[Judgement]) -> Found:
        links, until, now = scan.message.links, scan.stored[ListedHosts].until, time.time()
        listed = {host for host in hosts_of(links) if until.get(host, 0) > now}
        if not listed:
            return ()
        places = [place for place in map(locate, links) if place[0] in listed]
        return [self._findings(scan.stored, places, one.policy) for one in judgements]

    def _findings(self, stored: Snapshots, places: list[tuple[str, str]], policy: Policy) -> list[Finding]:
        for host, rest in places:
            if any(f"{host} {owner}" in stored[ListedHosts].vouched for owner in policy.owners):
                continue
            ranking = hits(stored[Lists], covering_link(host, rest), policy)
            if not ranking or ranking[0].blocks:
                return [Finding(SPAM_LINK_HOST, POINTS, f"{host} has lately been seen in spam alone")]
        return []


CERTAIN_POINTS = LINE_POINTS + POINTS_PER_DECADE  # The classifier's alone, so no listing can feed itself.
MIN_SENDERS = 3  # Different sites. One misjudged newsletter has many addresses, but one site.
MIN_SECONDS = 3600  # From the first sighting, which gives good mail time to speak up.
MIN_GOOD_SITES = 500  # Until then, "never in good mail" says too little.
MAX_HOSTS = 5  # Spam that cites more is padded with other people's links.
WATCH_SECONDS = LISTED_SECONDS = 7 * DAY_SECONDS

_BORROWED = (".gif", ".jpg", ".jpeg", ".png", ".svg", ".webp", ".css")  # Spam shows other sites' pictures.


def learn_from_examples(connection: Connection, good_mail: Iterable[Message]) -> None:
    sites = {site_of(host) for message in good_mail for host in hosts_of(message.links)}
    link_hosts.vouch_for(connection, sites, int(time.time()), is_lasting=True)


def learn_from_traffic(connection: Connection, settings: Settings, batch: Sequence[Outcome]) -> None:
    """One of the recorder's writers. A message counts as good if it is so for any recipient."""
    if not LISTS.of(settings).automatic:
        return
    good_links: list[str] = []
    spam_citing: dict[str, list[Outcome]] = defaultdict(list)
    for finished in batch:
        verdicts = finished.verdicts
        if not verdicts or not (links := verdicts[0].summary.links):
            continue
        if any(map(_is_good, verdicts)):
            good_links += links
        elif _is_certain(verdicts):
            for host in _advertised(links):
                spam_citing[host].append(finished)
    now = int(batch[-1].at)
    link_hosts.vouch_for(connection, set(map(site_of, hosts_of(good_links))), now)
    if spam_citing:
        _suspect(connection, spam_citing, now)


def _is_good(verdict: Verdict) -> bool:
    """Accepted, or flagged only for a listing: that must not silence the mail that would end it."""
    if verdict.action is Action.ACCEPT:
        return True
    for finding in verdict.findings:
        if finding.name == SPAM_LINK_HOST and verdict.score - finding.points < verdict.threshold:
            return not any(other.action for other in verdict.findings)
    return False


def _is_certain(verdicts: Sequence[Verdict]) -> bool:
    for verdict in verdicts:
        for finding in verdict.findings:
            if finding.name == CLASSIFIER:
                return finding.points >= CERTAIN_POINTS
    return False


def _advertised(links: Sequence[str]) -> set[str]:
    """The hosts that a spam counts against."""
    hosts = hosts_of([link for link in links if not link.endswith(_BORROWED)])
    return hosts if len(hosts) <= MAX_HOSTS else set()


def _suspect(connection: Connection, spam_citing: dict[str, list[Outcome]], now: int) -> None:
    sites = {host: site for host in spam_citing if not is_widely_used(site := site_of(host))}
    good = link_hosts.good_among(connection, set(sites.values()))
    hosts = [host for host, site in sites.items() if site not in good]
    known = link_hosts.suspects_among(connection, hosts, now)
    may_list = bool(known) and link_hosts.good_site_count(connection) >= MIN_GOOD_SITES
    changed = []
    for host in hosts:
        suspect = known.get(host) or Suspect(host, sites[host], "", now, 0, now + WATCH_SECONDS)
        if suspect.is_listed:
            continue  # It runs out on time, and must then be earned anew.
        earlier = suspect.senders
        senders = _with_senders(set(earlier.split()), spam_citing[host], suspect.site)
        suspect.senders = " ".join(sorted(senders))
        if may_list and len(senders) >= MIN_SENDERS and now - suspect.since >= MIN_SECONDS:
            suspect.is_listed, suspect.expires_at = 1, now + LISTED_SECONDS
        if suspect.is_listed or suspect.senders != earlier:
            changed.append(suspect)
    link_hosts.put(connection, changed)


def _with_senders(senders: set[str], spam: list[Outcome], cited_site: str) -> set[str]:
    """No more than are needed. Spam does not count against its recipient's site, which phishing cites."""
    for finished in spam:
        if len(senders) >= MIN_SENDERS:
            break
        envelope, author = finished.envelope, finished.verdicts[0].summary.author
        sender = _site_of_address(envelope.sender or min(senders_of("", author), default="")) or "<>"
        if sender not in senders and cited_site not in map(_site_of_address, envelope.recipients):
            senders.add(sender)
    return senders


def _site_of_address(address: str) -> str:
    domain = canonical_address(address).rpartition("@")[2][-MAX_HOST_CHARACTERS:]
    return site_of("".join(domain.split()))
