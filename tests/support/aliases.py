"""Alias tables as people keep them."""

from spamguard.settings.users import Users
from spamguard.site import load_settings, with_fresh_alias_tables

VIRTUAL = """\
# A virtual alias domain, and a mirror of ours.
old.example              anything (right-hand content does not matter)
@old.example             @example.com
boss@old.example         eve@example.com

Ann.Lee@Example.COM      ann@example.com
a.lee@example.com        ANN.LEE@example.com
sales@example.com        ann.lee@example.com,
# Eve has left the team.

    bob@example.com
team@example.com         sales@example.com eve@example.com
twice@example.com        ann@example.com, a.lee@example.com
bob@example.com          bob@example.com
ann+shop@example.com     eve@example.com
"two words"@example.com  Bob Wu <bob@example.com>
noted@example.com        (the boss) "eve"@example.com
copied@example.com       copied@example.com, bob@example.com
@shop.example            bob@example.com
own@shop.example         own@shop.example
webmaster                root
ops@example.com          staff
"""

ALIASES = """\
postmaster:  root
Root : ann.lee@example.com
staff: :include:{folder}/staff,
\troot
carl: carl, bob@example.com
"odd:name": dana
tickets: "|/usr/bin/tickets --queue a,b", dana
archive: /var/mail/archive
nested: postmaster
"""


def write_tables(folder):
    """Returns the settings that name them."""
    (folder / "virtual").write_text(VIRTUAL)
    (folder / "aliases.txt").write_text(ALIASES.format(folder=folder))
    (folder / "staff").write_text("# The office.\ndana\neve@example.com, carl\n")
    files = f'files = ["{folder}/virtual", "{folder}/aliases.txt"]'
    return f'[alias_tables]\n{files}\nmydestination = ["mx.example.com", "localhost"]\n'


def users_of(home, is_mail_waiting=False):
    return Users(with_fresh_alias_tables(home, load_settings(home, None), is_mail_waiting).aliases)
