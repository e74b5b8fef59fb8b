"""`spamguard restore`: go back to a backup, while mail flows."""

import time
from pathlib import Path

import click

from spamguard.cli.options import config_option, named_config
from spamguard.cli.site import site
from spamguard.settings.load import settings_path


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@config_option
def restore(file: Path) -> None:
    """Go back to a backup, keeping all mail held since.

    Lists, reports, history, models and settings become what they were. The daemon may keep running.
    """
    from spamguard.backup import archive, restoring

    home, _ = site()
    home.create()
    with archive.unpacked(file, home.folder) as (backup, made_at):
        click.echo(time.strftime("The backup of %Y-%m-%d %H:%M is whole.", time.localtime(made_at)))
        for step in restoring.restore(backup, home, settings_path(home, named_config())):
            click.echo(step)
