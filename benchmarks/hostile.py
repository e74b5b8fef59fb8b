"""Costly mail and slow clients, at each server of one worker under a memory cap, while ordinary mail flows.

Each shape in shapes.py is sent as long as the scan reads, and as long as the server takes. The costliest
are then sent eight at once. It fails if a lone message, or any ordinary one, waits over two seconds.
"""

import argparse
import asyncio
import multiprocessing
import resource
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, suppress
from functools import partial
from io import StringIO
from multiprocessing.sharedctypes import Synchronized
from pathlib import Path
from typing import NamedTuple

from clients import CLIENTS, Mail, spamd
from filters import Spamguard
from harness import LOOPBACK, SAMPLE, TrainingFolders, scratch, show
from processes import cpu_seconds, peak_megabytes, run
from shapes import SHAPES, Shape, picture, with_picture
from traffic import Server, sink

MAX_SECONDS = 2.0
MEMORY_CAP = 2**30  # Of each process's address space.
BATCHED, SCANNED = 2**15, 2**20 - 100  # The most bytes that join a batch, and that the scan reads.
LARGEST = {"smtp": 2**26, "spamd": 2**26, "milter": 10_240_000}  # The last is Postfix's limit.
AT_ONCE, COSTLIEST = 8, 5
CROWD, CROWD_SECONDS = 5000, 5
# What a slow client says, a byte at a time.
OPENINGS = {"smtp": b"EHLO client", "spamd": b"CHECK SPAMC/1.5", "milter": b"\0\0\0\x0dO\0\0\0\6\0\0"}

# With so high a line all mail is in doubt, so that no check is spared.
EVERY_CHECK = """
policy.tag_at = 50
signs.max_points = 100
campaigns.points = 100
marks.subject_tag = "[SPAM]"
authentication.trusted_authserv_ids = ["front.example"]
rule.any = {any = ["a", "发票"], fields = ["subject", "body", "links", "attachments", "from"], points = 1}
attachment.any = {names = ["*a*a*b"], points = 1}
"""
MARKING = CLIENTS | {"spamd": partial(spamd, verb=b"PROCESS")}
TURNED_AWAY = (OSError, asyncio.IncompleteReadError, AssertionError)
ORDINARY = Mail.of(min((SAMPLE / "ham").iterdir()).read_bytes())


class Outcome(NamedTuple):
    seconds: float  # From the message's first byte to its answer.
    answer: str
    cpu_seconds: float = 0.0  # The daemon's meanwhile, which other work on the machine changes less.


class Site(Spamguard):
    def command(self, *words: object) -> list[object]:
        return ["prlimit", f"--as={MEMORY_CAP}", *super().command(*words)]

    def use_every_check(self) -> None:
        (self.home / "spamguard.toml").write_text(EVERY_CHECK)
        keywords = "\n".join(["a", "a a", "发票", *(f"a {number}" for number in range(10_000))])
        run(*self.command("keywords", "import", "-"), stdin=keywords.encode())
        run(*self.command("block", "add", "spam.example", "link:1.example/a", "198.51.100.0/24"))
        run(*self.command("learn", "--spam", "--user", ORDINARY.recipient, SAMPLE / "spam"))
        run(*self.command("learn", "--spam", "-"), stdin=with_picture(picture(300)))


def flow(server: Server, longest: "Synchronized[float]") -> None:
    """Be the next hop, and send ordinary mail. In a process of its own, which no costly message holds up."""

    async def is_taken() -> bool:
        with suppress(*TURNED_AWAY):
            async with CLIENTS[server.protocol](server.port) as send:
                return not (await send(ORDINARY)).is_deferred
        return False

    async def forever() -> None:
        async with sink(server.sink_port) as arrived:
            while True:
                began = time.perf_counter()
                while not await is_taken():  # noqa: ASYNC110 (as a mail server retries)
                    await asyncio.sleep(0.1)
                longest.value = max(longest.value, time.perf_counter() - began)
                arrived.clear()
                await asyncio.sleep(0.01)

    asyncio.run(forever())


