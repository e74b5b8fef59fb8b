"""A site whose Postfix serves many tests, while each brings its own spamguard: settings, database and all."""

import json
from contextlib import contextmanager

from tests.programs import CHECKOUT, spamguard, wait_until
from tests.support.cli.commands import run
from tests.support.postfix.site import IN_FRONT, Site

GOOD = (CHECKOUT / "demo/mail/meeting.eml").read_bytes()
SPAM = (CHECKOUT / "demo/mail/lottery.eml").read_bytes()


class Gateway(Site):
    def __init__(self, set_up):
        super().__init__(set_up, None)

    @contextmanager
    def with_postfix(self, settings="", services="", **options):
        with self._postfix(settings, services, **options) as self.postfix:
            yield self

    @contextmanager
    def serving(self, home, settings="", server=None, workers=1):
        """`server` stands in for the set-up's spamguard.toml."""
        self.home, server = home, self.snippet("spamguard.toml") if server is None else server
        store = f'[store]\nurl = "{home.database_url}"\n' if home.database_url else ""
        self.postfix.collect()  # What a failed test has left.
        home.settings.write_text(f"{store}{server}\n{settings}")
        port = self.port if self.set_up == IN_FRONT else self.filter_port
        with spamguard.serve("--workers", workers, port=port, home=home) as self.filter:
            yield self
            assert self.collect() == {}, "mail that the test did not expect"

    def history(self, count):
        """Once it has so many arrivals."""

        def arrivals():
            found = [json.loads(line) for line in run("history", "--json").splitlines()]
            return found if len(found) >= count else None

        return wait_until(arrivals)


def actions(entry):
    """Of an entry of the history: each recipient's action, and their last finding."""
    return {to["address"]: (to["action"], to["findings"][-1]["name"]) for to in entry["recipients"]}
