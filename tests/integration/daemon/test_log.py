"""The log has one line for each message, whatever a sender writes and whoever reads it."""

import json
import os
import shlex
import subprocess
import sys

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from spamguard.daemon.log import JsonFormat, log_outcome
from spamguard.envelope import Envelope
from spamguard.outcome import Outcome
from spamguard.verdict import Action, Verdict
from tests.programs import PATIENCE, spamguard, wait_until
from tests.support.classifier.models import NO_STARTER, switch_off_starter

SPAM = Verdict(Action.TAG, 7.345, 5.0)
TEXT = st.text(st.characters() | st.sampled_from("\r\n \"\\='\x1b\udc80"))


def test_the_line(capfd):
    envelope = Envelope("", ("a@x.example", "b@x.example"), "192.0.2.1", "helo", "Q1")
    log_outcome(Outcome("smtp", envelope, 120, [SPAM, Verdict(Action.ACCEPT, -1, 5)], "delivered: 250 ok"))
    assert capfd.readouterr().err.partition(" ")[2] == (
        'info door=smtp client=192.0.2.1 from="" size=120 queue_id=Q1 outcome="delivered: 250 ok" '
        "to=a@x.example action=tag score=7.34 to=b@x.example action=accept score=-1.00\n"
    )


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(TEXT)
def test_a_sender_can_add_no_line_and_no_field(capfd, text):
    log_outcome(Outcome("smtp", Envelope(text, (text,), text), 1, [SPAM], text))
    line = capfd.readouterr().err.removesuffix("\n")
    assert line.isascii()
    assert line.isprintable()
    keys = [word.partition("=")[0] for word in shlex.split(line)[2:]]
    assert keys == ["door", "client", "from", "size", "outcome", "to", "action", "score"]


def test_a_line_fits_one_write_to_a_pipe(capfd):
    long = "😀" * 1000
    log_outcome(Outcome("smtp", Envelope(long, (long,) * 1000, long, long, long), 1, [SPAM] * 1000, long))
    line = capfd.readouterr().err
    assert len(line) <= 4096
    assert line.endswith(f" more={1000 - line.count(' to=')}\n")


@given(TEXT, st.integers(1, 300), st.integers(1, 100))
def test_json_is_whole_whatever_a_sender_writes(text, repeats, recipients):
    long = text * repeats
    envelope = Envelope(long, (long,) * recipients, long, long, long, login=long)
    verdict = Verdict(Action.TAG, 7.345, 5.0, unscanned=long)
    for content in (
        JsonFormat.event(long),
        JsonFormat.message(Outcome("smtp", envelope, 1, [verdict] * recipients, long)),
    ):
        line = JsonFormat.line("2030-01-01T00:00:00Z", "warning", content)
        assert line[:-1].isascii() and line[:-1].isprintable() and len(line) + len("<4>") <= 4096
        record = json.loads(line)
    assert len(record["recipients"]) + record.get("more", 0) == recipients


def test_a_daemon_logs_json_from_its_first_line_until_a_reload(site, home):
    home.settings.write_text(NO_STARTER + '[log]\nformat = "json"')
    daemon = site.start()
    site.deliver()
    first, *_, last = map(json.loads, daemon.log.splitlines())
    assert (first["event"], first["level"], first["text"].split()[:2]) == (
        "daemon",
        "info",
        ["serving", "smtp"],
    )
    assert (last["event"], last["from"], last["unscanned"]) == ("message", "ann@client.example", "no model")
    assert last["recipients"] == [{"to": "bob@example.com", "action": "accept", "score": 0}]
    home.settings.write_text(NO_STARTER)
    wait_until(lambda: site.deliver() and " warning door=smtp " in daemon.log)


def test_the_journal_is_told_the_level(site, home):
    switch_off_starter(home)
    script = 'JOURNAL_STREAM=$(stat -Lc %d:%i /proc/$$/fd/2) exec "$@"'
    site.start(command=("sh", "-c", script, "sh", *spamguard.COMMAND))
    site.wait_for_log("NO MODEL")
    serving, no_model = site.daemon.log.splitlines()
    assert serving[0].isdigit() and no_model.startswith("<4>")


def test_a_log_that_nobody_reads_holds_nothing_up():
    flood = "from spamguard.daemon.log import *\nfrom spamguard.envelope import Envelope\n"
    flood += "for _ in range(20_000): log_outcome(Outcome('smtp', Envelope(), 1, [], ''))"
    reader, writer = os.pipe()
    with os.fdopen(reader), os.fdopen(writer, "w") as unread:
        assert subprocess.run([sys.executable, "-c", flood], stderr=unread, timeout=PATIENCE).returncode == 0


def test_other_threads_may_log_while_messages_are_logged():
    program = (
        "import logging\n"
        "from concurrent.futures import ThreadPoolExecutor\n"
        "from spamguard.daemon.log import *\nfrom spamguard.envelope import Envelope\n"
        "capture_logging()\n"
        "events = ThreadPoolExecutor().submit(lambda: [logging.error('event') for _ in range(5000)])\n"
        "while not events.done(): log_outcome(Outcome('smtp', Envelope(), 1, [], ''))\n"
        "events.result()"
    )
    subprocess.run([sys.executable, "-c", program], stderr=subprocess.DEVNULL, timeout=PATIENCE, check=True)
