"""`make demo` shows what it promises, and leaves the user's own state alone."""

import re
import sys

from tests.programs import CHECKOUT, spamguard


def test_the_demo_delivers_tags_and_rejects(home):
    shown = spamguard.run(command=[sys.executable, CHECKOUT / "demo/demo.py"]).stdout
    assert re.findall(r"(?m)^  (\w+)@example\.com +(\w+)", shown) == [
        ("ann", "delivered"),
        ("ann", "delivered"),
        ("ann", "TAGGED"),
        ("ann", "TAGGED"),
        ("bob", "delivered"),
        ("eve", "REJECTED"),
    ]
    assert "UNSCANNED" not in shown
    assert not list(home.folder.iterdir())
