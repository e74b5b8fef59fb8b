"""The state folder, and what is kept in files there."""

import os
import shutil
from collections.abc import Iterator

from spamguard.cli.status.lines import Line, problem
from spamguard.cli.terminal import when
from spamguard.home import Home

MIN_FREE_BYTES = 2**28  # A new model, the database's log and a few of the largest messages.


def folder(home: Home) -> Iterator[Line]:
    if not home.folder.exists():
        yield Line(f"{home.folder} (not made yet)")
    elif not os.access(home.folder, os.R_OK | os.X_OK):
        yield problem(f"cannot read {home.folder}; run this as the account that owns it")
    else:
        yield Line(str(home.folder))
        if (free := shutil.disk_usage(home.folder).free) < MIN_FREE_BYTES:
            yield problem(f"its disk has only {free >> 20} MiB free; make room, or lower history.keep_days")


def model(home: Home) -> Iterator[Line]:
    from spamguard.classifier.model import Model

    if not (found := Model.load(home.model)):
        yield problem("there is no model, so mail goes UNSCANNED; run `spamguard train`")
        return
    about = found.about
    yield Line(f"{about.kind}, trained {when(about.trained_at)} on {about.ham:,} ham and {about.spam:,} spam")


def held_mail(home: Home) -> Iterator[Line]:
    from spamguard.spool.store import Spool

    if not (copies := Spool(home).list()):
        yield Line("none")
        return
    yield problem(f"copies that the next hop has not taken: {len(copies):,}; see `spamguard held list`")
