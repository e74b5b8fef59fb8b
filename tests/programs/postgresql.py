"""A real PostgreSQL server of our own on loopback, which a test can stop, start and freeze."""

import itertools
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import pytest

from tests.programs import LOOPBACK, PATIENCE, UNPACKED, free_port, wait_until

USER = "spamguard"  # Owns its databases, and has no other privilege.
PASSWORD = "hunter2secret"

CONFIG = """
listen_addresses = '{host}'
port = {port}
unix_socket_directories = ''
shared_buffers = 32MB
fsync = off
"""
ACCESS = f"host all postgres {LOOPBACK}/32 trust\nhost all all {LOOPBACK}/32 password\n"

_numbers = itertools.count()


class Server:
    def __init__(self, folder):
        self.port, self.folder = free_port(), folder
        self._programs, self._process = _programs(), None
        self._account = {}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            owner = pwd.getpwnam("nobody")
            os.chown(folder, owner.pw_uid, owner.pw_gid)
            self._account = {"user": owner.pw_uid, "group": owner.pw_gid, "extra_groups": []}
        options = ["--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C"]
        made = self._run("initdb", *options, stdout=subprocess.DEVNULL)
        assert made.wait(PATIENCE) == 0
        (folder / "data/postgresql.conf").write_text(CONFIG.format(host=LOOPBACK, port=self.port))
        (folder / "data/pg_hba.conf").write_text(ACCESS)

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def new_database(self, options=""):
        """The URL of an empty one."""
        name = f"site{next(_numbers)}"
        self.administer(f"CREATE DATABASE {name} OWNER {USER} {options}")
        return f"postgresql://{USER}:{PASSWORD}@{LOOPBACK}:{self.port}/{name}"

    def administer(self, sql):
        """Run a statement as the superuser. Returns its rows, if it has any."""
        address = f"host={LOOPBACK} port={self.port} user=postgres dbname=postgres"
        with psycopg.connect(address, autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None

    def start(self):
        with (self.folder / "log").open("a") as log:
            self._process = self._run("postgres", stdout=log, stderr=log)
        wait_until(self._is_ready)

    def stop(self, crash=False):
        """It ends every session. After a crash, the next start must replay the log."""
        self._process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
        self._process.wait(PATIENCE)

    @contextmanager
    def stopped(self, crash=False):
        self.stop(crash)
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def read_only(self):
        """As a standby is, and a hosted server whose disk is full."""
        try:
            self._set_read_only("on")
            yield
        finally:
            self._set_read_only("off")

    def _set_read_only(self, value):
        self.administer(f"ALTER SYSTEM SET default_transaction_read_only = {value}")
        self.administer("SELECT pg_reload_conf()")
        wait_until(lambda: self.administer("SHOW default_transaction_read_only") == [(value,)])

    @contextmanager
    def frozen(self):
        """Connections stay open and new ones are accepted, by the kernel, but nothing is answered."""
        pid = self._process.pid
        os.kill(pid, signal.SIGSTOP)
        children = list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))
        try:
            _signal(children, signal.SIGSTOP)
            yield
        finally:
            _signal([*children, pid], signal.SIGCONT)

    def _run(self, program, *arguments, **options):
        command = [self._programs / program, "-D", self.folder / "data", *arguments]
        return subprocess.Popen(command, cwd=self.folder, **self._account, **options)

    def _is_ready(self):
        assert self._process.poll() is None, self.log
        with suppress(psycopg.OperationalError):
            return self.administer("SELECT 1")


@contextmanager
def serve():
    with tempfile.TemporaryDirectory(prefix="postgresql-") as name:
        server = Server(Path(name))
        try:
            server.start()
            server.administer(f"CREATE ROLE {USER} LOGIN PASSWORD '{PASSWORD}'")
            yield server
        finally:
            server.stop(crash=True)


def new_schema(database_url):
    """The URL of a new, empty schema."""
    name = f"site{next(_numbers)}"
    with psycopg.connect(database_url, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {name}")
    return f"{database_url}?options=-csearch_path%3D{name}"


def empty(url):
    """Remove every row of a site, and number from 1 again."""
    statements = (
        "SELECT 'DELETE FROM ' || tablename FROM pg_tables "
        "WHERE schemaname = current_schema AND tablename NOT IN ('schema_version', 'clock') UNION ALL "
        "SELECT 'UPDATE clock SET read_at = extract(epoch FROM now()), doubted_seconds = 0' FROM pg_tables "
        "WHERE schemaname = current_schema AND tablename = 'clock' UNION ALL "
        "SELECT 'ALTER SEQUENCE ' || sequencename || ' RESTART' FROM pg_sequences "
        "WHERE schemaname = current_schema"
    )
    with psycopg.connect(url) as connection:
        connection.execute("; ".join(statement for (statement,) in connection.execute(statements)))


def _programs():
    """Debian keeps the server's programs off the PATH, in a folder for each version."""
    found = [path for root in (Path("/"), UNPACKED) for path in root.glob("usr/lib/postgresql/*/bin/initdb")]
    initdb = max(found, default=None) or shutil.which("initdb") or pytest.skip("PostgreSQL is not installed")
    return Path(initdb).resolve().parent


def _signal(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)
