"""The servers that mail depends on. Each is asked afresh: a daemon learns of them only while mail comes."""

import asyncio
from collections.abc import Iterator

from spamguard.checks.authentication.settings import AUTHENTICATION
from spamguard.checks.dns_lists.settings import DNS_LISTS
from spamguard.cli.status.lines import PROBE_SECONDS, Line, problem
from spamguard.dns import TemporaryError, is_offline
from spamguard.errors import UserError
from spamguard.settings import Settings
from spamguard.settings.address import Address
from spamguard.settings.dns import resolver_address
from spamguard.settings.relay import RelaySettings

PROBE_NAME = "example.com"  # It will always be there (RFC 2606), and only a recursive resolver finds it.
_OFFLINE = Line("not tested, as SPAMGUARD_OFFLINE is set")


def next_hop(relay: RelaySettings) -> Iterator[Line]:
    if not relay.next_hop:
        return
    from spamguard.smtp.next_hop import probe_next_hop

    try:
        greeting = asyncio.run(asyncio.wait_for(probe_next_hop(relay), PROBE_SECONDS))
    except (UserError, TimeoutError) as error:
        cause = str(error).rstrip(".") or f"{relay.next_hop} gave no answer in {PROBE_SECONDS} s"
        yield problem(f"{cause}; mail is deferred until that server runs, or next_hop is corrected")
    else:
        yield Line(f"{relay.next_hop} answers: {greeting}")


def resolvers(settings: Settings) -> Iterator[Line]:
    """Each by itself, since the daemon would hide a dead one behind the next."""
    if not (AUTHENTICATION.of(settings).enabled or DNS_LISTS.of(settings)):
        yield Line("not used: authentication is off, and there are no DNS lists")
    elif is_offline():
        yield _OFFLINE
    else:
        from spamguard.dns.servers import SYSTEM_FILE, system_resolvers

        source = "dns.resolvers" if settings.dns.resolvers else f"{SYSTEM_FILE}, or set dns.resolvers"
        addresses = list(map(resolver_address, settings.dns.resolvers)) or system_resolvers()
        failures = [asyncio.run(_failure_of(address, settings.dns.max_seconds)) for address in addresses]
        effect = "mail is judged without DNS" if all(failures) else "look-ups go to the others"
        for address, failure in zip(addresses, failures, strict=True):
            if failure:
                yield problem(f"{address} fails ({failure}), so {effect}; mend it, or correct {source}")
            else:
                yield Line(f"{address} answers")


async def _failure_of(resolver: Address, seconds: float) -> str:
    from spamguard.dns.servers import Servers
    from spamguard.dns.wire import question_for

    question = question_for(PROBE_NAME, "TXT")
    assert question
    try:
        await Servers([resolver], min(seconds, PROBE_SECONDS)).ask(question)
    except TemporaryError as error:
        return str(error).removeprefix(f"{resolver}: ")
    return ""


def dns_lists(settings: Settings, set_aside: dict[str, str]) -> Iterator[Line]:
    if not DNS_LISTS.of(settings):
        return
    if is_offline():
        yield _OFFLINE
        found = dict.fromkeys(DNS_LISTS.of(settings), "")
    else:
        from spamguard.checks.dns_lists.health import problems_of
        from spamguard.dns.resolver import Resolver

        found = asyncio.run(problems_of(DNS_LISTS.of(settings), Resolver(settings.dns).servers))
    for name, fault in found.items():
        if fault := fault or set_aside.get(name, ""):
            yield problem(f"{name} is set aside: {fault}")
        elif not is_offline():
            yield Line(f"{name} passes its tests")
