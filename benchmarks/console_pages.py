"""How long the console's pages take over HTTP, from the real daemon, with a large history.

python benchmarks/console_pages.py [ROWS [URL OF AN EMPTY POSTGRESQL DATABASE]]
"""

import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

from harness import LOOPBACK
from history_rows import fill
from processes import cpu_seconds

from spamguard import logins
from spamguard.home import Home
from spamguard.site import connect

LOADS = 5
PAGES = {
    logins.POSTMASTER: (
        "/overview",
        "/overview?period=week",
        "/overview?period=month",
        "/reports",
        "/reports?by=domain",
        "/reports.csv",
        "/history",
        "/history/1",
        "/history?before=5000",
        "/history?sender=shop7.example",
        "/history?sender=nobody@nowhere.example",
        "/history?recipient=user7@example.com",
        "/history?recipient=nowhere.example",
        "/history?subject=eggplant",
        "/history?id=4F00000007",
        "/history?id=nothing@nowhere.example",
        "/history?action=reject",
        "/history?state=released",
        "/history?sender=%E5%88%98%E6%B4%8B",
        "/history?sender=liuyang",
        "/history?recipient=ann",
        "/history?recipient=user77",
        "/history?q=liuyang",
        "/history?q=nowhere.example",
        "/history?until=2001-01-01",
        "/history?sender=shop7.example&recipient=example.com&subject=offer+offer+offer",
    ),
    "user7@example.com": ("/history", "/history?subject=eggplant", "/preferences"),
    "nobody@example.com": ("/history", "/preferences"),
}


@contextmanager
def console(home: Home) -> Iterator[tuple[int, int]]:
    """Gives its process id and its port."""
    with socket.create_server((LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "spamguard", "serve", "--console", f"{LOOPBACK}:{port}"]
    environment = os.environ | {"SPAMGUARD_HOME": str(home.folder)}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as daemon:
        try:
            assert daemon.stderr
            if not any("serving console" in line for line in daemon.stderr):
                sys.exit("The console did not start")
            yield daemon.pid, port
        finally:
            daemon.terminate()
            sys.stderr.writelines(line for line in daemon.stderr or () if " error " in line)


def load(port: int, path: str, session: str) -> tuple[float, bool]:
    """The milliseconds, and whether the page was whole."""
    start = time.perf_counter()
    with closing(HTTPConnection(LOOPBACK, port)) as client:
        client.request("GET", path, headers={"Cookie": f"spamguard-session={session}"})
        response = client.getresponse()
        body = response.read()
    assert response.status == 200, (path, response.status)
    return (time.perf_counter() - start) * 1000, b"stopped early" not in body


def main() -> None:
    rows = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder), *sys.argv[2:3])
        if home.database_url:
            home.settings.write_text(f'[store]\nurl = "{home.database_url}"\n')
        with connect(home) as connection:
            fill(connection, rows)
            sessions = {
                user: logins.issue(connection, logins.TokenKind.SESSION, user, 3600) for user in PAGES
            }
        print(" median  slowest      CPU  page")
        with console(home) as (pid, port):
            load(port, "/login", "")  # The socket opens before the web server has started.
            for user, paths in PAGES.items():
                for path in paths:
                    before = cpu_seconds(pid)
                    times, whole = zip(*(load(port, path, sessions[user]) for _ in range(LOADS)), strict=True)
                    cpu = (cpu_seconds(pid) - before) / LOADS * 1000
                    figures = (f"{figure:4.0f} ms " for figure in (statistics.median(times), max(times), cpu))
                    print(*figures, path, user, "" if all(whole) else "(stopped early)")


if __name__ == "__main__":
    main()
