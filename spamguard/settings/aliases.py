"""Where the mail server's alias tables are."""

from typing import Annotated

from msgspec import Meta, Struct

from spamguard.settings.users import is_domain


class AliasTableSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """The [mail server's own aliases](mail-servers.md#aliases). Changes to them are followed."""

    files: Annotated[
        tuple[str, ...],
        Meta(description="Text files as in virtual(5) or aliases(5). The first that has a name counts."),
    ] = ()
    command: Annotated[
        tuple[str, ...],
        Meta(description="A program that prints one more such table, and its arguments. No shell is used."),
    ] = ()
    command_every_seconds: Annotated[
        float, Meta(ge=1, le=86_400, description="How often the command is run.")
    ] = 300.0
    command_timeout: Annotated[
        float, Meta(gt=0, le=600, description="The seconds after which it is stopped.")
    ] = 30.0
    authoritative: Annotated[
        bool,
        Meta(
            description="These are all of the mail server's tables, and never behind it. They may then "
            "decide who gets a message, and not only how it is marked."
        ),
    ] = False
    mydestination: Annotated[
        tuple[str, ...],
        Meta(description="As in Postfix: the domains of the Unix accounts, to which aliases(5) applies."),
    ] = ()
    myorigin: Annotated[
        str | None,
        Meta(description="As in Postfix: the domain of a bare name. Absent: the first of `mydestination`."),
    ] = None

    @property
    def is_in_use(self) -> bool:
        return bool(self.files or self.command)

    def __post_init__(self) -> None:
        for path in self.files:
            if not (path.startswith("/") and path.isprintable()):
                raise ValueError(
                    f'files has {path!r}; give the text file\'s path, like "/etc/postfix/virtual"'
                )
        if self.command and (not self.command[0] or "\0" in "".join(self.command)):
            raise ValueError('command must be a program and its arguments, like ["psql", "-Atc", "SELECT …"]')
        for domain in filter(None, (*self.mydestination, self.myorigin)):
            if not is_domain(domain) or "$" in domain or "/" in domain:
                raise ValueError(f"{domain!r} is not a domain; `postconf -x` prints Postfix's values in full")
