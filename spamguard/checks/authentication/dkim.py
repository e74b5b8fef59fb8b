"""DKIM (RFC 6376): which domains have signed the message."""

import asyncio

from spamguard.checks.authentication.evidence import Evidence
from spamguard.checks.authentication.keys import UnverifiableError
from spamguard.checks.authentication.results import MethodResult
from spamguard.checks.authentication.signature import Signature
from spamguard.checks.authentication.syntax import domain_name
from spamguard.dns.resolver import Lookups
from spamguard.message.sites import site_of

MAX_SIGNATURES = 6  # The author, a mailing service and a list, each with RSA and Ed25519.
MAX_SIGNATURES_READ = 30


async def check_dkim(lookups: Lookups, evidence: Evidence, author_domain: str) -> tuple[MethodResult, ...]:
    fields = evidence.header.named(b"dkim-signature")[-MAX_SIGNATURES_READ:]
    signatures = [Signature(field) for field in fields]
    if len(signatures) > MAX_SIGNATURES:
        # Those that forwarders add on top must not crowd out the ones that may be the author's.
        author_site = site_of(author_domain)
        signatures.sort(key=lambda signature: site_of(signature.domain) != author_site)
    checks = (_outcome(lookups, evidence, signature) for signature in signatures[:MAX_SIGNATURES])
    return tuple(await asyncio.gather(*checks))


async def _outcome(lookups: Lookups, evidence: Evidence, signature: Signature) -> MethodResult:
    if not evidence.is_whole:
        return MethodResult("neutral", signature.domain)
    try:
        await signature.prepare(lookups, required=b"v a b bh d h s")
    except UnverifiableError as error:
        return MethodResult(error.result, signature.domain)
    identity = domain_name(signature.text(b"i").rpartition("@")[2]) or signature.domain
    if identity != signature.domain and not signature.key.allows_subdomains:
        return MethodResult("permerror", signature.domain)  # Section 3.6.1, t=s.
    return MethodResult(await evidence.examine(signature.result_for), signature.domain)
