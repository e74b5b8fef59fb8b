"""`spamguard backup`: write the site's whole state to one file, while mail flows."""

import time
from pathlib import Path

import click

from spamguard.cli.options import config_option, named_config
from spamguard.cli.site import site
from spamguard.errors import UserError
from spamguard.settings.load import settings_path


@click.command()
@click.argument("path", type=click.Path(path_type=Path))
@config_option
def backup(path: Path) -> None:
    """Save the database, models, settings and held mail.

    PATH is a file, or a folder in which to make one with the time in its name. The daemon may keep running.
    """
    from spamguard.backup import archive
    from spamguard.db.database import has_database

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
