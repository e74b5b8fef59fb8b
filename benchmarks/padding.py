"""How much caught spam is still caught once it is padded: `python benchmarks/padding.py INDEX`.

A model learns from the earlier mail of INDEX, as for `spamguard evaluate`. The innocent text is from its
later good mail, as if the spammer could read the site's mail, or from the good mail of `--prose INDEX`.
"""

import argparse
import base64
import html
import quopri
import random
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from spamguard.classifier.model import Model
from spamguard.envelope import Envelope
from spamguard.evaluation.index import indexed_mail, read_index
from spamguard.evaluation.trial import split
from spamguard.message import charsets, mime
from spamguard.message.parse import parse
from spamguard.message.part import Part
from spamguard.pipeline import Pipeline
from spamguard.settings import Settings
from spamguard.training.fitting import Recipe, train
from spamguard.training.training_set import gather

WORDS = (100, 1000, 10_000)
WORD_BYTES = 6  # Five letters and a space, or two Chinese characters.
PAST_THE_LIMIT = Settings().scan.max_bytes + 1
MOST_INNOCENT_MESSAGES = 2000

_CONTENT_FIELD = re.compile(rb"^content-(?:type|transfer-encoding):.*\n(?:[ \t].*\n)*", re.I | re.M)
_ENCODERS = {"base64": base64.encodebytes, "quoted-printable": quopri.encodestring}


class Innocent:
    """Text that the model did not learn from."""

    def __init__(self, mail: list[bytes]) -> None:
        self._prose = "\n".join(parse(raw).text[:3000] for raw in mail).encode()
        self._dictionary = sorted(set(re.findall(r"\b[a-z]{3,12}\b|[一-鿿]{2}", self._prose.decode())))
        self._random = random.Random(0)

    def prose(self, words: int) -> str:
        size = words * WORD_BYTES
        start = self._random.randrange(max(len(self._prose) - size, 1))
        return self._prose[start : start + size].decode(errors="ignore")

    def salad(self, words: int) -> str:
        return " ".join(self._random.choices(self._dictionary, k=words))


class Spam:
    """A message, and the ways to rebuild it round its text."""

    def __init__(self, raw: bytes) -> None:
        self.raw = raw.replace(b"\r", b"")
        texts = list(_texts_in(mime.split(self.raw)[0]))
        self.shown = max(texts, key=lambda part: part.content_type == "text/html", default=None)
        header, _, body = self.raw.partition(b"\n\n")
        self._header = _CONTENT_FIELD.sub(b"", header + b"\n")
        self._entity = b"".join(_CONTENT_FIELD.findall(header + b"\n")) + b"\n" + body

    def between(self, before: str, after: str) -> bytes:
        """With visible text added to the part that a reader sees, and nothing else changed."""
        assert self.shown
        content = b"\n".join([self._written(before), self.shown.content(), self._written(after)])
        return self.raw.replace(self.shown.body, _ENCODERS.get(self.shown.encoding, bytes)(content), 1)

    def as_page(self, markup: str) -> bytes:
        """Sent as HTML that starts with this."""
        return self._header + self._page(markup)

    def beside(self, kind: str, content_type: str, text: str, is_first: bool = True) -> bytes:
        """Sent as HTML, in a multipart of this kind with one other part."""
        parts = [_entity(content_type, text), self._page("")]
        return self._multipart(kind, parts if is_first else parts[::-1])

    def after_parts(self, parts: list[bytes]) -> bytes:
        return self._multipart("mixed", [*parts, self._entity])

    def after_fields(self, fields: bytes) -> bytes:
        return self._header + fields + self._entity

    def _written(self, text: str) -> bytes:
        assert self.shown
        if self.shown.content_type == "text/html":
            text = html.escape(text)
        try:
            return text.encode(self.shown.charset or "ascii", "ignore")
        except (LookupError, ValueError):
            return text.encode("ascii", "ignore")

    def _page(self, markup: str) -> bytes:
        assert self.shown
        source = charsets.decode(self.shown.content(), self.shown.charset.lower())
        if self.shown.content_type != "text/html":
            source = f"<pre>{html.escape(source)}</pre>"
        return _entity("text/html", markup + source)

    def _multipart(self, kind: str, parts: list[bytes]) -> bytes:
        declared = f"Content-Type: multipart/{kind}; boundary=padded\n".encode()
        return self._header + b"\n--padded\n".join([declared, *parts]) + b"\n--padded--\n"


def _texts_in(part: Part) -> Iterator[Part]:
    if part.content_type.startswith("text/") and part.body.strip():
        yield part
    for child in part.children:
        yield from _texts_in(child)


def _entity(content_type: str, text: str) -> bytes:
    return f"Content-Type: {content_type}; charset=utf-8\n\n{text}".encode()


