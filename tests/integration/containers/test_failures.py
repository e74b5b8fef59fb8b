"""A child process that fails through no fault of the file lets nothing past a policy, and loses no mail."""

import asyncio
import sys
import time
from email.utils import formatdate

import pytest

from spamguard.child import process
from spamguard.containers import reading
from spamguard.envelope import Envelope, Via
from spamguard.pipeline import Pipeline
from spamguard.pipeline.delivery import Abilities
from spamguard.site import load_settings
from spamguard.verdict import Action
from tests.support.attachments.samples import PROGRAM, carrying, part
from tests.support.containers.files import tar

REFUSING = '[attachment.no-programs]\nkinds = ["programs"]\naction = "reject"\n'
HOLDING = REFUSING.replace("reject", "quarantine")
LIFTED = REFUSING + '[attachment.ann]\nuser = "ann@example.com"\nlifts = ["no-programs"]\n'
ARCHIVE = part(tar("setup.exe"), "filename=a.tar")
KILLED = "import os; os.kill(os.getpid(), 9)"


@pytest.fixture
def child_runs(monkeypatch):
    def child_runs(code):
        process.CHILD.stop()
        monkeypatch.setattr(process, "COMMAND", (sys.executable, "-c", code))

    yield child_runs
    process.CHILD.stop()


@pytest.fixture
def handled(home):
    def handled(settings, *parts, date=None, via=Via.MILTER, login=""):
        home.create()
        home.settings.write_text(settings)
        raw = f"Date: {formatdate() if date is None else date}\n".encode() + carrying(*parts or [ARCHIVE])
        envelope = Envelope(recipients=("ann@example.com",), via=via, login=login)
        pipeline = Pipeline(load_settings(home, None), None)
        return asyncio.run(pipeline.handle(Abilities("test", can_reject=True), envelope, raw))

    return handled


@pytest.mark.parametrize(("settings", "action"), [("", Action.TAG), (REFUSING, Action.REJECT)])
@pytest.mark.parametrize("signal", [1, 9])
def test_a_new_child_takes_over_from_one_that_is_killed(
    handled, child_runs, tmp_path, settings, action, signal
):
    child_runs(
        f"import os, runpy\nif not os.path.exists(once := {str(tmp_path / 'once')!r}):\n"
        f"    os.mkdir(once); os.kill(os.getpid(), {signal})\n"
        "runpy.run_module('spamguard.child', run_name='__main__')"
    )
    assert handled(settings).verdicts[0].action is action


@pytest.mark.parametrize("settings", [REFUSING, HOLDING])
def test_a_policy_that_withholds_mail_waits_for_a_child_that_works(handled, child_runs, settings):
    child_runs(KILLED)
    assert handled(settings).refusal.code == 451


def test_so_it_does_for_one_that_is_not_reached_in_time(handled, monkeypatch):
    monkeypatch.setattr(reading, "MAX_WAIT_SECONDS", 0)
    assert handled(REFUSING).refusal.code == 451


@pytest.mark.parametrize(
    "date", [formatdate(time.time() - 86400), "1 Jan 2999 00:00 +0000", "1 Jan 99999999999 00:00", "soon", ""]
)
def test_mail_that_may_have_waited_long_is_held_instead(handled, child_runs, date):
    child_runs(KILLED)
    assert handled(REFUSING, date=date).verdicts[0].action is Action.QUARANTINE


@pytest.mark.parametrize("date", ["", "1 Jan 2000 00:00 +0000"])
def test_outgoing_mail_is_never_refused_for_our_failure(handled, child_runs, date):
    child_runs(KILLED)
    assert handled(REFUSING, date=date, login="bob@example.com").refusal.code == 451


@pytest.mark.parametrize(
    ("settings", "via"), [("", Via.MILTER), (LIFTED, Via.MILTER), (REFUSING, Via.DELIVERY)]
)
def test_where_policies_only_tag_our_failure_costs_mail_nothing(handled, child_runs, settings, via):
    child_runs(KILLED)
    (verdict,) = handled(settings, *[ARCHIVE] * 4, via=via).verdicts
    assert verdict.action is Action.ACCEPT
    assert [(one.name, one.points) for one in verdict.findings] == [("PARTLY_UNREAD", 0)]


def test_what_is_refused_anyway_does_not_wait(handled, child_runs):
    child_runs(KILLED)
    assert handled(REFUSING, ARCHIVE, part(PROGRAM, "filename=a.exe")).refusal.code == 550


def test_nor_does_a_costly_file(handled, child_runs):
    child_runs("import os; os.abort()")
    assert not handled(REFUSING).refusal
