"""A wheel, installed away from the checkout, does the main job."""

import json
import smtplib
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.handlers import Mailbox

from tests.programs import CHECKOUT, LOOPBACK, PATIENCE, free_port, spamguard

GOOD, SPAM = CHECKOUT / "demo/mail/meeting.eml", CHECKOUT / "demo/mail/invoices-zh.eml"


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "--disable-pip-version-check", *arguments], check=True)


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """The command, in an environment with the wheel and, to save a download, this one's libraries."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    environment = tmp_path / "environment"
    python = environment / "bin/python"
    venv.create(environment, symlinks=True)
    pip("wheel", "--no-deps", CHECKOUT)
    pip("--python", python, "install", "--no-deps", "--no-index", *tmp_path.glob("*.whl"))
    # Python does not read the .pth files of a folder named this way, so the editable checkout stays out.
    [packages] = environment.glob("lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    found = subprocess.check_output([python, "-c", "import spamguard; print(spamguard.__file__)"], text=True)
    assert Path(found.strip()).is_relative_to(packages)
    return [environment / "bin/spamguard"]


def test_train_score_and_serve(installed, tmp_path):
    spamguard.run("train", "--ham", spamguard.HAM, "--spam", spamguard.SPAM, command=installed)

    scores = spamguard.run("score", "--json", GOOD, SPAM, command=installed).stdout
    assert [json.loads(line)["action"] for line in scores.splitlines()] == ["accept", "tag"]

    inbox = Mailbox(tmp_path / "Maildir")
    sink = Controller(inbox, hostname=LOOPBACK, port=free_port(), server_hostname="mx.example.com")
    sink.start()
    try:
        with (
            spamguard.relay(sink.port, command=installed) as relay,
            smtplib.SMTP(LOOPBACK, relay.port, "mail.client.example", PATIENCE) as client,
        ):
            client.sendmail("fp@hongfa.test", "ann@example.com", SPAM.read_bytes().replace(b"\n", b"\r\n"))
    finally:
        sink.stop()
    assert [message["X-Spam-Flag"] for message in inbox.mailbox] == ["YES"]
