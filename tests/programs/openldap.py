"""A private OpenLDAP on loopback, which only its administrator can read."""

import subprocess
from contextlib import contextmanager

from tests.programs import LOOPBACK, PATIENCE, is_listening, require, wait_until

BASE, PASSWORD = "dc=example,dc=com", "secret"
READER = f"cn=spamguard,{BASE}"

SLAPD_CONF = f"""\
include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/inetorgperson.schema
include /etc/ldap/schema/misc.schema
modulepath /usr/lib/ldap
moduleload back_mdb
database mdb
suffix "{BASE}"
rootdn "{READER}"
rootpw {PASSWORD}
directory {{folder}}
dbnosync
access to * by * none
"""


@contextmanager
def openldap(folder, port):
    """Yields a function that adds the entries of an LDIF text."""
    url = f"ldap://{LOOPBACK}:{port}"
    (folder / "slapd.conf").write_text(SLAPD_CONF.format(folder=folder))

    def add(ldif):
        command = [require("ldapadd"), "-x", "-H", url, "-D", READER, "-w", PASSWORD]
        subprocess.run(command, input=ldif.encode(), check=True, capture_output=True, timeout=PATIENCE)

    with subprocess.Popen([require("slapd"), "-d", "0", "-f", folder / "slapd.conf", "-h", url]) as slapd:
        try:
            wait_until(lambda: slapd.poll() is not None or is_listening(port))
            assert slapd.poll() is None
            add(f"dn: {BASE}\nobjectClass: domain\ndc: example\n")
            yield add
        finally:
            slapd.terminate()
