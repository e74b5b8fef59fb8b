"""docs/walk-through.md, followed to the letter on a copy of this machine that has no mail server.

The copy has no network, so the packages that the page installs are downloaded beforehand.
"""

import re
import shutil
import smtplib
import ssl
import subprocess
import sys
import tomllib

import pytest
from imapclient import IMAPClient

from tests.programs import CHECKOUT, LOOPBACK, PATIENCE, wait_until
from tests.programs.debian import debian

PAGE = (CHECKOUT / "docs/walk-through.md").read_text(encoding="utf-8")
COMMANDS = "\n".join(re.findall(r"(?ms)^```sh\n(.*?)^```", PAGE))
PACKAGES = re.search(r"apt-get install -y (.*)", COMMANDS.replace("\\\n", ""))[1]
GOOD, SPAM = CHECKOUT / "demo/mail/meeting.eml", CHECKOUT / "demo/mail/lottery.eml"

PREPARE = f"""
rm -f /etc/apt/apt.conf.d/docker-clean /var/lib/man-db/auto-update
echo 'APT::Get::Upgrade "false"; Acquire::Retries "0";' >/etc/apt/apt.conf.d/99test
DEBIAN_FRONTEND=noninteractive apt-get purge -qq postfix dovecot-core spamc
make-ssl-cert generate-default-snakeoil --force-overwrite
apt-get install -qq --download-only {PACKAGES}
rm -rf /usr/sbin/policy-rc.d /etc/postfix /etc/dovecot /opt/spamguard /var/lib/spamguard
"""
# To compile the C modules and Python's byte code would take minutes.
PIP = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": "/mnt/wheels", "PIP_COMPILE": "0", "CC": "false"}


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    shared = tmp_path_factory.mktemp("shared")
    with debian(PREPARE, shared) as machine:
        project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
        needed = [*project["build-system"]["requires"], *project["project"]["dependencies"]]
        pip = [sys.executable, "-m", "pip", "-qq", "--python", "/usr/bin/python3"]
        subprocess.run([*pip, "wheel", "--wheel-dir", shared / "wheels", *needed], check=True)
        shutil.copytree(CHECKOUT, shared / "clone", ignore=shutil.ignore_patterns(".*", "__pycache__"))
        machine.output = machine.run(f"cp -r /mnt/clone ~/spamguard; cd ~/spamguard\n{COMMANDS}", **PIP)
        machine.login = re.search(r"(\S+) has the password (\S+)", machine.output).groups()
        yield machine
        print(machine.run("journalctl --no-pager"))


@pytest.fixture
def imap(machine):
    context = ssl.create_default_context()
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE  # Debian's is signed by itself.
    with machine.network():
        client = IMAPClient(LOOPBACK, ssl_context=context, timeout=PATIENCE)
    with client:
        client.login(*machine.login)
        yield client


def send(machine, path, recipient):
    with (
        machine.network(),
        smtplib.SMTP(LOOPBACK, 25, "mail.client.example", PATIENCE, ("127.0.0.2", 0)) as client,
    ):
        client.sendmail("sender@client.example", recipient, path.read_bytes().replace(b"\n", b"\r\n"))


def arrival(machine, imap, path, recipient=None):
    """Send a message, and select the folder in which it arrives. Returns that and its UID."""
    before = {folder: imap.select_folder(folder)[b"UIDNEXT"] for folder in ("INBOX", "Junk")}
    send(machine, path, recipient or machine.login[0])
    grown = lambda: [one for one in before if imap.select_folder(one)[b"UIDNEXT"] > before[one]]  # noqa: E731
    [folder] = wait_until(grown)
    imap.select_folder(folder)
    return folder, before[folder]


def test_the_page_ends_with_a_chain_that_works(machine):
    assert machine.output.endswith("Every link works.\n")
    assert machine.run("systemctl is-enabled spamguard postfix dovecot").split() == ["enabled"] * 3


def test_spam_is_filed_and_moves_teach_the_filter(machine, imap):
    for path, first, moved_to in ((SPAM, "Junk", "INBOX"), (GOOD, "INBOX", "Junk")):
        folder, uid = arrival(machine, imap, path)
        assert folder == first
        imap.move([uid], moved_to)
        wait_until(lambda: arrival(machine, imap, path)[0] == moved_to)  # noqa: B023
    log = machine.run("journalctl --unit spamguard")
    assert re.findall(r"report from (\S+): (\w+)", log) == [
        (machine.login[0], kind) for kind in ("ham", "spam")
    ]


def test_only_the_sites_addresses_get_mail(machine, imap):
    assert arrival(machine, imap, GOOD, "postmaster@example.com")
    assert arrival(machine, imap, GOOD, "Ann+shop@example.com")
    with pytest.raises(smtplib.SMTPRecipientsRefused, match="User unknown"):
        send(machine, GOOD, "nobody@example.com")
