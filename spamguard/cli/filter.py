"""`spamguard filter`: standard input to standard output, marked.

Status 0 promises the whole message. Every failure has status 75, the one that all mail servers answer
by trying again, and passes the message on unchanged while it can, for a caller that ignores the status.
"""

import os
import shutil
import signal
from contextlib import suppress
from functools import partial
from typing import IO, NoReturn

import click

from spamguard.cli.options import user_option
from spamguard.errors import UserError, is_out_of_memory

# The highest scan.max_bytes, with room for marks. What follows is copied through, and never held.
MAX_HELD_BYTES = 2**26 + 2**20
_INPUT, _OUTPUT, _ERRORS = range(3)


class _FilterCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            give_up_on_usage(error)


@click.command(cls=_FilterCommand)
@user_option
def filter(user: str | None) -> None:
    """Mark the message on standard input, for procmail, maildrop or Sieve.

    It is written to standard output. On any failure it is written unchanged, and the exit status is 75.
    """
    _relay(user)


def give_up_on_usage(error: click.UsageError) -> NoReturn:
    """Click's own status, 2, would make a mail server bounce the message."""
    problem = f"{error.format_message()} See `spamguard filter --help`."
    if not os.isatty(_INPUT):
        _relay(None, problem)
    _fail(problem)


def _relay(user: str | None, problem: str = "") -> None:
    """Copy the message, and mark it unless there is a problem."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: _fail(f"Stopped by {signal.Signals(number).name}"))
    try:
        # Opened before any file is, which would take the number of a closed one.
        with _stream(_INPUT, "rb") as source, _stream(_OUTPUT, "wb") as sink:
            _keep_errors_out_of_the_message()
            head = b""
            try:
                head = source.read(MAX_HELD_BYTES)  # If there is no room, it fails before it reads.
                head = head if problem else _marked(head, user)
            except Exception as error:
                problem = problem or _cause(error)
            sink.write(head)
            shutil.copyfileobj(source, sink)
    except (OSError, MemoryError) as error:
        problem = f"Cannot copy standard input to standard output: {_cause(error)}"
    if problem:
        _fail(problem)


def _stream(descriptor: int, mode: str) -> IO[bytes]:
    os.set_blocking(descriptor, True)  # Or a pause in the input would be taken for its end.
    return os.fdopen(descriptor, mode, closefd=False)


def _keep_errors_out_of_the_message() -> None:
    """A caller may take both through one pipe, as `2>&1` does."""
    with suppress(OSError):
        if os.path.sameopenfile(_OUTPUT, _ERRORS) and not os.isatty(_OUTPUT):
            os.dup2(os.open(os.devnull, os.O_WRONLY), _ERRORS)


def _marked(stored: bytes, user: str | None) -> bytes:
    # Imported here, so that a broken installation is a failure like any other.
    from spamguard.cli.site import open_pipeline, site
    from spamguard.daemon.log import capture_logging, log_outcome
    from spamguard.history.backlog import record_at_once
    from spamguard.servers import Service
    from spamguard.servers.pipe import filtered
    from spamguard.site import database

    if not stored:
        raise UserError("Standard input is empty: pipe one message into `spamguard filter`")
    capture_logging()
    try:
        home, settings = site(is_mail_waiting=True)
        pipeline = open_pipeline(home, settings, only_for=user or "")
    except PermissionError as error:
        raise UserError(
            f"Cannot read {error.filename} as uid {os.geteuid()}: the state folder is private. Run the "
            "filter as the folder's owner; for other accounts use spamc with `spamguard serve --spamd`"
        ) from error
    subscribers = (log_outcome, partial(record_at_once, database(home), settings))
    return filtered(Service(home, pipeline.online().live(home), subscribers), user, stored)


def _cause(error: Exception) -> str:
    if is_out_of_memory(error):
        return "Out of memory: raise the delivery program's memory limit"
    return str(error) if isinstance(error, UserError | OSError) else repr(error)


def _fail(problem: str) -> NoReturn:
    """Leaves at once: after a signal, flushing an output that nobody reads would hang."""
    with suppress(OSError):
        os.write(_ERRORS, f"Error: {' '.join(problem.splitlines())}\n".encode(errors="backslashreplace"))
    os._exit(os.EX_TEMPFAIL)
