"""`spamguard status` tells a healthy site from each kind of sick one."""

import os
import signal

from spamguard.db.database import writing
from spamguard.site import connect
from spamguard.spool.store import Spool, SpooledCopy
from tests.integration.daemon.conftest import QUICK_TO_CALL_A_STALL, WITH_A_BROKEN_PARSER, patched
from tests.programs import LOOPBACK, free_port, spamguard, unbound, wait_until
from tests.support.classifier.models import switch_off_starter

IMPATIENT = patched("spamguard.status.storage", "PROBE_SECONDS = 0.1")


def problems(**options):
    result = spamguard.run("status", check=False, **options)
    found = [line.partition("PROBLEM: ")[2] for line in result.stdout.splitlines() if "PROBLEM" in line]
    assert (result.returncode, result.stderr) == (1 if found else 0, "")
    return "\n".join(found)


def test_before_training(home):
    assert "train" not in problems()
    assert not list(home.folder.iterdir())
    switch_off_starter(home)
    assert "run `spamguard train`" in problems()


def test_the_daemon_and_a_next_hop_given_by_flag(site, trained_home):
    daemon = site.start()
    site.deliver()
    shown = spamguard.run("status").stdout
    assert f"running as process {daemon.process.pid}" in shown
    assert f":{site.hop.port} answers" in shown
    site.hop.close()
    assert "mail is deferred" in problems()
    daemon.stop()
    assert "not running" in spamguard.run("status").stdout


def test_a_daemon_that_was_killed(site, trained_home):
    daemon = site.start()
    wait_until(lambda: "running as" in spamguard.run("status").stdout)
    daemon.process.kill()
    daemon.process.wait()
    assert "was killed" in problems()
    site.start()
    wait_until(lambda: not problems())


def test_scans_that_failed(site, trained_home):
    daemon = site.start(command=WITH_A_BROKEN_PARSER)
    assert "tests=UNSCANNED" in site.deliver()
    assert "ZeroDivisionError" in daemon.log
    assert "Traceback" not in daemon.log
    assert "after a failed scan: 1 " in wait_until(problems)


def test_a_worker_that_hangs(site, trained_home):
    site.start(command=QUICK_TO_CALL_A_STALL)
    site.deliver()
    [worker] = site.workers()
    os.kill(worker, signal.SIGSTOP)
    assert f"process {worker} has stopped serving" in wait_until(problems)
    os.kill(worker, signal.SIGCONT)
    wait_until(lambda: not problems())


def test_a_worker_that_goes_on_hanging_is_replaced(site, trained_home):
    site.start(command=patched("spamguard.daemon.pool", "HUNG_SECONDS = 3"))
    site.deliver()
    [worker] = site.workers()
    os.kill(worker, signal.SIGSTOP)
    site.wait_for_log(f"worker {worker} hung for 3 s, and was killed")
    assert "X-Spam-Status" in site.deliver()
    assert "hung" in wait_until(problems)


def test_a_daemon_whose_folder_was_lost_and_restored(site, trained_home, tmp_path):
    daemon = site.start()
    site.deliver()
    spamguard.run("backup", tmp_path / "backup.zip")
    trained_home.folder.rename(tmp_path / "lost")
    spamguard.run("restore", tmp_path / "backup.zip")
    running = f"running as process {daemon.process.pid}"
    wait_until(lambda: running in spamguard.run("status", check=False).stdout)


def test_a_folder_that_anybody_may_write_to(trained_home):
    trained_home.folder.chmod(0o777)
    assert "chmod 700" in problems()


def test_a_database_on_either_engine(any_home):
    with connect(any_home) as connection:
        shown = spamguard.run("status", home=any_home, check=False).stdout
        assert f"{'PostgreSQL' if any_home.database_url else 'SQLite'}, {connection.name}" in shown
        assert "0 ham, 0 spam" in shown
        with writing(connection):
            found = problems(home=any_home, command=IMPATIENT)
        assert connection.name in found


def test_a_site_that_names_postgresql_and_has_not_moved(trained_home, postgresql_home):
    assert "run `spamguard move`" in problems()
    spamguard.run("move")
    trained_home.model.unlink()  # As on a second machine.
    assert not problems()


def test_a_database_that_is_away_is_one_problem(trained_home):
    trained_home.settings.write_text(
        f'[store]\nurl = "postgresql://ann:secret@{LOOPBACK}:{free_port()}/mail"'
    )
    [found] = problems().splitlines()
    assert "/mail" in found
    assert "secret" not in found
    assert "unknown, without the database" in spamguard.run("status", check=False).stdout


def test_each_resolver_is_tried(trained_home, monkeypatch):
    with unbound.serve() as good, unbound.serve(refused=["example.com"]) as bad:
        trained_home.settings.write_text(f'[dns]\nresolvers = ["{good.address}", "{bad.address}"]')
        monkeypatch.delenv("SPAMGUARD_OFFLINE")
        [found] = problems().splitlines()
        assert found.startswith(f"{bad.address} fails (the resolver answered REFUSED), so look-ups go to")
        trained_home.settings.write_text(bad.settings)
        assert "judged without DNS; mend it, or correct dns.resolvers" in problems()
        trained_home.settings.write_text(bad.settings + "[authentication]\nenabled = false")
        assert not problems()


def test_one_problem_hides_no_other(trained_home):
    for path in (trained_home.settings, trained_home.model, trained_home.database):
        path.write_bytes(b"[ruined" * 100)
    Spool(trained_home).add(SpooledCopy("id", "<>", (), {}, 0, 0), b"text")
    found = problems()
    assert len(found.splitlines()) == 4
    assert "spamguard held list" in found


def test_without_its_settings_it_does_not_call_the_quarantine_empty(postgresql_home):
    postgresql_home.settings.write_text(postgresql_home.settings.read_text() + "colour = 1\n")
    assert "Quarantine    unknown" in spamguard.run("status", check=False).stdout
