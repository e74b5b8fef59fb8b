"""Authentication through the relay, and through the milter of a real Postfix, against a real DNS server."""

import smtplib
from contextlib import ExitStack, closing, contextmanager

import dkim
import pytest

from spamguard.home import Home
from tests.programs import LOOPBACK, PATIENCE, free_port, milter, spamguard, unbound
from tests.programs.postfix import postfix
from tests.programs.spamc import spamc
from tests.support.authentication.signing import key_pair, signed
from tests.support.identity.site import (
    ANN,
    BACKUP_MX,
    FORWARDER,
    ONLINE,
    SHOP,
    STRANGER,
    US,
    delivered,
    message,
    results_in,
    settings,
    status_of,
)
from tests.support.smtp.peers import Hop

SERVERS = ("relay", "postfix")
FORGED = f"Authentication-Results: {US}; dmarc=pass\n"
THEIRS = "Authentication-Results: elsewhere.example; spf=pass\n"


class Site:
    def __init__(self, stack, folder, text, command=ONLINE):
        self._stack, self._postfix, home = stack, None, Home(folder)
        home.settings.write_text(text)
        self.hop = stack.enter_context(closing(Hop()))
        self.ports = {server: free_port() for server in ("relay", "postfix", "milter", "spamd")}
        flags = [f"--{server}={LOOPBACK}:{self.ports[server]}" for server in ("milter", "spamd")]
        daemon = spamguard.relay(self.hop.port, *flags, port=self.ports["relay"], home=home, command=command)
        stack.enter_context(daemon)

    def send(self, server, raw, address, sender="sales@shop.example"):
        """Returns the message as it is delivered."""
        if server == "postfix" and not self._postfix:
            main_cf = f"smtpd_milters = inet:{LOOPBACK}:{self.ports['milter']}\n"
            main_cf += f"smtpd_authorized_xclient_hosts = {LOOPBACK}\n"
            listener = f"{LOOPBACK}:{self.ports[server]} inet n - n - - smtpd\n"
            self._postfix = self._stack.enter_context(
                postfix(listener, port=self.ports[server], settings=main_cf)
            )
        with smtplib.SMTP(LOOPBACK, self.ports[server], "out.example", PATIENCE) as client:
            client.ehlo()
            if server == "relay":
                assert client.docmd(f"XFORWARD ADDR={address} HELO=out.example")[0] == 250
            else:
                assert client.docmd(f"XCLIENT ADDR={address}")[0] == 220
                client.ehlo()
            client.sendmail(sender, [ANN], raw)
        return self.hop.mail[-1].text if server == "relay" else self._postfix.collect()[ANN][0]


@contextmanager
def running(*arguments):
    with ExitStack() as stack:
        yield Site(stack, *arguments)


@pytest.fixture(scope="module")
def site(dns, tmp_path_factory):
    with running(
        tmp_path_factory.mktemp("site"), settings(dns, 'trusted_forwarders = ["list.example"]', seconds=2)
    ) as site:
        yield site


