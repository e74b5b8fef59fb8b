"""What goes wrong. Each fault strikes while mail is flowing, and is over when its function returns.

Of several daemons, it strikes `site.service`.
"""

import itertools
import os
import random
import signal
import sqlite3
import threading
import time
from contextlib import closing, contextmanager, suppress

from spamguard.db.background import SHARED_WAIT_SECONDS
from spamguard.db.database import writing
from spamguard.pipeline.delivery import LOCKED_SECONDS
from spamguard.site import connect
from spamguard.spool.retry import FIRST_DELAY_SECONDS, POLL_SECONDS
from tests.programs import PATIENCE, spamguard, wait_until
from tests.soak import disk
from tests.soak.service import HOP_TIMEOUT_SECONDS, WORKERS
from tests.support.smtp.peers import HANG_UP

BRIEF_SECONDS = 0.5
_MODEL_KINDS = itertools.cycle(["svm", "least-squares"])  # Each training changes the model, not its size.


def train(home):
    mail = ["--ham", spamguard.HAM, "--spam", spamguard.SPAM]
    spamguard.run("train", *mail, "--model", next(_MODEL_KINDS), home=home)


def retrain(site):
    logs = [service.follow_log() for service in site.services]
    train(site.home)
    wait_until(lambda: all("loaded the model" in news() for news in logs))


def change_settings(site):
    news = site.service.follow_log()
    site.service.configure(revision=site.random.getrandbits(32))
    wait_until(lambda: "loaded the settings" in news())


def send_sighup(site):
    news = site.service.follow_log()
    site.service.signal(signal.SIGHUP)
    wait_until(lambda: "loaded the model" in news())


def drop_hop(site):
    with site.hop.answering(lambda _: HANG_UP):
        site.hop.drop_connections()
        time.sleep(BRIEF_SECONDS)


def stall_hop(site):
    """It takes the stalled messages in the end, when the relay has given up on them."""
    over, dice = threading.Event(), random.Random(site.random.random())
    with site.hop.answering(
        lambda command: over if dice.random() < (0.5 if command == "." else 0.05) else None
    ):
        time.sleep(HOP_TIMEOUT_SECONDS + BRIEF_SECONDS)
    over.set()


def upset_hop(site):
    with _hop_failing_at_random(site):
        time.sleep(BRIEF_SECONDS)


def kill_clamd(site):
    """It is stopped first, so that it dies with scans unanswered."""
    site.clamd.process.send_signal(signal.SIGSTOP)
    time.sleep(BRIEF_SECONDS)
    site.clamd.kill()
    site.clamd.start()


def kill_child_processes(site):
    """Likewise."""
    victims = site.service.child_processes()
    for how in (signal.SIGSTOP, signal.SIGKILL):
        for victim in victims:
            with suppress(ProcessLookupError):
                os.kill(victim, how)
        time.sleep(BRIEF_SECONDS)


def lock_database(site, seconds=BRIEF_SECONDS):
    with connect(site.home, wait_seconds=PATIENCE) as connection, writing(connection):
        time.sleep(seconds)


def lock_database_for_long(site):
    lock_database(site, LOCKED_SECONDS + 2)


def crash_postgresql(site):
    with site.postgresql.stopped(crash=True):
        time.sleep(BRIEF_SECONDS)


def freeze_postgresql(site):
    """For longer than mail waits for it."""
    with site.postgresql.frozen():
        time.sleep(SHARED_WAIT_SECONDS + BRIEF_SECONDS)


def make_postgresql_read_only(site):
    with site.postgresql.read_only():
        time.sleep(BRIEF_SECONDS)


def fill_disk(site):
    """With a failing hop, so that copies need holding."""
    with _full_disk(site), _hop_failing_at_random(site):
        send_sighup(site)
        time.sleep(2 * BRIEF_SECONDS)


def fill_disk_under_held_mail(site):
    """Until its retries have failed, and that could not be recorded."""
    upset_hop(site)
    with site.hop.answering(lambda _: HANG_UP), _full_disk(site):
        time.sleep(FIRST_DELAY_SECONDS + 2 * POLL_SECONDS)


def kill_worker(site):
    victim = site.random.choice(site.service.workers())
    os.kill(victim, signal.SIGKILL)
    wait_until(lambda: len(set(site.service.workers()) - {victim}) == WORKERS)


def kill_daemon(site):
    site.service.kill()
    site.service.start()


def kill_supervisor(site):
    site.service.stop(signal.SIGKILL)
    site.service.start()


def restart(site):
    site.service.stop(signal.SIGTERM)
    site.service.start()


def kill_daemon_on_full_disk(site):
    with _full_disk(site) as fill_again:
        site.service.kill()
        fill_again()
        site.service.start()
        time.sleep(BRIEF_SECONDS)


def kill_daemon_without_postgresql(site):
    with site.postgresql.stopped(crash=True):
        kill_daemon(site)
        time.sleep(BRIEF_SECONDS)


_OF_POSTGRESQL = [crash_postgresql, freeze_postgresql, make_postgresql_read_only]
SURVIVABLE = [upset_hop, drop_hop, stall_hop, lock_database, fill_disk, change_settings, send_sighup]
SURVIVABLE += [kill_clamd, kill_child_processes, *_OF_POSTGRESQL]
DEADLY = [kill_worker, kill_daemon, kill_supervisor, restart]
DEADLY += [kill_daemon_on_full_disk, kill_daemon_without_postgresql]


def possible_at(site, faults):
    needs = [
        (
            site.home.folder.parent.is_mount(),
            [fill_disk, fill_disk_under_held_mail, kill_daemon_on_full_disk],
        ),
        (site.clamd, [kill_clamd]),
        (site.postgresql, [*_OF_POSTGRESQL, kill_daemon_without_postgresql]),
    ]
    return [fault for fault in faults if all(is_met for is_met, needy in needs if fault in needy)]


def _hop_failing_at_random(site):
    answers = [HANG_UP, "451 4.3.0 later", "421 4.3.2 closing", *[None] * 37]
    dice = random.Random(site.random.random())
    return site.hop.answering(lambda _: dice.choice(answers))


@contextmanager
def _full_disk(site):
    with closing(sqlite3.connect(site.home.database, timeout=PATIENCE)) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # Or there would be room left in the log.
    with disk.full(site.home.folder.parent) as fill_again:
        yield fill_again
