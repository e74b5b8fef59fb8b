"""`spamguard import`: take over what SpamAssassin's or Rspamd's files say, and tell what was left out."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path

import click

from spamguard.checks.lists.store import EntryKind
from spamguard.cli.options import named_config
from spamguard.cli.site import site, user_named
from spamguard.cli.terminal import printable
from spamguard.db.database import has_database, writing
from spamguard.errors import UserError
from spamguard.importing import rspamd, spamassassin
from spamguard.importing.changes import Changes
from spamguard.importing.plan import Plan, Remark
from spamguard.importing.settings_file import SettingsFile
from spamguard.pipeline import local_copies
from spamguard.settings.load import settings_path
from spamguard.settings.users import is_domain
from spamguard.signing import keys
from spamguard.site import connect, database

MAX_SUBJECT_CHARACTERS = 100  # Of what a remark is about.

_paths_argument = click.argument(
    "paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)
)
_dry_run_option = click.option(
    "--dry-run", "-n", is_flag=True, help="Say what would be done, and do nothing."
)


@click.group("import")
def import_() -> None:
    """Take over SpamAssassin's or Rspamd's lists, rules and keys."""


@import_.command("spamassassin")
@_paths_argument
@_dry_run_option
@click.option("--user", metavar="ADDRESS", help="Whose user_prefs it is. By default its path tells.")
@click.option("--domain", metavar="DOMAIN", help="Take the user of /home/ann for ann@DOMAIN.")
def from_spamassassin(paths: tuple[Path, ...], dry_run: bool, user: str | None, domain: str | None) -> None:
    """Read local.cf, user_prefs and their like, or folders that hold them."""
    if domain is not None and not is_domain(domain):
        raise UserError(f"--domain {domain!r} is not a domain; write it like example.com")

    def read(plan: Plan, paths: Sequence[Path]) -> None:
        spamassassin.read(plan, paths, None if user is None else user_named(plan.settings, user), domain)

    _import(read, paths, dry_run)


@import_.command("rspamd")
@_paths_argument
@_dry_run_option
def from_rspamd(paths: tuple[Path, ...], dry_run: bool) -> None:
    """Read /etc/rspamd, its local.d, or files from there."""
    _import(rspamd.read, paths, dry_run)


def _import(read: Callable[[Plan, Sequence[Path]], None], typed: Sequence[Path], dry_run: bool) -> None:
    home, settings = site()
    paths = [Path(os.path.abspath(path)) for path in typed]  # noqa: PTH100 - a link's name tells whose it is.
    with nullcontext() if dry_run else home.lock("import"):
        file = SettingsFile(settings_path(home, named_config()))
        plan = Plan(settings, own_rules=file.rules.keys() - file.rule_origins.keys())
        read(plan, paths)
        if dry_run:
            with database(home).look() if has_database(home) else nullcontext() as connection:
                is_current = connection and connection.version >= keys.SINCE_VERSION
                changes = Changes(plan, paths, file, connection if is_current else None)
        else:
            with connect(home) as connection, writing(connection):
                changes = Changes(plan, paths, file, connection)
                changes.make(connection)
            local_copies.renew(home)
    _report(plan, changes, dry_run)


def _report(plan: Plan, changes: Changes, dry_run: bool) -> None:
    _section(
        "Would be taken over" if dry_run else "Taken over",
        (f"{one.source}: {one.what}: {one.state}" for one in changes.all if one.state != "removed"),
    )
    _section(
        "No longer in the files, so to be removed" if dry_run else "No longer in the files, so removed",
        (f"{one.source}: {one.what}" for one in changes.all if one.state == "removed"),
    )
    _section("Notes", _remarks(plan.notes))
    _section("Left out", left_out := _remarks(plan.left_out))
    _section(
        f"Thresholds, which are on another scale and not copied (tag_at is {plan.settings.policy.tag_at:g})",
        _remarks(plan.thresholds),
    )
    if any(not one.blocks and one.entry.kind is EntryKind.SENDER for one in plan.listings.values()):
        click.echo("An allowed sender is accepted outright only if its mail is authenticated, as by DKIM.")
    counts = Counter(one.state for one in changes.all)
    click.echo(
        ", ".join(f"{counts[state]:,} {state}" for state in ("new", "changed", "unchanged", "removed"))
        + f", {len(left_out):,} left out."
        + (" This was a dry run, and changed nothing." if dry_run else "")
    )


def _remarks(remarks: Iterable[Remark]) -> list[str]:
    lines = (f"{line}: {subject[:MAX_SUBJECT_CHARACTERS]}: {text}" for line, subject, text in sorted(remarks))
    return list(dict.fromkeys(lines))  # A file may be included twice.


def _section(title: str, lines: Iterable[str]) -> None:
    if text := "".join(f"  {printable(line)}\n" for line in lines):
        click.echo(f"{title}:\n{text}")
