"""The daemon as spamc's users see it: each mode's output and exit status."""

import json
import os
import re
import socket
import zlib

import pytest

from tests.integration.spamd.conftest import FORGED, HAM, SPAM, spamd
from tests.programs import LOOPBACK, PATIENCE, free_port, spamguard, wait_until
from tests.programs.spamc import spamc
from tests.support.postfix.site import BOB, EVE

SEPARATOR = b"From ann@example.org Thu Jan  1 00:00:00 2026\n"
OURS = re.compile(rb"(?:X-Spam-Flag: YES\r?\n)?X-Spam-Status: (Yes|No), .*\nX-Spam-Level: \**\r?\n")


def ask(daemon, request):
    with socket.create_connection((LOOPBACK, daemon.port), PATIENCE) as client:
        client.sendall(request)
        client.shutdown(socket.SHUT_WR)
        return client.makefile("rb").read()


@pytest.mark.parametrize(("message", "status"), [(HAM, 0), (SPAM, 1)], ids=["ham", "spam"])
def test_each_mode(daemon, sample_home, message, status):
    verdict = json.loads(spamguard.run("score", "--json", "-", stdin=message, home=sample_home).stdout)
    score, points = verdict["score"], {finding["name"]: finding["points"] for finding in verdict["findings"]}
    numbers = f"{score:.1f}/5.0\n".encode()

    def run(*options):
        result = spamc(daemon.port, "-x", *options, message=message)
        return result.returncode, result.stdout

    assert run("-c") == (status, numbers)
    assert run("-y") == (0, ",".join(points).encode())
    code, report = run("-R")
    assert code == 0
    assert report.startswith(numbers)
    assert f"{points['CLASSIFIER']:+.1f} CLASSIFIER: ".encode() in report
    assert run("-r") == (0, report if status else b"")
    code, marked = run()
    ours = OURS.match(marked)
    assert (code, ours[1], marked[ours.end() :]) == (0, b"Yes" if status else b"No", message)
    assert run("-E") == run("-E", "--headers") == (status, marked)


@pytest.mark.parametrize("mode", [(), ("--headers",)])
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_separator_and_line_ends_stay_and_forged_headers_go(daemon, mode, line_end):
    separator, forged, message = (part.replace(b"\n", line_end) for part in (SEPARATOR, FORGED, HAM))
    marked = spamc(daemon.port, "-x", *mode, message=separator + forged + message).stdout
    ours = OURS.match(marked, len(separator))
    assert marked == separator + ours[0] + message
    assert ours[0].count(line_end) == 2
    assert (b"\r" in ours[0]) == (b"\r" in line_end)


@pytest.mark.parametrize("mode", [(), ("--headers",)])
@pytest.mark.parametrize(
    "message",
    [
        b"Subject: no body",
        b"\nno header\n\nat all\n",
        b"A: b\n\r\nmixed\n\nends\0\xff",
        HAM + b"word\n" * 500_000,
    ],
    ids=["no body", "no header", "mixed", "over the scan limit"],
)
def test_odd_mail_comes_back_whole(daemon, mode, message):
    result = spamc(daemon.port, "-s", "5000000", *mode, message=message)
    assert (result.returncode, OURS.sub(b"", result.stdout, count=1)) == (0, message)


def test_subject_tags_never_push_the_body_out_of_spamcs_buffer(trained_home):
    message = b"Subject: s\n" * 5000 + b"\n" + b"body\n" * 1000
    with spamd(trained_home, '[marks]\nsubject_tag = "***SPAM***"\n') as daemon:
        assert b"\nSubject: ***SPAM*** " in spamc(daemon.port, "--headers", message=SPAM).stdout
        marked = spamc(daemon.port, "--headers", "-u", EVE, "-s", str(len(message) + 1), message=message)
    assert marked.stdout[OURS.match(marked.stdout).end() :] == message.replace(b": ", b": ***SPAM*** ", 4)


def test_user_chooses_the_policy(daemon):
    assert spamc(daemon.port, "-c", "-u", BOB.upper(), message=SPAM).returncode == 0
    assert spamc(daemon.port, "-c", "-u", EVE, message=HAM).returncode == 1
    assert spamc(daemon.port, "-c", "-u", f"{EVE}, {BOB}", message=SPAM).stdout.endswith(b"/1000.0\n")


