"""Our guess at a missing charset against maintained detectors: `python benchmarks/charsets.py INDEX`.

INDEX is Chinese mail. It needs `pip install chardet charset-normalizer chardetng-py faust-cchardet opencc`.
Each text is tried as GBK and, in traditional characters, as Big5.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

from spamguard.evaluation.index import indexed_mail, read_index
from spamguard.message import charsets
from spamguard.message.disguises import has_chinese
from spamguard.message.parse import parse

DETECTORS = ("chardet", "charset_normalizer", "chardetng_py", "cchardet")
SUPERSETS = {"gb2312": "gb18030", "gbk": "gb18030", "big5": "cp950"}


def decode_with(detector: str, data: bytes) -> str:
    guess = import_module(detector).detect(data)
    name = ((guess if isinstance(guess, str) else guess["encoding"]) or "cp1252").lower()
    try:
        return data.decode(SUPERSETS.get(name, name), "replace")
    except LookupError:
        return ""


def samples(index: Path, most: int) -> dict[str, list[tuple[bytes, str]]]:
    entries = read_index(index)
    mail = [parse(one.raw) for one, _ in indexed_mail(entries[:: len(entries) // most + 1])]
    traditional = import_module("opencc").OpenCC("s2t").convert

    def encoded(texts: list[str]) -> list[tuple[bytes, str]]:
        texts = [text for text in texts if has_chinese(text) and "\ufffd" not in text]
        simplified = [(text.encode("gb18030"), "gb18030") for text in texts]
        return simplified + [(traditional(text).encode("cp950", "ignore"), "cp950") for text in texts]

    bodies = encoded([message.text for message in mail])
    return {
        "bodies": bodies,
        # As when a server folds a long line in the middle of a character.
        "bodies with a break": [(data[:201] + b"\n" + data[201:], codec) for data, codec in bodies],
        "subjects": encoded([message.subject for message in mail]),
        "4 characters": encoded([message.subject[-4:] for message in mail]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path)
    parser.add_argument("--most", type=int, default=500, help="how many messages to try")
    options = parser.parse_args()
    decoders: dict[str, Callable[[bytes], str]] = {"ours": charsets.decode}
    decoders |= {name: partial(decode_with, name) for name in DETECTORS}
    for kind, texts in samples(options.index, options.most).items():
        print(f"{len(texts)} {kind}")
        for name, decode in decoders.items():
            decode(texts[0][0])
            start = time.process_time()
            right = sum(decode(data) == data.decode(codec, "replace") for data, codec in texts)
            each = (time.process_time() - start) / len(texts)
            print(f"  {name:20}{right / len(texts):7.1%}{each * 1e6:7.0f} µs")


if __name__ == "__main__":
    main()