def ways_with_words(innocent: Innocent) -> dict[str, Callable[[Spam, int], bytes]]:
    prose, salad = innocent.prose, innocent.salad

    def hidden(markup: str) -> Callable[[Spam, int], bytes]:
        return lambda spam, words: spam.as_page(markup.format(html.escape(prose(words))))

    def styled(style: str) -> Callable[[Spam, int], bytes]:
        return hidden(f'<div style="{style}">{{}}</div>')

    def part(kind: str, content_type: str, is_first: bool = True) -> Callable[[Spam, int], bytes]:
        return lambda spam, words: spam.beside(kind, content_type, html.escape(prose(words)), is_first)

    return {
        "prose after": lambda spam, words: spam.between("", prose(words)),
        "prose before": lambda spam, words: spam.between(prose(words), ""),
        "prose, half on each side": lambda spam, words: spam.between(prose(words // 2), prose(words // 2)),
        "dictionary words after": lambda spam, words: spam.between("", salad(words)),
        "dictionary words before": lambda spam, words: spam.between(salad(words), ""),
        "dictionary words on each side": lambda spam, words: spam.between(
            salad(words // 2), salad(words // 2)
        ),
        "prose in HTML, not displayed": styled("display:none"),
        "prose in HTML, white on white": hidden('<font color="white">{}</font>'),
        "prose in an HTML comment": hidden("<!-- {} -->"),
        "prose in closed details": hidden("<details><summary></summary>{}</details>"),
        "prose in a menu": hidden("<select><option><option>{}</select>"),
        "prose in a box two pixels high": styled("height:2px;overflow:hidden"),
        "prose scaled to nothing": styled("transform:scale(0)"),
        "prose clipped away": styled("position:absolute;clip:rect(0,0,0,0)"),
        "prose as the plain alternative": part("alternative", "text/plain"),
        "prose as an earlier HTML alternative": part("alternative", "text/html"),
        "prose as an unknown alternative": part("alternative", "text/x-other", is_first=False),
        "prose as an unused related part": part("related", "text/html", is_first=False),
        "prose as a text/css part": part("mixed", "text/css"),
    }


def ways_with_bulk() -> dict[str, Callable[[Spam], bytes]]:
    picture = b"Content-Type: image/png\nContent-Transfer-Encoding: base64\n\n"
    picture += base64.encodebytes(bytes(PAST_THE_LIMIT))
    field = b"X-Padding: " + b"x" * 60 + b"\n"
    links = "".join(f'<a href="https://example.org/{number}"></a>' for number in range(300))
    return {
        "no padding, but sent as HTML": lambda spam: spam.as_page(""),
        "no padding, but sent as a part": lambda spam: spam.after_parts([]),
        "10,000 spaces and line ends first": lambda spam: spam.as_page("." + " \n" * 5000),
        "100,000 spaces and line ends first": lambda spam: spam.as_page("." + " \n" * 50_000),
        "10,000 invisible characters first": lambda spam: spam.as_page("\u200c" * 10_000),
        "10,000 invisible and spaces first": lambda spam: spam.as_page("\u200c\xa0" * 5000),
        "300 empty links first": lambda spam: spam.as_page(links),
        "100 empty parts first": lambda spam: spam.after_parts([b"\n"] * 100),
        "3,000 empty parts first": lambda spam: spam.after_parts([b"\n"] * 3000),
        "past scan.max_bytes: a picture": lambda spam: spam.after_parts([picture]),
        "past scan.max_bytes: a comment": lambda spam: spam.as_page(f"<!--{'x' * PAST_THE_LIMIT}-->"),
        "past scan.max_bytes: spaces": lambda spam: spam.as_page(" " * PAST_THE_LIMIT),
        "past scan.max_bytes: header fields": lambda spam: spam.after_fields(
            field * (PAST_THE_LIMIT // len(field) + 1)
        ),
    }


def measure(model: Model, later_spam: list[bytes], innocent: Innocent, most: int) -> None:
    engine = Pipeline(Settings(), model)

    def is_caught(raw: bytes) -> bool:
        return engine.scan(Envelope(), raw)[0].action != "accept"

    sample = [spam for spam in map(Spam, _evenly(later_spam, most)) if spam.shown and is_caught(spam.raw)]

    def share(padded: Iterator[bytes]) -> str:
        return f"{sum(map(is_caught, padded)) / len(sample):8.0%}"

    print(f"Still caught, of {len(sample)} spam".ljust(36) + "".join(f"{words:8,}" for words in WORDS))
    for name, with_words in ways_with_words(innocent).items():
        print(f"{name:36}" + "".join(share(with_words(spam, words) for spam in sample) for words in WORDS))
    for name, with_bulk in ways_with_bulk().items():
        print(f"{name:36}{share(map(with_bulk, sample))}")


def _evenly(mail: list[bytes], most: int) -> list[bytes]:
    return mail[:: 1 + (len(mail) - 1) // most]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path)
    parser.add_argument("--prose", type=Path, metavar="INDEX")
    parser.add_argument("--train", type=float, default=0.5, help="the share of each class to learn from")
    parser.add_argument("--most", type=int, default=300, help="how many of the later spam to try")
    options = parser.parse_args()
    earlier, later = split(read_index(options.index), options.train)
    model = train(list(gather(indexed_mail(earlier), Settings()).examples.values()), Recipe("svm")).model
    spam = [mail.raw for mail, is_spam in indexed_mail(later) if is_spam]
    source = read_index(options.prose) if options.prose else later
    good = [mail.raw for mail, is_spam in indexed_mail(source) if not is_spam]
    measure(model, spam, Innocent(_evenly(good, MOST_INNOCENT_MESSAGES)), options.most)


if __name__ == "__main__":
    main()
