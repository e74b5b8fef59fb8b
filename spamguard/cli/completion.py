"""`spamguard completion`: the script with which a shell completes commands, options and paths."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command()
@click.argument("shell", type=click.Choice(list(_SHELLS), case_sensitive=False))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the completion script for a shell.

    To try it: eval "$(spamguard completion bash)"
    """
    click.echo(_SHELLS[shell](context.find_root().command, {}, "spamguard", "_SPAMGUARD_COMPLETE").source())
