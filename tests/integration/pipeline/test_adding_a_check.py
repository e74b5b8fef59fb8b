"""The manual's example of a check works with nothing but its line in the list."""

import json
import re
import subprocess
import sys

from tests.programs import CHECKOUT

PAGE = (CHECKOUT / "docs/architecture.md").read_text(encoding="utf-8")
EXAMPLE = re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1]
LINE = "from spamguard.checks.registry import CHECKS\nCHECKS.append(SubjectCheck)\n"
MAIN = "from spamguard.cli import main\nmain()"


def run(*arguments, text=""):
    command = [sys.executable, "-c", EXAMPLE + LINE + MAIN, *arguments]
    return subprocess.run(command, input=text, capture_output=True, text=True).stdout


def test_the_example(any_home):
    def findings():
        verdict = json.loads(run("score", "--json", "-", text="Subject: Regatta\n\nAnother text.\n"))
        return [one["points"] for one in verdict["findings"] if one["name"] == "REPORTED_SUBJECT"]

    with any_home.settings.open("a") as settings:
        settings.write("[subjects]\npoints = 1.25\n")
    run("learn", "--spam", "--user", "ann@example.com", "-", text="Subject: Regatta\n\nA text.\n")
    assert findings() == [1.25]
    assert re.search(r"Subjects +0 expired", run("maintain"))
    run("user", "erase", "ann@example.com")
    assert findings() == []


def test_the_modules_that_the_page_names_exist():
    at_top = "tests|config|corpus|demo|benchmarks|scripts|spamguard"
    named = re.findall(rf"`((?!(?:{at_top})/)[a-z_]+/[\w/.]*)`", PAGE)
    assert len(named) > 30
    assert [path for path in named if not (CHECKOUT / "spamguard" / path).exists()] == []
