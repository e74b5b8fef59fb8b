"""SPF (RFC 7208): whether the envelope sender's domain lets this client send its mail."""

import re
from collections import OrderedDict
from typing import cast

from spftrace import BaseResolver, DnsError, Evaluator

from spamguard.checks.authentication.results import MethodResult, domain_name
from spamguard.dns import RecordType, TemporaryError
from spamguard.dns.resolver import Lookups
from spamguard.envelope import Envelope

MAX_LOCAL_PART_LENGTH = 256  # Macros copy it. RFC 5321 allows 64, which rewritten senders exceed.
MAX_POLICY_LENGTH = 4096  # Section 3.4 advises 450. Every term is parsed, for each of up to eleven records.
MAX_PTR_MACROS = 2  # Each %{p} reads up to eleven answers again. Section 7.3 advises against any.
MAX_KEPT_RESULTS = 2048

_MACRO_OF_SENDER = re.compile(r"%\{[slh]", re.IGNORECASE)  # Section 7.2: its address, or its greeting.

_Answer = tuple[str, RecordType, int]  # The question, and a hash of the records.
# By client and domain. A result holds for as long as the DNS gives the answers that it came from.
_kept: OrderedDict[tuple[str, str], tuple[str, list[_Answer]]] = OrderedDict()


class _Transport(BaseResolver):
    """Stands in for spftrace's own resolver, which would ask a public server."""

    def __init__(self, lookups: Lookups) -> None:
        self._lookups = lookups
        self.answers: list[_Answer] = []
        self.is_repeatable = True  # The same answers would give any sender in the domain the same result.

    async def _lookup(self, name: str, rtype: str) -> tuple[str, list[str]]:
        try:
            answers = await self._lookups.query(name, cast(RecordType, rtype))
        except TemporaryError as error:
            self.is_repeatable = False
            raise DnsError(str(error)) from None
        self.answers.append((name, cast(RecordType, rtype), hash(frozenset(answers))))
        if rtype == "TXT":
            # Nobody is shown an explanation (section 6.2), so none is let in to have its macros expanded.
            answers = [answer for answer in answers if answer[:6].lower() == "v=spf1"]
            if any(map(_is_too_costly, answers)):
                raise ValueError("the policy is too long, or has too many macros")
            self.is_repeatable &= not any(map(_MACRO_OF_SENDER.search, answers))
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
    key = envelope.client_address, domain
    if (kept := _kept.get(key)) and await _still_hold(lookups, kept[1]):
        return MethodResult(kept[0], domain)
    sender, transport = f"{local_part[:MAX_LOCAL_PART_LENGTH] or 'postmaster'}@{domain}", _Transport(lookups)
    try:
        found = await Evaluator(transport).evaluate(
            envelope.client_address, sender, domain_name(envelope.helo)
        )
    except ValueError:
        return MethodResult("permerror", domain)
    if transport.is_repeatable and found.result != "temperror":
        _kept[key] = found.result, transport.answers
        if len(_kept) > MAX_KEPT_RESULTS:
            _kept.popitem(last=False)
    return MethodResult(found.result, domain)


async def _still_hold(lookups: Lookups, answers: list[_Answer]) -> bool:
    try:
        for name, kind, records in answers:
            if hash(frozenset(await lookups.query(name, kind))) != records:
                return False
    except TemporaryError:
        return False
    return True
