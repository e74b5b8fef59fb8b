"""Each recipient gets their own verdict, and a copy that fails after another went through is held."""

import errno
import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import closing

import pytest
from click.testing import CliRunner

from spamguard.cli.spool import held as held_command
from spamguard.errors import UserError
from spamguard.history import HistoryWriter
from spamguard.servers.smtp import delivery
from spamguard.settings import Settings
from spamguard.site import connect
from spamguard.spool import retry
from spamguard.spool.store import Spool
from tests.programs import spamguard, wait_until
from tests.support.smtp.peers import HANG_UP, MESSAGE, Client


def arrived(hop):
    return [(mail.users, b"X-Spam-Flag: YES" in mail.text) for mail in hop.mail]


def command(*arguments):
    return CliRunner().invoke(held_command, arguments, catch_exceptions=False)


@pytest.fixture
def held(home):
    return Spool(home)


@pytest.fixture
def refused_copy(smtp, hop, held):
    hop.on(".", None, "554 5.7.1 no tagged mail")
    smtp.send("a", "tag")
    [name] = held.list()
    return name


def test_one_copy_for_each_set_of_marks(smtp, hop):
    smtp.send("tag", "a", "reject", "b")
    assert arrived(hop) == [(["a", "b"], False), (["tag", "reject"], True)]


def test_the_same_marks_need_no_replay(smtp, hop):
    smtp.send("a", "b")
    assert arrived(hop) == [(["a", "b"], False)]
    assert "RSET" not in hop.commands


def test_mail_is_rejected_if_every_recipient_rejects(smtp, hop):
    smtp.send("reject1", "reject2", expect=550)
    assert "DATA" not in hop.commands


def test_behind_a_queue_nothing_of_ours_bounces(start, hop):
    smtp = start(after_queue=True).client()
    smtp.send("reject")
    assert arrived(hop) == [(["reject"], True)]
    assert smtp.send(text=b"Received: x\r\n" * 100, expect=451).startswith("451 4.4.6")
    smtp.say("MAIL FROM:<> REQUIRETLS", 451)


def test_shadow_mode_acts_on_nothing(start, hop):
    start(marks={"shadow": True}).client().send("reject")
    assert arrived(hop) == [(["reject"], False)]


@pytest.mark.parametrize(
    ("answers", "code"), [(["452 full"], 452), (["554 no", "452 full"], 452), (["554 no", "554 no"], 554)]
)
def test_until_a_copy_is_through_the_client_keeps_the_mail(smtp, hop, held, answers, code):
    hop.on(".", *answers)
    smtp.send("a", "tag", expect=code)
    assert not hop.mail
    assert not held.list()


@pytest.mark.parametrize("fault", ["452 full", HANG_UP])
def test_a_later_copy_is_retried_until_it_arrives(smtp, hop, held, fault):
    hop.on(".", None, fault, fault, fault)
    smtp.say("MAIL FROM:<> ENVID=Mixed", 250)
    smtp.say("RCPT TO:<a@example.com>", 250)
    smtp.say("RCPT TO:<tag\udce9@example.com> NOTIFY=NEVER", 250)
    smtp.data()
    wait_until(lambda: not held.list())
    assert arrived(hop) == [(["a"], False), (["tag\udce9"], True)]
    assert (hop.mail[1].sender, hop.mail[1].recipients[0][-12:]) == ("<> ENVID=Mixed", "NOTIFY=NEVER")
    assert hop.mail[1].text.endswith(MESSAGE)


def test_only_those_who_lack_a_copy_get_the_retry(smtp, hop, held):
    smtp.envelope("a", "tag1", "tag2", "tag3", "tag4")
    hop.on("RCPT TO:<tag2", "450 later")
    hop.on("RCPT TO:<tag3", "450 later", "450 later")
    hop.on("RCPT TO:<tag4", "550 gone")
    smtp.data()
    wait_until(lambda: [len(copy.recipients) for copy in held.list().values()] == [1])
    assert [mail.users for mail in hop.mail] == [["a"], ["tag1"], ["tag2"], ["tag3"]]
    assert "refused  <tag4@example.com>  550 gone" in command("list").output


def test_a_slow_later_copy_does_not_keep_the_client_waiting(smtp, hop, held, monkeypatch):
    monkeypatch.setattr(delivery, "LATER_COPIES_SECONDS", 0.05)
    hop.on("DATA", None, answer := threading.Event())
    smtp.send("a", "tag")
    answer.set()
    wait_until(lambda: not held.list())
    assert arrived(hop) == [(["a"], False), (["tag"], True)]


def test_a_copy_that_cannot_be_held_is_not_acknowledged(home, smtp, hop):
    home.spool.write_text("in the way")
    hop.on(".", None, "452 full")
    smtp.send("a", "tag", expect=451)


