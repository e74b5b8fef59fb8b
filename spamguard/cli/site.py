"""The site that a command works on."""

from typing import NamedTuple

from spamguard.cli.options import named_config
from spamguard.home import Home
from spamguard.settings import Settings
from spamguard.site import load_settings


class Site(NamedTuple):
    home: Home
    settings: Settings


def site() -> Site:
    """The state folder, with the database that its settings name."""
    home = Home.find()
    settings = load_settings(home, named_config())
    return Site(Home(home.folder, settings.store.url), settings)
