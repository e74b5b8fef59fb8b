"""`spamguard config`, the reference and the example file."""

import re
import tomllib

from spamguard.settings.schema import keys_of, reference, tables
from spamguard.site import load_settings, settings_type
from tests.programs import CHECKOUT, spamguard

EXAMPLE = CHECKOUT / "config/spamguard.toml"


def write_whole_example(home):
    """The example with every setting in it switched on."""
    home.settings.write_text(re.sub(r"(?m)^# (?=\[|\S+ = )", "", EXAMPLE.read_text()))


def test_the_reference_is_current():
    advice = "run: make docs"
    assert (CHECKOUT / "docs/settings.md").read_text(encoding="utf-8") == reference(settings_type()), advice


def test_every_table_and_key_has_help():
    keys = [key for table in tables(settings_type()) if table.keys for key in keys_of(table.keys)]
    assert [entry.name for entry in [*tables(settings_type()), *keys] if not entry.help] == []


def test_the_example_is_good():
    assert "is good" in spamguard.run("config", "check", "--config", EXAMPLE).stdout


def test_check_refuses_an_open_relay(home):
    home.settings.write_text('[relay]\nlisten = "0.0.0.0:25"\nnext_hop = "127.0.0.1:26"')
    result = spamguard.run("config", "check", check=False)
    assert result.returncode == 1
    assert "accept_domains" in result.stderr


def test_what_is_shown_loads_again(home):
    write_whole_example(home)
    settings = load_settings(home, None)
    assert settings.group["sales"].tag_at == 7
    home.settings.write_text(spamguard.run("config", "show").stdout)
    assert load_settings(home, None) == settings


def test_show_one_user(home):
    write_whole_example(home)
    shown = spamguard.run("config", "show", "--user", "Abuse+x@Example.com").stdout
    thresholds = {"tag_at": 5, "quarantine_at": "never", "reject_at": "never"}
    assert tomllib.loads(shown) == {"user": {"postmaster@example.com": thresholds}}
