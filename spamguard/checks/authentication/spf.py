"""SPF (RFC 7208): whether the envelope sender's domain lets this client send its mail."""

from typing import cast

from spftrace import BaseResolver, DnsError, Evaluator

from spamguard.checks.authentication.results import MethodResult, domain_name
from spamguard.dns import RecordType, TemporaryError
from spamguard.dns.resolver import Lookups
from spamguard.envelope import Envelope

MAX_LOCAL_PART_LENGTH = 256  # Macros copy it. RFC 5321 allows 64, which rewritten senders exceed.
MAX_POLICY_LENGTH = 4096  # Section 3.4 advises 450. Every term is parsed, for each of up to eleven records.
MAX_PTR_MACROS = 2  # Each %{p} reads up to eleven answers again. Section 7.3 advises against any.


class _Transport(BaseResolver):
    """Stands in for spftrace's own resolver, which would ask a public server."""

    def __init__(self, lookups: Lookups) -> None:
        self._lookups = lookups

    async def _lookup(self, name: str, rtype: str) -> tuple[str, list[str]]:
        try:
            answers = await self._lookups.query(name, cast(RecordType, rtype))
        except TemporaryError as error:
            raise DnsError(str(error)) from None
        if rtype == "TXT":
            # Nobody is shown an explanation (section 6.2), so none is let in to have its macros expanded.
            answers = [answer for answer in answers if answer[:6].lower() == "v=spf1"]
            if any(map(_is_too_costly, answers)):
                raise ValueError("the policy is too long, or has too many macros")
        return "NOERROR", answers  # SPF treats no such name and no such data alike (section 4.6.4).


def _is_too_costly(policy: str) -> bool:
    return len(policy) > MAX_POLICY_LENGTH or policy.lower().count("%{p") > MAX_PTR_MACROS


async def check_spf(lookups: Lookups, envelope: Envelope) -> MethodResult | None:
    if not envelope.client_address:
        return None
    # Section 2.4: the null sender is taken to be the postmaster of the HELO name.
    local_part, at, name = (envelope.sender or f"@{envelope.helo}").rpartition("@")
    domain = domain_name(name) if at else ""
    if "." not in domain:
        return MethodResult("none")  # Section 4.3.
    sender = f"{local_part[:MAX_LOCAL_PART_LENGTH] or 'postmaster'}@{domain}"
    evaluator = Evaluator(_Transport(lookups))
    try:
        evaluation = await evaluator.evaluate(envelope.client_address, sender, domain_name(envelope.helo))
    except ValueError:
        return MethodResult("permerror", domain)
    return MethodResult(evaluation.result, domain)
