"""What recording costs a message, and how long searches of a large history take.

python benchmarks/history_search.py [ROWS]
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from filters import Spamguard
from history_rows import fill
from processes import run, watching

from spamguard.history import expire
from spamguard.home import Home
from spamguard.settings import HistorySettings, Settings
from spamguard.site import connect

SEARCHES = (
    "",
    "--sender news7@mail.shop7.example",
    "--sender nobody@nowhere.example",
    "--sender nowhere.example",
    "--sender bücher.example",
    "--recipient user7@example.com",
    "--recipient nobody@example.com",
    "--recipient nowhere.example",
    "--subject 发票",
    "--subject eggplant",
    "--queue-id 4F00000007",
    "--message-id nothing@nowhere.example",
    "--action reject",
    "--state released",
    "liuyang",
    "--until 2001-01-01",
    "--since 1w --sender example --recipient example.com --subject e --action reject",
)


def time_search(home: Home, options: str) -> None:
    """The whole command, its start included."""
    with watching() as cost:
        found = run(*Spamguard(home.folder).command("history", "--json", *options.split())).splitlines()
    print(f"{cost.cpu_seconds:.2f} s CPU {cost.seconds:5.2f} s wall {len(found):3} found  {options}")


def main() -> None:
    rows = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder))
        with connect(home) as connection:
            fill(connection, rows)
        print(f"{home.database.stat().st_size // rows} bytes a row")
        for options in SEARCHES:
            time_search(home, options)
        print("from the disk:")
        for options in SEARCHES[2:5]:
            with home.database.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            time_search(home, options)
        with connect(home) as connection:
            start = time.process_time()
            expire(connection, Settings(history=HistorySettings(keep_days=0)))
            print(f"expiry: {(time.process_time() - start) / rows * 1e6:.1f} us of CPU a row")


if __name__ == "__main__":
    main()