class Trial:
    def __init__(self, server: Server, longest: "Synchronized[float]") -> None:
        self.server, self._longest = server, longest

    def ordinary_delay(self) -> float:
        """The longest since the last call, once the message that is under way has its answer."""
        delay = 0.0
        for _ in range(2):
            with self._longest.get_lock():
                delay, self._longest.value = max(delay, self._longest.value), 0.0
            deadline = time.monotonic() + 60
            while not self._longest.value:
                assert time.monotonic() < deadline, "ordinary mail has stopped"
                time.sleep(0.005)
        return delay

    def send(self, shape: Shape, size: int, copies: int = 1) -> Outcome:
        """The slowest of the copies."""
        mail = Mail(shape.of_size(size))

        async def all_copies() -> list[Outcome]:
            return await asyncio.gather(*(self._send(mail) for _ in range(copies)))

        used = cpu_seconds(*self.server.pids)
        slowest = max(asyncio.run(all_copies()))
        return slowest._replace(cpu_seconds=cpu_seconds(*self.server.pids) - used)

    async def _send(self, mail: Mail) -> Outcome:
        outcome, began = None, time.perf_counter()
        with suppress(*TURNED_AWAY):
            async with MARKING[self.server.protocol](self.server.port) as send:
                reply = await send(mail)
                is_refused = reply.is_deferred or reply.text.startswith(b"5")
                outcome = Outcome(time.perf_counter() - reply.sent_at, "refused" if is_refused else "judged")
        return outcome or Outcome(time.perf_counter() - began, "closed")

    def crowd(self) -> str:
        """Half stay silent, and half send a byte each second."""
        with ExitStack() as stack:
            address = LOOPBACK, self.server.port
            clients = [stack.enter_context(socket.create_connection(address)) for _ in range(CROWD)]
            for second in range(CROWD_SECONDS):
                for client in clients[::2]:
                    with suppress(ConnectionError):
                        client.send(OPENINGS[self.server.protocol][second : second + 1])
                time.sleep(1)
            return f"{sum(map(_is_open, clients))} kept"


def _is_open(client: socket.socket) -> bool:
    try:
        while client.recv(4096, socket.MSG_DONTWAIT):
            pass
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


@contextmanager
def trial_at(site: Site, protocol: str) -> Iterator[Trial]:
    """Warnings are to be expected. An error in the log is a fault, such as memory running out."""
    with redirect_stderr(log := StringIO()), site.serve(protocol) as server:
        longest = multiprocessing.Value("d", 0.0)
        (ordinary := multiprocessing.Process(target=flow, args=(server, longest), daemon=True)).start()
        try:
            (trial := Trial(server, longest)).ordinary_delay()
            yield trial
        finally:
            ordinary.terminate()
    if faults := [line for line in log.getvalue().splitlines() if line.split()[1:2] != ["warning"]]:
        sys.exit("\n".join(faults))


def rows(trial: Trial, shapes: dict[str, Shape]) -> Iterator[tuple[str, str, Outcome, bool]]:
    """The shape, what was sent, the outcome, and whether MAX_SECONDS holds for it."""
    costs = {}
    for name, shape in shapes.items():
        costs[name] = trial.send(shape, SCANNED)
        yield name, "1 MiB", costs[name], True
        yield name, "largest", trial.send(shape, LARGEST[trial.server.protocol]), True
    for name in sorted(costs, key=costs.__getitem__)[-COSTLIEST:]:
        yield name, f"{AT_ONCE} of 32 KiB", trial.send(shapes[name], BATCHED, AT_ONCE), False
        yield name, f"{AT_ONCE} of 1 MiB", trial.send(shapes[name], SCANNED, AT_ONCE), False
    yield "slow and idle clients", str(CROWD), Outcome(0.0, trial.crowd()), False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--servers", nargs="+", choices=CLIENTS, default=CLIENTS)
    parser.add_argument("--settings", nargs="+", choices=(both := ("default", "all")), default=both)
    parser.add_argument("--shapes", nargs="+", metavar="NAME", help="of a shape, or of a group")
    options = parser.parse_args()
    shapes = {
        f"{group}: {name}": shape
        for group, named in SHAPES.items()
        for name, shape in named.items()
        if not options.shapes or {group, name} & set(options.shapes)
    }
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    show("settings", "server", "shape", "sent", "answer", "seconds", "CPU", "ordinary mail", "peak MB")
    late = 0
    for settings in options.settings:
        with scratch() as work:
            (site := Site(Path(work, "home"))).train(TrainingFolders(SAMPLE / "ham", SAMPLE / "spam"))
            if settings == "all":
                site.use_every_check()
            for protocol in options.servers:
                with trial_at(site, protocol) as trial:
                    for name, sent, (seconds, answer, cpu), is_timed in rows(trial, shapes):
                        delay, peak = trial.ordinary_delay(), peak_megabytes(*trial.server.pids)
                        show(settings, protocol, name, sent, answer, seconds, cpu, delay, peak)
                        late += max(delay, seconds * is_timed) > MAX_SECONDS
    sys.exit(f"{late} took over {MAX_SECONDS:g} seconds" if late else 0)


if __name__ == "__main__":
    main()
