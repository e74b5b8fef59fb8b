"""A private Postfix on loopback, with its own settings, queue, log and mailboxes.

It can reach nothing else: it looks up no names, delivers the addresses in MAILBOXES to Maildirs,
and discards all other mail. A test brings the master.cf entries that listen. For a port where users log in:

    with postfix(submission(port), port=port, logins=[ann]) as server, logged_in(port, ann) as client:
"""

import os
import pwd
import re
import shutil
import smtplib
import subprocess
import tempfile
from contextlib import contextmanager, nullcontext
from pathlib import Path

import pytest

from tests.programs import LOOPBACK, PATIENCE, is_listening, require, wait_until

SENDER = "sender@client.example"  # Has a mailbox too, so that tests see bounces.
MAILBOXES = (SENDER, "ann@example.com", "bob@example.com", "eve@example.com", "王莉@example.com")
ALIASES = {"sales@example.com": "bob@example.com"}
SIZE_LIMIT = 500_000
STRANGER = "127.0.0.2"  # A client that connects from here is outside mynetworks.
PASSWORD = "secret"  # Of every login.

MAIN_CF = """\
compatibility_level = 3.6
queue_directory = {folder}/queue
data_directory = {folder}/data
maillog_file = {folder}/log
maillog_file_prefixes = {folder}
myhostname = mx.example.com
inet_interfaces = {loopback}
inet_protocols = ipv4
mynetworks = {loopback}/32
smtpd_peername_lookup = no
smtp_dns_support_level = disabled
default_transport = discard
relay_transport = discard
local_transport = discard
mydestination =
alias_maps =
virtual_mailbox_domains = example.com, client.example
virtual_mailbox_base = {folder}/mail
virtual_mailbox_maps = inline:{{ {mailboxes} }}
virtual_alias_domains =
virtual_alias_maps = inline:{{ {aliases} }}
virtual_uid_maps = static:{owner.pw_uid}
virtual_gid_maps = static:{owner.pw_gid}
message_size_limit = {size_limit}
in_flow_delay = 0
smtpd_sasl_type = dovecot
smtpd_sasl_path = private/auth
"""

MASTER_CF = """\
pickup   unix       n - n 60  1 pickup
cleanup  unix       n - n -   0 cleanup
qmgr     unix       n - n 300 1 qmgr
rewrite  unix       - - n -   - trivial-rewrite
bounce   unix       - - n -   0 bounce
defer    unix       - - n -   0 bounce
trace    unix       - - n -   0 bounce
flush    unix       n - n -   0 flush
proxymap unix       - - n -   - proxymap
showq    unix       n - n -   - showq
error    unix       - - n -   - error
retry    unix       - - n -   - error
discard  unix       - - n -   - discard
virtual  unix       - n n -   - virtual
anvil    unix       - - n -   1 anvil
scache   unix       - - n -   1 scache
postlog  unix-dgram n - n -   1 postlogd
"""

# A Dovecot that does nothing but check Postfix's logins.
DOVECOT_CONF = """\
base_dir = {folder}/sasl/run
state_dir = {folder}/sasl/state
log_path = {folder}/sasl/log
protocols =
ssl = no
auth_username_format = %u
auth_failure_delay = 0
passdb {{
  driver = passwd-file
  args = {folder}/sasl/users
}}
service anvil {{
  chroot =
}}
service auth {{
  unix_listener {folder}/queue/private/auth {{
    user = postfix
  }}
}}
"""


class Postfix:
    def __init__(self, folder):
        self.folder = folder

    @property
    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def command(self, name, *arguments):
        """Run one of Postfix's commands on this instance."""
        command = [require(name), "-c", self.folder / "etc", *arguments]
        result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
        assert result.returncode == 0, result.stderr
        assert not result.stderr  # Where postconf warns of a misspelt parameter.
        return result.stdout

    def queued(self, *queues):
        """The IDs of the messages in these queues."""
        files = (path for queue in queues for path in (self.folder / "queue" / queue).rglob("*"))
        # Postfix makes a queue file executable once it has accepted the message.
        return [path.name for path in files if path.is_file() and os.access(path, os.X_OK)]

    def collect(self):
        """Wait until the queue is empty, then take all delivered mail: {address: [message, ...]}."""
        wait_until(self._is_idle)
        mail = {}
        for path in sorted(self.folder.glob("mail/*/new/*")):
            mail.setdefault(MAILBOXES[int(path.parts[-3])], []).append(path.read_bytes())
            path.unlink()
        return mail

    def _is_idle(self):
        # One look can miss a message that is moving from one queue to another, so look twice.
        return not self.queued(*["incoming", "active", "deferred"] * 2)


