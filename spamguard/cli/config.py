"""`spamguard config` and `completion`: check and show the settings, and set up a shell."""

import math
import time
from collections.abc import Mapping
from typing import Literal

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete
from msgspec.structs import replace

from spamguard.cli.options import named_config
from spamguard.cli.site import site
from spamguard.cli.terminal import printable
from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.settings import Settings, without_password
from spamguard.settings.load import settings_path
from spamguard.settings.owners import Scoped, by_owner
from spamguard.settings.policy import Thresholds
from spamguard.settings.schema import as_toml
from spamguard.site import load_settings

MAX_FAULTS = 20  # Of aliases, that are shown.

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.group()
def config() -> None:
    """Check or show the settings."""


@config.command()
def check() -> None:
    """Say whether the settings file is good."""
    from spamguard.aliases.checking import faults_of
    from spamguard.checks.images import IMAGES, check_tesseract
    from spamguard.checks.outgoing.settings import own_domains
    from spamguard.checks.rules.settings import doubts
    from spamguard.cli.serve import server_kinds
    from spamguard.daemon.listeners import open_servers

    home = Home.find()
    path, settings = settings_path(home, named_config()), load_settings(home, named_config())
    try:
        for kind in open_servers(server_kinds(), settings):
            kind.check(settings)
        check_tesseract(IMAGES.of(settings))
    except UserError as error:
        raise UserError(f"{path}: {error}") from error
    if faults := [*doubts(settings), *faults_of(home, settings, own_domains(settings))]:
        more = [f"and {len(faults) - MAX_FAULTS:,} more"] if len(faults) > MAX_FAULTS else []
        raise UserError(f"{path}: " + "\n".join([*map(printable, faults[:MAX_FAULTS]), *more]))
    click.echo(f"{path} is good." if path.exists() else f"There is no {path}, so the defaults hold.")


@config.command()
@click.option("--user", metavar="ADDRESS", help="Show only what applies to this recipient.")
def show(user: str | None) -> None:
    """Print the settings, defaults included, as TOML."""
    from spamguard.checks.dns_lists.settings import DNS_LISTS

    home, settings = site()
    lists = DNS_LISTS.of(settings)
    lists.update({name: replace(one, key="hidden") for name, one in lists.items() if one.key})
    if url := settings.store.url:
        settings = replace(settings, store=replace(settings.store, url=without_password(url)))
    click.echo(_for_user(home, settings, user) if user else as_toml(settings), nl=False)


def _for_user(home: Home, settings: Settings, user: str) -> str:
    """The thresholds now in force, and the rules and attachment policies with all that they name."""
    from spamguard.aliases.syntax import NO_MAILBOX
    from spamguard.checks.attachments.settings import ATTACHMENTS
    from spamguard.checks.rules.settings import RULES
    from spamguard.cli.site import chosen_by
    from spamguard.pipeline.policy import Policies

    policies = Policies(settings).with_chosen(chosen := chosen_by(home, settings, user))
    policy, name = policies.of(user), policies.users.of(user)
    thresholds = Thresholds(policy.tag_at, _or_never(policy.quarantine_at), _or_never(policy.reject_at))

    def own(tables: Mapping[str, Scoped]) -> dict[str, Scoped]:
        owned = by_owner(tables, settings.aliases)
        return {title: table for owner in policy.owners for title, table in owned.get(owner, {}).items()}

    rules, attachments = own(RULES.of(settings)), own(ATTACHMENTS.of(settings))
    scoped = [*rules.values(), *attachments.values()]
    windows = {title: settings.window[title] for table in scoped for title in table.windows}
    groups = {table.group: {"members": [name]} for table in scoped if table.group is not None}
    tables = {
        "user": {name: thresholds},
        "group": groups,
        "rule": rules,
        "attachment": attachments,
        "window": windows,
    }
    notes = [f"Owners, the most specific first: {', '.join(policy.owners)}"]
    if members := policies.users.members(user):
        notes.append(f"Its mail goes to {', '.join(members).replace(NO_MAILBOX, 'a program or a file')}.")
    if chosen:
        notes.append("The user has chosen this tag_at: see `spamguard profile threshold`.")
    for title, window in windows.items():
        notes.append(f'The window "{title}" is {"open" if window.is_open(time.time()) else "closed"} now.')
    comments = "".join(f"# {printable(note)}\n" for note in notes)
    return comments + "\n" + as_toml({key: table for key, table in tables.items() if table})


def _or_never(points: float) -> float | Literal["never"]:
    return "never" if points == math.inf else points


@click.command()
@click.argument("shell", type=click.Choice(list(_SHELLS), case_sensitive=False))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the completion script for a shell.

    To try it: eval "$(spamguard completion bash)"
    """
    click.echo(_SHELLS[shell](context.find_root().command, {}, "spamguard", "_SPAMGUARD_COMPLETE").source())
