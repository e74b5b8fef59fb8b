"""`spamguard serve`: run the daemon."""

from collections.abc import Callable
from functools import partial

import click

from spamguard.cli.options import named_config
from spamguard.cli.site import site
from spamguard.console.listener import ConsoleServer
from spamguard.daemon.listeners import MAIL_SERVERS, ServerKind
from spamguard.daemon.supervisor import Supervisor
from spamguard.pipeline.local_copies import fetch_for_daemon
from spamguard.settings.address import Address, listening_address

MAX_WORKERS = 256  # More than there are processors gains nothing.


def _read(
    parse: Callable[[str], object], _: click.Context, option: click.Parameter, text: str | None
) -> str | None:
    try:
        return None if text is None else str(parse(text))
    except ValueError as error:
        raise click.ClickException(f"{option.opts[0]}: {error}") from error


_address, _address_or_path = partial(_read, Address.parse), partial(_read, listening_address)


def server_kinds() -> list[ServerKind]:
    return [*MAIL_SERVERS, ServerKind("console", "console", ConsoleServer, ConsoleServer.check, False)]


@click.command()
@click.option(
    "--workers",
    type=click.IntRange(1, MAX_WORKERS),
    default=1,
    show_default=True,
    metavar="N",
    help="Processes that scan mail; each can keep one processor busy.",
)
@click.option("--smtp", metavar="HOST:PORT", callback=_address, help="Take mail over SMTP here.")
@click.option("--next-hop", metavar="HOST:PORT", callback=_address, help="Pass that mail on to this server.")
@click.option(
    "--milter", metavar="HOST:PORT|PATH", callback=_address_or_path, help="Serve Postfix or Sendmail here."
)
@click.option(
    "--spamd", metavar="HOST:PORT|PATH", callback=_address_or_path, help="Serve Exim or spamc here."
)
@click.option("--reports", metavar="PATH", callback=_address_or_path, help="Take Dovecot's reports here.")
@click.option(
    "--console",
    metavar="HOST:PORT",
    callback=_address,
    help="Serve the web console, /metrics and /healthz here.",
)
def serve(workers: int, next_hop: str | None, **addresses: str | None) -> None:
    """Filter mail until stopped, logging to standard error.

    A new model or settings file takes effect by itself. Flags overrule the settings file.
    """
    kinds = server_kinds()
    flags = {(kind.table, "listen"): addresses[kind.name] for kind in kinds}
    flags["relay", "next_hop"] = next_hop
    given = {key: value for key, value in flags.items() if value}
    fetch_for_daemon(home := site().home)
    Supervisor(home, named_config(), given, workers, kinds).run()
