"""The allow and block lists: which entries decide for a recipient, and what they do.

The client, each sender and each link is judged by itself: by the most specific owner that has an entry for
it, and then by that owner's most specific entry. But a user's entry never overrules the postmaster's blocks,
rules and attachment policies, unless `console.users_overrule` is set.
"""

import math
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from spamguard.checks.authentication import claims_own_domain, has_failed, proven_author
from spamguard.checks.check import Check, Found, Judgement, Scan, Title
from spamguard.checks.lists.entries import covering_client, covering_host, covering_link, covering_sender
from spamguard.checks.lists.store import STORE, EntryKind, Lists
from spamguard.checks.lists.wildcards import is_one_address
from spamguard.db.revisions import Snapshots
from spamguard.envelope import Direction
from spamguard.message.addresses import read_senders, senders_of
from spamguard.message.found_links import TOO_MANY_LINKS
from spamguard.message.links import hosts_of, locate
from spamguard.settings.owners import rank_of
from spamguard.verdict import SETTLING_POINTS, Action, Finding, Policy, Tier

UNPROVEN_SENDER_POINTS = -2.0  # Small, since anybody can write an allowed address.

Covering = Sequence[str]  # The entries that would cover one part of a message, the most specific first.


class Hit(NamedTuple):
    """The least wins. So where a user's groups disagree, the lenient one does."""

    owner_rank: int
    breadth: int
    blocks: bool
    entry: str  # Empty for whichever may cover what was not read.
    owner: str

    def finding(self, name: str, points: float, action: Action | None = None) -> Finding:
        if not self.entry:
            return Finding(
                name, points, f"it has too many to check against the block list of {self.owner}", action
            )
        which = "block" if self.blocks else "allow"
        return Finding(name, points, f"{self.entry} is on the {which} list of {self.owner}", action)


def hits(lists: Lists, covering: Covering, policy: Policy) -> list[Hit]:
    """The entries in force for a recipient, with the winner first."""
    now = time.time()
    return sorted(
        Hit(rank_of(owner), breadth, blocks, entry, owner)
        for breadth, entry in enumerate(covering)
        for owner in policy.owners
        if (blocks := lists.blocks(owner, entry, now)) is not None
    )


class ListCheck(Check):
    tier = Tier.LISTS
    stores = (STORE,)
    snapshots = (Lists,)
    titles = (
        Title("ALLOWED_CLIENT", "Allowed sending server", "发信服务器在白名单中"),
        Title("ALLOWED_SENDER", "Allowed sender", "发件人在白名单中"),
        Title("BLOCKED_CLIENT", "Blocked sending server", "发信服务器在黑名单中"),
        Title("BLOCKED_SENDER", "Blocked sender", "发件人在黑名单中"),
        Title("BLOCKED_LINK", "Blocked link", "链接在黑名单中"),
    )

    def is_needed(self, stored: Snapshots) -> bool:
        return bool(stored[Lists].kinds)

    def message(self, scan: Scan, judgements: Sequence[Judgement]) -> Found:
        lists = scan.stored[Lists]
        client, links = _client(lists, scan), _links(lists, scan)
        senders, has_unread_senders = _senders(lists, scan)
        unread = [EntryKind.SENDER] if has_unread_senders else []
        if TOO_MANY_LINKS in scan.message.traits:
            unread.append(EntryKind.LINK)
        if not (client or senders or links or unread):
            return ()
        author = proven_author(scan) if senders else ""
        is_forged = bool(senders) and not author and self._may_be_forged(scan)
        judge = partial(_findings, client, senders, links, unread, author, is_forged, scan)
        if self.settings.console.users_overrule:
            return [judge(one.policy) for one in judgements]
        return [_postmaster_first(judge, one.policy) for one in judgements]

    def _may_be_forged(self, scan: Scan) -> bool:
        """Of mail with no proven author. Our own addresses are the first that a forger tries."""
        fields = scan.message.headers.get("from", "")
        authors = senders_of("", fields, scan.raw)
        if has_failed(scan) or len(authors) > 1 or "\n" in fields:
            return True
        is_incoming = scan.envelope.direction is Direction.INCOMING
        return is_incoming and claims_own_domain(
            scan, self.settings, authors | senders_of(scan.envelope.sender, "")
        )


def of_postmaster(policy: Policy) -> Policy:
    """Without users among its owners."""
    return replace(policy, owners=tuple(owner for owner in policy.owners if rank_of(owner) > 0))


def _postmaster_first(judge: Callable[[Policy], list[Finding]], policy: Policy) -> list[Finding]:
    """A user's allow gives its points but settles nothing, so rules and attachment policies still apply."""
    theirs = judge(of_postmaster(policy))
    if not policy.user or any(one.points > 0 for one in theirs):
        return theirs
    own = judge(policy)
    if any(one.points > 0 for one in own):
        return own
    return theirs if any(one.action for one in theirs) else [replace(one, action=None) for one in own]


