"""Real delivery programs that run the rules in config/, each for one account with a Maildir."""

import getpass
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.programs import CHECKOUT, PATIENCE, dovecot, require

CONFIG = CHECKOUT / "config"


@dataclass
class Agent:
    command: list
    maildir: Path
    program: Path  # What the rules run as `spamguard`.

    def runs(self, script):
        # Delivery programs clear the environment.
        self.program.write_text(f"#!/bin/sh\nexport SPAMGUARD_OFFLINE=1\n{script}\n")
        self.program.chmod(0o755)

    def deliver(self, message):
        """The folder that the one copy arrives in, and that copy."""
        result = subprocess.run(self.command, input=message, capture_output=True, timeout=PATIENCE)
        assert result.returncode == 0, result.stderr
        (path,) = self.maildir.glob("**/new/*")
        stored = path.read_bytes()
        path.unlink()
        return {"Maildir": "INBOX", ".Junk": "Junk", ".Wanted": "Wanted"}[path.parents[1].name], stored


@contextmanager
def _account():
    with tempfile.TemporaryDirectory(prefix="account-") as name:
        for part in ("cur", "new", "tmp"):
            Path(name, "Maildir", part).mkdir(parents=True)
        yield Path(name)


@contextmanager
def procmail(rules, edit=str, user=dovecot.USER):
    with _account() as home:
        text = (CONFIG / f"procmail/{rules}.rc").read_text().replace("RECIPIENT=$LOGNAME", "RECIPIENT=$1")
        (home / "rc").write_text(edit(text))
        variables = [f"HOME={home}", f"PATH={home}:/usr/bin:/bin", f"DEFAULT={home}/Maildir/"]
        command = [require("procmail"), "-m", *variables, home / "rc", user]
        yield Agent(command, home / "Maildir", home / "spamguard")


@contextmanager
def maildrop(rules, edit=str, user=dovecot.USER):
    with _account() as home:
        variables = f'PATH="{home}:/usr/bin:/bin"\nDEFAULT="{home}/Maildir/"\n'
        variables += f"LOGNAME='{user}'\n"
        (home / "rc").write_text(variables + edit((CONFIG / f"maildrop/{rules}.mailfilter").read_text()))
        (home / "rc").chmod(0o600)
        # Only in delivery mode does maildrop itself go to the home folder.
        command = ["env", "-C", home, require("maildrop"), home / "rc"]
        yield Agent(command, home / "Maildir", home / "spamguard")


@contextmanager
def sieve(rules):
    """Under root, the mail belongs to another account than the filter's, as on a real server."""
    require("sievec")
    with tempfile.TemporaryDirectory(prefix="sieve-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "filter.sieve").write_text((CONFIG / f"sieve/{rules}.sieve").read_text())
        (folder / "filter.sieve").chmod(0o644)
        wrapper = (CONFIG / "sieve/spamguard-filter").read_text().replace("/usr/local/bin", name)
        (folder / "spamguard-filter").write_text(wrapper)
        (folder / "spamguard-filter").chmod(0o755)
        settings = (CONFIG / f"sieve/dovecot-{dovecot.version()}.conf").read_text()
        settings = settings.replace("/etc/dovecot/spamguard", name)
        settings = settings.replace("user = spamguard", f"user = {getpass.getuser()}")
        with dovecot.running(settings=f"postmaster_address = postmaster@example.com\n{settings}") as server:
            config = server.home.with_name("dovecot.conf")
            subprocess.run([require("sievec"), "-c", config, folder / "filter.sieve"], check=True)
            command = ["/usr/lib/dovecot/dovecot-lda", "-c", config, "-d", dovecot.USER]
            yield Agent(command, server.home / "Maildir", folder / "spamguard")
            print(server.home.with_name("log").read_text())
