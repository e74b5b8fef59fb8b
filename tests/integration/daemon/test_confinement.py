"""Under an account of its own, the product does nothing that the units forbid.

No service manager runs here, so strace records what is done, and that is held against the unit's own lines.
"""

import os
import pwd
import re
import tempfile
from pathlib import Path

import pytest

from spamguard.home import Home
from tests.integration.daemon.conftest import fetch
from tests.integration.daemon.test_service import DAEMON, analyze, values
from tests.integration.images.test_campaigns import copy, report
from tests.programs import LOOPBACK, free_port, require, spamguard, wait_until
from tests.support.classifier.models import switch_off_starter

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="It needs root")

WRITES = re.compile(r'\b(?:openat\([^,]*, "([^"]*)", O_(?:WRONLY|RDWR)|(?:mkdir|rename|unlink)\("([^"]*)")')


def calls_in(name):
    if not name.startswith("@"):
        return {name}
    lines = analyze("syscall-filter", name).stdout.splitlines()[1:]
    return set().union(*(calls_in(line.strip()) for line in lines if line.strip() and "#" not in line))


def allowed_calls():
    allowed = set()
    for name in values(DAEMON, "SystemCallFilter"):
        allowed = allowed - calls_in(name[1:]) if name.startswith("~") else allowed | calls_in(name)
    return allowed


@pytest.fixture
def account():
    return pwd.getpwnam("nobody")


@pytest.fixture
def own_home(account, monkeypatch):
    with tempfile.TemporaryDirectory() as name:
        os.chown(name, account.pw_uid, account.pw_gid)
        monkeypatch.setenv("SPAMGUARD_HOME", name)
        monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
        yield Home(Path(name))


def confined(account, trace):
    """Its one right is to read, since Python or the checkout may lie in somebody's private folder."""
    return (
        *(require("setpriv"), f"--reuid={account.pw_uid}", f"--regid={account.pw_gid}", "--clear-groups"),
        *("--no-new-privs", "--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"),
        *(require("strace"), "--daemonize", "--follow-forks", "--output-append-mode", f"--output={trace}"),
        *spamguard.COMMAND,
    )


def test_mail_console_reports_reload_and_upkeep(site, account, own_home):
    folder, console = own_home.folder, free_port()
    command = confined(account, folder / "trace")
    own_home.settings.write_text(f'[reports]\nlisten = "{folder}/reports"\nsocket_group = "{account.pw_gid}"')
    switch_off_starter(own_home)  # So that the reports alone tip the message.
    report(own_home, "abc")
    daemon = site.start("--console", f"{LOOPBACK}:{console}", command=command)
    assert {Path(f"/proc/{pid}").stat().st_uid for pid in site.workers()} == {account.pw_uid}
    site.connect().send(text=copy(0))  # Its image goes to a child process.
    assert b"IMAGE_CAMPAIGN" in site.hop.mail[-1].text
    assert wait_until(lambda: fetch(console, "/healthz").status == 200)
    spamguard.run("train", "--ham", spamguard.HAM, "--spam", spamguard.SPAM)  # As under sudo.
    site.wait_for_log("loaded the model")
    spamguard.run("learn", "--spam", next(spamguard.SPAM.iterdir()))
    assert "refit" in spamguard.run("maintain", command=command).stdout
    assert daemon.stop() == 0
    assert " error " not in daemon.log

    trace = (folder / "trace").read_text()
    calls = set(re.findall(r"^\d+ +(\w+)\(", trace, re.MULTILINE))
    assert calls >= {"accept4", "setpriority", "execve"}
    assert not calls - allowed_calls()
    families = set(re.findall(r"\bsocket(?:pair)?\((AF_\w+)", trace))
    assert {"AF_UNIX", "AF_INET"} <= families <= set(values(DAEMON, "RestrictAddressFamilies")[0].split())
    written = {Path("".join(groups)) for groups in WRITES.findall(trace)}
    assert own_home.database in written
    writable = (tempfile.gettempdir(), os.devnull, "/dev/shm")  # The state folder is in the first.
    assert not {path for path in written if not any(map(path.is_relative_to, writable))}
