"""Containers that no program at hand can write, and reading a message that carries one."""

import io
import struct
import tarfile
import zlib

from spamguard.containers.reading import read
from spamguard.settings import Settings
from tests.support.attachments.samples import mail

TEXT, LINK = "Claim your prize today\n代开增值税发票", "http://prizes.bad-shop.example/claim?a=1&b=2"
_FREE, _END = 0xFFFFFFFF, 0xFFFFFFFE


def opened(name, content):
    return read(mail(name, content), Settings())


def rar(*names):
    def block(kind, flags, body):
        header = struct.pack("<BHH", kind, flags, 7 + len(body)) + body
        return struct.pack("<H", zlib.crc32(header) & 0xFFFF) + header

    facts = (
        struct.pack("<IIBIIBBHI", 0, 0, 2, 0, 0, 20, 0x30, len(name), 0x20) + name.encode() for name in names
    )
    return b"Rar!\x1a\x07\0" + block(0x73, 0, bytes(6)) + b"".join(block(0x74, 0x8000, one) for one in facts)


def tar(*names, compression=""):
    with tarfile.open(None, f"w:{compression}", file := io.BytesIO()) as archive:
        for name in names:
            archive.addfile(tarfile.TarInfo(name))
    return file.getvalue()


def compound(streams):
    """Each stream fills 4,096 bytes. A name may have one storage before it."""
    entries, data, table = [["Root Entry", 5, _FREE, _FREE, _END, 0]], b"", []
    places = {"": 0}

    def add(parent, name, kind, start, size):
        entries.append([name, kind, entries[parent][3], _FREE, start, size])
        entries[parent][3] = len(entries) - 1
        return len(entries) - 1

    for path, content in streams.items():
        storage, _, name = path.rpartition("/")
        if storage not in places:
            places[storage] = add(0, storage, 1, 0, 0)
        add(places[storage], name, 2, len(table), 4096)
        data, table = (
            data + content.ljust(4096, b"\0"),
            [*table, *range(len(table) + 1, len(table) + 8), _END],
        )
    directory = b"".join(
        struct.pack("<64sHBB3I36xIQ", name.encode("utf-16-le"), 2 * len(name) + 2, kind, 1, _FREE, *rest)
        for name, kind, *rest in entries
    ).ljust(2048, b"\0")
    first = len(table)
    table += [first + 1, first + 2, first + 3, _END, 0xFFFFFFFD]
    facts = struct.pack("<5H10x9I", 0x3E, 3, 0xFFFE, 9, 6, 1, first, 0, 4096, _END, 0, _END, 0, first + 4)
    header = (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(16) + facts).ljust(512, b"\xff")
    return header + data + directory + struct.pack(f"<{len(table)}I", *table).ljust(512, b"\xff")


def old_word(text, link, **others):
    characters = f'{text}\x13 HYPERLINK "{link}"\x14\x15'
    pieces = b"\2" + struct.pack("<3IHIH", 16, 0, len(characters), 0, 1024, 0)
    return compound(
        {"WordDocument": bytes(1024) + characters.encode("utf-16-le"), "0Table": pieces, **others}
    )


def old_excel(text, link):
    """Its one string goes on in a second record."""
    wide = text.encode("utf-16-le")
    records = {0xFC: struct.pack("<8xHB", len(text), 1) + wide[:10], 0x3C: b"\1" + wide[10:]}
    records[0x1B8] = link.encode("utf-16-le")
    return compound({"Workbook": b"".join(struct.pack("<HH", k, len(v)) + v for k, v in records.items())})


def old_powerpoint(text, link):
    records = {0x0FA0: text.encode("utf-16-le"), 0x0FBA: link.encode("utf-16-le")}
    stream = b"".join(struct.pack("<HHI", 0, kind, len(body)) + body for kind, body in records.items())
    return compound({"PowerPoint Document": struct.pack("<HHI", 0xF, 0x3E8, len(stream)) + stream})


def outlook_message(text, link, file_name="a.txt"):
    return compound(
        {
            "__properties_version1.0": b"",
            "__substg1.0_1000001F": f"{text}\n{link}".encode("utf-16-le"),
            "__attach_version1.0_#00000000/__substg1.0_3707001F": file_name.encode("utf-16-le"),
        }
    )
