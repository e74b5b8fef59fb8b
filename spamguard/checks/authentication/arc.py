"""ARC (RFC 8617): what a forwarder that the site trusts saw, before its changes broke SPF and DKIM."""

import re
from collections.abc import Collection

from msgspec import Struct

from spamguard.checks.authentication.canonical import CanonicalBody, Field, Header
from spamguard.checks.authentication.dkim import Signature, SignedMessage, UnverifiableError
from spamguard.checks.authentication.results import MethodResult, Results
from spamguard.dns.resolver import Lookups

MAX_SETS = 10  # The RFC allows 50, but each costs a query and a signature.
ARC_FIELDS = (b"arc-authentication-results", b"arc-message-signature", b"arc-seal")

_SEAL_TAGS, _SIGNATURE_TAGS = frozenset(b"i a b cv d s".split()), frozenset(b"i a b bh d h s".split())
_INSTANCE = re.compile(rb"\s*+i\s*+=\s*+(\d\d?)\s*+;")


class _Set(Struct, frozen=True):
    results: Field
    signature: Signature
    seal: Signature


async def check_arc(
    lookups: Lookups, message: SignedMessage, sealers: Collection[str], author_domain: str, will_seal: bool
) -> tuple[MethodResult | None, bool]:
    """The chain's outcome, and whether it vouches for the author.

    It is of use only if we are to add to it, or if the last sealer is trusted, since that one could have
    changed anything (section 9).
    """
    if not message.is_whole or not (seals := _seals(message.header)):
        return None, False
    sealer = seals[-1].domain
    if sealer not in sealers and not will_seal:
        return None, False
    chain = _chain(message.header, seals)
    result = await _validate(lookups, message, chain) if chain else "fail"
    return MethodResult(result, sealer), result == "pass" and _vouches(chain, sealers, author_domain)


def sealed_fields(header: Header) -> list[Field]:
    """What a further seal covers of the chain so far."""
    return _fields_of(_chain(header, _seals(header)))


def _fields_of(chain: list[_Set]) -> list[Field]:
    return [field for link in chain for field in (link.results, link.signature.field, link.seal.field)]


def _seals(header: Header) -> list[Signature]:
    fields = header.named(b"arc-seal")
    if len(fields) > MAX_SETS:
        return []
    return sorted(map(Signature, fields), key=lambda seal: seal.text(b"i").zfill(2))


def _chain(header: Header, seals: list[Signature]) -> list[_Set]:
    """Oldest first. Empty unless each instance has exactly its three fields (section 5.2, step 3)."""
    results, signatures = header.named(b"arc-authentication-results"), header.named(b"arc-message-signature")
    if not len(seals) == len(results) == len(signatures):
        return []
    results_at = {int(match[1]): field for field in results if (match := _INSTANCE.match(field[1]))}
    signature_at = {signature.text(b"i"): signature for signature in map(Signature, signatures)}
    chain: list[_Set] = []
    for number, seal in enumerate(seals, 1):
        is_in_order = (seal.text(b"i"), seal.text(b"cv")) == (str(number), "pass" if chain else "none")
        if (
            not is_in_order
            or b"h" in seal.tags
            or number not in results_at
            or str(number) not in signature_at
        ):
            return []
        chain.append(_Set(results_at[number], signature_at[str(number)], seal))
    return chain


async def _validate(lookups: Lookups, message: SignedMessage, chain: list[_Set]) -> str:
    """Newest first, so that nothing counts, not even a DNS failure, until the trusted seal has held."""
    latest = chain[-1].signature
    if b"arc-seal" in latest.signed_names:
        # Section 4.1.2. It forbids the other two fields as well, which large sealers have signed.
        return "fail"
    for link in chain:
        link.seal.ask_for_key(lookups, _SEAL_TAGS, is_arc=True)
    latest.ask_for_key(lookups, _SIGNATURE_TAGS, is_arc=True)
    seal_problems = [await _problem(lookups, link.seal) for link in chain]
    problem = await _problem(lookups, latest)

    def result(header: Header, body: CanonicalBody) -> str:
        fields = _fields_of(chain)
        for link, seal_problem in zip(reversed(chain), reversed(seal_problems), strict=True):
            # Each seal covers the rest of its own set and all the earlier ones (section 5.1.1).
            if seal_problem or not link.seal.covers(fields[:-1]):
                return seal_problem or "fail"
            del fields[-3:]
        return problem or ("pass" if latest.result_for(header, body) == "pass" else "fail")

    return await message.examine(result)


async def _problem(lookups: Lookups, signature: Signature) -> str:
    try:
        await signature.await_key(lookups)
    except UnverifiableError as error:
        # Section 5.2.1 calls a DNS failure "fail" too. Here it must not count against the message.
        return "temperror" if error.result == "temperror" else "fail"
    return ""


def _vouches(chain: list[_Set], sealers: Collection[str], author_domain: str) -> bool:
    """Whether the author passed at a trusted sealer, and only trusted ones have had the message since."""
    for link in reversed(chain):
        if link.seal.domain not in sealers:
            break
        seen = Results.from_header(link.results[1].partition(b";")[2].decode(errors="replace"))
        if seen.is_aligned_pass and seen.author_domain == author_domain:
            return True
    return False
