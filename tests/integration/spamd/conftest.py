import shutil
from contextlib import contextmanager

import pytest

from spamguard.home import Home
from tests.programs import CHECKOUT, LOOPBACK, free_port, spamguard
from tests.support.postfix.site import POLICIES

HAM = (spamguard.HAM / "02-en.eml").read_bytes()
SPAM = (spamguard.SPAM / "01-en.eml").read_bytes()
FORGED = b"X-Spam-Flag: YES\nx-spam-STATUS: Yes, forged\n\tand folded\n"


@contextmanager
def spamd(home, settings=""):
    """The daemon, with config/exim/spamguard.toml on a port of its own."""
    port = free_port()
    snippet = (CHECKOUT / "config/exim/spamguard.toml").read_text()
    home.settings.write_text(snippet.replace(f"{LOOPBACK}:783", f"{LOOPBACK}:{port}") + settings + POLICIES)
    with spamguard.serve("--workers", 1, port=port, home=home) as daemon:
        yield daemon


def _shared(settings):
    @pytest.fixture(scope="package")
    def fixture(sample_home, tmp_path_factory):
        home = Home(tmp_path_factory.mktemp("spamd"))
        shutil.copytree(sample_home.folder, home.folder, dirs_exist_ok=True)
        with spamd(home, settings) as daemon:
            yield daemon

    return fixture


daemon = _shared(f"max_message_bytes = {2**22}\n")
shadow_daemon = _shared("[marks]\nshadow = true\n")


@pytest.fixture(scope="package")
def untrained_daemon(tmp_path_factory):
    with spamd(Home(tmp_path_factory.mktemp("untrained")), "[classifier]\nstarter = false\n") as daemon:
        yield daemon
