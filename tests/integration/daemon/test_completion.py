"""A real bash completes the command's words."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.programs import PATIENCE, require, spamguard

ASK = """
eval "$(spamguard completion bash)"
COMP_WORDS=(spamguard "$@") COMP_CWORD=$#
$(complete -p spamguard | sed -E 's/.*-F (\\S+).*/\\1/') spamguard
echo "${COMPREPLY[@]}"
"""


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("sta", "status"),
        ("serve --cons", "--console"),
        ("quarantine rel", "release"),
        ("filter --u", "--user"),
    ],
)
def test_bash(typed, offered, monkeypatch, home):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    command = [require("bash"), "-c", ASK, "bash", *typed.split()]
    assert subprocess.check_output(command, text=True, timeout=PATIENCE).split() == [offered]
    assert not list(home.folder.iterdir())


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells_get_their_own_script(shell):
    assert f"_SPAMGUARD_COMPLETE={shell}_complete" in spamguard.run("completion", shell).stdout
