"""Run SPF, DKIM, DMARC and ARC on one message, all at once."""

import asyncio

from spamguard.checks.authentication.arc import check_arc
from spamguard.checks.authentication.dkim import SignedMessage, check_dkim
from spamguard.checks.authentication.dmarc import Tree, check_dmarc, walk
from spamguard.checks.authentication.results import MethodResult, Results, domain_name, strictest
from spamguard.checks.authentication.settings import AuthenticationSettings
from spamguard.checks.authentication.spf import check_spf
from spamguard.dns.resolver import Lookups
from spamguard.envelope import Envelope

MAX_AUTHOR_DOMAINS = 4  # Each costs a walk. Honest mail has one.


async def verify(
    lookups: Lookups, settings: AuthenticationSettings, envelope: Envelope, raw: bytes, is_whole: bool
) -> Results:
    """Every wait for DNS ends at the deadline of `lookups`. Neither bad mail nor bad DNS raises.

    SPF is skipped if the envelope has no client address. `is_whole` is false if `raw` is only the start.
    """
    message = SignedMessage(raw, is_whole)
    author = message.header.author_domain()
    sealers = {domain_name(sealer) for sealer in settings.trusted_arc_sealers}
    # The author's records are asked for first, so that a forger's own domain cannot use up the queries.
    tree, signatures, (arc, is_excused), spf = await asyncio.gather(
        walk(lookups, author) if author else asyncio.sleep(0),
        check_dkim(lookups, message, author or ""),
        check_arc(lookups, message, sealers, author or "", bool(settings.seal_as)),
        check_spf(lookups, envelope),
    )
    if tree:
        result, policy = await check_dmarc(lookups, tree, spf, signatures)
        if result == "fail" and await _passes_in_testing(lookups, tree, signatures):
            policy = "none"
    elif author is None:
        result = "permerror"
        policy = await _policy_of_several(lookups, message, spf, signatures) if spf else ""
    else:
        result, policy = "none", ""

    if result == "fail" and (not is_whole or (arc and arc.result == "temperror" and arc.domain in sealers)):
        result, policy = "temperror", ""  # What we could not check might have passed.
    dmarc: MethodResult | None = MethodResult(result, author or "")
    if result == "fail" and not spf:
        dmarc, policy = None, ""  # Much good mail passes by SPF alone, which was not tried.
    is_spf_of_helo = bool(spf and spf.domain and not envelope.sender)
    return Results(spf, signatures, dmarc, arc, policy, is_excused, is_spf_of_helo)


async def _passes_in_testing(lookups: Lookups, author: Tree, signatures: tuple[MethodResult, ...]) -> bool:
    """Many domains leave t=y in their key for years. That earns no pass, but it is no forgery either."""
    tested = [MethodResult("pass", one.domain) for one in signatures if one.result == "neutral"]
    return bool(tested) and (await check_dmarc(lookups, author, None, tested))[0] == "pass"


async def _policy_of_several(
    lookups: Lookups, message: SignedMessage, spf: MethodResult, signatures: tuple[MethodResult, ...]
) -> str:
    """The strictest among the domains that fail (RFC 7489 section 6.6.1), so that a decoy is no way out."""
    domains = message.header.claimed_domains()
    if domains is None or len(domains) > MAX_AUTHOR_DOMAINS:
        return "quarantine"
    trees = await asyncio.gather(*(walk(lookups, domain) for domain in domains))
    return strictest([(await check_dmarc(lookups, tree, spf, signatures))[1] for tree in trees])
