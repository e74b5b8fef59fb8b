"""Run SPF, DKIM, DMARC and ARC on one message, all at once."""

import asyncio

from spamguard.checks.authentication.arc import check_arc
from spamguard.checks.authentication.dkim import SignedMessage, check_dkim, signatures_to_check
from spamguard.checks.authentication.dmarc import Tree, check_dmarc, start_walk, walk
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
    domains = message.header.claimed_domains() if author is None else {author} - {""}
    is_countable = domains is not None and len(domains) <= MAX_AUTHOR_DOMAINS
    sealers = {domain_name(sealer) for sealer in settings.trusted_arc_sealers}
    # The author's records are asked for first, so that a forger's own domain cannot use up the queries.
    walks = [start_walk(lookups, domain) for domain in domains or () if is_countable]
    unchecked = signatures_to_check(lookups, message, author or "")
    arc_check = None
    if sealers or settings.seal_as:
        arc_check = asyncio.create_task(
            check_arc(lookups, message, sealers, author or "", bool(settings.seal_as))
        )
    # Those queries are all under way. Only SPF's follow one from another, so it must wait for nothing else.
    spf = await check_spf(lookups, envelope)
    trees = [await walk(lookups, names) for names in walks]
    signatures = await check_dkim(lookups, message, unchecked)
    arc, is_excused = await arc_check if arc_check else (None, False)
    result, policy = "permerror" if author is None else "none", ""
    if author:
        result, policy = await _judge(lookups, trees[0], spf, signatures)
    elif author is None and spf:
        # The strictest among the domains that fail (RFC 7489 section 6.6.1), so that a decoy is no way out.
        policies = [(await _judge(lookups, tree, spf, signatures))[1] for tree in trees]
        policy = strictest(policies) if is_countable else "quarantine"

    if result == "fail" and (not is_whole or (arc and arc.result == "temperror" and arc.domain in sealers)):
        result, policy = "temperror", ""  # What we could not check might have passed.
    dmarc: MethodResult | None = MethodResult(result, author or "")
    if result == "fail" and not spf:
        dmarc, policy = None, ""  # Much good mail passes by SPF alone, which was not tried.
    is_spf_of_helo = bool(spf and spf.domain and not envelope.sender)
    return Results(
        spf, signatures, dmarc, arc, policy, is_excused, is_spf_of_helo, message.header.author() or ""
    )


async def _judge(
    lookups: Lookups, author: Tree, spf: MethodResult | None, signatures: tuple[MethodResult, ...]
) -> tuple[str, str]:
    result, policy = await check_dmarc(lookups, author, spf, signatures)
    if not policy:
        return result, policy
    # Many domains leave t=y in their key for years. That earns no pass, but it is no forgery either.
    tested = [MethodResult("pass", one.domain) for one in signatures if one.result == "neutral"]
    if tested and (await check_dmarc(lookups, author, None, tested))[0] == "pass":
        return result, "none"
    return result, policy
