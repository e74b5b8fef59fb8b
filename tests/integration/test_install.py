"""A wheel, installed away from the checkout, does the main job, compiled or not."""

import json
import os
import shutil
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
TESTS_OF_COMPILED = "attachments authentication classifier fuzz identity message milter phishing".split()


def pip(*arguments, **variables):
    command = [sys.executable, "-m", "pip", "--disable-pip-version-check", *arguments]
    subprocess.run(command, check=True, env=os.environ | variables)


def install(folder, **variables):
    """The programs of an environment with the wheel and, to save a download, this one's libraries."""
    venv.create(folder, symlinks=True)
    pip("wheel", "--no-deps", "--wheel-dir", folder, CHECKOUT, **variables)
    pip("--python", folder / "bin/python", "install", "--no-deps", "--no-index", *folder.glob("*.whl"))
    # Python does not read the .pth files of a folder named this way, so the editable checkout stays out.
    [packages] = folder.glob("lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    return folder / "bin"


def file_of(programs, module):
    code = f"import {module} as module; print(module.__file__)"
    return Path(subprocess.check_output([programs / "python", "-I", "-c", code], text=True).strip())


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    if not (shutil.which("cc") and Path(sysconfig.get_path("include"), "Python.h").exists()):
        pytest.skip("a C compiler or Python's headers are missing")
    programs = install(tmp_path_factory.mktemp("compiled"))
    assert file_of(programs, "spamguard.message.html").suffix == ".so"
    return programs


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    programs = install(tmp_path_factory.mktemp("plain"), CC="false")
    found = file_of(programs, "spamguard.message.html")
    assert found.suffix == ".py" and found.is_relative_to(programs.parent)
    return programs


@pytest.fixture(autouse=True)
def away_from_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)


def test_the_scores_are_the_same_without_a_compiler(compiled, plain):
    spamguard.run("train", "--ham", spamguard.HAM, "--spam", spamguard.SPAM, command=[plain / "spamguard"])
    mail = [CHECKOUT / "demo/mail", *(CHECKOUT / "spamguard/training/reference").glob("*.mbox")]
    first, second = (
        spamguard.run("score", "--json", *mail, command=[programs / "spamguard"]).stdout
        for programs in (compiled, plain)
    )
    assert first.count("\n") > 100
    assert first == second
    said = [
        spamguard.run("status", command=[one / "spamguard"], check=False).stdout for one in (compiled, plain)
    ]
    assert ["plain Python" in text for text in said] == [False, True]


def test_the_compiled_modules_pass_their_unit_tests(compiled):
    """Compiled code checks its types as it runs. It is imported before pytest finds the checkout."""
    code = "import spamguard, pytest, sys; sys.exit(pytest.main(sys.argv[1:]))"
    folders = [f"tests/unit/{name}" for name in TESTS_OF_COMPILED]
    command = [compiled / "python", "-P", "-c", code, "-q", "-p", "no:cacheprovider", *folders]
    subprocess.run(command, cwd=CHECKOUT, check=True)


def test_train_score_and_serve(compiled, tmp_path):
    installed = [compiled / "spamguard"]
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
