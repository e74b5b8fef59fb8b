"""`spamguard filter` as a process: what it writes, and the status that it ends with."""

import os
import signal
import subprocess
import sys

import pytest

from spamguard.cli.filter import MAX_HELD_BYTES
from tests.programs import PATIENCE, require
from tests.programs.spamguard import COMMAND
from tests.support.classifier.models import switch_off_starter
from tests.support.cli.commands import verdicts
from tests.support.pipe.mail import BAD, FILTER, FORGED, GOOD, PADDING, POLICY, SEPARATOR, crlf, filtered, run

LONGER_THAN_A_PIPE = GOOD + PADDING


def check_failure(result, cause, output=GOOD):
    assert (result.returncode, result.stdout) == (os.EX_TEMPFAIL, output)
    (line,) = result.stderr.decode().splitlines()
    assert cause in line


def redirected(redirection):
    return ("sh", "-c", f'exec "$@" {redirection}', "sh", *FILTER)


@pytest.mark.parametrize("line_ends", [bytes, crlf])
@pytest.mark.parametrize("separator", [b"", SEPARATOR])
def test_only_our_headers_change(trained_home, separator, line_ends):
    (verdict,) = verdicts("-", stdin=GOOD)
    ours = f"X-Spam-Status: No, score={verdict['score']:.1f} required=5.0 tests=CLASSIFIER\nX-Spam-Level: \n"
    assert filtered(separator + line_ends(FORGED + GOOD)) == separator + line_ends(ours.encode() + GOOD)


def test_reject_only_tags_and_a_second_run_changes_nothing(trained_home):
    trained_home.settings.write_text(f'{POLICY}reject_at = 0.5\n[marks]\nsubject_tag = "meeting notes"\n')
    result = run(SEPARATOR + BAD)
    assert result.returncode == 0
    assert result.stdout.startswith(SEPARATOR + b"X-Spam-Flag: YES\n")
    assert b"\nSubject: meeting notes " in result.stdout
    (line,) = result.stderr.decode().splitlines()
    assert " door=pipe " in line
    assert " action=reject " in line
    assert filtered(result.stdout) == result.stdout


def test_without_a_model_mail_is_marked_unscanned(home):
    switch_off_starter(home)
    assert filtered(FORGED + BAD).endswith(b"\nX-Spam-Unscanned: no model\n" + BAD)


def test_a_huge_message_is_judged_and_passed_whole(trained_home):
    first = BAD.ljust(2000, b"\n")
    trained_home.settings.write_text(f"{POLICY}[scan]\nmax_bytes = {len(first)}\n")
    rest = GOOD * (MAX_HELD_BYTES // len(GOOD) + 1)
    fields, found, after = filtered(first + rest).partition(first + rest)
    is_whole = bool(found) and not after  # Too long for pytest to show.
    assert is_whole
    assert b"X-Spam-Flag: YES" in fields


def test_english_mail_loads_nothing_slow(trained_home):
    imports = run(GOOD, (sys.executable, "-X", "importtime", *FILTER[1:])).stderr.decode().split()
    assert "numpy" in imports
    assert not {"sklearn", "scipy", "jieba", "rjieba", "rich", "asyncio", "sqlite_utils"} & set(imports)


def test_bad_settings(home):
    home.settings.write_text("[policy]\ntag_att = 5\n")
    check_failure(run(LONGER_THAN_A_PIPE), "did you mean `tag_at`", LONGER_THAN_A_PIPE)


def test_a_damaged_model(trained_home):
    os.truncate(trained_home.model, 5000)
    check_failure(run(GOOD), "is damaged")


@pytest.mark.parametrize("name", [".", "model"])
def test_state_that_this_account_cannot_read(trained_home, name):
    without_privilege = () if os.getuid() else (require("setpriv"), "--bounding-set=-all", "--inh-caps=-all")
    (trained_home.folder / name).chmod(0)
    result = run(GOOD, (*without_privilege, *FILTER))
    trained_home.folder.chmod(0o700)
    check_failure(result, "as the folder's owner; for other accounts use spamc")


@pytest.mark.parametrize("arguments", ["filter --usr ann", "filter --user", "filter x.eml", "--usr filter"])
def test_usage_errors(arguments):
    check_failure(run(GOOD, (*COMMAND, *arguments.split())), "spamguard filter --help")


def test_empty_input():
    check_failure(run(b""), "Standard input is empty", b"")


@pytest.mark.parametrize("redirection", ["<&-", "0>/dev/null", ">&-", ">/dev/full"])
def test_input_or_output_that_does_not_work(redirection):
    result = run(GOOD, redirected(redirection))
    assert (result.returncode, result.stdout) == (os.EX_TEMPFAIL, b"")


@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full", "2>&1"])
def test_the_log_never_harms_the_message(redirection):
    result = run(GOOD, redirected(redirection))
    assert (result.returncode, result.stdout) == (0, filtered(GOOD))


def test_no_memory():
    limited = ("sh", "-c", f'ulimit -v {MAX_HELD_BYTES >> 10}; exec "$@"', "sh", *FILTER)
    check_failure(run(GOOD, limited), "Out of memory")


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGINT, signal.SIGTERM, None])
def test_a_signal_or_a_reader_that_leaves_half_way(number):
    with subprocess.Popen(FILTER, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(LONGER_THAN_A_PIPE)
        process.stdin.close()
        process.stdout.read(1)
        if number:
            process.send_signal(number)
        else:
            process.stdout.close()
        assert process.wait(PATIENCE) == os.EX_TEMPFAIL
