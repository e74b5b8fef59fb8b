"""Reads one source again, for a process that must not wait for that. See `KeptTable.start_refresh`."""

import sys
from pathlib import Path

import msgspec

from spamguard.aliases.sources import Source
from spamguard.aliases.store import KeptTable
from spamguard.home import Home

folder, source = sys.argv[1:]
KeptTable(Home(Path(folder)), msgspec.json.decode(source, type=Source)).refresh(waits=False)
