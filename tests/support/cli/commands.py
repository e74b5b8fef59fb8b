"""Running commands in this process, which saves importing scikit-learn for each."""

import json

from click.testing import CliRunner

from spamguard.classifier.model import Model
from spamguard.cli import main
from spamguard.home import Home
from spamguard.site import connect, load_settings
from tests.support.mailboxes.samples import mbox


def _invoke(arguments, stdin=None):
    return CliRunner().invoke(main, list(map(str, arguments)), stdin, catch_exceptions=False)


def run(*arguments, stdin=None):
    """The standard output of a command that succeeds."""
    result = _invoke(arguments, stdin)
    assert result.exit_code == 0, result.output
    return result.stdout


def refusal(*arguments):
    """The one line with which a command fails. Only progress or usage may come before it."""
    result = _invoke(arguments)
    assert result.exit_code != 0
    assert not result.stdout
    _, line = result.stderr.split("Error: ")
    assert line.count("\n") == 1
    return line


def verdicts(*arguments, stdin=None):
    return [json.loads(line) for line in run("score", "--json", *arguments, stdin=stdin).splitlines()]


def labelled(folder, ham, spam):
    """Write two mboxes, and give the options that name them."""
    (folder / "good").write_bytes(mbox(*ham))
    (folder / "bad").write_bytes(mbox(*spam))
    return "--ham", folder / "good", "--spam", folder / "bad"


def about(home):
    return Model.load(home.model).about


def query(home, statement):
    with connect(home) as connection:
        rows = connection.execute(statement)
        return rows.fetchall() if statement.startswith("SELECT") else None


def current_home():
    """This test's, with the database that its settings name."""
    home = Home.find()
    return Home(home.folder, load_settings(home, None).store.url)


def write_settings(home, text):
    """Replace them, but for the database."""
    store = f'\n[store]\nurl = "{home.database_url}"\n' if home.database_url else ""
    home.settings.write_text(text + store, encoding="utf-8")
