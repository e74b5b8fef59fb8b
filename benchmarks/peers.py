"""The other filters, as Debian packages them, with everything off that would need the internet."""

import json
import re
import shutil
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from clients import Mail
from filters import Filter, Spamguard, Verdict
from harness import LOOPBACK, TrainingFolders
from processes import free_port, isolate, run, running
from traffic import Server

AT_ONCE = 2  # Requests, while training and scoring.


class Bogofilter(Filter):
    SPAM_CUTOFF = 0.99

    def train(self, folders: TrainingFolders) -> None:
        self._run("-n", folders.ham)
        self._run("-s", folders.spam)

    def score(self, folder: Path) -> list[Verdict]:
        scores = (float(line.split()[-1]) for line in self._run("-TT", folder).splitlines())
        return [Verdict(score, score >= self.SPAM_CUTOFF) for score in scores]

    def _run(self, flag: str, folder: Path) -> str:
        names = "".join(f"{path}\n" for path in sorted(folder.iterdir()))
        return run("bogofilter", "-d", self.home, flag, "-b", stdin=names.encode(), ok=(0, 1, 2))


class SpamAssassin(Filter):
    def __init__(self, home: Path) -> None:
        super().__init__(home)
        site = shutil.copytree("/etc/spamassassin", home / "site")
        (site / "benchmark.cf").write_text(
            f"bayes_path {home}/bayes\nbayes_file_mode 0777\nbayes_auto_learn 0\n"
            "bayes_auto_expire 0\ndns_available no\n"
        )
        home.chmod(0o777)  # spamd gives up root.
        self._site = ("--local", f"--siteconfigpath={site}")

    def train(self, folders: TrainingFolders) -> None:
        run("sa-learn", *self._site, "--ham", folders.ham)
        run("sa-learn", *self._site, "--spam", folders.spam)

    def score(self, folder: Path) -> list[Verdict]:
        with self.serve("spamd", AT_ONCE) as server:
            answers = server.deliver([Mail(path.read_bytes()) for path in sorted(folder.iterdir())], AT_ONCE)
        fields = (answer.reply.text.partition(b"\nSpam: ")[2].split() for answer in answers)
        return [Verdict(float(score), flag == b"True") for flag, _, score, *_ in fields]

    @contextmanager
    def serve(self, protocol: str, workers: int = 1) -> Iterator[Server]:
        port = free_port()
        options = ["-x", "-u", "nobody", "-s", "null", "-i", f"{LOOPBACK}:{port}"]
        children = ["-m", workers, "--min-children", workers, "--max-conn-per-child=100000"]
        with running(port, self.home / "log", "spamd", *self._site, *options, *children) as pid:
            yield Server(protocol, port, (pid,))


