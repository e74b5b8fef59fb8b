"""The rules in config/, run by procmail, maildrop and Dovecot: spam, and only spam, is filed as Junk."""

import shlex
from dataclasses import replace

import pytest

from spamguard.servers.pipe import mark_stored
from spamguard.settings import MarkSettings
from spamguard.verdict import Action, Finding, Verdict
from tests.programs import LOOPBACK, free_port, require
from tests.programs.dovecot import USER
from tests.programs.spamguard import COMMAND, serve
from tests.support.classifier.models import NO_STARTER
from tests.support.pipe import agents
from tests.support.pipe.mail import BAD, FORGED, GOOD, PADDING, POLICY, SEPARATOR, crlf, filtered
from tests.support.policy.marking import edits

AGENTS = [agents.procmail, agents.maildrop, agents.sieve]
SHADOW = "[marks]\nshadow = true\n"


@pytest.fixture(scope="module", params=AGENTS)
def scanning_agent(request):
    with request.param("filter") as agent:
        yield agent


@pytest.fixture(scope="module", params=AGENTS)
def filing_agent(request):
    with request.param("junk") as agent:
        yield agent


@pytest.fixture
def site(trained_home):
    trained_home.settings.write_text(POLICY)
    return trained_home


@pytest.fixture
def agent(scanning_agent, site):
    scanning_agent.runs(f'SPAMGUARD_HOME={shlex.quote(str(site.folder))} exec {shlex.join(COMMAND)} "$@"')
    return scanning_agent


def body(message):
    return message.replace(b"\r\n", b"\n").partition(b"\n\n")[2].rstrip(b"\n")


def check_filing(deliver, site):
    for message, expected in [
        (BAD, "Junk"),
        (SEPARATOR + b"X-Spam-Status: No\nX-Spamguard-Status: No\n" + BAD, "Junk"),
        (crlf(BAD + b"X-Spam-Status: No\nX-Spamguard-Status: No\n"), "Junk"),
        (SEPARATOR + FORGED + GOOD + FORGED, "INBOX"),
        (crlf(FORGED + GOOD + FORGED), "INBOX"),
        (GOOD + PADDING, "INBOX"),
    ]:
        folder, stored = deliver(message)
        assert (folder, body(stored)) == (expected, body(message))
        assert b"tests=CLASSIFIER" in stored

    site.settings.write_text(POLICY + SHADOW)
    folder, stored = deliver(FORGED + BAD)
    assert folder == "INBOX"
    assert b"X-Spamguard-Status: Yes" in stored

    site.settings.write_text(NO_STARTER + POLICY)
    site.model.unlink()
    folder, stored = deliver(FORGED + BAD)
    assert folder == "INBOX"
    assert b"X-Spam-Unscanned: no model" in stored


def test_rules_that_scan(agent, site):
    check_filing(agent.deliver, site)


def test_rules_for_marked_mail(filing_agent, site):
    check_filing(lambda message: filing_agent.deliver(filtered(message)), site)


@pytest.mark.parametrize(
    ("action", "score", "expected"), [(Action.ACCEPT, 4.96, "INBOX"), (Action.TAG, 5.0, "Junk")]
)
def test_either_side_of_the_line(filing_agent, action, score, expected):
    verdict = Verdict(action, score, 5.0, (Finding("BAYES", score, ""),))
    assert filing_agent.deliver(mark_stored(GOOD, edits(verdict, MarkSettings())))[0] == expected


def test_the_recipient_chooses_the_thresholds(agent, site):
    site.settings.write_text(f'{POLICY}[user."{USER}"]\ntag_at = 500.0\n')
    folder, stored = agent.deliver(BAD)
    assert folder == "INBOX"
    assert b"required=500.0" in stored


def test_a_damaged_model_keeps_the_mail_and_forged_headers_file_nothing(agent, site):
    site.model.write_bytes(b"damaged")
    folder, stored = agent.deliver(FORGED + GOOD)
    assert (folder, body(stored)) == ("INBOX", body(GOOD))


@pytest.mark.parametrize("death", ["exit 1", "head -c 200; exit 75", "head -c 200; kill -9 $$"])
@pytest.mark.parametrize("message", [GOOD, GOOD + PADDING], ids=["short", "long"])
def test_a_filter_that_dies_loses_nothing(agent, death, message):
    agent.runs(death)
    folder, stored = agent.deliver(FORGED + message)
    assert (folder, body(stored)) == ("INBOX", body(message))


@pytest.mark.parametrize("program", [agents.procmail, agents.maildrop])
def test_an_address_stays_text(program):
    address = "-a b;`false`$(false)*@example.com"
    with program("filter", user=address) as agent:
        agent.runs('echo "X-Arguments: $#,$3"; cat')
        assert f"X-Arguments: 3,{address}\n".encode() in agent.deliver(GOOD)[1]


@pytest.mark.parametrize("program", [agents.procmail, agents.maildrop])
def test_spamc_in_place_of_the_filter(program, site):
    port = free_port()
    spamc = (
        f"{require('spamc')} -d {LOOPBACK} -p {port} --connect-retries=1 --retry-sleep=0 -x -s 268435456 -u"
    )
    site.settings.write_text(f'[policy]\ntag_at = 500.0\n[user."{USER}"]\ntag_at = 0.5\n')
    with program("filter", lambda rules: rules.replace("spamguard filter --user", spamc)) as agent:
        with serve("--spamd", f"{LOOPBACK}:{port}", port=port):
            assert agent.deliver(SEPARATOR + BAD)[0] == "Junk"
            folder, stored = agent.deliver(FORGED + GOOD + PADDING)
            assert (folder, body(stored)) == ("INBOX", body(GOOD + PADDING))
            assert b"X-Spam-Status: No" in stored
        folder, stored = agent.deliver(FORGED + GOOD)
        assert (folder, body(stored)) == ("INBOX", body(GOOD))


def test_sieve_files_an_aliass_shared_copy_for_each_member():
    def folder(recipient, more=b""):
        member = replace(agent, command=[*agent.command, "-a", recipient])
        return member.deliver(more + b"X-Spam-For: al@example.com\nX-Spam-For: ann@example.com\n" + GOOD)[0]

    with agents.sieve("junk") as agent:
        assert folder("ann@example.com") == folder("Ann+shop@example.com") == "Junk"
        assert folder("bob@example.com") == folder("ann@example.org") == "INBOX"
        assert folder("ann@example.com", b"X-Spamguard-Status: No\n") == "INBOX"