def _client(lists: Lists, scan: Scan) -> Covering:
    if EntryKind.NETWORK not in lists.kinds:
        return ()
    covering = covering_client(scan.real_client or scan.envelope.client_address, lists.prefix_lengths)
    return covering if _is_known(lists, covering) else ()


def _senders(lists: Lists, scan: Scan) -> tuple[list[Covering], bool]:
    """With whether From has more than was read."""
    if EntryKind.SENDER not in lists.kinds:
        return [], False
    senders, met_limit = read_senders(scan.envelope.sender, scan.message.headers.get("from", ""), scan.raw)
    coverings = (covering_sender(sender, lists.wildcards) for sender in senders)
    return [covering for covering in coverings if _is_known(lists, covering)], met_limit


def _links(lists: Lists, scan: Scan) -> list[Covering]:
    if EntryKind.LINK not in lists.kinds:
        return []
    links = scan.message.links + scan.message.surplus_links
    known = {host for host in hosts_of(links) if _is_known(lists, covering_host(host))}
    if not known:
        return []
    coverings = (covering_link(host, rest) for host, rest in map(locate, links) if host in known)
    # Without the entries that nobody has, most links are alike, and are judged once for each recipient.
    return list({tuple(filter(lists.anchors.__contains__, covering)) for covering in coverings})


def _is_known(lists: Lists, covering: Covering) -> bool:
    return not lists.anchors.isdisjoint(covering)


def _findings(
    client: Covering,
    senders: list[Covering],
    links: list[Covering],
    unread: list[EntryKind],
    author: str,
    is_forged: bool,
    scan: Scan,
    policy: Policy,
) -> list[Finding]:
    lists = scan.stored[Lists]
    of_client = _winners([hits(lists, client, policy)])
    rankings = [hits(lists, sender, policy) for sender in senders]
    if is_forged:
        rankings = [[hit for hit in ranking if hit.blocks] for ranking in rankings]
    of_senders = _winners(_unlifted(rankings))
    of_links = _winners(hits(lists, link, policy) for link in links)
    blocks = [
        (hit, name)
        for name, winners in (("CLIENT", of_client), ("SENDER", of_senders), ("LINK", of_links))
        for hit in winners
        if hit.blocks
    ]
    # No honest mail comes near the limits, so what lies past one is taken to be what an owner blocks.
    blocks += [
        (Hit(rank_of(owner), sys.maxsize, True, "", owner), kind.name)
        for kind in unread
        for owner in policy.owners
        if f"{kind} {owner}" in lists.blockers
    ]
    for network in of_client:
        if not network.blocks:
            blocks = [(hit, name) for hit, name in blocks if _prevails(hit, name, network)]
            if not blocks:
                return [network.finding("ALLOWED_CLIENT", -SETTLING_POINTS, Action.ACCEPT)]
    if blocks:
        hit, name = min(blocks)
        lines = (SETTLING_POINTS, policy.tag_at, policy.quarantine_at, policy.reject_at)
        return [hit.finding(f"BLOCKED_{name}", max(filter(math.isfinite, lines)), policy.strictest)]
    if not of_senders:
        return []
    # A login proves only its address. Were it enough to allow our own domain, no stolen one would be judged.
    covering = covering_sender(author, lists.wildcards) if author else ()
    if scan.logged_in_author:
        covering = tuple(filter(is_one_address, covering))
    if (proven := hits(lists, covering, policy)) and not proven[0].blocks:
        return [proven[0].finding("ALLOWED_SENDER", -SETTLING_POINTS, Action.ACCEPT)]
    return [min(of_senders).finding("ALLOWED_SENDER", UNPROVEN_SENDER_POINTS)]


def _winners(rankings: Iterable[list[Hit]]) -> list[Hit]:
    return [ranking[0] for ranking in rankings if ranking]


def _unlifted(rankings: list[list[Hit]]) -> list[list[Hit]]:
    """Allowing ann@example.com lifts a block of example.com, though her envelope says bounces@example.com."""
    lifted = {
        (hit.owner, hit.entry)
        for ranking in rankings
        if ranking and not ranking[0].blocks
        for hit in ranking
        if hit.blocks
    }
    return [[hit for hit in ranking if (hit.owner, hit.entry) not in lifted] for ranking in rankings]


def _prevails(block: Hit, name: str, allowed_network: Hit) -> bool:
    """Of one owner's entries, only a single address is more specific than the client's network."""
    if block.owner_rank == allowed_network.owner_rank:
        return name == "SENDER" and is_one_address(block.entry)
    return block.owner_rank < allowed_network.owner_rank
