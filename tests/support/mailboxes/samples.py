"""Small messages and mailboxes, each message known by its subject."""

import re

SEPARATOR = b"From ann@example.com Mon Jan  1 00:00:00 2024\n"
NEW_YEAR = 1704067200


def message(subject, header="", body="Hello.\n"):
    return f"{header}Subject: {subject}\n\n{body}".encode()


def mbox(*messages, separator=SEPARATOR):
    return b"".join(separator + raw + b"\n" for raw in messages)


def write(folder, files):
    """Make `files`, by relative path, and return `folder` as a source. None makes a directory."""
    for name, content in files.items():
        path = folder / name
        (path if content is None else path.parent).mkdir(parents=True, exist_ok=True)
        if content is not None:
            path.write_bytes(content)
    return str(folder)


def subject(mail):
    return re.search(rb"Subject: (.*?)\r?\n", mail.raw)[1].decode()


def subjects(mails):
    return [subject(mail) for mail in mails]


def classes(labelled):
    return {subject(mail): is_spam for mail, is_spam in labelled}
