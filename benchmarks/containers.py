"""Whether spam stays caught, and good mail unflagged, when its text and link are moved into a container.

A model learns from the start of the corpus, unless --starter is given. Each later message keeps its header,
and gets a new body: its text as plain text, "See the attachment." with the text in a container, or both the
text and a container with that of a good message. Spam counts only if it is caught as plain text.
"""

import re
from collections.abc import Iterable

from documents import CONTAINERS, Container
from filters import Spamguard
from harness import TrainingFolders, add_split, arguments, labelled, scratch, show, split

from spamguard.envelope import Envelope
from spamguard.home import Home
from spamguard.message.parse import parse
from spamguard.pipeline import Pipeline
from spamguard.settings import Settings
from spamguard.verdict import Action

_OF_THE_BODY = re.compile(rb"(?im)^content-[\w-]+:.*\n(?:[ \t].*\n)*")
_PLAIN = b"Content-Type: text/plain; charset=utf-8\n\n"


class Letter:
    def __init__(self, raw: bytes) -> None:
        message = parse(raw)
        self.header = _OF_THE_BODY.sub(b"", raw.replace(b"\r", b"").partition(b"\n\n")[0] + b"\n")
        self.text, self.link = message.text, next((one for one in message.links if one[:4] == "http"), "")

    def plain(self) -> bytes:
        return self.header + _PLAIN + f"{self.text}\n{self.link}\n".encode()

    def moved(self, container: Container) -> bytes:
        return self._mixed("See the attachment.", container.part(self.text, self.link))

    def beside(self, container: Container, other: "Letter") -> bytes:
        return self._mixed(f"{self.text}\n{self.link}", container.part(other.text, other.link))

    def _mixed(self, text: str, part: bytes) -> bytes:
        start = self.header + b"Content-Type: multipart/mixed; boundary=next.part\n"
        return b"\n--next.part\n".join([start, _PLAIN + text.encode(), part]) + b"--next.part--\n"


def main() -> None:
    parser = arguments(__doc__)
    add_split(parser, train=1000, most=400)
    parser.add_argument("--starter", action="store_true", help="judge by the starter model alone")
    options = parser.parse_args()
    first, later = split(options.index, options.train, options.most)
    with scratch() as work:
        home = Home(work / "home")
        if not options.starter:
            Spamguard(home.folder).train(TrainingFolders.of(labelled(first), work))
        pipeline = Pipeline.open(home, Settings())

    def flagged(mail: Iterable[bytes]) -> int:
        return sum(one.action is not Action.ACCEPT for (one,) in pipeline.scan_all(Envelope(), list(mail)))

    letters = [(Letter(raw), is_spam) for raw, is_spam in labelled(later)]
    spam = [one for one, is_spam in letters if is_spam and flagged([one.plain()])]
    good = [one for one, is_spam in letters if not is_spam]
    others = good[len(good) // 2 :] + good * (len(spam) // len(good) + 1)
    show("container", "spam moved", "spam beside one", "good mail moved", "good mail beside one")
    show(f"none ({len(good)} good)", len(spam), len(spam), *[flagged(one.plain() for one in good)] * 2)
    for name, container in CONTAINERS.items():
        counts = []
        for group in (spam, good):
            counts.append(flagged(one.moved(container) for one in group))
            counts.append(
                flagged(one.beside(container, other) for one, other in zip(group, others, strict=False))
            )
        show(name, *counts)


if __name__ == "__main__":
    main()