def submission(port, *options):
    """The master.cf entry of a port that takes mail, for anywhere, only after a login."""
    ours = ["smtpd_sasl_auth_enable=yes", "smtpd_relay_restrictions=permit_sasl_authenticated,reject"]
    return f"{LOOPBACK}:{port} inet n - n - - smtpd\n" + "".join(f"  -o {o}\n" for o in (*ours, *options))


@contextmanager
def logged_in(port, login):
    """A client from outside mynetworks, so that only its login counts."""
    with smtplib.SMTP(LOOPBACK, port, "laptop.example", PATIENCE, (STRANGER, 0)) as client:
        client.login(login, PASSWORD)
        yield client


@contextmanager
def postfix(services, *, port, settings="", logins=()):
    """Run Postfix with `services` added to master.cf and `settings` to main.cf, once it listens on `port`.

    `logins` can log in with PASSWORD at every service that enables SASL.
    """
    require("postfix")
    if os.geteuid() != 0:
        pytest.skip("only root can start Postfix")
    # Not pytest's folder, which Postfix's unprivileged processes could not enter.
    with tempfile.TemporaryDirectory(prefix="spamguard-postfix-") as folder:
        instance = Postfix(Path(folder))
        _lay_out(instance.folder, services, settings)
        instance.command("postfix", "post-install", "create-missing")
        daemons = Path(instance.command("postconf", "-h", "daemon_directory").strip())
        # "postfix start" would detach it. As our child it can be waited for.
        master = subprocess.Popen([daemons / "master", "-c", instance.folder / "etc"])
        try:
            wait_until(lambda: master.poll() is not None or is_listening(port))
            assert master.poll() is None
            with _sasl(instance.folder, logins) if logins else nullcontext():
                yield instance
        finally:
            master.terminate()
            master.wait(PATIENCE)
            print(instance.log)  # pytest shows it if the test fails.


@contextmanager
def _sasl(folder, logins):
    (folder / "sasl").mkdir()
    (folder / "sasl/users").write_text("".join(f"{login}:{{PLAIN}}{PASSWORD}\n" for login in logins))
    (folder / "sasl/dovecot.conf").write_text(DOVECOT_CONF.format(folder=folder))
    for name in ("sasl", "sasl/users"):
        (folder / name).chmod(0o755)
    with subprocess.Popen([require("dovecot"), "-F", "-c", folder / "sasl/dovecot.conf"]) as dovecot:
        try:
            wait_until(lambda: dovecot.poll() is not None or is_listening(folder / "queue/private/auth"))
            assert dovecot.poll() is None
            yield
        finally:
            dovecot.terminate()


def _lay_out(folder, services, settings):
    owner = pwd.getpwnam("nobody")
    for name in ("", "etc", "queue", "mail"):
        (folder / name).mkdir(exist_ok=True)
        (folder / name).chmod(0o755)
    shutil.chown(folder / "mail", owner.pw_uid, owner.pw_gid)
    (folder / "log").touch()
    main_cf = MAIN_CF.format(
        folder=folder,
        loopback=LOOPBACK,
        owner=owner,
        size_limit=SIZE_LIMIT,
        mailboxes=", ".join(f"{address}={number}/" for number, address in enumerate(MAILBOXES)),
        aliases=", ".join(f"{alias}={address}" for alias, address in ALIASES.items()),
    )
    for name in re.findall(r"(?m)^\w+(?= =)", settings):  # Postfix warns of a parameter that is set twice.
        main_cf = re.sub(rf"(?m)^{name} =.*\n", "", main_cf)
    for name, text in {"main.cf": main_cf + settings, "master.cf": MASTER_CF + services}.items():
        (folder / "etc" / name).write_text(text)
        os.utime(folder / "etc" / name, (0, 0))  # Postfix waits for a file changed just now to settle.
