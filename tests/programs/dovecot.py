"""A real Dovecot that serves one account over IMAPS on loopback, with a certificate made for the occasion."""

import grp
import imaplib
import os
import pwd
import ssl
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
from imapclient import IMAPClient

from tests.programs import LOOPBACK, PATIENCE, free_port, is_listening, require, wait_until

USER = "ann@example.com"
PASSWORD = 'pa"ss/wörd'

CONFIG = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
protocols = imap
listen = {host}
ssl = required
default_login_user = {login_user}
default_internal_user = {internal_user}
default_internal_group = {internal_group}
first_valid_uid = 1
auth_failure_delay = 0
mail_fsync = never
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = 0
  }}
  inet_listener imaps {{
    port = {port}
  }}
}}
{settings}
"""
BY_VERSION = {
    "2.3": """
ssl_cert = <{folder}/certificate.pem
ssl_key = <{folder}/key.pem
mail_location = {mail_location}
passdb {{
  driver = passwd-file
  args = {folder}/users
}}
userdb {{
  driver = static
  args = uid={owner.pw_uid} gid={owner.pw_gid} home={folder}/home
}}
""",
    "2.4": """
dovecot_config_version = 2.4.0
dovecot_storage_version = 2.4.0
ssl_server_cert_file = {folder}/certificate.pem
ssl_server_key_file = {folder}/key.pem
mail_driver = maildir
mail_path = ~/Maildir
passdb passwd-file {{
  passwd_file_path = {folder}/users
}}
userdb static {{
  fields {{
    uid = {owner.pw_uid}
    gid = {owner.pw_gid}
    home = {folder}/home
  }}
}}
""",
}
MAILDIR = "maildir:~/Maildir"


@dataclass
class Dovecot:
    port: int
    certificate: Path  # Signed by itself, for the loopback address: give it as $SSL_CERT_FILE.
    home: Path  # The account's, which `~` means in a mail location.
    log: Path

    @property
    def url(self):
        return f"imaps://{USER}@{LOOPBACK}:{self.port}"

    def client(self, login=USER):
        """A logged-in client, to fill the account or to look at it."""
        context = ssl.create_default_context(cafile=self.certificate)
        client = IMAPClient(LOOPBACK, self.port, ssl_context=context, timeout=PATIENCE)
        client.plain_login(login, PASSWORD)
        return client


def mail_owner():
    return _accounts()[0]


def version():
    """Such as "2.3". Each has its own way to write settings."""
    found = subprocess.check_output([require("dovecot"), "--version"], text=True)[:3]
    return found if found in BY_VERSION else pytest.skip(f"there are no settings for Dovecot {found}")


@contextmanager
def running(mail_location=MAILDIR, settings="", logins=()):
    """`logins` are further names for the same mail."""
    program = require("dovecot")
    if mail_location != MAILDIR and version() != "2.3":
        pytest.skip("mail_location is a setting of Dovecot 2.3")
    owner, login_user, internal_user = _accounts()
    # Not under pytest's tmp_path, which other accounts cannot enter and which is long for a socket's name.
    with tempfile.TemporaryDirectory(prefix="dovecot-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        server = Dovecot(free_port(), folder / "certificate.pem", folder / "home", folder / "log")
        server.home.mkdir()
        os.chown(server.home, owner.pw_uid, owner.pw_gid)
        make_certificate(server.certificate, folder / "key.pem")
        (folder / "users").write_text(
            "".join(f"{login}:{{PLAIN}}{PASSWORD}\n" for login in (USER, *logins)), encoding="utf-8"
        )
        (folder / "users").chmod(0o644)
        config = (BY_VERSION[version()] + CONFIG).format(
            folder=folder,
            host=LOOPBACK,
            port=server.port,
            owner=owner,
            login_user=login_user.pw_name,
            internal_user=internal_user.pw_name,
            internal_group=grp.getgrgid(internal_user.pw_gid).gr_name,
            mail_location=mail_location,
            settings=settings,
        )
        (folder / "dovecot.conf").write_text(config, encoding="utf-8")
        with subprocess.Popen([program, "-F", "-c", folder / "dovecot.conf"]) as process:
            try:
                wait_until(lambda: process.poll() is not None or is_listening(server.port))
                _check_login(server)
                yield server
            finally:
                process.terminate()


def _accounts():
    """Who owns the mail, and who runs the login and the inner processes. Dovecot lets root do none of it."""
    if os.getuid():
        return [pwd.getpwuid(os.getuid())] * 3
    try:
        return [pwd.getpwnam(name) for name in ("nobody", "dovenull", "dovecot")]
    except KeyError as error:
        pytest.skip(f"Dovecot needs an account to drop root's rights to: {error}")


def make_certificate(certificate, key):
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test"
    options = ["-addext", f"subjectAltName=IP:{LOOPBACK}", "-keyout", key, "-out", certificate]
    subprocess.run([require("openssl"), *request.split(), *options], check=True, capture_output=True)


def _check_login(server):
    log = server.log
    try:
        server.client().logout()
    except (OSError, imaplib.IMAP4.error) as error:
        pytest.skip(f"Dovecot cannot run here: {error}. {log.read_text() if log.exists() else ''}")
