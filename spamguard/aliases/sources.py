"""Reading one table from its file or its command, within bounds, and telling whether all of it came."""

import contextlib
import os
import pwd
import selectors
import signal
import stat
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from spamguard.aliases.syntax import Entries, TableReader
from spamguard.errors import UserError
from spamguard.settings.aliases import AliasTableSettings

MAX_BYTES = 2**26  # Of a table with all that it includes. Room for a million aliases.
MAX_ERROR_CHARACTERS = 200
SETTLED_SECONDS = 0.3  # A file that has changed since then may still be being written.

_TOO_LARGE = f"it is larger than {MAX_BYTES >> 20} MiB"

Signature = tuple[int, ...]


class Source(Struct, frozen=True):
    path: str = ""
    command: tuple[str, ...] = ()
    every_seconds: float = 0.0
    timeout: float = 0.0

    @property
    def title(self) -> str:
        """Without the arguments, which may hold a password."""
        return self.path or f"the output of {self.command[0]}"


def sources_of(settings: AliasTableSettings) -> list[Source]:
    command = Source("", settings.command, settings.command_every_seconds, settings.command_timeout)
    return [*map(Source, dict.fromkeys(settings.files)), *([command] if settings.command else [])]


def signature(path: str | Path) -> Signature:
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class ReadAttempt:
    """One try at reading a source. `entries` raises `UserError` if it fails."""

    def __init__(self, source: Source, state_folder: Path) -> None:
        self._source, self._state_folder, self._room = source, state_folder, MAX_BYTES
        self._reader = TableReader(self._text_of, joins_repeats=bool(source.command))
        self.files: dict[str, Signature] = {}  # Those that it depends on.
        self.faults = self._reader.faults
        self.looks_whole = False

    def entries(self) -> Entries:
        with _as_owner_of(self._state_folder):
            text = _output_of(self._source) if self._source.command else self._text_of(self._source.path)
            if "\0" in text:
                raise UserError(
                    "it is not text; name the file that postmap reads, not the one that it writes"
                )
            entries = self._reader.read(text)
        if any(signature(path) != before for path, before in self.files.items()):
            raise UserError("it is being written")
        if self.faults and not (entries.virtual or entries.local):
            raise UserError(self.faults[0])
        self.looks_whole = text.endswith("\n") and not self._reader.ends_badly
        return entries

    def _text_of(self, path: str) -> str:
        if (found := signature(path)) and (age := time.time() - found[-1] / 1e9) < SETTLED_SECONDS:
            time.sleep(SETTLED_SECONDS - max(age, 0))
        self.files[path] = found
        try:
            with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:  # A FIFO would block.
                if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                    raise UserError("it is not a plain file")
                content = file.read(self._room + 1)
        except OSError as error:
            raise UserError(f"{error.strerror} (as uid {os.geteuid()})") from error
        if len(content) > self._room:
            raise UserError(_TOO_LARGE)
        self._room -= len(content)
        return content.decode("utf-8-sig", "replace")


def _output_of(source: Source) -> str:
    try:
        process = subprocess.Popen(
            source.command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd="/",
            start_new_session=True,
            user=os.geteuid(),
            group=os.getegid(),
        )
    except OSError as error:
        raise UserError(f"it cannot be run: {error.strerror}") from error
    with process:
        try:
            output, errors = _until_it_ends(process, time.monotonic() + source.timeout)
        except subprocess.TimeoutExpired:
            raise UserError(f"it took longer than {source.timeout:g} seconds") from None
        finally:
            if process.returncode is None:
                with contextlib.suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        said = " ".join(errors[-MAX_ERROR_CHARACTERS:].decode(errors="replace").split())
        raise UserError(f"it ended with status {process.returncode}" + (f": {said}" if said else ""))
    return output.decode("utf-8-sig", "replace")


def _until_it_ends(process: subprocess.Popen[bytes], deadline: float) -> tuple[bytearray, bytearray]:
    """`communicate`, with a limit on the size."""
    assert process.stdout
    assert process.stderr
    output, errors = bytearray(), bytearray()
    with selectors.DefaultSelector() as pipes:
        pipes.register(process.stdout, selectors.EVENT_READ, output)
        pipes.register(process.stderr, selectors.EVENT_READ, errors)
        while pipes.get_map():
            if (left := deadline - time.monotonic()) <= 0:
                raise subprocess.TimeoutExpired(process.args, 0)
            for pipe, _ in pipes.select(left):
                if chunk := os.read(pipe.fd, 2**16):
                    pipe.data.extend(chunk)
                else:
                    pipes.unregister(pipe.fileobj)
            if len(output) + len(errors) > MAX_BYTES:
                raise UserError(_TOO_LARGE)
    process.wait(deadline - time.monotonic())
    return output, errors


@contextlib.contextmanager
def _as_owner_of(folder: Path) -> Iterator[None]:
    """That account can edit the settings, so `sudo spamguard` must not read or run what they name as root."""
    if os.geteuid() != 0 or not folder.exists() or (owner := folder.stat()).st_uid == 0:
        yield
        return
    group, groups = os.getegid(), os.getgroups()
    try:
        try:
            account = pwd.getpwuid(owner.st_uid)
            own_group, own_groups = account.pw_gid, os.getgrouplist(account.pw_name, account.pw_gid)
        except KeyError:  # In a container it may be only a number.
            own_group, own_groups = owner.st_uid, []
        os.setgroups(own_groups)
        os.setegid(own_group)
        os.seteuid(owner.st_uid)
        yield
    finally:
        os.seteuid(0)
        os.setegid(group)
        os.setgroups(groups)
