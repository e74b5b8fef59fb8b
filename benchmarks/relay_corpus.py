"""Send whole corpora through the real relay, and count the messages that arrive unchanged and scanned.

    python benchmarks/relay_corpus.py INDEX...

An index is as in the TREC spam corpora: "ham PATH" or "spam PATH" on each line, relative to the index.
The relay uses the model in $SPAMGUARD_HOME and default settings. Exits with 1 unless all is well.
The comparison shares no code with the relay, so that one fault cannot hide in both.
"""

import os
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from clients import Mail
from filters import Spamguard
from harness import read, show, with_crlf
from traffic import Answer

from spamguard.evaluation.index import read_index
from spamguard.home import Home

COLUMNS = ("sent", "whole", "damaged", "refused", "lost", "duplicated", "unscanned", "tagged", "had_verdict")
OUR_HEADERS = re.compile(
    rb"Received: .*\r\n\t.*\(spamguard\).*\r\n\t.*\r\n(?P<tagged>X-Spam-Flag: YES\r\n)?"
    rb"X-Spam-Status: .*\r\nX-Spam-Level: \**\r\n(?P<unscanned>X-Spam-Unscanned: .*\r\n)?"
    rb"(?:X-Mailbox-Line: (?=>*From ))?"
)
VERDICT_FIELD = re.compile(rb"(?im)^x-spam(?:guard)?(?:-[^\s:]*)?[ \t]*:.*\n(?:[ \t].*\n)*")


def without_verdicts(message: bytes) -> bytes:
    if message.startswith((b" ", b"\t")):  # It has no header, and must not continue ours.
        return b"\r\n" + message
    end = (b"\r\n" + message + b"\r\n").index(b"\r\n\r\n")
    return VERDICT_FIELD.sub(b"", message[:end]) + message[end:]


def outcomes(sent: bytes, answer: Answer) -> Iterator[str]:
    """Each column in which a message counts."""
    yield "sent"
    copies = answer.copies
    if not answer.reply.text.startswith(b"250"):
        yield "refused"
    elif len(copies) != 1:
        yield "duplicated" if copies else "lost"
    elif not (ours := OUR_HEADERS.match(copies[0])):
        yield "damaged"
    else:
        repaired = re.sub(rb"\r(?!\n)", b"\r\n", sent)
        expected = without_verdicts(repaired)
        yield "whole" if copies[0][ours.end() :] == expected else "damaged"
        yield from (name for name, header in ours.groupdict().items() if header)
        if len(expected) < len(repaired):
            yield "had_verdict"


def main(indexes: list[Path]) -> int:
    total: Counter[str] = Counter()
    with Spamguard(Home.find().folder).serve("smtp", 1, "--config", os.devnull) as server:
        show(*COLUMNS, "index")
        for index in indexes:
            counts: Counter[str] = Counter()
            entries = read_index(index)
            mail = [Mail(with_crlf(read(entry))) for entry in entries]
            for entry, sent, answer in zip(entries, mail, server.send(mail, connections=1), strict=True):
                counts.update(found := list(outcomes(sent.text, answer)))
                if "whole" not in found or "unscanned" in found:
                    print(entry.path, *found, file=sys.stderr)
            show(*(counts[column] for column in COLUMNS), index)
            total += counts
    show(*(total[column] for column in COLUMNS), "total")
    return int(total["whole"] != total["sent"] or total["unscanned"] > 0)


if __name__ == "__main__":
    sys.exit(main([Path(name) for name in sys.argv[1:]]) if sys.argv[1:] else __doc__)
