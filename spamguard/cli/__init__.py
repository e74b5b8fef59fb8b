"""The `spamguard` command. A subcommand's module is imported only when it runs."""

import os
from importlib import import_module
from typing import Any

import click

from spamguard.cli.options import config_option
from spamguard.errors import UserError

# In the order of the help.
COMMANDS = (
    *("train", "score", "explain", "evaluate", "filter", "serve", "learn", "user", "allow", "block"),
    *("keywords", "profile", "history", "quarantine", "maintain", "model", "status", "held", "console"),
    *("backup", "restore", "move", "config", "completion"),
)
# The others are in the module of their own name.
_MODULES = {
    "allow": "lists",
    "block": "lists",
    "held": "spool",
    "restore": "backup",
    "move": "backup",
    "completion": "config",
}


def _with_config(command: click.Command) -> click.Command:
    """--config may stand before or after any subcommand."""
    for subcommand in getattr(command, "commands", {}).values():
        _with_config(subcommand)
    return command if any(one.name == "config" for one in command.params) else config_option(command)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"spamguard.cli.{_MODULES.get(cmd_name, cmd_name)}")
        return _with_config(getattr(module, cmd_name))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        carries_mail = "filter" in args
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            if carries_mail:
                import_module("spamguard.cli.filter").give_up_on_usage(error)
            raise

    def invoke(self, ctx: click.Context) -> Any:  # noqa: ANN401
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # As in `| head`: click exits quietly.
        except (UserError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="spamguard")
@config_option
def main() -> None:
    """A spam filter that learns from your own mail."""


# Our arrays are small: a pool of BLAS threads would only spin, and does not survive fork.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
