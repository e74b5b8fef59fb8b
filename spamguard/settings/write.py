"""Settings as text: TOML that loads again, and the reference in docs/settings.md.

`make docs` renews the reference.
"""

import json
from typing import Any

import msgspec

from spamguard.settings import Settings
from spamguard.settings.policy import Thresholds
from spamguard.settings.schema import Key, Table, keys_of, tables, type_name

_INTRODUCTION = """\
# Settings

<!-- Generated from the types of the settings by `make docs`. -->

Settings come from the file named with `--config`, else from `spamguard.toml` in the state folder. Without a
file the defaults hold. [config/spamguard.toml](../config/spamguard.toml) is a short one to start from.

| Command | What it does |
|---|---|
| `spamguard config check` | Says whether the file is good, or which key is wrong |
| `spamguard config show` | Prints every setting, defaults included, as TOML |
| `spamguard config show --user ADDRESS` | Prints one recipient's thresholds, owners and rules |

## Whose thresholds apply

- The most specific table wins, key by key: `[user]`, then `[group]`, `[domain]` and `[policy]`.
- Letter case and `+tags` do not matter, and an international domain may be written either way
  (`bücher.example`, `xn--bcher-kva.example`). An alias gets the tables of its user and that user's domain.
- Mail is tagged from `tag_at`, [held](quarantine.md) from `quarantine_at` and refused from `reject_at`. The
  strictest one that the score reaches decides. By default mail is only tagged.
- `"never"` switches an inherited `quarantine_at` or `reject_at` off.
- A member of several groups gets, for each key, the highest value that those groups set.
- Mail below a recipient's `tag_at` is never held or rejected for its points. With `tag_at = 20` and an
  inherited `reject_at = 15`, mail is accepted below 20 points and rejected from there on.
- A table's own thresholds must not fall in the order `tag_at`, `quarantine_at`, `reject_at`.
- A table's `during` holds thresholds that replace its own while a [window](rules.md#time-windows) is open.
"""


def as_toml(settings: object) -> str:
    return msgspec.toml.encode(_without_absent(msgspec.to_builtins(settings))).decode()


def _without_absent(table: dict[str, Any]) -> dict[str, Any]:
    """TOML has no null: a key is absent by being left out."""
    return {
        key: _without_absent(value) if isinstance(value, dict) else value
        for key, value in table.items()
        if value is not None
    }


def reference(root: type[Settings]) -> str:
    return "\n".join([_INTRODUCTION, *map(_section, tables(root))])


def _section(table: Table) -> str:
    text = f"## `{table.heading}`\n\n{table.help}\n"
    if table.keys:
        text += "\n| Key | Type | Default | Meaning |\n|---|---|---|---|\n"
        inherited = Thresholds.__struct_fields__
        for key in keys_of(table.keys):
            text += _row(key, "inherited" if key.name in inherited else "absent")
    return text


def _row(key: Key, absent: str) -> str:
    default = absent if key.default is None else f"`{json.dumps(key.default)}`"
    return f"| `{key.name}` | {type_name(key.type)} | {default} | {key.help} |\n"
