"""The alias tables against real Postfix, OpenLDAP and PostgreSQL."""

import email
import json
import re
import smtplib
import subprocess

import pytest

from spamguard.message.record import GTUBE_STRING
from spamguard.settings.users import Users
from spamguard.site import load_settings, with_alias_tables
from spamguard.spool.store import Spool
from tests.programs import CHECKOUT, LOOPBACK, free_port, require, spamguard, wait_until
from tests.programs.openldap import BASE, PASSWORD, openldap
from tests.programs.postfix import SENDER, postfix
from tests.support.aliases import users_of, write_tables
from tests.support.cli.commands import run, write_settings
from tests.support.postfix.gateway import GOOD, Gateway
from tests.support.postfix.site import AFTER_QUEUE, ANN, BEFORE_QUEUE, BOB, EVE, IN_FRONT, MILTER

SALES, LEE = "sales@example.com", "ann.lee@example.com"

PROBES = """
    a.lee@example.com Ann.Lee+x@example.com ann.lee+shop@example.com ann+shop@example.com team@example.com
    twice@example.com bob@example.com noted@example.com copied@example.com boss@old.example
    sales+x@old.example ann+shop@old.example any+x@shop.example own@shop.example webmaster@localhost
    webmaster@example.com ops@example.com nested@mx.example.com carl@localhost Postmaster+x@localhost
    tickets@localhost archive@localhost
""".split()


def test_mail_ends_up_where_postfix_sends_it(home):
    home.create()
    port = free_port()
    services = f"{LOOPBACK}:{port} inet n - n - - smtpd\nlocal unix - n n - - local\n"
    settings = (
        "virtual_alias_maps = hash:$queue_directory/../virtual\n"
        "alias_maps = hash:$queue_directory/../aliases.txt\n"
        "virtual_mailbox_domains =\nmydestination = mx.example.com, localhost\nrecipient_delimiter = +\n"
        "local_transport = local\nmailbox_transport = discard\nlocal_recipient_maps =\n"
        "allow_mail_to_commands =\nallow_mail_to_files =\n"
    )
    with postfix(services, port=port, settings=settings) as server:
        write_settings(home, write_tables(server.folder) + "authoritative = true\n")
        server.command("postmap", server.folder / "virtual")
        server.command("postalias", server.folder / "aliases.txt")
        server.command("postfix", "reload")
        users, theirs, ours = users_of(home), {}, {}
        for address in [*PROBES, '"two words"@example.com']:
            start = len(server.log)
            with smtplib.SMTP(LOOPBACK, port) as client:
                client.sendmail("", [address], GOOD)
            server.collect()
            wait_until(lambda: (log := server.log).count(": message-id=") == log.count(": removed"))
            discarded = re.findall(r"/discard.*? to=<(.*?)>,", server.log[start:])
            theirs[address] = set(map(users.of_login, discarded))
            ours[address] = set(map(users.of_login, users.members(address) or [users.of(address)]))
    no_mailbox = {users.of_login("|"), "archive@mx.example.com"}
    assert {address: ends - no_mailbox for address, ends in ours.items()} == theirs


@pytest.mark.parametrize("set_up", [MILTER, BEFORE_QUEUE, IN_FRONT])
def test_authoritative_tables_give_members_their_own_copies(trained_home, tmp_path, set_up):
    def tagged(*recipients):
        site.send(GOOD, *recipients)
        wait_until(lambda: not Spool(trained_home).count_waiting())
        return {
            address: sorted(email.message_from_bytes(one)["X-Spam-Status"][:2] == "Ye" for one in copies)
            for address, copies in site.collect().items()
        }

    def change(text):
        loads = site.filter.log.count("loaded the alias tables")
        table.write_text(text)
        wait_until(lambda: site.filter.log.count("loaded the alias tables") > loads)

    table, settings = (
        tmp_path / "virtual",
        f'[alias_tables]\nauthoritative = true\nfiles = ["{tmp_path}/virtual"]\n',
    )
    table.write_text(f"{SALES} {ANN}, {BOB}\n")
    run("block", "add", SENDER, "--user", ANN)
    maps = f"virtual_alias_maps = inline:{{ {{{SALES} = {ANN}, {BOB}}}, {LEE}={ANN} }}\n"
    with Gateway(set_up).with_postfix(maps) as site:
        with site.serving(trained_home, settings):
            assert tagged(SALES) == {ANN: [True], BOB: [False]}
            assert tagged(EVE, SALES, LEE) == {ANN: [False, True], BOB: [False], EVE: [False]}
            change(f"{SALES} {LEE}, {BOB}\n{LEE} {ANN}\n")
            wait_until(lambda: tagged(LEE) == {ANN: [True]})
            change("")  # Its members may be others by now, so the mail server is left to find them.
            wait_until(lambda: tagged(SALES) == {ANN: [False], BOB: [False]})
            assert tagged(LEE) == {ANN: [True]}
            assert spamguard.run("status", check=False).stdout.count("the last good table is kept") == 1
        table.write_text(f"{SALES} {ANN}, {BOB}\n")
        with site.serving(trained_home, f'{settings}[user."{ANN}"]\nquarantine_at = 5\nreject_at = 9\n'):
            assert tagged(SALES) == {BOB: [False]}
            [held] = map(json.loads, run("quarantine", "list", "--json").splitlines())
            assert held["user"] == ANN
            run("quarantine", "release", held["id"])
            assert [*site.collect()] == [ANN]


