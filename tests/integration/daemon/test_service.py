"""The systemd units are sound, and the daemon tells a service manager what they expect to hear."""

import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from spamguard.home import SYSTEM_FOLDER
from spamguard.settings import UpkeepSettings
from tests.programs import CHECKOUT, PATIENCE, require

UNITS = CHECKOUT / "config/systemd"
DAEMON, UPKEEP = UNITS / "spamguard.service", UNITS / "spamguard-maintain.service"
TIMER = UNITS / "spamguard-maintain.timer"
MAX_EXPOSURE = 20  # Of 100. An unhardened service has 96.


def values(unit, key):
    return re.findall(rf"^{key}=(.*)$", unit.read_text(), re.MULTILINE)


def analyze(*arguments):
    result = subprocess.run([require("systemd-analyze"), *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def test_systemd_finds_no_fault(tmp_path):
    installed = str(Path(sys.executable).with_name("spamguard"))
    for unit in (DAEMON, UPKEEP, TIMER):
        (tmp_path / unit.name).write_text(unit.read_text().replace("/usr/local/bin/spamguard", installed))
    # It only warns of a key or a value that it does not know.
    assert "spamguard" not in analyze("verify", *tmp_path.iterdir()).stderr


@pytest.mark.parametrize("unit", [DAEMON, UPKEEP], ids=["daemon", "upkeep"])
def test_little_is_exposed(unit):
    assert " OK" in analyze("security", "--offline=true", f"--threshold={MAX_EXPOSURE}", unit).stdout


def test_the_units_agree_with_each_other_and_with_the_defaults():
    daemon, upkeep = (
        unit.read_text().partition("both services are the same")[2] for unit in (DAEMON, UPKEEP)
    )
    assert upkeep and daemon.startswith(upkeep)
    assert f"SPAMGUARD_HOME={SYSTEM_FOLDER}" in values(DAEMON, "Environment")
    assert values(TIMER, "OnCalendar") == [f"*-*-* {UpkeepSettings().hour:02}:00:00"]


@pytest.mark.skipif(os.geteuid() != 0, reason="It needs root")
def test_the_account_and_its_folder_in_a_private_root(tmp_path):
    (tmp_path / "etc").mkdir()
    subprocess.run(
        [require("systemd-sysusers"), f"--root={tmp_path}", UNITS / "spamguard.sysusers"], check=True
    )
    tmpfiles = [require("systemd-tmpfiles"), f"--root={tmp_path}", "--create", UNITS / "spamguard.tmpfiles"]
    subprocess.run(tmpfiles, check=True)
    name, _, uid, *_ = (tmp_path / "etc/passwd").read_text().split(":")
    folder = (tmp_path / SYSTEM_FOLDER.relative_to("/")).stat()
    assert ([name], folder.st_uid, folder.st_mode & 0o777) == (values(DAEMON, "User"), int(uid), 0o700)


@pytest.fixture(params=["path", "abstract"])
def hear(request, tmp_path_factory, monkeypatch):
    """The next notification, as a service manager gets it."""
    path = tmp_path_factory.mktemp("manager") / "notify"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(path) if request.param == "path" else f"\0{path}")
        manager.settimeout(PATIENCE)
        monkeypatch.setenv("NOTIFY_SOCKET", str(path) if request.param == "path" else f"@{path}")
        yield lambda: dict(line.split("=", 1) for line in manager.recv(4096).decode().splitlines())


def test_the_manager_hears_of_start_reload_trouble_and_stop(hear, site, trained_home):
    daemon = site.start()
    assert hear() == {"READY": "1", "STATUS": "serving smtp"}
    daemon.process.send_signal(signal.SIGHUP)
    assert hear().keys() == {"RELOADING", "MONOTONIC_USEC"}
    assert hear()["READY"] == "1"
    assert "loaded the model" in daemon.log
    trained_home.settings.write_text("[ruined")
    assert "refused spamguard.toml" in hear()["STATUS"]
    assert daemon.stop() == 0
    assert hear()["STOPPING"] == "1"


def test_mail_flows_if_the_manager_is_gone(site, tmp_path, monkeypatch):
    monkeypatch.setenv("NOTIFY_SOCKET", str(tmp_path / "gone"))
    site.start()
    site.wait_for_log("cannot reach the service manager")
    assert "X-Spam-Status" in site.deliver()