def test_ping_and_skip(daemon):
    assert spamc(daemon.port, "-K").returncode == 0
    assert ask(daemon, b"PING SPAMC/1.5\r\n\r\n") == b"SPAMD/1.5 0 PONG\r\n"
    assert ask(daemon, b"SKIP SPAMC/1.5\r\n\r\n") == b""


def test_a_compressed_message_gets_the_same_answer(daemon):
    """By hand, since Debian's spamc is built without zlib."""
    packed = zlib.compress(SPAM)
    reply = ask(
        daemon, b"PROCESS SPAMC/1.5\r\nCompress: zlib\r\nContent-length: %d\r\n\r\n%b" % (len(packed), packed)
    )
    assert reply == ask(daemon, b"PROCESS SPAMC/1.5\r\n\r\n" + SPAM)
    assert reply.endswith(SPAM)


@pytest.mark.parametrize("options", [("-L", "spam"), ("-L", "ham"), ("-L", "forget"), ("-x", "-C", "report")])
def test_learning_over_tcp_is_off_and_is_reported_as_a_failure(daemon, options):
    result = spamc(daemon.port, *options, message=SPAM)
    assert result.returncode == os.EX_IOERR
    assert b"learned" not in result.stdout
    wait_until(lambda: "TELL over TCP is off" in daemon.log)


def test_a_refused_message_passes_unchanged_or_fails_loudly(daemon):
    message = HAM + b"word\n" * 2**20
    for mode in ((), ("--headers",)):
        passed = spamc(daemon.port, "-s", "9000000", *mode, message=message)
        assert (passed.returncode, passed.stdout == message) == (0, True)
    assert spamc(daemon.port, "-s", "9000000", "-x", message=message).returncode >= os.EX_USAGE
    assert "max_message_bytes" in daemon.log


def test_a_bad_request_disturbs_no_other(daemon):
    with socket.create_connection((LOOPBACK, daemon.port), PATIENCE) as patient:
        patient.sendall(b"CHECK SPAMC/1.5\r\nContent-length: %d\r\n\r\n" % len(SPAM))
        assert ask(daemon, b"EHLO client.example\r\n") == b"SPAMD/1.0 76 EX_PROTOCOL\r\n"
        patient.sendall(SPAM)  # And no half-close: the length is enough.
        assert b"Spam: True" in patient.makefile("rb").read()
    assert "not a spamd request: 'EHLO client.example" in daemon.log


def test_shadow_mode_trips_no_rule(shadow_daemon):
    checked = spamc(shadow_daemon.port, "-c", message=SPAM)
    assert (checked.returncode, checked.stdout) == (0, b"0.0/5.0\n")
    marked = spamc(shadow_daemon.port, "-E", message=FORGED + SPAM)
    assert marked.returncode == 0
    assert marked.stdout.startswith(b"X-Spamguard-Flag: YES\n")
    assert marked.stdout.endswith(FORGED + SPAM)


def test_unscanned_mail_is_not_spam_for_anyone(untrained_daemon):
    marked = spamc(untrained_daemon.port, "-E", "-u", EVE, message=FORGED + SPAM)
    assert marked.returncode == 0
    assert marked.stdout.endswith(b"X-Spam-Unscanned: no model\n" + SPAM)
    assert spamc(untrained_daemon.port, "-y", message=SPAM).stdout == b"UNSCANNED"


def test_a_unix_socket(trained_home, tmp_path_factory):
    path, port = tmp_path_factory.mktemp("run") / "spamd", free_port()
    with spamguard.serve("--spamd", path, "--milter", f"{LOOPBACK}:{port}", "--workers", 1, port=port):
        wait_until(path.exists)
        marked = spamc(path, "-E", message=SPAM)
    assert (marked.returncode, marked.stdout[OURS.match(marked.stdout).end() :]) == (1, SPAM)


def test_while_we_are_down_mail_passes_unchanged_or_fails_loudly():
    port = free_port()
    assert spamc(port, message=SPAM).stdout == SPAM
    assert spamc(port, "-c", message=SPAM).stdout == b"0/0\n"
    assert spamc(port, "-x", message=SPAM).returncode == os.EX_UNAVAILABLE
    assert spamc(port, "-x", "-X", message=SPAM).returncode == os.EX_TEMPFAIL