@pytest.mark.parametrize("server", SERVERS)
class TestServers:
    def test_pass(self, site, server):
        mail = site.send(server, signed(message(), "shop.example"), SHOP)
        assert results_in(mail) == [
            f"{US}; dmarc=pass header.from=shop.example; spf=pass smtp.mailfrom=shop.example; "
            "dkim=pass header.d=shop.example"
        ]
        assert "score=0.0" in status_of(mail)

    def test_fail(self, site, server):
        mail = site.send(server, message(), STRANGER)
        assert "dmarc=fail header.from=shop.example policy.dmarc=reject; spf=fail" in results_in(mail)[0]
        assert status_of(mail).startswith("Yes") and "DMARC_REJECT" in status_of(mail)

    def test_forwarded(self, site, server):
        mail = site.send(server, signed(message(), "shop.example"), STRANGER)
        assert "dmarc=pass header.from=shop.example; spf=fail" in results_in(mail)[0]
        assert "score=0.0" in status_of(mail)

    def test_a_list_that_breaks_the_signature_must_prove_its_name(self, site, server):
        raw = signed(message(top="List-Post: <mailto:talk@list.example>\n"), "shop.example")
        sender, footer = "talk-bounces@list.example", b"-- \r\nA footer\r\n"
        assert "dmarc=pass" in results_in(site.send(server, raw, FORWARDER, sender))[0]
        assert status_of(site.send(server, raw + footer, FORWARDER, sender)).startswith("No")
        assert status_of(site.send(server, raw + footer, STRANGER, sender)).startswith("Yes")

    @pytest.mark.parametrize("way", ["servfail", "refused", "timeout"])
    def test_a_failure_of_dns_costs_nothing(self, site, server, way):
        mail = site.send(server, message(f"{way}.example"), STRANGER, f"sales@{way}.example")
        assert f"dmarc=temperror header.from={way}.example; spf=temperror" in results_in(mail)[0]
        assert "score=0.0" in status_of(mail)

    def test_only_forged_results_go_and_the_signature_holds(self, site, server):
        respelled = f'authentication-RESULTS: (a (b))\n "{US.upper()}." 1; dmarc=pass\n'
        raw = signed(message(top=THEIRS + FORGED + THEIRS + respelled + THEIRS), "shop.example")
        mail = site.send(server, raw, STRANGER)
        assert [value.partition(";")[0] for value in results_in(mail)] == [US, *["elsewhere.example"] * 3]
        assert US.upper().encode() not in mail
        assert dkim.verify(mail, dnsfunc=lambda *_, **__: key_pair("rsa", 2048)[1].encode())

    def test_a_private_client_is_not_judged_by_its_address(self, site, server):
        mail = site.send(server, message(), "10.1.2.3")
        assert results_in(mail) == [f"{US}; none"]


def test_an_own_users_mail_gets_no_results(site):
    with milter.Client(site.ports["milter"]) as client:
        client.greet(STRANGER)
        mail = client.send(message(), ANN, sender="sales@shop.example", login="sales").message
    assert results_in(mail) == []
    assert b"X-Spam" not in mail


def test_spamd_finds_the_client_in_the_received_fields(site):
    mail = spamc(site.ports["spamd"], message=delivered(message(top=FORGED), STRANGER)).stdout
    [results] = results_in(mail)
    assert "dmarc=fail" in results


def test_a_forgery_is_refused_unless_a_backup_mx_would_have_to_bounce_it(dns, tmp_path):
    more = f'on_dmarc_reject = "reject"\n[relay]\ntrusted_networks = ["{LOOPBACK}", "{BACKUP_MX}"]'
    port, xclient = free_port(), f"smtpd_authorized_xclient_hosts = {LOOPBACK}\n"
    with (
        postfix(f"{LOOPBACK}:{port} inet n - n - - smtpd\n", port=port, settings=xclient) as backup,
        smtplib.SMTP(LOOPBACK, port, "out.example", PATIENCE) as client,
    ):
        client.docmd(f"XCLIENT ADDR={STRANGER}")
        client.sendmail("sales@shop.example", [ANN], message())
        queued = backup.collect()[ANN][0].replace(b"\n", b"\r\n")
    with running(tmp_path, settings(dns, more)) as site:
        for server in SERVERS:
            with pytest.raises(smtplib.SMTPDataError, match=r"550.*DMARC policy of shop\.example"):
                site.send(server, message(), STRANGER)
            mail = site.send(server, queued, BACKUP_MX)
            assert status_of(mail).startswith("Yes") and "spf=fail" in results_in(mail)[0]


def test_mail_flows_with_dns_dead(tmp_path):
    with unbound.serve(timeout=["."]) as dead, running(tmp_path, settings(dead, seconds=0.2)) as site:
        for server in SERVERS:
            mail = site.send(server, signed(message(), "shop.example"), STRANGER)
            assert results_in(mail)[0].count("temperror") == 3
            assert "score=0.0" in status_of(mail)


def test_offline_nothing_is_asked_and_forged_results_still_go(tmp_path):
    with unbound.serve() as dns, running(tmp_path, settings(dns), spamguard.COMMAND) as site:
        for server in SERVERS:
            mail = site.send(server, message(top=FORGED + THEIRS), STRANGER)
            assert results_in(mail) == ["elsewhere.example; spf=pass"]
        assert not dns.queries
