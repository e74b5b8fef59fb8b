"""training/simulate_users.py, on the sample mail and two newsletters."""

import subprocess
import sys

from tests.programs import CHECKOUT
from tests.programs.spamguard import HAM, SPAM
from tests.support.profiles.mail import CHESS, GARDEN, issue


def test_the_second_stage_finds_what_the_first_cannot(tmp_path):
    lines = []
    for number, (good, spam) in enumerate(zip(sorted(HAM.iterdir()), sorted(SPAM.iterdir()), strict=True)):
        lines += [f"ham {good}", f"spam {spam}"]
        for words in (GARDEN, CHESS):
            path = tmp_path / f"{words[0]}{number}"
            path.write_bytes(issue(words, number, sender=f"{words[0]}@news.example"))
            lines.append(f"ham {path}")
    (tmp_path / "index").write_text("\n".join(lines))
    command = [sys.executable, CHECKOUT / "training/simulate_users.py", tmp_path / "index", "--users", "4"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    first, both = (line.split(" | ") for line in output.splitlines() if line.startswith("| Unwanted"))
    assert output.startswith("A simulation: 4 users disagree about 2 ")
    assert float(both[3].rstrip("%")) > float(first[3].rstrip("%")) + 20
    assert float(both[2].rstrip("%")) > 92
