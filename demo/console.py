"""Show the web console on a made-up site with a month of mail. Ctrl-C ends it, and leaves nothing behind."""

import os
import secrets
import signal
import smtplib
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from month import USERS, Letter, month_of

from demo import CORPUS, DEMO, LOOPBACK, SPAMGUARD, Sink, free_port, listening, relay
from spamguard.db.database import writing
from spamguard.history import HistoryWriter
from spamguard.history.index import catch_up
from spamguard.home import Home
from spamguard.pipeline import Pipeline
from spamguard.site import connect, load_settings

ANN = USERS[0]
CHORES = (
    ("block", "add", "huangguan.test", "link:pillhouse.test", "--note", "Nothing but spam"),
    ("block", "add", "192.0.2.96/28", "--expires", "30d", "--note", "A hosting company's bad month"),
    ("block", "add", "--user", ANN, "replicaking.test"),
    ("allow", "add", "partner.example", "library.example"),
    ("keywords", "add", "正规发票", "刷单", "passive income", "--points", "1.5"),
    ("keywords", "add", "--group", "sales", "quotation", "报价", "--points", "-1"),
)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), tempfile.TemporaryDirectory(prefix="spamguard-demo-") as folder:
        os.environ.update(SPAMGUARD_HOME=folder, SPAMGUARD_OFFLINE="1")
        home, address, password = Home(Path(folder)), f"{LOOPBACK}:{free_port()}", secrets.token_hex(8)
        print(
            "Training on half the sample in corpus/, and making up a month of mail from the rest", flush=True
        )
        with listening(Sink()) as next_hop:
            home.settings.write_text(
                f'{(DEMO / "console.toml").read_text()}\n[console]\nlisten = "{address}"\n'
                f'[quarantine]\nserver = "{LOOPBACK}:{next_hop}"\n'
            )
            good, spam = train_on_some()
            for chore in CHORES:
                spamguard(*chore)
            spamguard("console", "password", typed=password)
            record_month(home, good, spam)
            with relay(next_hop, home.settings, home.folder / "log") as client:
                send_today(client, spam + good[::3])
                print(f"\nThe console is at http://{address}/")
                print(f"  Log in as postmaster, with the password {password}")
                print(f"  Or as {ANN}: {spamguard('console', 'link', '--user', ANN).strip()}")
                print("Ctrl-C ends it.", flush=True)
                signal.pause()


def spamguard(*arguments: str | Path, typed: str = "") -> str:
    done = subprocess.run([*SPAMGUARD, *arguments], input=typed, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return done.stdout


def train_on_some() -> tuple[list[Letter], list[Letter]]:
    """Returns the rest, good and spam: a model is too sure of the mail that it has learned."""
    good, spam = (sorted((CORPUS / kind).iterdir()) for kind in ("ham", "spam"))
    learned = [f"--{path.parent.name}={path}" for path in good[::2] + spam[::2]]
    spamguard("train", *learned)
    return [Letter.at(path) for path in good[1::2]], [Letter.at(path) for path in spam[1::2]]


def record_month(home: Home, good: list[Letter], spam: list[Letter]) -> None:
    settings = load_settings(home, None)
    month = list(month_of(Pipeline.open(home, settings), good, spam))
    with connect(home) as connection:
        with writing(connection):
            HistoryWriter()(connection, settings, month)
        catch_up(connection)


def send_today(client: smtplib.SMTP, letters: list[Letter]) -> None:
    """Through the real relay, so that the quarantine has mail to release."""
    for number, letter in enumerate(letters):
        with suppress(smtplib.SMTPDataError):  # The worst of it is rejected.
            client.sendmail(letter.sender, [USERS[-1] if number % 3 == 2 else ANN], letter.raw)
    client.quit()


if __name__ == "__main__":
    main()
