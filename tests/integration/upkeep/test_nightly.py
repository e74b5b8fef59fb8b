"""The daemon's daily run."""

import logging
import os
import sys
from datetime import datetime, timedelta

import pytest

from spamguard.daemon.nightly import Nightly
from spamguard.reports import SPAM
from spamguard.settings import UpkeepSettings
from tests.programs import LOOPBACK, free_port, spamguard, wait_until
from tests.support.upkeep.site import ANN, loans

THREE = datetime(2026, 5, 4, 3)
SECOND, DAY = timedelta(seconds=1), timedelta(days=1)
_WITH_A_CLOCK_THAT_STRIKES_THREE = """
import itertools, types
from datetime import datetime
from spamguard.cli import main
from spamguard.daemon import supervisor
times = itertools.chain([datetime(2026, 5, 4, 2, 59)], itertools.repeat(datetime(2026, 5, 4, 3)))
supervisor.datetime = types.SimpleNamespace(now=times.__next__)
main()
"""


@pytest.fixture
def started(caplog):
    """The processes started so far."""
    caplog.set_level(logging.INFO, "spamguard")
    return lambda: [record.args[0] for record in caplog.records if "upkeep started" in record.msg]


def test_it_runs_neither_at_start_up_nor_when_turned_off(home, started):
    nightly = Nightly(home, None, THREE + SECOND)
    nightly.look(UpkeepSettings(), THREE + 2 * SECOND)
    nightly.look(UpkeepSettings(), THREE + DAY - SECOND)
    nightly.look(UpkeepSettings(nightly=False), THREE + DAY)
    assert not started()


def test_one_of_several_daemons_runs_it_each_day_at_the_lowest_priority(home, started):
    daemons = [Nightly(home, None, THREE - SECOND) for _ in range(3)]
    for day in (0, 1):
        for daemon in daemons:
            daemon.look(UpkeepSettings(), THREE + day * DAY)
        assert len(started()) == day + 1
        assert os.getpriority(os.PRIO_PROCESS, started()[-1]) == 19
        for daemon in daemons:
            daemon.stop()


def test_a_run_that_lasts_a_day_is_not_joined_by_another(home, started):
    nightly = Nightly(home, None, THREE - SECOND)
    nightly.look(UpkeepSettings(), THREE)
    nightly.look(UpkeepSettings(), THREE + DAY)
    nightly.stop()
    assert len(started()) == 1


def test_an_outdated_model_is_rebuilt_once_and_again_after_a_restore(home, started):
    home.create()
    nightly, counts = Nightly(home, None, THREE + SECOND), []
    for outdated in ("old", "old", "", "old"):
        nightly.look(UpkeepSettings(), THREE + 2 * SECOND, outdated)
        nightly.stop()
        counts.append(len(started()))
    assert counts == [1, 1, 1, 2]


def test_the_daemon_refits_at_the_hour_and_loads_the_new_model(site):
    site.report(ANN, loans(20), SPAM)
    first, port = site.version, free_port()
    command = (sys.executable, "-c", _WITH_A_CLOCK_THAT_STRIKES_THREE)
    with spamguard.serve("--spamd", f"{LOOPBACK}:{port}", port=port, command=command) as daemon:
        wait_until(lambda: "upkeep finished" in daemon.log and "loaded the model" in daemon.log)
        assert f"{site.version} is live" in daemon.log
    assert site.version != first
