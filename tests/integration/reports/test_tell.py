"""Reports by the real spamc, and who may speak for whom."""

import os
import pwd
import socket
import subprocess

import pytest
from click.testing import CliRunner

from spamguard.cli import main
from spamguard.db.database import writing
from spamguard.site import connect
from tests.programs import LOOPBACK, PATIENCE, free_port, require, spamguard, wait_until
from tests.programs.spamc import spamc
from tests.support.reports.mail import ANN, BOB, LETTER, crlf, standing

DONE, ALREADY = b"Message successfully un/learned\n", b"Message was already un/learned\n"


@pytest.fixture
def path(public):
    return public / "reports"


@pytest.fixture
def daemon(home, path):
    home.settings.write_text(f'[reports]\nsocket_mode = "0666"\n[aliases]\nnobody = "{ANN}"')
    with spamguard.serve("--reports", path, port=path, home=home) as daemon:
        yield daemon


def tell(server, what, user=ANN, message=LETTER):
    return spamc(server, "-L", what, "-u", user, message=message)


def send(path, head, message=LETTER):
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(PATIENCE)
    client.connect(str(path))
    client.sendall(b"TELL SPAMC/1.5\r\n" + crlf(head.encode()) + b"\r\n\r\n" + message)
    client.shutdown(socket.SHUT_WR)
    with client:
        return client.makefile("rb")


def test_spamc_is_told_whether_anything_changed(daemon, home, path):
    assert tell(path, "spam").stdout == DONE
    assert tell(path, "spam", message=b"From a@b.example Sat Jan  2 2027\n" + crlf(LETTER)).stdout == ALREADY
    assert tell(path, "ham").stdout == DONE
    assert standing(home) == [(ANN, 5)]
    assert [tell(path, "forget").stdout for _ in range(2)] == [DONE, ALREADY]
    assert standing(home) == []
    assert spamc(path, "-x", "-c", message=LETTER).returncode > 1
    assert spamc(path, "-K").returncode == 0


def test_a_bad_report_gets_a_status_line_alone(daemon, home, path):
    for head, message, status in [
        ("Message-class: spam\nSet: local", LETTER, b"76 EX_PROTOCOL"),
        (f"Message-class: spam\nSet: local\nUser: {ANN},{BOB}", LETTER, b"76 EX_PROTOCOL"),
        (f"Message-class: eggs\nSet: local\nUser: {ANN}", LETTER, b"76 EX_PROTOCOL"),
        (f"Message-class: spam\nSet: remote\nUser: {ANN}", LETTER, b"76 EX_PROTOCOL"),
        (f"Message-class: spam\nSet: local\nRemove: local\nUser: {ANN}", LETTER, b"76 EX_PROTOCOL"),
        (f"Message-class: spam\nSet: local\nUser: {ANN}", b"\n", b"65 EX_DATAERR"),
    ]:
        with send(path, head, message) as reply:
            assert reply.read() == b"SPAMD/1.0 %b\r\n" % status
    assert standing(home) == []


def test_status_tells_of_refused_reports(daemon, home, path):
    def status():
        return CliRunner().invoke(main, ["status"]).output

    assert spamc(path, "-x", "-c", message=LETTER).returncode > 1  # No report.
    assert tell(path, "spam", f"{ANN},{BOB}").stdout != DONE
    wait_until(lambda: "PROBLEM: reports refused: 1 " in status())
    assert "TELL needs one address" in status()


def test_a_report_that_waits_for_the_database_holds_up_nobody(daemon, home, path):
    with connect(home) as connection, writing(connection):
        reply = send(path, f"Message-class: Spam\nSet: local, remote\nUser: {ANN}")
        assert spamc(path, "-K").returncode == 0
    with reply:
        assert reply.read() == b"SPAMD/1.1 0 EX_OK\r\nDidSet: local\r\n\r\n"


@pytest.mark.skipif(os.getuid() != 0, reason="only root can act as another account")
def test_an_account_speaks_only_for_itself_unless_it_is_trusted(daemon, home, path):
    def succeeds(user):
        command = [require("spamc"), "-F", "/dev/null", "-U", path, "-L", "spam", "-u", user]
        account = pwd.getpwnam("nobody").pw_uid
        return not subprocess.run(command, input=LETTER, user=account, timeout=PATIENCE).returncode

    assert succeeds(ANN)
    assert not succeeds(BOB)
    assert standing(home) == [(ANN, 1)]
    wait_until(lambda: f"the account nobody may not report for {BOB}" in daemon.log)
    home.settings.write_text('[reports]\nsocket_mode = "0666"\ntrusted_accounts = ["nobody"]')
    wait_until(lambda: succeeds(BOB))


def test_the_spamd_server_takes_reports_over_tcp_if_told_to(home):
    home.settings.write_text("[spamd]\ntell_over_tcp = true")
    port = free_port()
    with spamguard.serve("--spamd", f"{LOOPBACK}:{port}", port=port, home=home):
        assert tell(port, "spam").stdout == DONE
    assert standing(home) == [(ANN, 1)]


def test_the_report_server_does_not_open_on_tcp_unasked(home):
    result = spamguard.run("serve", "--reports", f"{LOOPBACK}:{free_port()}", home=home, check=False)
    assert result.returncode == 1
    assert "tell_over_tcp" in result.stderr
