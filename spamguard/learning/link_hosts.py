"""Automatic listing: from the mail that has passed, the link hosts that only spam keeps citing.

Suspicion falls on one exact host, and trust on its whole site, so that every doubt ends in no listing.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence

from spamguard.checks.classifier import CLASSIFIER
from spamguard.checks.link_hosts import SPAM_LINK_HOST
from spamguard.checks.lists.links import MAX_HOST_CHARACTERS, hosts_of
from spamguard.checks.lists.senders import canonical_address, senders_of
from spamguard.classifier.about import LINE_POINTS, POINTS_PER_DECADE
from spamguard.durations import DAY_SECONDS
from spamguard.message.record import Message
from spamguard.message.sites import is_widely_used, site_of
from spamguard.settings import Settings
from spamguard.store import link_hosts
from spamguard.store.connection import Connection
from spamguard.store.history import Finished
from spamguard.store.link_hosts import Suspect
from spamguard.verdict import Action, Verdict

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


def learn_from_traffic(connection: Connection, settings: Settings, batch: Sequence[Finished]) -> None:
    """One of the recorder's writers. A message counts as good if it is so for any recipient."""
    if not settings.lists.automatic:
        return
    good_links: list[str] = []
    spam_citing: dict[str, list[Finished]] = defaultdict(list)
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


def _suspect(connection: Connection, spam_citing: dict[str, list[Finished]], now: int) -> None:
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


def _with_senders(senders: set[str], spam: list[Finished], cited_site: str) -> set[str]:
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
