"""`spamguard status`: the state of each part, and what to do where something is wrong."""

import click

from spamguard.cli.options import named_config
from spamguard.cli.terminal import printable
from spamguard.home import Home
from spamguard.status import probes


@click.command()
def status() -> None:
    """Show whether everything is in order. Exits with 1 if it is not."""
    has_problems = False
    for probe in probes(Home.find(), named_config()).values():
        for title, lines in probe():
            for place, line in enumerate(lines):
                is_problem = line.level == "problem"
                has_problems |= is_problem
                warning = click.style("PROBLEM: ", fg="red", bold=True) if is_problem else ""
                click.echo(f"{'' if place else title:14}{warning}{printable(line.worded())}")
    if has_problems:
        raise click.exceptions.Exit(1)
