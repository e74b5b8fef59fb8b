"""Users who log in to a real Postfix, with the files in config/postfix/, on both databases."""

import email
import re
import shutil
import smtplib
import ssl
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from spamguard.home import Home
from tests.programs import CHECKOUT, LOOPBACK, PATIENCE, free_port, postgresql, spamguard, wait_until
from tests.programs.dovecot import make_certificate
from tests.programs.postfix import PASSWORD, SENDER, STRANGER, postfix, submission
from tests.support.outgoing.mail import ANN, BOB, bounce, letter, outsiders, spam
from tests.support.postfix.site import BEFORE_QUEUE, EVE, MILTER, Site

CUSTOMER, POSTMASTER = SENDER, BOB
THIEF, BULK, HONEST = "thief@example.com", "bulk@example.com", "honest@example.com"
OFFICE, FLOODER = "127.0.0.3", "127.0.0.4"
SNIPPETS = CHECKOUT / "config/postfix/submission"
SETTINGS = f"""
networks = ["{OFFICE}"]
postmaster = "{POSTMASTER}"
[marks]
subject_tag = "[SPAM]"
[user."{EVE}"]
quarantine_at = 5.0
[backscatter]
wait_days = 0
[rate_limit]
per_client = 2
exempt = ["{STRANGER}"]
"""
MAIN_CF = """
smtpd_tls_cert_file = {folder}/certificate.pem
smtpd_tls_key_file = {folder}/key.pem
smtpd_tls_security_level = may
smtpd_tls_received_header = yes
smtpd_reject_unlisted_recipient = no
transport_maps = inline:{{ gone.example=error:unknown }}
"""


class Gateway(Site):
    @contextmanager
    def running(self, sample_home, url):
        self.submission, self.console, folder = free_port(), free_port(), self.home.folder
        shutil.copytree(sample_home.folder, folder, dirs_exist_ok=True)
        make_certificate(folder / "certificate.pem", folder / "key.pem")
        outgoing = (SNIPPETS / "spamguard.toml").read_text()
        store = f'[store]\nurl = "{url}"\n' if url else ""
        own = self.snippet("spamguard.toml") + "[relay]\n" * (self.set_up == MILTER)
        own += f'trusted_networks = ["{LOOPBACK}"]\n'  # The tests' strangers are on loopback too.
        self.home.settings.write_text(own + outgoing + SETTINGS + store)
        if url:
            self.run("move")
        main_cf = MAIN_CF.format(folder=folder)
        if self.set_up == MILTER:
            main_cf += self.snippet("main.cf")
            services = f"{LOOPBACK}:{self.port} inet n - n - - smtpd\n" + submission(self.submission)
        else:
            services = (SNIPPETS / "master.cf").read_text().replace("10025", str(self.filter_port))
            services = re.sub("(?m)^submission", f"{LOOPBACK}:{self.submission}", services)
        services += self.snippet("master.cf") + "tlsmgr unix - - n 1000? 1 tlsmgr\n"
        arguments = "--workers", 2, "--console", f"{LOOPBACK}:{self.console}"
        with ExitStack() as stack:
            self.postfix = stack.enter_context(
                postfix(services, port=self.submission, settings=main_cf, logins=[ANN, THIEF, BULK, HONEST])
            )
            stack.enter_context(spamguard.serve(*arguments, port=self.filter_port, home=self.home))
            yield self

    def run(self, *arguments, **options):
        return spamguard.run(*arguments, home=self.home, **options).stdout

    def submit(self, login, message, *recipients):
        with smtplib.SMTP(LOOPBACK, self.submission, "laptop.example", PATIENCE, (STRANGER, 0)) as client:
            client.starttls(context=ssl.create_default_context(cafile=self.home.folder / "certificate.pem"))
            client.login(login, PASSWORD)
            client.sendmail(login, recipients, message)

    def receive(self, message, to=ANN, sender="", source=STRANGER):
        with self.connect(source=source) as client:
            client.sendmail(sender, to, message)
        [copy] = self.postfix.collect()[to]
        return email.message_from_bytes(copy)

    def metrics(self):
        return httpx.get(f"http://{LOOPBACK}:{self.console}/metrics", trust_env=False, timeout=PATIENCE).text


@pytest.fixture(
    scope="module",
    params=[(set_up, engine) for set_up in (MILTER, BEFORE_QUEUE) for engine in ("sqlite", "postgresql")],
    ids="-".join,
)
def site(request, tmp_path_factory, sample_home):
    set_up, engine = request.param
    url = None if engine == "sqlite" else postgresql.new_schema(request.getfixturevalue("_shared_database"))
    with Gateway(set_up, Home(tmp_path_factory.mktemp("gateway"))).running(sample_home, url) as gateway:
        yield gateway


