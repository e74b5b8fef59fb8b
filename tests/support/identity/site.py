"""A small DNS of senders, their mail, and spamguard with leave to ask that DNS and no other."""

import re

from tests.programs import spamguard
from tests.support.authentication.signing import key_pair
from tests.support.classifier.models import NO_STARTER

US, ANN = "mx.example.com", "ann@example.com"
SHOP, STRANGER = "192.0.2.1", "198.51.100.1"
FORWARDER, BACKUP_MX = "192.0.2.77", "203.0.113.5"
FAILING = {way: [f"{way}.example"] for way in ("timeout", "servfail", "refused")}
ONLINE = ("env", "SPAMGUARD_OFFLINE=0", *spamguard.COMMAND)


def records():
    texts = {
        "shop.example": f"v=spf1 ip4:{SHOP} -all",
        "_dmarc.shop.example": "v=DMARC1; p=reject",
        "rsa._domainkey.shop.example": key_pair("rsa", 2048)[1],
        "rsa._domainkey.list.example": key_pair("rsa", 2048)[1],
        "list.example": f"v=spf1 ip4:{FORWARDER} -all",
        "_dmarc.own.example": "v=DMARC1; p=reject",
        "mild.example": f"v=spf1 ip4:{SHOP} -all",
        "_dmarc.mild.example": "v=DMARC1; p=quarantine",
        "plain.example": f"v=spf1 ip4:{SHOP} -all",
    }
    listed = {f"{entry}.bl.example": {"A": "127.0.0.2"} for entry in ("2.0.0.127", "1.100.51.198")}
    return listed | {name: {"TXT": text} for name, text in texts.items()}


def settings(dns, authentication="", seconds=10):
    ours = f'[authentication]\nauthserv_id = "{US}"\n{authentication}\n'
    return f"{NO_STARTER}{dns.settings}max_seconds = {seconds}\n{ours}"


def message(domain="shop.example", top=""):
    fields = f"{top}From: Sales <sales@{domain}>\nTo: {ANN}\nSubject: Your order\n"
    return f"{fields}\nIt is on its way.\n".replace("\n", "\r\n").encode()


def received(address, protocol="ESMTP"):
    return f"Received: from out.example (unknown [{address}])\n\tby {US} (Postfix) with {protocol} id 1A\n"


def delivered(raw, address):
    """As a delivery program gets it."""
    return f"Return-Path: <sales@shop.example>\n{received(address)}".replace("\n", "\r\n").encode() + raw


def results_in(raw):
    return re.findall(r"(?im)^Authentication-Results\s*:\s*(.*?)\r?$", raw.decode())


def status_of(raw):
    return re.search(r"X-Spam-Status: (.*?)\r?\n", raw.decode())[1]
