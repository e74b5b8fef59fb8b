"""Mail through a real Postfix with SASL, at the milter and the relay, as other people's verifiers see it."""

import smtplib
from contextlib import contextmanager

import pytest

from tests.programs import LOOPBACK, PATIENCE, free_port, spamguard, unbound, wait_until
from tests.programs.postfix import SENDER as CUSTOMER
from tests.programs.postfix import logged_in, postfix, submission
from tests.programs.verifiers import arc_chain, opendkim
from tests.support.authentication.keys import as_zone, created
from tests.support.authentication.signing import sealed, signed
from tests.support.cli.commands import run
from tests.support.identity.site import ANN, ONLINE, SHOP, message, records, settings

SERVERS = ("milter", "relay")
# With a field that we remove, odd spacing, 8-bit text and a leading dot.
LETTER = (
    f"X-Spam-Flag: NO\r\nFrom:Ann <{ANN}>\r\nTo: {CUSTOMER}\r\nSubject:  The   figures \r\n\tfor 五月\r\n"
    "\r\n.Here  they are. \r\n\r\n数字\r\n\r\n"
).encode()


class Site:
    def __init__(self):
        self.ports = {name: free_port() for name in ("milter", "relay", "back")}
        self.entrances = {(server, is_own): free_port() for server in SERVERS for is_own in (True, False)}

    def submit(self, server, raw=LETTER, login=ANN, sender=ANN):
        with logged_in(self.entrances[server, True], login) as client:
            client.sendmail(sender, [CUSTOMER], raw)
        return self.postfix.collect()[CUSTOMER][0]

    def receive(self, server, raw):
        with smtplib.SMTP(LOOPBACK, self.entrances[server, False], "out.example", PATIENCE) as client:
            client.docmd(f"XCLIENT ADDR={SHOP}")
            client.sendmail("sales@shop.example", [ANN], raw)
        return self.postfix.collect()[ANN][0]

    @contextmanager
    def running(self, **options):
        milter, relay, back = (f"{LOOPBACK}:{port}" for port in self.ports.values())
        services = f"{back} inet n - n - - smtpd -o smtpd_authorized_xforward_hosts={LOOPBACK}\n"
        for server, hook in {
            "milter": f"smtpd_milters=inet:{milter}",
            "relay": f"smtpd_proxy_filter={relay}",
        }.items():
            services += submission(self.entrances[server, True], hook, "smtpd_sasl_authenticated_header=yes")
            services += f"{LOOPBACK}:{self.entrances[server, False]} inet n - n - - smtpd -o {hook}\n"
        xclient = f"smtpd_authorized_xclient_hosts = {LOOPBACK}\n"
        with (
            postfix(services, port=self.ports["back"], settings=xclient, logins=[ANN, "bob"]) as self.postfix,
            spamguard.relay(self.ports["back"], f"--milter={milter}", port=self.ports["relay"], **options),
        ):
            yield self


@pytest.mark.both_engines
def test_outgoing_mail_is_signed_for_its_senders_domain_alone():
    keys = created("example.com", "--ed25519") | created("other.example")
    with Site().running() as site:
        for server in SERVERS:
            mail = site.submit(server)
            assert opendkim(mail, keys) == [True, True] and b"X-Spam" not in mail
            for changed in (mail + b"P.S.\n", b"From: boss@example.com\n" + mail, b"Subject: Pay\n" + mail):
                assert opendkim(changed, keys) == [False, False]
            assert opendkim(site.submit(server, LETTER + b"A  long text. \r\n" * 25_000), keys) == [
                True,
                True,
            ]
            assert opendkim(site.submit(server, LETTER.partition(b"\r\n\r\n")[0]), keys) == [True, True]
            below = LETTER.replace(b"@example.com", b"@news.example.com")
            assert opendkim(site.submit(server, below), keys) == [True, True]
            assert opendkim(site.submit(server, login="bob"), keys) == [True, True]

            theirs = LETTER.replace(b"@example.com", b"@other.example")
            for unsigned in (
                site.submit(server, theirs, sender="ann@other.example"),
                site.submit(server, theirs, login="bob"),
                site.submit(server, theirs, login="bob", sender=""),
                site.submit(server, b"From: boss@other.example\r\n" + LETTER),
                site.receive(server, LETTER),
            ):
                assert b"DKIM-Signature" not in unsigned


@pytest.mark.both_engines
def test_a_running_daemon_takes_up_new_keys():
    with Site().running() as site:
        assert b"DKIM-Signature" not in site.submit("milter")
        old = created("example.com")
        wait_until(lambda: opendkim(site.submit("milter"), old) == [True])
        new = created("example.com", "--selector", "new")
        run("dkim", "rotate", "example.com", "--force")
        wait_until(lambda: b"s=new;" in site.submit("relay"))
        assert opendkim(site.submit("relay"), new) == [True]


def test_incoming_mail_is_sealed_after_its_subject_is_tagged(home):
    keys = created("example.com", "--ed25519")
    run("block", "add", "shop.example")
    tagging = 'seal_as = "example.com"\n[marks]\nsubject_tag = "[垃圾]"'
    with unbound.serve(records() | as_zone(keys)) as dns:
        home.settings.write_text(settings(dns, tagging))
        with Site().running(command=ONLINE) as site:
            for server in SERVERS:
                mail = site.receive(server, signed(message(), "shop.example"))
                assert b"i=1; mx.example.com;\n\tdmarc=pass" in mail and b"Subject: =?utf-8?" in mail
                assert (arc_chain(mail, dns), arc_chain(mail + b"P.S.\n", dns)) == ("pass", "fail")
                from_list = sealed(message(), "list.example", "dmarc=pass header.from=shop.example")
                mail = site.receive(server, from_list)
                assert b"ARC-Seal: i=2" in mail and arc_chain(mail, dns) == "pass"
                assert b"ARC-Seal: i=2" not in site.receive(server, from_list + b"P.S.\r\n")
