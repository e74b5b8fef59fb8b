"""The site's own keys, as a postmaster gets them from the commands."""

import dns.zonefile

from tests.support.cli.commands import run


def records_in(zone_text):
    """Each record's text by its name."""
    found = dns.zonefile.read_rrsets(zone_text, rdclass=None, default_ttl=300)
    return {str(one.name).removesuffix("."): b"".join(one[0].strings).decode() for one in found}


def created(domain, *options):
    return records_in(run("dkim", "create", domain, *options))


def as_zone(records):
    return {name: {"TXT": text} for name, text in records.items()}
