"""New settings and models take effect in a running daemon, and bad ones do not."""

import os
import shutil
import signal

import pytest

from tests.programs import LOOPBACK, free_port, spamguard, wait_until
from tests.support.classifier.models import switch_off_starter


def replace_worker(site):
    [old] = site.workers()
    os.kill(old, signal.SIGKILL)
    wait_until(lambda: set(site.workers()) - {old})


def test_new_settings_reach_an_open_connection(site, home):
    site.start()
    client = site.connect()
    assert "required=5.0" in site.deliver(client)
    home.settings.write_text("[policy]\ntag_at = 8")
    wait_until(lambda: "required=8.0" in site.deliver(client))


def test_the_first_model_reaches_an_open_connection(site, home, sample_home):
    switch_off_starter(home)
    daemon = site.start()
    client = site.connect()
    assert "tests=UNSCANNED" in site.deliver(client)
    assert "NO MODEL" in daemon.log
    shutil.copy(sample_home.model, home.model)
    wait_until(lambda: "UNSCANNED" not in site.deliver(client))
    wait_until(lambda: spamguard.run("status", check=False).returncode == 0)


def test_sighup_reloads(site, trained_home):
    daemon = site.start()
    client = site.connect()
    os.killpg(daemon.process.pid, signal.SIGHUP)
    site.wait_for_log("loaded the model")
    assert "UNSCANNED" not in site.deliver(client)
    assert " error " not in daemon.log


@pytest.mark.parametrize("spoil", [lambda path: path.write_bytes(b"[ruined"), os.unlink], ids=["bad", "gone"])
def test_spoilt_files_are_refused_also_for_a_later_worker(site, trained_home, spoil):
    trained_home.settings.write_text("[policy]\ntag_at = 8")
    daemon = site.start()

    def verdict():
        return next(line for line in site.deliver().splitlines() if line.startswith("X-Spam-Status"))

    before = verdict()
    assert "required=8.0" in before
    assert "UNSCANNED" not in before
    spoil(trained_home.settings)
    spoil(trained_home.model)
    site.wait_for_log("refused", 2)
    assert verdict() == before
    replace_worker(site)
    assert verdict() == before
    assert daemon.log.count("refused") == 2
    assert spamguard.run("status", check=False).stdout.count("PROBLEM: refused") == 2

    trained_home.settings.write_text("[policy]\ntag_at = 9")
    wait_until(lambda: "required=9.0" in verdict())


def test_a_new_address_needs_a_restart_and_the_rest_does_not(site, home):
    port, relay = free_port(), f'[relay]\nnext_hop = "{LOOPBACK}:{site.hop.port}"\n'
    home.settings.write_text(f'{relay}listen = "{LOOPBACK}:{port}"')
    with spamguard.serve(port=port) as site.daemon:
        home.settings.write_text(f'{relay}listen = "{LOOPBACK}:{free_port()}"\n[policy]\ntag_at = 8')
        site.wait_for_log("[relay] listen needs a restart")
        wait_until(lambda: "required=8.0" in site.deliver())
        assert "needs a restart" in spamguard.run("status", check=False).stdout


def test_another_database_needs_a_restart(site, home):
    daemon = site.start()
    home.settings.write_text(f'[store]\nurl = "postgresql://ann:secret@{LOOPBACK}:{free_port()}/mail"')
    site.wait_for_log("[store] url needs a restart")
    assert "X-Spam-Status" in site.deliver()
    assert "secret" not in daemon.log


def test_settings_that_a_server_must_not_run_with_are_refused(site, home):
    site.start()
    home.settings.write_text("[relay]\nproxy_protocol = true")
    site.wait_for_log("accept_domains")
    assert "X-Spam-Status" in site.deliver()
