"""The course of a run: first the faults that a worker must outlive, then the kills as well."""

import random
import re
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager, suppress

from spamguard.home import Home
from spamguard.spool.store import Spool
from tests.programs import spamguard, wait_until
from tests.soak import faults
from tests.soak.hop import UnreliableHop
from tests.soak.ledger import Ledger
from tests.soak.senders import Senders
from tests.soak.service import Service, Usage

# Than after the first round, which fills the caches.
MAX_MORE_DESCRIPTORS = 16  # A worker keeps a few idle connections, and SQLite a few files.
MAX_MORE_MEGABYTES = 12  # Less than a model.
_OUR_FAULT = re.compile(r" \(at /|^Traceback")  # Only an unforeseen exception is logged with its place.


class Site:
    def __init__(self, stack, disk, logs, seed, command, clamd, postgresql):
        """With a PostgreSQL server there are two daemons, each with its own state folder and log."""
        self.random, self.ledger = random.Random(seed), Ledger(has_clamd=bool(clamd))
        self.clamd, self.postgresql = clamd, postgresql
        self.hop = stack.enter_context(closing(UnreliableHop(self.ledger)))
        url = postgresql and postgresql.new_database()
        settings = (clamd.settings if clamd else "") + (f'[store]\nurl = "{url}"\n' if url else "")
        self.services = [
            Service(Home(disk / name, url), logs / f"{name}.log", self.hop.port, command, settings)
            for name in (("mx1", "mx2") if url else ("mx1",))
        ]
        self.service = self.services[0]
        for service in self.services:
            stack.callback(service.kill)
        zone_entry = spamguard.run("dkim", "create", "example.com", home=self.home).stdout
        self.ledger.key_record = "".join(zone_entry.split('"')[1::2]).encode()
        ports = {server: [one.ports[server] for one in self.services] for server in self.service.ports}
        self.senders = stack.enter_context(closing(Senders(ports, self.ledger)))
        self.struck, self.usages = Counter(), []

    @property
    def home(self):
        return self.service.home

    def workers(self):
        return [service.workers() for service in self.services]

    def usage(self):
        return Usage(*map(max, zip(*(service.usage() for service in self.services), strict=True)))

    def suffer(self, fault, messages):
        """Of so many for each server, half are in a rush as it strikes, and half come while it lasts."""
        self.service = self.random.choice(self.services)
        self.senders.offer(messages // 2)
        self.senders.wait_for_answers(self.random.randint(1, messages // 2))
        with self.senders.trickling(messages - messages // 2):
            fault(self)
        self.struck[fault.__name__] += 1
        self.senders.wait_for_answers()

    def measure(self):
        """At rest, which is the least of several looks."""
        self.hop.drop_connections()
        looks = [time.sleep(0.05) or self.usage() for _ in range(5)]
        self.usages.append(min(looks))

    def check_flat(self):
        first = self.usages[0]

        def is_flat():
            self.usages[-1] = last = self.usage()
            return (
                last.descriptors <= first.descriptors + MAX_MORE_DESCRIPTORS
                and last.megabytes <= first.megabytes + MAX_MORE_MEGABYTES
            )

        self._expect(is_flat, "memory or file descriptors grew")

    def check_held_mail_leaves(self):
        spools = [Spool(service.home) for service in self.services]
        self._expect(
            lambda: not any(one.list() for one in spools), "held mail stayed, though the hop was well"
        )

    def _expect(self, condition, problem):
        with suppress(TimeoutError):
            return wait_until(condition)
        return self.ledger.problems.append(problem)


@contextmanager
def running(disk, logs, seed=0, command=spamguard.COMMAND, clamd=None, postgresql=None):
    """Afterwards the site's ledger is complete."""
    with ExitStack() as stack:
        site = Site(stack, disk, logs, seed, command, clamd, postgresql)
        yield site
    site.ledger.search_quarantine(site.home)
    for service in site.services:
        site.ledger.search_spool(service.home)
        with service.log_file.open(errors="replace") as log:
            site.ledger.problems += [f"logged: {line.strip()}" for line in log if _OUR_FAULT.search(line)]


def soak(site, messages, rounds):
    calm, storm = _plan(site, rounds)
    calm_batches = _shares(messages // 2, sum(map(len, calm)))

    faults.train(site.home)
    for service in site.services:
        service.start()
    workers = site.workers()
    for part in calm:
        for fault in part:
            site.suffer(fault, next(calm_batches))
        site.measure()
    if site.workers() != workers:
        site.ledger.problems.append("a worker died, and nobody had killed it")
    site.check_flat()
    site.check_held_mail_leaves()
    for fault, batch in zip(storm, _shares(messages - messages // 2, len(storm)), strict=True):
        site.suffer(fault, batch)


def _plan(site, rounds):
    """The rounds that the workers live through, and the faults after those."""
    if rounds > 1:
        calm = [[*faults.SURVIVABLE, faults.retrain] for _ in range(rounds)]
        calm[0] += [faults.lock_database_for_long, faults.fill_disk_under_held_mail]
        storm = [*faults.SURVIVABLE, faults.retrain, *faults.DEADLY * 2, *[faults.kill_worker] * 2] * rounds
    else:
        calm = [[faults.retrain, faults.upset_hop], [*faults.SURVIVABLE]]
        storm = [*faults.DEADLY]
    for part in (*calm, storm):
        part[:] = faults.possible_at(site, part)
        site.random.shuffle(part)
    return calm, [*storm, faults.upset_hop]  # So that the last kill finds mail held.


def _shares(total, count):
    return (len(range(first, total, count)) for first in range(count))
