"""A message as a mailbox holds it, and what its place there says about it."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum
from urllib.parse import unquote

from msgspec import Struct

# A longer message is cut here, as it is by default at the servers.
MAX_MESSAGE_BYTES = 64 << 20

# Thunderbird keeps the subfolders of Junk in Junk.sbd, and calls a second Junk Junk-1.
_FILE_ENDING = re.compile(r"(-\d)?(\.(sbd|mbox|mbx|imapmbox))?$", re.IGNORECASE)
_MAILDIR_PART = re.compile(r"/(cur|new)$")


class StoredMail(Struct, frozen=True, gc=False):
    source: str  # A file's path, `path:N` in an mbox of several messages, or an IMAP URL.
    raw: bytes
    received_at: float | None = None  # Only where the mailbox knows: a file's mtime tells when it was copied.


class FolderRole(IntEnum):
    """Where folder, labels and flags disagree, the greatest holds: deleted junk is deleted."""

    GOOD = 0
    # Quarantine, Phishing, 广告邮件: spam too, but a collection that is all spam may have such folders.
    SORTED_SPAM = 1
    JUNK = 2
    OTHER = 3  # Trash, Drafts, Sent, Outbox, All Mail: the owner's own writing, or a mix of good and bad.
    DELETED = 4

    @property
    def is_spam(self) -> bool:
        return self in (FolderRole.SORTED_SPAM, FolderRole.JUNK)


Found = tuple[StoredMail, FolderRole]
Wanted = Callable[[FolderRole], bool]
# Reads a source whose top folder has the given role. It need not open folders that are not wanted.
Reader = Callable[[FolderRole, Wanted], Iterator[Found]]


# RFC 6154 section 2, and RFC 8457. All, Flagged and Important only mirror mail of other folders.
SPECIAL_USES = {"Junk": FolderRole.JUNK} | dict.fromkeys(
    ("Trash", "Drafts", "Sent", "All", "Flagged", "Important"), FolderRole.OTHER
)

# What mail programs and providers call their folders. `make docs` writes them into the Sieve script.
_NAMES = {
    # These count only inside Junk, where people keep the filter's mistakes.
    FolderRole.GOOD: """
        inbox, ham, good, not spam, notspam, non spam, nonspam, no spam, not junk, false positive,
        false positives, learn ham, learnham, train ham, released,
        收件箱, 收件匣, 非垃圾邮件, 非垃圾郵件, 正常邮件, 正常郵件""",
    FolderRole.SORTED_SPAM: """
        quarantine, quarantined, phishing, phish, scam, scams, virus, viruses, infected, infected items,
        malware, learn spam, learnspam, train spam, report spam, missed spam, confirmed spam, is spam,
        probable spam, probably spam, suspected spam, false negative, false negatives,
        广告邮件, 廣告郵件, 病毒文件夹, 病毒邮件, 病毒郵件, 钓鱼邮件, 釣魚郵件, 诈骗邮件, 詐騙郵件,
        隔离区, 隔离邮件, 隔離區, quarantäne, quarantaine, cuarentena, quarantena, карантин""",
    FolderRole.JUNK: """
        junk, junk mail, junkmail, junk email, junk e mail, spam, bulk, bulk mail,
        垃圾邮件, 垃圾郵件, 垃圾箱, 垃圾信件, 垃圾信件匣, 垃圾信匣, 垃圾電郵, 迷惑メール, 스팸, 스팸함,
        스팸메일함, 스팸편지함, 정크 메일, спам, нежелательная почта, spamverdacht, unerwünscht,
        indésirables, courrier indésirable, pourriel, pourriels, correo no deseado, no deseado,
        posta indesiderata, indesiderata, lixo eletrônico, lixo eletrónico, ongewenste e mail, ongewenst,
        skräppost, søppelpost, uønsket mail, roskaposti, wiadomości śmieci, niechciane,
        nevyžádaná pošta, levélszemét, gereksiz, önemsiz, thư rác""",
    FolderRole.OTHER: """
        trash, bin, deleted, deleted items, deleted messages, expunged, draft, drafts, templates, sent,
        sent items, sent mail, sentmail, sent messages, outbox, unsent messages, all mail,
        已删除, 已删除邮件, 已删除的邮件, 废件箱, 废纸篓, 回收站, 草稿, 草稿箱, 草稿夹, 已发送, 已发送邮件,
        已发邮件, 发件箱, 所有邮件, 垃圾桶, 已刪除, 已刪除郵件, 已刪除的郵件, 刪除的郵件,
        草稿匣, 寄件備份, 寄件匣, 已傳送, 所有郵件,
        ゴミ箱, ごみ箱, 削除済みアイテム, 下書き, 送信済み, 送信済みメール, 送信済みアイテム, 送信トレイ,
        すべてのメール, 휴지통, 지운 편지함, 임시보관함, 보낸편지함, 보낸 편지함, 보낸메일함, 전체보관함,
        корзина, удаленные, удалённые, черновики, отправленные, исходящие, вся почта,
        papierkorb, gelöscht, gelöschte elemente, gelöschte objekte, entwürfe, gesendet,
        gesendete elemente, gesendete objekte, postausgang, alle nachrichten,
        corbeille, éléments supprimés, brouillons, envoyés, éléments envoyés, messages envoyés,
        boîte d'envoi, tous les messages, papelera, elementos eliminados, borradores, enviados,
        elementos enviados, bandeja de salida, cestino, posta eliminata, bozze, inviata, posta inviata,
        posta in uscita, tutti i messaggi, lixeira, itens excluídos, rascunhos, enviadas, itens enviados,
        caixa de saída, prullenbak, verwijderde items, concepten, verzonden, verzonden items, postvak uit,
        papperskorgen, utkast, skickat, kosz, wersje robocze, wysłane, koš, koncepty, odeslané""",
}
ROLES = {name.strip(): role for role, names in _NAMES.items() for name in names.split(",")}


def role_of(names: Iterable[str], parent: FolderRole = FolderRole.GOOD) -> FolderRole:
    """The role of the folder reached from `parent` through `names`. Subfolders inherit."""
    role = parent
    for name in names:
        own = ROLES.get(_plain(name), role)
        role = own if own is FolderRole.GOOD and role.is_spam else max(own, role)
    return role


def role_on_disk(name: str, parent: FolderRole = FolderRole.GOOD) -> FolderRole:
    """The same for a file or directory. In Maildir++, `.Work.Old` is the folder Old in Work."""
    return role_of(map(_from_utf7, _FILE_ENDING.sub("", name).split(".")), parent)


def folder_of(source: str) -> str:
    """The mailbox that a message's `source` lies in, written as a user would name it."""
    folder, is_imap, _ = source.rpartition("/;UID=")
    if is_imap:
        return re.sub(r"(%[89A-F][0-9A-F])+", lambda run: unquote(run[0]), folder)  # Chinese stays readable.
    mbox, _, number = source.rpartition(":")
    if mbox and number.isdecimal():
        return mbox
    return source if source == "-" else _MAILDIR_PART.sub("", source.rpartition("/")[0]) or "."


def canonical(folder: str) -> str:
    """The same for every way to write a folder's path or URL."""
    if folder.lower().startswith("imaps://"):
        return unquote(folder).lower().replace(".", "/").rstrip("/")
    return _MAILDIR_PART.sub("", os.path.realpath(folder))


def _plain(name: str) -> str:
    # macOS stores accents apart from their letters.
    return " ".join(re.split(r"[\s_-]+", unicodedata.normalize("NFC", name).lower().strip()))


def _from_utf7(name: str) -> str:
    """RFC 3501 section 5.1.3: UTF-7 with & for + and a comma for the slash."""
    return re.sub(
        r"&([A-Za-z0-9+,]+)-",
        lambda run: f"+{run[1].replace(',', '/')}-".encode().decode("utf-7", "replace"),
        name,
    )
