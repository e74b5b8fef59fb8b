"""`spamguard backup`, `restore` and `move`: a site's whole state to a file and back, or to PostgreSQL."""

import time
from pathlib import Path

import click

from spamguard import backup as archive
from spamguard.classifier import live_models as models
from spamguard.classifier import shared_models
from spamguard.cli.options import named_config
from spamguard.cli.site import site
from spamguard.daemon.health import daemons
from spamguard.db.copying import copy_tables, replaceable
from spamguard.db.database import has_database, writing
from spamguard.db.sqlite import set_aside
from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.pipeline import local_copies
from spamguard.settings.load import settings_path
from spamguard.site import connect, stores


@click.command()
@click.argument("path", type=click.Path(path_type=Path))
def backup(path: Path) -> None:
    """Save the database, models, settings and held mail.

    PATH is a file, or a folder in which to make one with the time in its name. The daemon may keep running.
    """
    home, _ = site()
    if not has_database(home) and not home.model.exists():
        raise UserError(
            f"{home.folder} holds nothing to back up: run as the daemon's account, or set SPAMGUARD_HOME"
        )
    if path.is_dir():
        path /= time.strftime("spamguard-%Y%m%d-%H%M%S.zip")
    if not path.parent.is_dir():
        raise UserError(f"There is no folder {path.parent}: make it, or name another place")
    if path.exists() and not archive.is_backup(path):
        raise UserError(f"{path} exists and is not a backup, so it stays: name another file")
    try:
        archive.write(home, settings_path(home, named_config()), path)
    except OSError as error:
        raise UserError(f"No backup was written to {path} ({error}): put that right and try again") from error
    click.echo(
        f"Wrote {path} ({path.stat().st_size / 1e6:,.1f} MB). It holds people's mail: keep it private."
    )


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def restore(file: Path) -> None:
    """Go back to a backup, keeping all mail held since.

    Lists, reports, history, models and settings become what they were. The daemon may keep running.
    """
    home, _ = site()
    home.create()
    with archive.unpacked(file, home.folder) as (backup, made_at):
        click.echo(time.strftime("The backup of %Y-%m-%d %H:%M is whole.", time.localtime(made_at)))
        for step in archive.restore(backup, home, settings_path(home, named_config())):
            click.echo(step)
    local_copies.renew(home)


@click.command()
@click.option(
    "--replace", is_flag=True, help="Overwrite what PostgreSQL holds already, but for its quarantine."
)
def move(replace: bool) -> None:
    """Move this site from SQLite to PostgreSQL.

    First stop the daemon, and set `url` under [store]. If it fails, nothing has changed.
    """
    home, _ = site()
    _check_movable(home)
    old = Home(home.folder)
    with (
        connect(home) as target,
        target.lock("training"),
        connect(old) as source,
        models.turn(old, source),
        writing(source),  # So that nothing is added behind the copy.
        writing(target),
    ):
        if not replace and (tables := replaceable(stores(), target)):
            raise UserError(
                f"The database {target.name} is in use already ({', '.join(tables)}): "
                "name an empty one, or give --replace"
            )
        counts = copy_tables(stores(), source, target, whole=True)
        shared_models.share(home, target)
        local_copies.fetch(home, target)
    aside = set_aside(home.database, "moved")  # Or a second move would undo all that has happened since.
    click.echo(
        f"Moved {sum(counts.values()):,} rows{' and the model' * home.model.exists()} to {target.name}."
    )
    click.echo(f"Start the daemon. Once all is well, delete {aside}, which holds people's mail.")


def _check_movable(home: Home) -> None:
    if not home.database_url:
        raise UserError(
            f"There is nowhere to move to: under [store] in {settings_path(home, named_config())}, "
            'set url = "postgresql://USER:PASSWORD@HOST/DATABASE"'
        )
    if not home.database.exists():
        raise UserError(f"There is no {home.database} to move: run this on the machine that has it")
    for health, is_running in daemons(home):
        if is_running:
            raise UserError(
                f"The daemon (process {health.pid}) would go on putting mail into SQLite: stop it first"
            )
