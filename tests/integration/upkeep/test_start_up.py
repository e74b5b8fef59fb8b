"""Only a fit waits for scikit-learn and SciPy, which take a second to import."""

import re
import sys

import pytest

from spamguard.cli import COMMANDS, main
from spamguard.home import Home
from tests.programs import spamguard

SLOW = {"sklearn", "scipy"}


def imported_by(*arguments, home):
    command = (sys.executable, "-X", "importtime", "-m", "spamguard")
    result = spamguard.run(*arguments, home=home, command=command, check=False)
    return set(re.findall(r"\| +(\w+)", result.stderr)), result


@pytest.mark.parametrize(
    ("arguments", "said"),
    [(["--help"], "maintain"), (["train", "--features", "9"], "--select"), (["evaluate"], "--index")],
)
def test_help_and_refusals(tmp_path, arguments, said):
    imported, result = imported_by(*arguments, home=Home(tmp_path))
    assert said in result.stdout + result.stderr
    assert "click" in imported
    assert not imported & SLOW


def test_a_night_with_nothing_new(tmp_path):
    imported, _ = imported_by("train", "--ham", spamguard.HAM, "--spam", spamguard.SPAM, home=Home(tmp_path))
    assert imported >= SLOW
    imported, result = imported_by("maintain", home=Home(tmp_path))
    assert "nothing new to learn" in result.stdout
    assert not imported & SLOW


def test_the_help_imports_no_command_and_has_each_ones_own_summary(tmp_path):
    assert not imported_by("--help", home=Home(tmp_path))[0] & {"numpy", "msgspec"}
    for name, (_, summary) in COMMANDS.items():
        assert main.get_command(None, name).get_short_help_str(limit=200) == summary
