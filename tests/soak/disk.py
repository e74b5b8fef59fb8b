"""A small disk to fill: a tmpfs in a mount namespace of our own, which nothing else on the machine sees."""

import os
import subprocess
import tempfile
from contextlib import contextmanager, suppress

UNSHARE = ("unshare", "--map-root-user", "--mount")


def obstacle():
    """Why this machine allows no such disk, or nothing."""
    try:
        with tempfile.TemporaryDirectory() as folder:
            tried = subprocess.run([*UNSHARE, *_mount(folder, 4096)], capture_output=True, text=True)
    except FileNotFoundError:
        return "unshare is not installed"
    return f"no private tmpfs can be mounted: {tried.stderr.strip()}" if tried.returncode else ""


@contextmanager
def mounted(folder, size):
    """Only for a process that was started under `UNSHARE`."""
    subprocess.run(_mount(folder, size), check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def full(folder):
    """Gives a function that takes whatever room has come free since."""
    assert folder.is_mount(), "only a disk of our own may be filled"
    with tempfile.TemporaryFile(dir=folder, buffering=0) as filler:

        def fill():
            with suppress(OSError):
                while True:
                    os.write(filler.fileno(), bytes(2**20))

        fill()
        yield fill


def _mount(folder, size):
    return ["mount", "-t", "tmpfs", "-o", f"size={size},mode=700", "soak", str(folder)]
