"""What a message costs at the milter with each kind of attachment, a small one and a large one.

A container holds text of the corpus's good mail. The processor time includes that of the child process, and
the first message of a kind, which loads its reader, is shown apart. The 7z archive and the disk image are
made by `7z` and `genisoimage`.
"""

import gzip
import io
import random
import subprocess
import sys
import tarfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from clients import Mail
from documents import CONTAINERS, Container, qr_code, zipped
from filters import Spamguard
from harness import arguments, read, scratch, show
from PIL import Image
from processes import cpu_seconds, wait_until_idle
from traffic import Server

from spamguard.evaluation.index import read_index
from spamguard.message.parse import parse

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.containers import files

SIZES = [2000, 1_000_000]
LINK = "https://shop.example/offer"
SECONDS = 0.7  # For each row.
MEMBER_CHARACTERS = 2000
OLD_OFFICE_CHARACTERS = 1400  # The most that the tests' samples can hold, so these have only one size.

_ANY = "application/octet-stream"
_LETTER = b"""From: ann@client.example
Subject: As promised
Content-Type: multipart/mixed; boundary=next.part

--next.part

See the attachment.
--next.part
%b--next.part--
"""


def members(text: str) -> dict[str, str]:
    return {f"{at}.txt": text[at : at + MEMBER_CHARACTERS] for at in range(0, len(text), MEMBER_CHARACTERS)}


def tarred(text: str, _: str) -> bytes:
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        for name, content in members(text).items():
            (member := tarfile.TarInfo(name)).size = len(content.encode())
            archive.addfile(member, io.BytesIO(content.encode()))
    return gzip.compress(file.getvalue())


def packed_by(command: str, text: str, _: str) -> bytes:
    with scratch() as work:
        (work / "members").mkdir()
        for name, content in members(text).items():
            (work / "members" / name).write_text(content)
        subprocess.run(command.split(), cwd=work, check=True, capture_output=True)
        return (work / "packed.file").read_bytes()


def old_office(name: str, make: Callable[[str, str], bytes]) -> Container:
    return Container(name, _ANY, lambda text, link: make(text[:OLD_OFFICE_CHARACTERS], link))


def picture(form: str, text: str, _: str) -> bytes:
    """Blurred like a photograph, and larger for a longer text: up to 12 million pixels, or 2 as a PNG."""
    unit = min(round(2.07 * len(text) ** 0.5), 1000 if form == "JPEG" else 400)
    noise = Image.frombytes("RGB", (unit // 4, unit // 5), random.Random(0).randbytes(3 * unit * unit))
    noise.resize((4 * unit, 3 * unit), Image.Resampling.BICUBIC).save(file := io.BytesIO(), form)
    return file.getvalue()


KINDS = {
    "any other file": Container("a.dat", _ANY, lambda text, _: text.encode()),
    **CONTAINERS,
    "ZIP": Container("a.zip", _ANY, lambda text, _: zipped(members(text))),
    "tar.gz": Container("a.tar.gz", _ANY, tarred),
    "7z": Container("a.7z", _ANY, partial(packed_by, "7z a -t7z packed.file members")),
    "RAR": Container("a.rar", _ANY, lambda text, _: files.rar(*members(text))),  # Only names are read.
    "disk image": Container("a.iso", _ANY, partial(packed_by, "genisoimage -J -o packed.file members")),
    "old Word": old_office("a.doc", files.old_word),
    "old Excel": old_office("a.xls", files.old_excel),
    "old PowerPoint": old_office("a.ppt", files.old_powerpoint),
    "Outlook": old_office("a.msg", files.outlook_message),
    "JPEG": Container("a.jpg", "image/jpeg", partial(picture, "JPEG")),
    "PNG": Container("a.png", "image/png", partial(picture, "PNG")),
    "QR code": Container("a.png", "image/png", lambda text, link: qr_code(link + text[: len(text) // 1000])),
}


def good_text(entries: Iterator[bytes], characters: int) -> str:
    text = ""
    while len(text) < characters and (raw := next(entries, None)):
        text += parse(raw).text
    return (text * (characters // len(text) + 1))[:characters]


def measure(server: Server, mail: Mail) -> tuple[float, float, float]:
    """In milliseconds: the first one's delay, and then the processor time and the least delay."""
    (first,) = server.deliver([mail], connections=1)
    delays: list[float] = []
    used, end = cpu_seconds(*server.pids), time.monotonic() + SECONDS
    while not delays or time.monotonic() < end:
        count = 1 + min(int(SECONDS / 4 / min(delays, default=first.seconds)), 200)
        delays += [answer.seconds for answer in server.deliver([mail] * count, connections=1)]
    return first.seconds * 1000, (cpu_seconds(*server.pids) - used) / len(delays) * 1000, min(delays) * 1000


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, default=SIZES, help="characters of text %(default)s")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    options = parser.parse_args()
    good = (read(entry) for entry in read_index(options.index) if not entry.is_spam)
    text = good_text(good, max(options.sizes))
    show("attachment", "message KB", "the first, ms", "CPU ms", "delay, ms")
    with scratch() as work, Spamguard(work / "home").serve("milter") as server:
        wait_until_idle(*server.pids)
        for size in options.sizes:
            for name in options.kinds:
                mail = Mail.of(_LETTER % KINDS[name].part(text[:size], LINK))
                show(name, len(mail.text) / 1000, *measure(server, mail))


if __name__ == "__main__":
    main()
