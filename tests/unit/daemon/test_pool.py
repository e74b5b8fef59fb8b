"""Which workers the supervisor takes to hang. Here they are sleeping programs, and the time is made up."""

import signal
import subprocess
import time

import pytest

from spamguard.daemon import pool
from spamguard.daemon.counters import PULSES, Counters


@pytest.fixture
def watch(monkeypatch):
    """Looks at one worker so often, and says whether it was killed."""
    now, counters = [0.0], Counters()
    monkeypatch.setattr(pool, "counters", counters)
    with subprocess.Popen(["sleep", "600"]) as worker:

        def watch(looks, seconds_apart=1, has_pulse=False):
            with monkeypatch.context() as patch:
                patch.setattr(time, "monotonic", lambda: now[0])
                watched = pool.Pool([], None)
                watched.children[None] = child = pool._Child(worker.pid, None, 0)
                for _ in range(looks):
                    now[0] += seconds_apart
                    counters.own[PULSES] += has_pulse
                    watched.kill_hung()
            return worker.wait(10) == -signal.SIGKILL if child.hangs else worker.poll() is not None

        yield watch
        worker.kill()


def test_a_silent_worker_is_killed_within_a_minute(watch):
    assert not watch(30)
    assert watch(55)


def test_one_with_a_pulse_is_not(watch):
    assert not watch(600, has_pulse=True)


def test_nor_is_one_that_was_suspended_with_its_supervisor(watch):
    assert not watch(2, seconds_apart=3600)