def test_outgoing_spam_is_not_marked_and_loses_forged_marks(site):
    site.submit(ANN, spam(top="X-Spam-Flag: YES\n"), CUSTOMER, EVE)
    mail = site.postfix.collect()
    assert mail.keys() == {CUSTOMER, EVE}
    for [copy] in mail.values():
        assert b"X-Spam" not in copy
        assert b"[SPAM]" not in copy
    wait_until(lambda: "OUTGOING_SPAM" in site.run("history", "--login", ANN))


def test_what_would_be_held_is_refused_so_that_its_sender_knows(site):
    with pytest.raises(smtplib.SMTPDataError, match=r"550.*refused as spam"):
        site.submit(ANN, spam(), EVE)
    assert site.postfix.collect() == {}


def test_a_client_in_outgoing_networks_needs_no_login(site):
    assert "X-Spam-Status" not in site.receive(spam(), CUSTOMER, ANN, source=OFFICE)


def test_an_outsider_cannot_claim_a_login(site):
    claim = (
        f"Received: from pc (unknown [{STRANGER}])\n\t(Authenticated sender: {ANN})\n"
        "\tby mx.example.com (Postfix) with ESMTPSA id 1\n"
    )
    with site.connect() as client:
        client.ehlo(f"pc (pc [{STRANGER}]) by mx.example.com with ESMTPSA")
        client.sendmail(ANN, BOB, spam(top=claim))
    [copy] = site.postfix.collect()[BOB]
    assert b"X-Spam-Flag: YES" in copy


def test_a_stolen_account_is_stopped_reported_and_resumed(site):
    for _ in range(4):
        site.submit(THIEF, spam(THIEF), *outsiders(25))
    with pytest.raises(smtplib.SMTPDataError, match=r"451.*account is stopped.*postmaster"):
        site.submit(THIEF, letter(THIEF), CUSTOMER)
    site.submit(HONEST, letter(HONEST), "pat@far.example")

    [notice] = wait_until(lambda: site.postfix.collect().get(POSTMASTER))
    notice = email.message_from_bytes(notice)
    assert notice["Subject"] == f"A login is stopped: {THIEF}"
    assert f"spamguard outgoing resume {THIEF}".encode() in notice.get_payload(decode=True)
    assert re.search(rf"(?m)^{THIEF} +\d{{4}}-.* 100 +100 +{STRANGER}$", site.run("outgoing", "list"))
    assert f"PROBLEM: {THIEF} was stopped" in site.run("status", check=False)
    assert "spamguard_stopped_logins 1.0" in site.metrics()
    history = site.run("history", "--login", THIEF.upper())
    assert (history.count("OUTGOING_SPAM"), history.count("LOGIN_STOPPED")) == (100, 1)
    assert HONEST not in history

    site.run("outgoing", "resume", THIEF)
    wait_until(lambda: "spamguard_stopped_logins 0.0" in site.metrics())
    wait_until(lambda: is_accepted(site, THIEF))
    assert site.postfix.collect().keys() == {CUSTOMER}  # And no second notice.


def is_accepted(site, login):
    try:
        site.submit(login, letter(login), CUSTOMER)
    except smtplib.SMTPDataError:
        return False
    return True


def test_one_wrongly_judged_message_stops_nobody(site):
    site.submit(BULK, spam(BULK), *outsiders(120))
    assert is_accepted(site, BULK)
    assert site.postfix.collect().keys() == {CUSTOMER}


def test_backscatter_is_tagged_and_a_real_bounce_is_not(site):
    site.submit(ANN, spam(), "nobody@gone.example")
    [real] = wait_until(lambda: site.postfix.collect().get(ANN))  # Postfix's own, which did not pass us.
    wait_until(lambda: "BACKSCATTER" in site.receive(bounce(spam()))["X-Spam-Status"])
    assert site.receive(bounce(spam()))["X-Spam-Flag"] == "YES"
    status = site.receive(real.replace(b"\n", b"\r\n"))["X-Spam-Status"]
    assert re.match("No.*REAL_BOUNCE", status)


def test_a_client_over_its_rate_limit_is_deferred(site):
    for _ in range(2):
        site.receive(letter(CUSTOMER), sender=CUSTOMER, source=FLOODER)
    # With speed_adjust, Postfix passes our answer on only after the message.
    refusal = smtplib.SMTPRecipientsRefused if site.set_up == MILTER else smtplib.SMTPDataError
    with pytest.raises(refusal, match=r"451.*Too much mail from your address"):
        site.receive(letter(CUSTOMER), sender=CUSTOMER, source=FLOODER)
