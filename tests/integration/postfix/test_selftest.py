"""`spamguard selftest` names each missing link, between a real Postfix and a real Dovecot."""

import re
from contextlib import contextmanager

import pytest
from click.testing import CliRunner

from spamguard.cli import main
from spamguard.daemon.health import daemons
from spamguard.home import Home
from tests.integration.spamd.test_exim import exim_asking
from tests.programs import CHECKOUT, LOOPBACK, PATIENCE, dovecot, free_port, spamguard, wait_until
from tests.programs.postfix import postfix
from tests.support.cli.commands import query, refusal
from tests.support.postfix.site import AFTER_QUEUE, ANN, BEFORE_QUEUE, EVE, MILTER, Site

JUNK_RULE = (CHECKOUT / "config/sieve/junk.sieve").read_text()
LDA = "stats_writer_socket_path =\n"
SIEVE = {
    "2.3": "protocol lda {\n  mail_plugins = sieve\n}\nplugin {\n  sieve_extensions = +editheader\n}",
    "2.4": "protocol lda {\n  mail_plugins {\n    sieve = yes\n  }\n}\n"
    "sieve_script personal {\n  path = ~/.dovecot.sieve\n}\nsieve_extensions {\n  editheader = yes\n}",
}
BRIEF = 3  # Seconds to wait for what will not happen.

every_set_up = pytest.mark.parametrize("running", [MILTER, BEFORE_QUEUE, AFTER_QUEUE], indirect=True)


class SiteWithDovecot(Site):
    """All mail goes to Ann's account. The port `unfiltered` leaves spamguard out."""

    def __init__(self, set_up, home, account):
        super().__init__(set_up, home)
        self.account, self.unfiltered = account, free_port()

    def _postfix(self):
        conf, owner = self.account.log.with_name("dovecot.conf"), dovecot.mail_owner().pw_name
        for name in (
            "dovecot.conf",
            "certificate.pem",
            "key.pem",
            "log",
        ):  # The delivery agent uses them too.
            conf.with_name(name).chmod(0o666)
        services = f"""
dovecot unix - n n - - pipe user={owner}
  argv=/usr/bin/env HOME={self.account.home} USER={owner} /usr/lib/dovecot/dovecot-lda -c {conf}
{LOOPBACK}:{self.unfiltered} inet n - n - - smtpd -o smtpd_milters=
"""
        return super()._postfix("virtual_transport = dovecot\n", services)

    def _start_filter(self):
        super()._start_filter()
        wait_until(lambda: any(daemons(self.home)))

    def sieve(self, script):
        (self.account.home / ".dovecot.svbin").unlink(missing_ok=True)
        (self.account.home / ".dovecot.sieve").write_text(script)

    @contextmanager
    def settings(self, change):
        usual = self.home.settings.read_text()
        self._reload(change(usual))
        try:
            yield
        finally:
            self._reload(usual)

    def _reload(self, text):
        with self.filter_down():
            self.home.settings.write_text(text)


@pytest.fixture(scope="module")
def account():
    with dovecot.running(settings=LDA + SIEVE[dovecot.version()]) as server:
        yield server


@pytest.fixture(scope="module")
def running(request, tmp_path_factory, sample_home, account):
    with SiteWithDovecot(
        getattr(request, "param", MILTER), Home(tmp_path_factory.mktemp("site")), account
    ).running(sample_home) as site:
        yield site


@pytest.fixture
def site(running, monkeypatch):
    monkeypatch.setenv("SPAMGUARD_HOME", str(running.home.folder))
    monkeypatch.setenv("SSL_CERT_FILE", str(running.account.certificate))
    monkeypatch.setenv("SPAMGUARD_IMAP_PASSWORD", dovecot.PASSWORD)
    running.sieve(JUNK_RULE)
    yield running
    assert "postfix/bounce" not in running.postfix.log


def selftest(port, mailbox=None, recipient=ANN, wait=PATIENCE):
    options = ["--server", f"{LOOPBACK}:{port}", "--wait", wait, *(["--mailbox", mailbox] if mailbox else [])]
    result = CliRunner().invoke(main, ["selftest", recipient, *map(str, options)], catch_exceptions=False)
    print(result.output)
    assert result.exit_code == ("MISSING" in result.stdout), result.output
    return result.stdout


def missing(*arguments, **options):
    """The one link that is, and what is said of it."""
    [(link, text)] = re.findall(r"(?m)^(.*?) +MISSING +(.*)", selftest(*arguments, **options))
    return f"{link}: {text}"


def maildir(site):
    return site.account.home / "Maildir"


@every_set_up
def test_a_whole_chain_works_and_teaches_nothing(site):
    tables = ("examples", "reports", "reputation")
    stored = [query(site.home, f"SELECT * FROM {table}") for table in tables]
    for mailbox in (maildir(site), site.account.url):
        assert selftest(site.port, mailbox).endswith("Every link works.\n")
    assert selftest(site.port).endswith("Not seen: Mailbox, Marks, Junk.\n")
    assert [query(site.home, f"SELECT * FROM {table}") for table in tables] == stored
    assert set(re.findall(r"from=<(.*?)>", site.postfix.log)) == {""}


