"""The `spamguard` command. A subcommand's module is imported only when it runs."""

import atexit
import gc
import os
from importlib import import_module
from keyword import iskeyword
from typing import Any

import click

from spamguard.cli.options import config_option
from spamguard.errors import UserError, is_out_of_memory

# Each one's module and summary, so that the help need import none of them.
COMMANDS = {
    "train": ("train", "Learn from your mail, and make a new model of all that has been learned."),
    "score": ("score", "Judge messages, changing nothing."),
    "explain": ("explain", "Show why a message gets its verdict."),
    "evaluate": ("evaluate", "Measure the filter on your mail, changing nothing."),
    "filter": ("filter", "Mark the message on standard input, for procmail, maildrop or Sieve."),
    "serve": ("serve", "Filter mail until stopped, logging to standard error."),
    "learn": ("learn", "Report messages, with effect at once."),
    "user": ("user", "See or end users' influence on the model; export or erase their data."),
    "allow": ("lists", "Trust networks, favour senders and exempt links."),
    "block": ("lists", "Treat mail as spam by its sender, network or links."),
    "keywords": ("keywords", "Give points for words and phrases."),
    "profile": ("profile", "Show and edit what a user wants, and does not want."),
    "history": ("history", "Show what became of mail, and why."),
    "quarantine": ("quarantine", "Manage mail that is held back as spam."),
    "outgoing": ("outgoing", "Show the logins that are stopped for sending too much, and resume them."),
    "dkim": ("dkim", "Manage the keys that sign outgoing mail."),
    "maintain": ("maintain", "Send digests, expire old data and refit the model."),
    "model": ("model", "Show the site's models, or go back to the previous one."),
    "status": ("status", "Show whether everything is in order."),
    "selftest": ("selftest", "Send two test messages through the mail server, and name the missing link."),
    "held": ("spool", "Manage mail that was accepted and could not be passed on."),
    "console": ("console", "Manage the logins of the web console."),
    "backup": ("backup", "Save the database, models, settings and held mail."),
    "restore": ("backup", "Go back to a backup, keeping all mail held since."),
    "move": ("backup", "Move this site from SQLite to PostgreSQL."),
    "import": ("importing", "Take over SpamAssassin's or Rspamd's lists, rules and keys."),
    "config": ("config", "Check or show the settings."),
    "completion": ("config", "Print the completion script for a shell."),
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
        module = import_module(f"spamguard.cli.{COMMANDS[cmd_name][0]}")
        return _with_config(getattr(module, f"{cmd_name}_" if iskeyword(cmd_name) else cmd_name))

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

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
        except Exception as error:
            if is_out_of_memory(error):
                raise click.ClickException(
                    "Out of memory: free some, or raise this process's limit"
                ) from error
            raise


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="spamguard")
@config_option
def main() -> None:
    """A spam filter that learns from your own mail."""


# Our arrays are small: a pool of BLAS threads would only spin, and does not survive fork.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Imports make many objects that live to the end. To search them for cycles, then and at the exit, would take
# a tenth of a short command's time.
gc.set_threshold(50_000)
atexit.register(gc.freeze)
