"""`spamguard move`: carry a site from SQLite to the PostgreSQL database that its settings now name."""

import click

from spamguard.cli.options import config_option, named_config
from spamguard.cli.site import site
from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.settings.load import settings_path


@click.command()
@click.option(
    "--replace", is_flag=True, help="Overwrite what PostgreSQL holds already, but for its quarantine."
)
@config_option
def move(replace: bool) -> None:
    """Move this site from SQLite to PostgreSQL.

    First stop the daemon, and set `url` under [store]. If it fails, nothing has changed.
    """
    from spamguard.backup import copying
    from spamguard.classifier import live_models as models
    from spamguard.classifier import shared_models
    from spamguard.db.database import writing
    from spamguard.db.sqlite import set_aside
    from spamguard.pipeline import local_copies as list_copy
    from spamguard.site import connect

    home, _ = site()
    _check(home)
    old = Home(home.folder)
    with (
        connect(home) as target,
        target.lock("training"),
        connect(old) as source,
        models.turn(old, source),
        writing(source),  # So that nothing is added behind the copy.
        writing(target),
    ):
        if not replace and (tables := copying.replaceable(target)):
            raise UserError(
                f"The database {target.name} is in use already ({', '.join(tables)}): "
                "name an empty one, or give --replace"
            )
        counts = copying.copy(source, target, whole=True)
        shared_models.share(home, target)
        list_copy.fetch(home, target)
    aside = set_aside(home.database, "moved")  # Or a second move would undo all that has happened since.
    click.echo(
        f"Moved {sum(counts.values()):,} rows{' and the model' * home.model.exists()} to {target.name}."
    )
    click.echo(f"Start the daemon. Once all is well, delete {aside}, which holds people's mail.")


def _check(home: Home) -> None:
    from spamguard.daemon.health import daemons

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