@every_set_up
def test_the_daemon_is_down(site):
    with site.filter_down():
        assert missing(site.port).startswith("Daemon: it is not running")


@every_set_up
def test_the_mail_server_is_down_or_refuses_the_recipient(site):
    assert "Connection refused" in missing(free_port())
    assert re.match(
        "Mail server: .* refuses nobody@.*User unknown", missing(site.port, recipient="nobody@example.com")
    )


@every_set_up
def test_the_mail_server_leaves_spamguard_out(site):
    assert re.match("Hand-over: .* has not seen it", missing(site.unfiltered, maildir(site), wait=BRIEF))


@every_set_up
def test_spamguard_listens_elsewhere(site):
    port = free_port()
    flag = "--milter" if site.set_up == MILTER else "--smtp"
    with site.filter_down(), spamguard.serve(flag, f"{LOOPBACK}:{port}", port=port, home=site.home):
        wait_until(lambda: any(daemons(site.home)))
        assert re.match(f"Hand-over: .* on {LOOPBACK}:{port}", missing(site.port, wait=BRIEF))


@every_set_up
def test_the_next_hop_is_down(site):
    with site.settings(lambda text: text.replace(str(site.return_port), str(free_port()))):
        assert re.match("Next hop: .* next_hop is corrected", missing(site.port))


@every_set_up
def test_shadow_mode(site):
    with site.settings(lambda text: text + "[marks]\nshadow = true\n"):
        assert missing(site.port, maildir(site)).startswith("Verdicts: in shadow mode")


def test_mail_that_never_arrives(site):
    site.sieve("discard;")
    assert re.match("Mailbox: the good message has not", missing(site.port, site.account.url, wait=BRIEF))


@every_set_up
def test_mail_that_arrives_unmarked(site):
    site.sieve('require "editheader"; deleteheader "X-Spam-Flag";')
    assert missing(site.port, maildir(site)).startswith("Marks: the spam arrived without")


@every_set_up
def test_spam_that_is_not_filed(site):
    site.sieve("keep;")
    for mailbox in (maildir(site), site.account.url):
        assert missing(site.port, mailbox).startswith("Junk: the spam is marked, but")


def test_good_mail_that_is_filed(site):
    site.sieve('require ["fileinto", "mailbox"]; fileinto :create "Junk";')
    assert missing(site.port, maildir(site)).startswith("Junk: the good message was filed")


def test_a_threshold_that_takes_good_mail(site):
    assert missing(site.port, recipient=EVE).startswith("Verdicts: the verdict on the good message is")


@every_set_up
@pytest.mark.parametrize(("key", "fate"), [("reject_at", "rejected"), ("quarantine_at", "quarantined")])
def test_spam_that_is_kept_from_the_mailbox_shows_nothing_of_junk(site, key, fate):
    with site.settings(lambda text: text + f"[policy]\n{key} = 15.0\n"):
        output = selftest(site.port, maildir(site))
    if (site.set_up, fate) == (AFTER_QUEUE, "rejected"):  # There it is tagged instead.
        assert output.endswith("Every link works.\n")
    else:
        assert f"the spam was {fate}" in output and output.endswith("Not seen: Junk.\n")


def test_this_machines_mail_is_outgoing(site):
    with site.settings(lambda text: text + f'[outgoing]\nnetworks = ["{LOOPBACK}"]\n'):
        assert re.match("Verdicts: .* is outgoing", missing(site.port))


def test_without_a_history_only_the_marks_tell(site):
    with site.settings(lambda text: text + "[history]\nkeep_days = 0\n"):
        assert selftest(site.port, maildir(site)).endswith("Not seen: Hand-over, Verdicts.\n")
        assert re.match("Marks: .*; point it at spamguard", missing(site.unfiltered, maildir(site)))


def test_exim(home):
    port = free_port()
    with exim_asking(port) as exim:
        mailbox = exim.folder / "mail"
        assert "run `spamguard serve`" in missing(exim.port, mailbox, wait=0)
        with spamguard.serve("--spamd", f"{LOOPBACK}:{port}", port=port):
            wait_until(lambda: any(daemons(home)))
            assert missing(exim.port, mailbox).startswith("Junk: the spam is marked, but")


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["ann"], "is not an address"),
        ([f"{ANN}\r\nRSET"], "is not an address"),
        ([ANN, "--server", "mx"], "is not HOST:PORT"),
        ([ANN, "--mailbox", ""], "is empty"),
        ([ANN, "--mailbox", "imap://ann@localhost"], "write imaps://"),
    ],
)
def test_bad_arguments_send_nothing(arguments, advice):
    assert advice in refusal("selftest", "--server", f"{LOOPBACK}:{free_port()}", *arguments)


def test_a_relay_whose_next_hop_refuses_the_text(home):
    port = free_port()
    service = f"{LOOPBACK}:{port} inet n - n - - smtpd -o smtpd_end_of_data_restrictions=reject\n"
    with postfix(service, port=port), spamguard.relay(port) as relay:
        wait_until(lambda: any(daemons(home)))
        assert missing(relay.port).startswith("Verdicts: the good message was not passed on")