def test_a_client_that_vanishes_does_not_interrupt_the_copies(smtp, hop, caplog):
    hop.on(".", answer := threading.Event())
    smtp.send("a", "tag", expect=None)
    wait_until(lambda: "." in hop.commands)
    smtp.close()
    answer.set()
    wait_until(lambda: "may send it again" in caplog.text)
    assert arrived(hop) == [(["a"], False), (["tag"], True)]


def test_retries_back_off(smtp, hop, held, monkeypatch):
    hop.on(".", None, *["452 full"] * 99)
    smtp.send("a", "tag")
    [copy] = wait_until(lambda: [copy for copy in held.list().values() if copy.attempts >= 5])
    assert copy.retry_at - copy.held_at >= retry.FIRST_DELAY_SECONDS * (1 + 2 + 4 + 8 + 16)


def test_on_a_full_disk_retries_go_on_and_nobody_gets_a_second_copy(smtp, hop, held, monkeypatch, caplog):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    smtp.envelope("a", "tag1", "tag2")
    hop.on(".", None, "452 full", room_is_gone := threading.Event())
    hop.on("RCPT TO:<tag2", None, "450 later", "450 later")
    smtp.data()
    monkeypatch.setattr(Spool, "write", no_room)
    room_is_gone.set()
    wait_until(lambda: not held.list())
    assert [mail.users for mail in hop.mail] == [["a"], ["tag1"], ["tag2"]]
    assert "No space" in caplog.text


def test_of_several_workers_one_sends(start, refused_copy, hop, held):
    for _ in range(3):
        start()
    hop.on(".", answer := threading.Event())
    command("retry", refused_copy)
    wait_until(lambda: hop.commands.count(".") == 3)
    with pytest.raises(UserError, match="just now"):
        command("remove", refused_copy)
    answer.set()
    wait_until(lambda: not held.list())
    assert arrived(hop) == [(["a"], False), (["tag"], True)]


def test_a_killed_worker_leaves_its_copy_to_the_others(refused_copy, held):
    program = (
        "from spamguard.spool.store import *\n"
        f"with Spool(Home.find()).claim({refused_copy!r}): print(flush=True); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as worker:
        worker.stdout.readline()
        with held.claim(refused_copy) as claimed:
            assert claimed is None
        worker.send_signal(signal.SIGKILL)
    with held.claim(refused_copy) as claimed:
        assert claimed[1].endswith(MESSAGE)


def test_a_held_copy_outlives_the_daemon(trained_home, hop, held):
    trained_home.settings.write_text('[policy]\ntag_at = 900.0\n[user."tag@example.com"]\ntag_at = -900.0\n')
    hop.on(".", None, "452 full")
    with spamguard.relay(hop.port) as daemon, closing(Client(daemon.port)) as smtp:
        smtp.hello().send("a", "tag")
        os.killpg(daemon.process.pid, signal.SIGKILL)
    [name] = held.list()
    command("retry", name)
    with spamguard.relay(hop.port, workers=2):
        wait_until(lambda: not held.list())
    assert arrived(hop) == [(["a"], False), (["tag"], True)]


def test_a_refused_copy_waits_for_the_postmaster(refused_copy, held):
    assert not held.list()[refused_copy].is_due
    assert "554 5.7.1 no tagged mail" in command("list").output
    assert command("show", refused_copy).stdout_bytes.endswith(MESSAGE)
    command("remove", refused_copy)
    assert command("list").output == "No mail is held.\n"
    with pytest.raises(UserError, match="held list"):
        command("remove", "../model")
    row = json.loads(spamguard.run("history", "--json", "--to", "tag@example.com").stdout)
    assert (row["outcome"], row["recipients"][0]["action"]) == (f"{refused_copy} removed", "tag")


def test_a_copy_is_removed_even_if_the_history_cannot_be_told(home, refused_copy, held):
    home.settings.write_text("[unfinished")
    assert "The history does not show that" in command("remove", refused_copy).stderr
    assert not held.list()


def test_a_damaged_file_is_shown_and_holds_up_no_other(home, refused_copy, hop, held):
    (home.spool / ("0" * 16)).write_bytes(b"\xff{")
    command("retry", refused_copy)
    wait_until(lambda: held.list() == {"0" * 16: None})
    assert len(hop.mail) == 2
    assert "cannot be read" in command("list").output


def test_the_history_says_what_became_of_a_held_copy(home, smtp, hop, held, relay):
    smtp.envelope("a", "tag1", "tag2")
    hop.on("RCPT TO:<tag1", "450 later", "450 later")
    hop.on("RCPT TO:<tag2", "450 later", "550 gone")
    smtp.data()
    wait_until(lambda: [len(copy.recipients) for copy in held.list().values()] == [1])
    with connect(home) as connection:
        HistoryWriter()(connection, Settings(), relay.outcomes)
    [name] = held.list()
    entry = json.loads(spamguard.run("history", "--json").stdout)
    assert [(to["copy_id"], [event["state"] for event in to["timeline"]]) for to in entry["recipients"]] == [
        ("", ["delivered"]),
        (name, ["waiting", "tagged"]),
        (name, ["waiting", "undeliverable"]),
    ]
