"""A copy of this Debian machine, booted with its own systemd by systemd-nspawn.

It has its own mounts, processes and loopback, and no other network. What it writes goes to an overlay in
memory, so nothing on this machine changes.
"""

import ctypes
import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.programs import PATIENCE, require, wait_until

INSTALL_SECONDS = 20 * PATIENCE
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"

# In private cgroup, mount and pid namespaces. `prepare` can still download; the booted machine cannot.
BOOT = """
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs "$PWD" && cd "$PWD"
mkdir changes work root
mount -t overlay overlay -o lowerdir=/,upperdir=changes,workdir=work root
rm -rf root/etc/systemd/system/*.wants root/var/log/journal
nspawn="systemd-nspawn --quiet --directory=root --register=no --keep-unit --link-journal=no --console=pipe"
$nspawn $1 --setenv=PATH=$PATH sh -exc "$2"
exec $nspawn $1 --private-network --boot systemd.unit=basic.target
"""


class Debian:
    def __init__(self, pid):
        self._pid = pid

    def run(self, script, **environment):
        """Run a script as root, stopping at the first command that fails. Returns its output."""
        command = ["nsenter", f"--target={self._pid}", "--all", "--root", "--wd", "bash", "-euxc", script]
        result = subprocess.run(
            command,
            env={"PATH": PATH, "HOME": "/root", "LANG": "C.UTF-8"} | environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=INSTALL_SECONDS,
        )
        assert result.returncode == 0, f"{result.stdout}\n{result.stderr}"
        return result.stdout

    @contextmanager
    def network(self):
        """The sockets that this thread opens meanwhile are the copy's, and stay so."""
        with (
            Path("/proc/thread-self/ns/net").open() as own,
            Path(f"/proc/{self._pid}/ns/net").open() as other,
        ):
            assert not os.path.sameopenfile(own.fileno(), other.fileno())
            _enter(other)
            try:
                yield
            finally:
                _enter(own)


@contextmanager
def debian(prepare, shared):
    """`prepare` is a script to run before the boot. The folder `shared` can be read there as /mnt."""
    require("systemd-nspawn")
    require("apt-get")
    if os.geteuid() != 0:
        pytest.skip("only root can boot a container")
    with tempfile.TemporaryDirectory(prefix="spamguard-debian-") as folder, _cgroup() as cgroup:
        enter = f'echo $$ >{cgroup}/cgroup.procs && exec unshare -Cmpf --mount-proc sh -ec "$@"'
        command = ["sh", "-c", enter, "sh", BOOT, "boot", f"--bind-ro={shared}:/mnt", prepare]
        with subprocess.Popen(command, cwd=folder, env={"PATH": PATH}, stdin=subprocess.DEVNULL) as nspawn:
            try:
                wait_until(lambda: nspawn.poll() is not None or _booted(cgroup), INSTALL_SECONDS)
                assert nspawn.poll() is None
                machine = Debian(_booted(cgroup))
                machine.run("systemctl start basic.target")
                yield machine
            finally:
                (cgroup / "cgroup.kill").write_text("1")


def _booted(cgroup):
    """The process id of its systemd, once that takes commands."""
    for path in cgroup.glob("*/init.scope/cgroup.procs"):
        for pid in path.read_text().split():
            if Path(f"/proc/{pid}/root/run/systemd/private").exists():
                return pid
    return None


@contextmanager
def _cgroup():
    """One for the copy's systemd to manage, which also lets us end all its processes."""
    found = subprocess.run(["findmnt", "-nft", "cgroup2", "-o", "TARGET"], capture_output=True, text=True)
    if not found.stdout:
        pytest.skip("systemd needs cgroup2")
    cgroup = Path(tempfile.mkdtemp(prefix="spamguard-", dir=found.stdout.strip()))
    cgroup.chmod(0o755)
    try:
        yield cgroup
    finally:
        wait_until(lambda: "populated 0" in (cgroup / "cgroup.events").read_text())
        for folder, _, _ in os.walk(cgroup, topdown=False):
            Path(folder).rmdir()


def _enter(namespace):
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0):  # os.setns came with Python 3.12.
        raise OSError(ctypes.get_errno(), "setns")
