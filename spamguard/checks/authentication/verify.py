"""Run SPF, DKIM, DMARC and ARC on one message, all at once."""

import asyncio

from spamguard.checks.authentication.arc import check_arc
from spamguard.checks.authentication.dkim import SignedMessage, check_dkim
from spamguard.checks.authentication.dmarc import check_dmarc, walk
from spamguard.checks.authentication.results import MethodResult, Results, domain_name
from spamguard.checks.authentication.settings import AuthenticationSettings
from spamguard.checks.authentication.spf import check_spf
from spamguard.dns.resolver import Lookups
from spamguard.envelope import Envelope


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
        check_arc(lookups, message, sealers, author or ""),
        check_spf(lookups, envelope),
    )
    if tree:
        result, policy = await check_dmarc(lookups, tree, spf, signatures)
    else:
        result, policy = "permerror" if author is None else "none", ""

    if result == "fail" and (not is_whole or (arc and arc.result == "temperror")):
        result, policy = "temperror", ""  # What we could not check might have passed.
    dmarc: MethodResult | None = MethodResult(result, author or "")
    if result == "fail" and not spf:
        dmarc, policy = None, ""  # Much good mail passes by SPF alone, which was not tried.
    is_spf_of_helo = bool(spf and spf.domain and not envelope.sender)
    return Results(spf, signatures, dmarc, arc, policy, is_excused, is_spf_of_helo)
