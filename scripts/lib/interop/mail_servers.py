"""Dovecot and Postfix on loopback, with a config of their own. Postfix can deliver only to the users here."""

from __future__ import annotations

import contextlib
import os
import pwd
import shutil
import socket
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from common import tls
from common.harness import Json, expect, free_port

from .outside import need, run, running

PASSWORD = 'a "long" päss\\word'
USERS = ("ada", "kari", "ola")

DOVECOT = """
base_dir = {root}/run
state_dir = {root}/state
log_path = /dev/stderr
listen = 127.0.0.1
protocols = imap
ssl = required
ssl_cert = <{root}/server.pem
ssl_key = <{root}/server.key
auth_mechanisms = plain login
auth_failure_delay = 0
mail_fsync = never
mail_location = maildir:{root}/mail/%n
passdb {{
  driver = passwd-file
  args = {root}/users
}}
userdb {{
  driver = static
  args = uid={uid} gid={gid} home={root}/mail/%n
}}
namespace inbox {{
  inbox = yes
  mailbox "Sendt på e-post" {{
    special_use = \\Sent
    auto = create
  }}
}}
service imap-login {{
  inet_listener imap {{
    port = {imap}
  }}
  inet_listener imaps {{
    port = {imaps}
  }}
}}
service auth {{
  unix_listener {root}/sasl {{
    mode = 0666
  }}
}}
"""
POSTFIX = """
compatibility_level = 3.6
queue_directory = {root}/queue
data_directory = {root}/data
myhostname = mail.example.org
mydestination =
inet_protocols = ipv4
alias_maps =
default_transport = error
relay_transport = error
virtual_mailbox_domains = example.org
virtual_mailbox_base = {root}/mail
virtual_mailbox_maps = inline:{{ada@example.org=ada/, kari@example.org=kari/, ola@example.org=ola/}}
virtual_uid_maps = static:{uid}
virtual_gid_maps = static:{gid}
smtpd_peername_lookup = no
smtpd_tls_chain_files = {root}/server.key, {root}/server.pem
smtpd_tls_security_level = encrypt
smtpd_sasl_auth_enable = yes
smtpd_sasl_type = dovecot
smtpd_sasl_path = {root}/sasl
smtpd_relay_restrictions = permit_sasl_authenticated, reject
"""
POSTFIX_SERVICES = """
127.0.0.1:{smtp} inet n - n - - smtpd
127.0.0.1:{smtps} inet n - n - - smtpd -o smtpd_tls_wrappermode=yes
127.0.0.1:{plain} inet n - n - - smtpd -o smtpd_tls_security_level=none
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
tlsmgr unix - - n 1000? 1 tlsmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
proxymap unix - - n - - proxymap
error unix - - n - - error
virtual unix - n n - - virtual
anvil unix - - n - 1 anvil
"""


@dataclass
class MailServers:
    root: Path
    ports: dict[str, int]

    def account(self, imap: str = "imaps", smtp: str = "smtp") -> Json:
        return {
            "address": "ada@example.org",
            "password": "${MAIL_PASSWORD}",
            "imap": f"{imap}://localhost:{self.ports[imap]}",
            "smtp": f"{smtp}://localhost:{self.ports[smtp]}",
            "caFile": str(self.root / "ca.pem"),
        }

    def fill(self, messages: list[bytes], flags: str = "") -> None:
        """Adds to Ada's inbox."""
        folder = self.root / "mail/ada/cur"
        for number, message in enumerate(messages, len(os.listdir(folder))):
            (folder / f"{1_700_000_000 + number}.check:2,{flags}").write_bytes(message)

    def received(self, user: str) -> list[bytes]:
        return [path.read_bytes() for path in sorted((self.root / "mail" / user / "new").iterdir())]


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def mail_servers() -> Iterator[MailServers]:
    dovecot, postconf = need("dovecot"), need("postconf")
    expect(
        os.geteuid() == 0, "Postfix starts only as root. Run this check as root, or name only other checks"
    )
    nobody = pwd.getpwnam("nobody")
    ports = {name: free_port() for name in ("imap", "imaps", "smtp", "smtps", "plain")}
    with tempfile.TemporaryDirectory(prefix="peacrab-mail-") as folder:
        root = Path(folder)
        root.chmod(0o755)
        tls.issue(root)
        values = {"root": root, "uid": nobody.pw_uid, "gid": nobody.pw_gid, **ports}
        for name, text in {
            "dovecot.conf": DOVECOT,
            "main.cf": POSTFIX,
            "master.cf": POSTFIX_SERVICES,
        }.items():
            (root / name).write_text(text.format(**values), encoding="utf-8")
            # Postfix waits for a config that has just been written.
            os.utime(root / name, (0, 0))
        (root / "users").write_text(f"ada@example.org:{{PLAIN}}{PASSWORD}\n", encoding="utf-8")
        queues = ("pid", "public", "private", "incoming", "active", "deferred", "defer", "bounce", "hold")
        for name in ("data", *(f"queue/{queue}" for queue in queues)):
            (root / name).mkdir(parents=True)
            shutil.chown(root / name, "postfix")
        for name in (f"mail/{user}/{part}" for user in USERS for part in ("cur", "new", "tmp")):
            (root / name).mkdir(parents=True)
        run(["chown", "-R", f"{nobody.pw_uid}:{nobody.pw_gid}", root / "mail"])
        master = Path(run([postconf, "-c", root, "-h", "daemon_directory"]).strip(), "master")
        with (
            running(
                "Dovecot",
                [dovecot, "-F", "-c", root / "dovecot.conf"],
                {},
                root / "dovecot.log",
                lambda: listens(ports["imaps"]),
                30,
            ),
            running(
                "Postfix",
                [master, "-d", "-c", root],
                {},
                root / "postfix.log",
                lambda: listens(ports["smtp"]),
                30,
            ),
        ):
            yield MailServers(root, ports)
