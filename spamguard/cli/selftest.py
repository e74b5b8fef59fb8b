"""`spamguard selftest`: which link of the chain is missing?"""

import click

from spamguard.cli.site import site
from spamguard.cli.terminal import printable
from spamguard.errors import UserError
from spamguard.settings.address import Address
from spamguard.settings.users import is_address_or_login
from spamguard.status.chain import MailChain, Seen

MAX_WAIT_SECONDS = 3600


@click.command()
@click.argument("recipient")
@click.option(
    "--server", metavar="HOST:PORT", default="127.0.0.1:25", show_default=True, help="The mail server."
)
@click.option("--mailbox", metavar="PATH|URL", help="The recipient's Maildir, or imaps://USER@HOST.")
@click.option(
    "--wait",
    type=click.IntRange(0, MAX_WAIT_SECONDS),
    metavar="SECONDS",
    default=20,
    show_default=True,
    help="For the messages to be judged, and again for them to arrive.",
)
def selftest(recipient: str, server: str, mailbox: str | None, wait: int) -> None:
    """Send two test messages through the mail server, and name the missing link.

    RECIPIENT gets a good message and a GTUBE, neither of which can bounce. Exits with 1 if a link is missing.
    """
    if not ("@" in recipient and is_address_or_login(recipient) and recipient.isprintable()):
        raise UserError(f"{recipient!r} is not an address; name one of your users, like ann@example.com")
    try:
        address = Address.parse(server)
    except ValueError as error:
        raise UserError(f"--server: {error}") from error
    if mailbox == "":
        raise UserError("The path of a mailbox is empty: name a file or folder")
    links: dict[Seen, list[str]] = {state: [] for state in Seen}
    chain = MailChain(*site(), recipient, address, mailbox, wait)
    for link, (state, text) in chain.follow():
        links[state].append(link)
        shown = click.style(f"{state:10}", fg="red" if state is Seen.MISSING else None)
        click.echo(f"{link:13}{shown}{printable(text)}".rstrip())
    if links[Seen.MISSING]:
        click.echo(f"Mend the link {links[Seen.MISSING][0]!s}, and run this again.")
        raise click.exceptions.Exit(1)
    unseen = ", ".join(links[Seen.UNSEEN])
    click.echo(f"No link was found missing. Not seen: {unseen}." if unseen else "Every link works.")