class Rspamd(Filter):
    """Its rules, and its Bayes classifier on Redis. The milter's worker does the scanning itself."""

    MILTER_PORT, CONTROLLER_PORT, REDIS_PORT = 11332, 11334, 16379
    NETWORK_MODULES = (
        "asn arc bimi dkim dkim_signing dmarc emails fuzzy_check greylist hfilter history_redis mx_check rbl "
        "rspamd_update spf surbl url_redirector"
    ).split()

    def __init__(self, home: Path) -> None:
        super().__init__(home)
        self._conf = shutil.copytree("/etc/rspamd", home / "conf")
        for path in (self._conf / "modules.d").iterdir():  # Remote maps.
            text = re.sub(r'(?m)^\s*"[^"]*https://[^"]*",\n', "", path.read_text())
            path.write_text(re.sub(r'"https://[^"]*"', '"/dev/null"', text))
        for module in self.NETWORK_MODULES:
            self._set(f"{module}.conf", "enabled = false;")
        self._set("phishing.conf", "phishtank_enabled = false;")
        self._set("redis.conf", f'servers = "{LOOPBACK}:{self.REDIS_PORT}";')
        no_dns = f'dns {{ nameserver = ["{LOOPBACK}:1"]; timeout = 1ms; retransmits = 1; }}'
        self._set("options.inc", f"{no_dns}\ndisable_monitoring = true;")
        self._set("logging.inc", 'level = "error";')
        self._set("worker-normal.inc", "enabled = false;")

    def train(self, folders: TrainingFolders) -> None:
        with self.serve("milter"):
            self._post("/learnham", folders.ham)
            self._post("/learnspam", folders.spam)

    def score(self, folder: Path) -> list[Verdict]:
        with self.serve("milter"):
            return list(map(self._verdict, self._post("/checkv2", folder)))

    @contextmanager
    def serve(self, protocol: str, workers: int = 1) -> Iterator[Server]:
        self._set("worker-proxy.inc", f'count = {workers};\nupstream "local" {{ self_scan = yes; }}')
        places = [f"--var={name}={self._conf}" for name in ("CONFDIR", "LOCAL_CONFDIR")]
        places += [f"--var={name}={self.home}" for name in ("DBDIR", "RUNDIR", "LOGDIR")]
        rspamd = ["rspamd", "-f", "--insecure", "-c", self._conf / "rspamd.conf", *places]
        redis = ["--bind", LOOPBACK, "--port", self.REDIS_PORT, "--dir", self.home, "--save", "86400 1"]
        with running(self.REDIS_PORT, self.home / "log", "redis-server", *redis) as redis_pid:
            while run("redis-cli", "-p", self.REDIS_PORT, "ping").strip() != "PONG":  # It is loading.
                time.sleep(0.1)
            with running(self.CONTROLLER_PORT, self.home / "log", *rspamd) as pid:
                yield Server(protocol, self.MILTER_PORT, (pid, redis_pid))

    def _set(self, file: str, text: str) -> None:
        (self._conf / "local.d").mkdir(exist_ok=True)
        (self._conf / "local.d" / file).write_text(f"{text}\n")

    def _post(self, address: str, folder: Path) -> list[Any]:
        def post(path: Path) -> object:
            with closing(HTTPConnection(LOOPBACK, self.CONTROLLER_PORT)) as link:
                link.request("POST", address, path.read_bytes())
                return json.loads(link.getresponse().read().decode(errors="replace") or "{}", strict=False)

        with ThreadPoolExecutor(AT_ONCE) as pool:
            return list(pool.map(post, sorted(folder.iterdir())))

    def _verdict(self, reply: dict[str, Any]) -> Verdict:
        is_flagged = reply.get("action") in ("add header", "rewrite subject", "reject")
        return Verdict(reply.get("score", 0.0), is_flagged)


class RspamdBayes(Rspamd):
    """Judged by its classifier alone, since its rules misfire on archived mail."""

    SURE = 4.5  # Of the 5.1 points that BAYES_SPAM can give.

    def _verdict(self, reply: dict[str, Any]) -> Verdict:
        symbols = reply.get("symbols", {})
        score = sum(symbols[name]["score"] for name in ("BAYES_SPAM", "BAYES_HAM") if name in symbols)
        return Verdict(score, score >= self.SURE)


class RspamdLean(RspamdBayes):
    """At its fastest: with no rules and no modules, only the classifier."""

    def __init__(self, home: Path) -> None:
        super().__init__(home)
        common, no_rules = self._conf / "common.conf", self._conf / "none.lua"
        no_rules.touch()
        common.write_text(common.read_text().replace("$RULESDIR/rspamd.lua", str(no_rules)))
        for path in (self._conf / "modules.d").iterdir():
            if path.name != "redis.conf":
                self._set(path.name, "enabled = false;")

    def verify_senders(self, name_server: str) -> None:
        for module in ("spf", "dkim", "dmarc"):
            self._set(f"{module}.conf", "enabled = true;")
        self._set("milter_headers.conf", 'use = ["authentication-results"];')
        self._set("options.inc", f'dns {{ nameserver = ["{name_server}"]; }}\ndisable_monitoring = true;')


FILTERS: dict[str, type[Filter]] = {
    "spamguard": Spamguard,
    "bogofilter": Bogofilter,
    "spamassassin": SpamAssassin,
    "rspamd": Rspamd,
    "rspamd-bayes": RspamdBayes,
    "rspamd-lean": RspamdLean,
}
# Each is a filter's name, and then a protocol.
OUR_SERVERS = ["spamguard-milter", "spamguard-spamd", "spamguard-smtp"]
SERVERS = [*OUR_SERVERS, "rspamd-lean-milter", "rspamd-milter", "spamassassin-spamd"]


def isolate_for(names: Iterable[str]) -> None:
    """spamguard alone needs no namespace, and so no root: it is offline."""
    if not all(name.startswith("spamguard") for name in names):
        isolate()


def trained(server: str, folders: TrainingFolders, work: Path) -> tuple[Filter, str]:
    """A new filter for this server, and the server's protocol."""
    name, _, protocol = server.rpartition("-")
    contender = FILTERS[name](work / server)
    contender.train(folders)
    return contender, protocol
