"""`spamguard status`: the state of each part, and what to do where something is wrong."""

from collections.abc import Iterator

import click

from spamguard.cli.options import config_option, named_config
from spamguard.cli.status import daemon, files, network
from spamguard.cli.status.lines import Line, problem
from spamguard.cli.status.store import Store
from spamguard.cli.terminal import printable
from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.settings import Settings
from spamguard.settings.load import settings_path
from spamguard.site import load_settings


@click.command()
@config_option
def status() -> None:
    """Show whether everything is in order. Exits with 1 if it is not."""
    report, home = _Report(), Home.find()
    report.section("State folder", files.folder(home))
    report.section("Settings", report.read_settings(home))
    settings = report.settings or Settings()
    home = Home(home.folder, settings.store.url)
    store = click.get_current_context().with_resource(Store(home, has_settings=bool(report.settings)))
    daemons = daemon.Daemons(home)
    report.section("Database", store.database())
    report.section("Model", store.shared_model(), files.model(home), store.last_refit())
    report.section("Examples", store.examples())
    report.section("Daemon", daemons.find(settings))
    for relay in dict.fromkeys(daemons.relays or [settings.relay]):
        report.section("Next hop", network.next_hop(relay))
    if report.settings:
        report.section("DNS", network.resolvers(settings))
    report.section("DNS lists", network.dns_lists(settings, daemons.set_aside))
    report.section("Held mail", files.held_mail(home))
    report.section("Quarantine", store.quarantine(settings))
    if report.has_problems:
        raise click.exceptions.Exit(1)


class _Report:
    def __init__(self) -> None:
        self.has_problems = False
        self.settings: Settings | None = None  # None if the file is faulty.

    def section(self, title: str, *parts: Iterator[Line]) -> None:
        for part in parts:
            for line in _with_failure(part):
                self.has_problems |= line.is_problem
                warning = click.style("PROBLEM: ", fg="red", bold=True) if line.is_problem else ""
                click.echo(f"{title:14}{warning}{printable(line.text)}")
                title = ""

    def read_settings(self, home: Home) -> Iterator[Line]:
        self.settings, path = load_settings(home, named_config()), settings_path(home, named_config())
        yield Line(str(path) if path.exists() else f"the defaults (there is no {path})")
        if self.settings.marks.shadow:
            yield Line("shadow mode: verdicts are recorded, and none is acted on")


def _with_failure(part: Iterator[Line]) -> Iterator[Line]:
    """A part that cannot be read is a problem of its own, and hides no other."""
    try:
        yield from part
    except (UserError, OSError) as error:
        yield problem(str(error))