@pytest.mark.parametrize("set_up", [MILTER, BEFORE_QUEUE, IN_FRONT, AFTER_QUEUE])
def test_a_table_that_is_out_of_date_costs_nobody_a_message(trained_home, tmp_path, set_up):
    def marks(recipient, text=GOOD):
        site.send(text, recipient)
        delivered = {address: email.message_from_bytes(one) for address, [one] in site.collect().items()}
        return {
            address: (one["X-Spam-Flag"], one.get_all("X-Spam-For")) for address, one in delivered.items()
        }

    # Since we read it, Eve has taken Bob's place in sales, and has joined Ann's alias.
    (tmp_path / "virtual").write_text(f"{SALES} {ANN}, {BOB}\n{LEE} {ANN}\n")
    maps = f"virtual_alias_maps = inline:{{ {{{SALES} = {ANN}, {EVE}}}, {{{LEE} = {ANN}, {EVE}}} }}\n"
    settings = f'[alias_tables]\nfiles = ["{tmp_path}/virtual"]\n[user."{ANN}"]\nreject_at = 9\n'
    run("block", "add", SENDER, "--user", ANN)
    forged, tagged, clean = f"X-Spam-For: {EVE}\n".encode() + GOOD, ("YES", None), (None, None)
    with Gateway(set_up).with_postfix(maps) as site, site.serving(trained_home, settings):
        if set_up == AFTER_QUEUE:  # Postfix has expanded the alias.
            assert marks(SALES, forged) == marks(LEE) == {ANN: tagged, EVE: clean}
        else:
            assert marks(SALES, forged) == dict.fromkeys([ANN, EVE], (None, [ANN]))
            assert marks(LEE) == dict.fromkeys([ANN, EVE], tagged)
        assert marks(EVE, GOOD + GTUBE_STRING.encode() + b"\n") == {EVE: tagged}


def person(name, *aliases):
    lines = [f"dn: cn={name},{BASE}", "objectClass: inetOrgPerson", "objectClass: inetLocalMailRecipient"]
    lines += [f"sn: {name}", f"mail: {name}@example.com"]
    return "\n".join([*lines, *(f"mailLocalAddress: {alias}" for alias in aliases), "", ""])


def test_the_manuals_command_reads_openldap_and_the_daemon_follows_it(home, tmp_path):
    require("ldapsearch")
    home.create()
    ldap_port, port, password = free_port(), free_port(), tmp_path / "password"
    password.write_text(PASSWORD)
    password.chmod(0o600)
    [manual] = [
        found
        for page in (CHECKOUT / "docs").glob("*.md")
        for found in re.findall(r"```toml\n([^`]*ldap-aliases[^`]*)```", page.read_text())
    ]
    settings = (
        manual.replace("/usr/local/bin", str(CHECKOUT / "config/ldap"))
        .replace("ldaps://ldap.example.com", f"ldap://{LOOPBACK}:{ldap_port}")
        .replace("/var/lib/spamguard/ldap-password", str(password))
    )
    write_settings(home, settings + "command_every_seconds = 1\n")

    def stored_user(address):
        return Users(with_alias_tables(home, load_settings(home, None)).aliases).of(address)

    with spamguard.serve("--spamd", f"{LOOPBACK}:{port}", port=port, home=home) as daemon:
        with openldap(tmp_path, ldap_port) as add:
            crowd = "".join(person(f"u{number}", f"alias{number}@example.com") for number in range(600))
            add(person("ann", LEE, SALES) + person("bob", SALES) + crowd)
            wait_until(lambda: stored_user("alias599@example.com") == "u599@example.com")
            assert stored_user(LEE) == ANN
            assert f"goes to {ANN}, {BOB}" in run("config", "show", "--user", SALES)
            assert "is good" in run("config", "check")
        wait_until(lambda: "the last good table is kept" in daemon.log)
        assert stored_user(LEE) == ANN
        assert "Can't contact LDAP server" in spamguard.run("status", check=False).stdout


def test_the_manuals_command_reads_sql(home, postgresql_server):
    home.create()
    [manual] = {
        found
        for page in (CHECKOUT / "docs").glob("*.md")
        for found in re.findall(r'`(\["psql".*?])`', page.read_text())
    }
    url = postgresql_server.new_database()
    rows = f"VALUES ('{LEE}', '{ANN}'), ('{SALES}', '{LEE},{BOB}'), ('{SALES}', '{EVE}')"
    subprocess.run([require("psql"), url, "-c", f"CREATE TABLE alias (address, goto) AS {rows}"], check=True)
    write_settings(home, "[alias_tables]\ncommand = " + manual.replace('"mail"', f'"{url}"'))
    assert users_of(home).members(SALES) == [ANN, BOB, EVE]
