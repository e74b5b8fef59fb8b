"""A short soak run, and proof that its ledger would notice what it looks for."""

import re
import shutil
import subprocess
import sys
from itertools import count

import pytest

from tests.integration.daemon.conftest import patched
from tests.programs import CHECKOUT, require, wait_until
from tests.soak import disk, faults, mail
from tests.soak.ledger import Ledger
from tests.soak.run import running

ANN, TOM = "ann@example.com", "tom@example.com"
FOR_ANN_AND_TOM = 15  # Through the relay.


def test_no_fault_loses_mail():
    require("clamd")
    command = [sys.executable, "-m", "tests.soak", "--messages", "1000", "--seed", "1"]
    result = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.count("messages 1000,") == result.stdout.count("lost 0") == 3
    assert int(re.search(r"milter:.* by_next_hop (\d+)", result.stdout)[1]) > 100  # Its separate copies.
    for event in ("greylisting", "rate limit", "want of clamd", "viruses", "signatures", "documents read"):
        assert event in result.stdout
    if obstacle := disk.obstacle():
        pytest.skip(f"All passed, but the disk was not filled: {obstacle}")
    assert "fill_disk" in result.stdout


def test_two_daemons_lose_no_mail_and_sign_while_postgresql_is_away(tmp_path, postgresql_server):
    with running(tmp_path, tmp_path, postgresql=postgresql_server) as site:
        for service in site.services:
            service.start()
            wait_until(service.home.list_copy.exists)
        site.suffer(faults.crash_postgresql, 50)
        with postgresql_server.stopped():
            for service in site.services:
                service.kill()
                service.start()
            site.senders.offer(30)
            site.senders.wait_for_answers()
    assert not site.ledger.problems and "signatures verified" in site.ledger.events
    assert not any(site.ledger.account(server).lost for server in site.service.ports)


def ledger_of(command, folder, trained):
    """After a few messages through a daemon that this command starts."""
    with running(folder, folder, command=command) as site:
        shutil.copy(trained.model, site.home.model)
        site.service.start()
        site.senders.offer(13)
        site.senders.wait_for_answers()
    return site.ledger


def test_a_daemon_that_drops_quarantined_mail_is_caught(tmp_path, sample_home):
    forgetful = patched("spamguard.quarantine.store", "Quarantine.add = lambda *_: 'lost'")
    ledger = ledger_of(forgetful, tmp_path, sample_home)
    for server in ("smtp", "milter"):
        assert {"quinn@example.com"} <= {to for _, to in ledger.account(server).lost}
    assert not ledger.account("spamd").lost


def test_a_milter_that_drops_its_separate_copies_is_caught(tmp_path, sample_home):
    forgetful = patched("spamguard.spool.store", "Spool.add = lambda *_: 'lost'")
    ledger = ledger_of(forgetful, tmp_path, sample_home)
    assert TOM in {to for _, to in ledger.account("milter").lost}


def test_replaced_models_leave_memory(tmp_path, sample_home):
    with running(tmp_path, tmp_path) as site:
        shutil.copy(sample_home.model, site.home.model)
        site.service.start()
        for _ in range(8):
            site.suffer(faults.send_sighup, 10)
            site.measure()
        site.check_flat()
    assert not site.ledger.problems


def test_an_outage_of_postgresql_keeps_no_replaced_model_in_memory(tmp_path, postgresql_server):
    with running(tmp_path, tmp_path, postgresql=postgresql_server) as site:
        faults.train(site.home)
        for service in site.services:
            service.start()
        faults.retrain(site)
        site.suffer(faults.upset_hop, 100)
        site.measure()
        site.suffer(faults.crash_postgresql, 100)
        faults.retrain(site)
        site.measure()
        site.check_flat()
    assert not site.ledger.problems


def test_each_recipient_is_owed_a_copy_and_second_ones_are_counted():
    ledger = Ledger()
    ledger.acknowledged.append(FOR_ANN_AND_TOM)
    for place in ("delivered", "held"):
        ledger.find(place, b"X-Spam-Level: *\r\n" + mail.text_of(FOR_ANN_AND_TOM), [ANN])
    account = ledger.account("smtp")
    assert (account.lost, account.duplicates, ledger.problems) == ([(FOR_ANN_AND_TOM, TOM)], 1, [])


@pytest.mark.parametrize(
    "damage",
    [lambda text: text[:-1], lambda text: text.replace(b"\n..", b"\n."), lambda text: b"\r\n" + text],
)
def test_a_damaged_copy_does_not_count(damage):
    ledger = Ledger()
    ledger.acknowledged.append(FOR_ANN_AND_TOM)
    ledger.find("delivered", damage(mail.text_of(FOR_ANN_AND_TOM)), [ANN, TOM])
    assert len(ledger.account("smtp").lost) == 2
    assert "damaged" in ledger.problems[0]


@pytest.mark.parametrize(("kind", "problem"), [(mail.OUTGOING, "signature"), (mail.INFECTED, "virus")])
def test_unsigned_and_infected_mail_is_noticed(kind, problem):
    ledger, number = Ledger(has_clamd=True), next(one for one in count(0, 3) if mail.kind_of(one) == kind)
    ledger.find("delivered", mail.text_of(number), mail.recipients_of(number))
    assert problem in ledger.problems[0]


def test_only_a_policy_may_refuse_for_good():
    ledger = Ledger()
    ledger.refuse(FOR_ANN_AND_TOM, "554")
    assert "refused for good" in ledger.problems[0]
