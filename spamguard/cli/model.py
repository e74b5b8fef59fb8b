"""`spamguard model`: the live model and the one before it."""

import click

from spamguard.classifier import live_models as models
from spamguard.classifier import shared_models
from spamguard.classifier.live_models import Origin
from spamguard.cli.site import site
from spamguard.db.database import has_database
from spamguard.durations import when
from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.site import connect


@click.group()
def model() -> None:
    """Show the site's models, or go back to the previous one."""


@model.command("list")
def list_models() -> None:
    """Show the live model and the previous one."""
    home = _trained_home()
    click.echo(f"{'':10}{'Version':14}{'Made':18}{'Kind':14}{'Good':>8}{'Spam':>8}{'Reports':>9}  By")
    for role, path in (("live", home.model), ("previous", models.previous_path(home))):
        if found := shared_models.usable(path):
            about, origin = found.about, _origin(home, found.about.version)
            made = when(about.trained_at)
            source = f"{origin.reports:9,}  {origin.command}" if origin else f"{'?':>9}  ?"
            click.echo(
                f"{role:10}{about.version:14}{made:18}{about.kind:14}{about.ham:8,}{about.spam:8,}{source}"
            )
        else:
            click.echo(f"{role:10}{'damaged, or from another release' if path.exists() else 'none'}")


@model.command()
def rollback() -> None:
    """Make the previous model live. A second rollback undoes the first."""
    home = _trained_home()
    with connect(home) as connection, models.turn(home, connection):
        restored = models.roll_back(home, connection)
    click.echo(f"Model {restored.about.version} is live again.")
    click.echo("`maintain` will not refit it for a day, and then only if there is something new to learn.")


def _trained_home() -> Home:
    home = site().home
    if home.database_url:
        with connect(home) as connection:
            shared_models.fetch_both(home, connection)
    if not (home.model.exists() or models.previous_path(home).exists()):
        raise UserError(f"There is no model in {home.folder}: run `spamguard train` first")
    return home


def _origin(home: Home, version: str) -> Origin | None:
    if not has_database(home):  # Opening it would make it.
        return None
    with connect(home) as connection:
        return models.origin_of(connection, version)
