"""Sites as released versions left them, each in an archive that `make.py` wrote by running that version.

An archive holds the state folder `home`, `seen.json` (when it was made, and what some commands then printed),
and perhaps `dump.sql` or `backup.zip`. All its mail is model-written. 0.1.0 is commit dd8d90f, and 0.2.0 is
3b1b1c0. Each later release adds its own.
"""

import json
import re
import shutil
import tarfile
from pathlib import Path

import psycopg

FOLDER = Path(__file__).parent
ANN, BOB, CAT, DAN = (f"{name}@example.com" for name in ("ann", "bob", "cat", "dan"))
PAT_CLIENT, PASSWORD = "192.0.2.1", "correct horse battery"
ZONES = {
    f"{prefix}{domain}": {"TXT": record}
    for domain in ("client.example", "a.example", "b.example", "c.example")
    for prefix, record in (("", f"v=spf1 ip4:{PAT_CLIENT} -all"), ("_dmarc.", "v=DMARC1; p=none"))
}
QUARANTINED = 4
HISTORY_ROWS = 1030  # More than one block of its index.


def extract(name, scratch):
    """Returns the content of `seen.json`."""
    with tarfile.open(FOLDER / f"{name}.tar.xz") as archive:
        archive.extractall(scratch, filter="data")
    return json.loads((scratch / "seen.json").read_text())


def unpack(name, scratch, home):
    """The same, and makes `home` that site. If it has a URL, the dump is loaded there."""
    seen = extract(name, scratch)
    shutil.copytree(scratch / "home", home.folder, dirs_exist_ok=True)
    if home.database_url:
        with home.settings.open("a") as settings:
            settings.write(f'[store]\nurl = "{home.database_url}"\n')
        with psycopg.connect(home.database_url) as connection:
            for_psql = re.compile(r"(?m)^\\(un)?restrict .*")
            connection.execute(for_psql.sub("", (scratch / "dump.sql").read_text()))
    return seen
