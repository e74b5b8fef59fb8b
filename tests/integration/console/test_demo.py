"""demo/console.py serves a site that is worth looking at, and leaves nothing behind."""

import os
import re
import subprocess
import sys
from itertools import takewhile

from tests.programs import CHECKOUT, PATIENCE
from tests.support.console.site import Client, html, text


def test_the_password_that_the_demo_prints_opens_a_month_of_mail(home, tmp_path):
    command, environment = [sys.executable, CHECKOUT / "demo/console.py"], os.environ | {"TMPDIR": tmp_path}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment, text=True) as demo:
        try:
            said = "".join(takewhile(lambda line: "Ctrl-C" not in line, demo.stdout))
            url, password = re.search(r"(?s)is at (\S+).*password (\w+)", said).groups()
            with Client(base_url=url, follow_redirects=True, timeout=PATIENCE, trust_env=False) as client:
                client.submit("/login", name="postmaster", password=password)
                overview = client.get("/overview?period=month")
                assert len(html(overview).css("#timeline g")) >= 29
                assert "0" not in text(overview, ".stat strong").split()
                assert html(client.get("/quarantine")).css("tbody tr")
        finally:
            demo.terminate()
    assert demo.returncode == 0
    assert not [*tmp_path.iterdir(), *home.folder.iterdir()]
