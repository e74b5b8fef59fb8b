"""How a DNS list is asked (RFC 5782), and whether it is fit to be believed."""

import time
from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING

from spamguard.checks.dns_lists.settings import MAX_LISTS, DnsList, is_refusal, list_problems
from spamguard.dns import TemporaryError
from spamguard.envelope import client_address

if TYPE_CHECKING:  # These are slow to load, and a site without lists never needs them.
    import asyncio

    from spamguard.dns.servers import Servers

TEST_SECONDS = 300  # Between tests. A list that has closed down may begin to list everything.
RETRY_SECONDS = 60  # After a test that got no answer, which may have been a passing fault.

_KEY_REFUSALS = ("127.255.255.250", "127.255.255.251")  # Spamhaus: disabled, and used against its terms.
_NO_ANSWER = "its test entries cannot be looked up"


def entry_for(address_or_domain: str) -> str:
    """An address's octets or nibbles in reverse (sections 2.1 and 2.4), or a domain as it is."""
    try:
        address = client_address(address_or_domain)
    except ValueError:
        return address_or_domain
    return address.reverse_pointer.rsplit(".", 2)[0]


def _refusal_in(codes: Iterable[str]) -> str:
    for code in filter(is_refusal, codes):
        if code in _KEY_REFUSALS:
            return f"it refuses our key ({code}); check the key, and your account with the list"
        return f"it refuses us ({code}); see its terms of use, and ask through a resolver of your own"
    return ""


async def problem_of(dns_list: DnsList, servers: "Servers") -> str:
    """By the test entries of section 5, never from our cache. Empty if it passes."""
    import asyncio

    from spamguard.dns import wire

    present, absent = ("127.0.0.2", "127.0.0.1") if "client" in dns_list.checks else ("test", "invalid")
    present = dns_list.test_entry or present

    async def ask(entry: str) -> tuple[str, ...] | TemporaryError:
        question = wire.question_for(f"{entry_for(entry)}.{dns_list.domain}", "A")
        try:
            return (await servers.ask(question)).records if question else ()
        except TemporaryError as error:
            return error

    wanted, unwanted = await asyncio.gather(ask(present), ask(absent))
    if isinstance(wanted, TemporaryError) or isinstance(unwanted, TemporaryError):
        return f"{_NO_ANSWER} ({wanted if isinstance(wanted, TemporaryError) else unwanted})"
    if refusal := _refusal_in(wanted + unwanted):
        return refusal
    if unwanted:
        return f"it lists {absent}, as no working list does; check its zone, and whether it has closed"
    if not any(code.startswith("127.") for code in wanted):
        return f"it lacks its test entry {present}; check its zone, and ask through a resolver of your own"
    return ""


async def problems_of(lists: dict[str, DnsList], servers: "Servers") -> dict[str, str]:
    import asyncio

    problems = await asyncio.gather(*(problem_of(dns_list, servers) for dns_list in lists.values()))
    return dict(zip(lists, problems, strict=True))


class ListHealth:
    """One list's, in this process. Mail sets the tests off, so an idle site asks nothing."""

    def __init__(self, dns_list: DnsList, servers: "Servers") -> None:
        self._list, self._servers = dns_list, servers
        self._test_at = 0.0
        self.test: asyncio.Task[None] | None = None  # While one is under way.
        self.is_set_aside = False

    def test_if_due(self) -> None:
        import asyncio

        if time.monotonic() >= self._test_at and not self.test:
            self.test = asyncio.create_task(self._test())
            self.test.add_done_callback(lambda _: setattr(self, "test", None))

    def note_answer(self, codes: Iterable[str]) -> None:
        """A refusal may come in answer to any query, such as the first past a day's allowance."""
        if refusal := _refusal_in(codes):
            self._settle(refusal)

    async def _test(self) -> None:
        self._settle(await problem_of(self._list, self._servers))

    def _settle(self, problem: str) -> None:
        list_problems[self._list], self.is_set_aside = problem, bool(problem)
        self._test_at = time.monotonic() + (RETRY_SECONDS if problem.startswith(_NO_ANSWER) else TEST_SECONDS)


health_of = lru_cache(2 * MAX_LISTS)(ListHealth)  # So that it outlives reloads that leave the list alone.
