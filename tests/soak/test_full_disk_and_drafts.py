"""A full disk and a killed writer, each on its own."""

import errno
import os
import signal
import subprocess
import sys
from contextlib import closing

from spamguard.daemon import health
from spamguard.daemon.health import Health, HealthFile
from spamguard.files import remove_abandoned_drafts, replace_whole
from tests.integration.daemon.conftest import patched
from tests.programs import spamguard, wait_until
from tests.support.smtp.peers import Client, Hop


def no_room(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_the_daemon_starts_and_reloads_with_nowhere_to_put_a_temporary_file(trained_home):
    command = patched("tempfile", "tempdir = '/dev/null'")
    with closing(Hop()) as hop, spamguard.relay(hop.port, command=command) as daemon:
        trained_home.settings.write_text("[policy]\ntag_at = 8")
        wait_until(lambda: "loaded the settings" in daemon.log)
        with closing(Client(daemon.port)) as client:
            client.hello().send()
    assert b"UNSCANNED" not in hop.mail[0].text


def test_the_health_report_is_written_once_there_is_room(home, monkeypatch, caplog):
    report = Health(os.getpid(), 1.0, "settings", {})
    with closing(HealthFile(home)) as file:
        with monkeypatch.context() as full:
            full.setattr(health, "replace_whole", no_room)
            file.update(report)
            file.update(report)
        file.update(report)
        assert [found for found, _ in health.daemons(home)] == [report]
    assert len(caplog.records) == 1


def test_the_daemon_removes_what_a_killed_worker_was_writing(home):
    home.spool.mkdir()
    program = (
        "import os, pathlib, sys, spamguard.files\n"
        "os.fsync = lambda _: os.kill(os.getpid(), 9)\n"
        "spamguard.files.replace_whole(pathlib.Path(sys.argv[1]), [b'mail'])"
    )
    assert subprocess.run([sys.executable, "-c", program, home.spool / "copy"]).returncode == -signal.SIGKILL
    assert list(home.spool.iterdir())
    with closing(Hop()) as hop, spamguard.relay(hop.port):
        assert not list(home.spool.iterdir())


def test_a_draft_that_is_being_written_stays(tmp_path):
    def chunks():
        for _ in range(2):
            remove_abandoned_drafts(tmp_path)
            yield bytes(2**16)

    replace_whole(tmp_path / "file", chunks())
    assert (tmp_path / "file").read_bytes() == bytes(2**17)
