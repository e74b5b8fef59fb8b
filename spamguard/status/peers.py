"""The next hop, DNS and clamd. They are asked afresh, since a daemon learns of them only while mail comes."""

import asyncio
from collections.abc import Iterator

from spamguard.checks.authentication.settings import AUTHENTICATION
from spamguard.checks.dns_lists.settings import DNS_LISTS
from spamguard.checks.dns_lists.well_known import WELL_KNOWN
from spamguard.checks.virus import VIRUS_SCANNING, Clamd
from spamguard.dns import TemporaryError, is_offline
from spamguard.dns.resolver import Resolver
from spamguard.dns.servers import SYSTEM_FILE, Servers, system_resolvers
from spamguard.dns.wire import question_for
from spamguard.errors import UserError
from spamguard.servers.milter.copies import route_of
from spamguard.settings import Settings, resolver_address
from spamguard.settings.address import Address
from spamguard.settings.servers import RelaySettings
from spamguard.smtp.next_hop import probe_next_hop
from spamguard.status.lines import PROBE_SECONDS, StatusLine, fact, problem

PROBE_NAME = "example.com"  # It will always be there (RFC 2606), and only a recursive resolver finds it.

_OFFLINE = fact("not tested, as SPAMGUARD_OFFLINE is set")
_DEFERRED = fact("mail is deferred")


def next_hop(relay: RelaySettings, effect: StatusLine = _DEFERRED) -> Iterator[StatusLine]:
    if not relay.next_hop:
        return
    try:
        greeting = asyncio.run(asyncio.wait_for(probe_next_hop(relay), PROBE_SECONDS))
    except UserError as error:
        cause = fact(str(error).rstrip("."))
    except TimeoutError:
        cause = fact("{address} gave no answer in {seconds} s", address=relay.next_hop, seconds=PROBE_SECONDS)
    else:
        yield fact("{address} answers: {greeting}", address=relay.next_hop, greeting=greeting)
        return
    yield problem(
        "{cause}; {effect} until that server runs, or next_hop is corrected", cause=cause, effect=effect
    )


def copies(settings: Settings) -> Iterator[StatusLine]:
    if settings.milter.next_hop:
        yield from next_hop(route_of(settings), fact("the milter's recipients share one copy"))
    elif settings.milter.listen:
        yield fact("the milter's recipients share one copy, as [milter] has no next_hop")


def clamd(settings: Settings) -> Iterator[StatusLine]:
    if not (address := VIRUS_SCANNING.of(settings).clamd):
        return
    scanner = Clamd(address, PROBE_SECONDS)
    try:
        scanner.virus_in(b"Subject: A test\r\n\r\n")
        yield fact("clamd at {address} answers: {version}", address=address, version=scanner.version())
    except UserError as error:
        yield problem(
            "{error}; all mail is deferred until it scans again, or [virus] is corrected", error=error
        )


def resolvers(settings: Settings) -> Iterator[StatusLine]:
    """Each by itself, since the daemon would hide a dead one behind the next."""
    if not (AUTHENTICATION.of(settings).enabled or DNS_LISTS.of(settings)):
        yield fact("not used: authentication is off, and there are no DNS lists")
        return
    if is_offline():
        yield _OFFLINE
        return
    source = (
        "dns.resolvers" if settings.dns.resolvers else fact("{path}, or set dns.resolvers", path=SYSTEM_FILE)
    )
    addresses = list(map(resolver_address, settings.dns.resolvers)) or system_resolvers()
    failures = [asyncio.run(_failure_of(address, settings.dns.max_seconds)) for address in addresses]
    effect = fact("mail is judged without DNS") if all(failures) else fact("look-ups go to the others")
    for address, failure in zip(addresses, failures, strict=True):
        if failure:
            yield problem(
                "{address} fails ({failure}), so {effect}; mend it, or correct {source}",
                address=address,
                failure=failure,
                effect=effect,
                source=source,
            )
        else:
            yield fact("{address} answers", address=address)


async def _failure_of(resolver: Address, seconds: float) -> str:
    question = question_for(PROBE_NAME, "TXT")
    assert question
    try:
        await Servers([resolver], min(seconds, PROBE_SECONDS)).ask(question)
    except TemporaryError as error:
        return str(error).removeprefix(f"{resolver}: ")
    return ""


def dns_lists(settings: Settings, set_aside: dict[str, str]) -> Iterator[StatusLine]:
    if not DNS_LISTS.of(settings):
        yield fact(
            "none in use; a line in the settings such as [dns_list.spamhaus] adds one of: {names}",
            names=", ".join(WELL_KNOWN),
        )
        return
    if is_offline():
        yield _OFFLINE
        found = dict.fromkeys(DNS_LISTS.of(settings), "")
    else:
        from spamguard.checks.dns_lists.health import problems_of

        found = asyncio.run(problems_of(DNS_LISTS.of(settings), Resolver(settings.dns).servers))
    for name, fault in found.items():
        if fault := fault or set_aside.get(name, ""):
            yield problem("{name} is set aside: {fault}", name=name, fault=fault)
        elif not is_offline():
            yield fact("{name} passes its tests", name=name)
