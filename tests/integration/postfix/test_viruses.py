"""Real clamd behind real Postfix: a virus reaches no mailbox, and no mail passes unscanned."""

import functools
import json
import signal
import smtplib
from contextlib import ExitStack

import pytest

from tests.programs import LOOPBACK, free_port, spamguard, wait_until
from tests.programs import clamd as clamav
from tests.programs.clamd import NAME, infected
from tests.programs.postfix import SENDER, logged_in, submission
from tests.support.cli.commands import refusal, run
from tests.support.postfix.gateway import GOOD, Gateway, actions
from tests.support.postfix.site import AFTER_QUEUE, ANN, BEFORE_QUEUE, BOB, MILTER, POLICIES

refusing = pytest.mark.parametrize("set_up", [MILTER, BEFORE_QUEUE])


@pytest.fixture(scope="module")
def clamd():
    with clamav.serve() as clamd:
        yield clamd


@pytest.fixture(scope="module")
def gateways():
    with ExitStack() as running:

        @functools.cache
        def start(set_up):
            gateway = Gateway(set_up)
            gateway.login_port = free_port()
            by_relay = [f"smtpd_proxy_filter=127.0.0.1:{gateway.filter_port}"] * (set_up == BEFORE_QUEUE)
            service = submission(gateway.login_port, *by_relay)
            settings = f"message_size_limit = 10240000\nsmtpd_authorized_xclient_hosts = {LOOPBACK}\n"
            return running.enter_context(gateway.with_postfix(settings, service, logins=[ANN]))

        yield start


def status_line(site):
    result = spamguard.run("status", home=site.home, check=False)
    return next(line for line in result.stdout.splitlines() if line.startswith("Viruses"))


@refusing
@pytest.mark.both_engines
def test_a_virus_is_refused_whoever_sends_or_allows_it(gateways, set_up, trained_home, clamd):
    run("allow", "add", SENDER, "--user", ANN)
    with gateways(set_up).serving(trained_home, clamd.settings + POLICIES) as site:
        for message in (infected(), infected(padding=1_500_000)):
            with pytest.raises(
                smtplib.SMTPDataError, match=rf"550.*5\.7\.1 The message contains a virus: {NAME}"
            ):
                site.send(message, ANN, BOB)
        with (
            logged_in(site.login_port, ANN) as client,
            pytest.raises(smtplib.SMTPDataError, match=r"550.*virus"),
        ):
            client.sendmail(ANN, SENDER, infected().replace(b"\n", b"\r\n"))
        assert site.collect() == {}
        site.send(harmless := infected(1_500_000, b"Nothing was decided."), ANN)
        assert site.collect()[ANN][0].endswith(harmless)
        assert actions(site.history(4)[0]) == dict.fromkeys([ANN, BOB], ("reject", "VIRUS"))
        assert "answers: ClamAV" in status_line(site)


@pytest.mark.both_engines
def test_behind_a_queue_a_virus_is_held_and_only_the_postmaster_can_insist(gateways, trained_home, clamd):
    settings = f'[virus]\nclamd = "{clamd.socket}"\n'
    settings += (
        '[quarantine]\nmax_message_bytes = 1024\ndomains = ["example.com"]\n[upkeep]\nnightly = false\n'
    )
    with gateways(AFTER_QUEUE).serving(trained_home, settings) as site:
        site.send(infected(2000), ANN)
        assert site.collect() == {}  # Not even a bounce.
        held = json.loads(run("quarantine", "list", "--json"))["id"]
        assert "it has a virus" in refusal("quarantine", "release", held)
        run("maintain")
        assert b"Virus:   found" in site.collect()[ANN][0]
        run("quarantine", "release", held, "--despite-virus")
        assert site.collect().keys() == {ANN}


@refusing
@pytest.mark.both_engines
def test_while_clamd_is_down_or_hangs_mail_is_deferred(gateways, set_up, trained_home, clamd):
    with gateways(set_up).serving(trained_home, clamd.settings + "max_seconds = 2\n") as site:
        clamd.process.send_signal(signal.SIGSTOP)
        try:
            with pytest.raises(smtplib.SMTPDataError, match=r"451.*could not be scanned"):
                site.send(GOOD, ANN)
            clamd.kill()
            with pytest.raises(smtplib.SMTPDataError, match=r"451.*could not be scanned"):
                site.send(GOOD, ANN)
            assert "PROBLEM" in (line := status_line(site))
            assert "Connection refused; all mail is deferred" in line
        finally:
            clamd.kill()
            clamd.start()
        site.send(GOOD, ANN)
        assert site.collect().keys() == {ANN}
        assert [actions(entry)[ANN][0] for entry in site.history(3)] == ["defer", "defer", "accept"]


def test_a_virus_from_our_backup_mx_is_held_since_it_would_bounce(gateways, trained_home, clamd):
    settings = f'{clamd.settings}[relay]\ntrusted_networks = ["192.0.2.25"]\n'
    with gateways(MILTER).serving(trained_home, settings) as site:
        with site.connect(source=LOOPBACK) as client:
            client.ehlo()
            client.docmd("XCLIENT NAME=[UNAVAILABLE] ADDR=192.0.2.25")
            client.ehlo()
            client.sendmail(SENDER, [ANN, BOB], infected().replace(b"\n", b"\r\n"))
        assert site.collect() == {}
        assert len(run("quarantine", "list", "--json").splitlines()) == 2


def test_what_cannot_be_scanned_whole_is_deferred(gateways, trained_home, clamd):
    gateway = gateways(MILTER)
    server = gateway.snippet("spamguard.toml") + "max_message_bytes = 5_000_000\n"
    with gateway.serving(trained_home, clamd.settings, server) as site:
        for padding, advice in ((3_000_000, "raise StreamMaxLength"), (4_000_000, "over max_message_bytes")):
            with pytest.raises(smtplib.SMTPDataError, match="451"):
                site.send(infected(padding), ANN)
            wait_until(lambda: advice in site.filter.log)  # noqa: B023


def test_at_delivery_a_virus_can_only_be_tagged(trained_home, clamd):
    trained_home.settings.write_text(clamd.settings)
    marked = spamguard.run("filter", "--user", ANN, stdin=infected()).stdout
    assert "X-Spam-Flag: YES" in marked
    assert "tests=VIRUS" in marked
