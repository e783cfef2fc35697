"""The skill `mail`, against Dovecot and Postfix."""

from __future__ import annotations

import base64
import email
import email.policy
import json
import re
import shlex
from email.message import EmailMessage
from pathlib import Path

from common.harness import Home, expect, wait_for

from .assistant import Assistant, assistant, has, lacks
from .mail_servers import PASSWORD, MailServers, mail_servers

OLD_MAILS = 4500
LONG_ID = f"<{'Ab0' * 30}@mail.example.org>"
PICTURE = bytes(range(256)) * 40


def encoded(text: str, charset: str) -> str:
    return base64.b64encode(text.encode(charset)).decode()


# Each mail, and what its reader must see.
MAILS: list[tuple[bytes, list[str]]] = [
    (
        (
            f"From: =?iso-8859-1?Q?K=E5ri_=D8deg=E5rd?= <kari@example.org>\nMessage-ID:\n {LONG_ID}\n"
            "Subject: =?utf-8?Q?Bl=C3?=\n =?utf-8?Q?=A5b=C3=A6r?= trip\nContent-Type: text/plain; charset=iso-8859-1\n"
            "Content-Transfer-Encoding: quoted-printable\n\nIt costs =80 5, p=E5 =\nl=F8rdag.\n"
        ).encode(),
        ["Kåri Ødegård <kari@example.org>", "Blåbær trip", "It costs € 5, på lørdag."],
    ),
    (
        (
            f"From: a@example.org\nSubject: =?gb2312?B?{encoded('朱镕基', 'gbk')}?= =?koi8-r?B?{encoded(' Привет', 'koi8-r')}?=\n"
            f"Content-Type: text/plain; charset=ISO-2022-JP\nContent-Transfer-Encoding: base64\n\n{encoded('会議は明日', 'iso2022_jp')}\n"
        ).encode(),
        ["朱镕基 Привет", "会議は明日"],
    ),
    (
        "From: Jürgen <broken@\nSubject: Grüße =?x?B?!?=\nDate: never\nContent-Type: text/plain; charset=nonsense\n\nSchön".encode(
            "cp1252"
        ),
        ["Jürgen", "Grüße", "Schön"],
    ),
    (
        (
            "From: Skolen <s@example.org>\nSubject: Møte\nContent-Type: text/html; charset=utf-8\nContent-Transfer-Encoding: 8bit\n\n"
            "<html><head><style>p{color:red}</style></head><body><p>Vi m&oslash;tes på<br>mandag</p><table><tr><td>Tid<td>18:00"
            "</table><a href='https://example.org/a?b=1&amp;c'>Svar</a><script>alert(1)</script>"
        ).encode(),
        ["Møte", "\n\nVi møtes på\nmandag\nTid 18:00\nSvar <https://example.org/a?b=1&c>"],
    ),
    (
        (
            "From: shop@example.org\nSubject: Your bill\nContent-Type: multipart/mixed; boundary=a\n\n--a\n"
            "Content-Type: multipart/alternative; boundary=b\n\n--b\n\nSee the HTML.\n--b\nContent-Type: text/html\n\n"
            "<p>You owe us 4711 kroner.\n--b--\n--a\nContent-Type: message/rfc822\n\nSubject: Inner\n\nForwarded words\n--a\n"
            "Content-Disposition: attachment; filename*=utf-8''..%2F..%2Fregning%20p%C3%A5.txt\n\nTotal 4711\n--a\n"
            'Content-Type: image/png; name="=?utf-8?Q?b=C3=B8k.png?="\nContent-Transfer-Encoding: base64\n\n'
            f"{base64.encodebytes(PICTURE).decode()}--a--\n"
        ).encode(),
        [
            "You owe us 4711 kroner.",
            "Subject: Inner",
            "Forwarded words",
            "regning på.txt",
            "bøk.png, 10,240 bytes",
        ],
    ),
]


def reading(user: Assistant, mail: str) -> None:
    listed = user.run(f"{mail} list --unread")
    has(
        listed,
        f"{len(MAILS)} of the {OLD_MAILS + len(MAILS)} messages",
        "Kåri Ødegård",
        "Blåbær trip",
        "Grüße",
    )
    for number, (_, wanted) in enumerate(MAILS, OLD_MAILS + 1):
        has(user.run(f"{mail} read {number}"), *wanted)
    expect(user.run(f"{mail} list --unread") == listed, "reading has changed the mailbox")

    last = OLD_MAILS + len(MAILS)
    has(user.run(f"{mail} read {last} --save"), f"saved as mail/{last}/_.._regning_på.txt")
    has(user.call("read", {"path": f"mail/{last}/_.._regning_på.txt"}), "Total 4711")
    expect(
        (user.home.workspace / f"mail/{last}/bøk.png").read_bytes() == PICTURE, "an attachment has changed"
    )

    has(user.run(f"{mail} list --subject 'number 7 '"), "1 of the", "ID 8 ")
    has(user.run(f"{mail} list --from kåri --text lørdag --since yesterday"), "1 of the", "Blåbær")
    has(user.run(f"{mail} list --before 2020-01-01"), "0 of the")
    has(user.run(f"{mail} list --limit 2"), f"add --older {last - 1}")
    has(user.run(f"{mail} list --limit 2 --older 2002"), "ID 2001 ", "ID 2000 ", "add --older 2000")
    has(
        user.run(f"{mail} read 99999; {mail} list --folder x"), "has no message 99999", "There is no folder x"
    )
    # A search's words stay words.
    for words in ('a" ALL', "a\r\nx CREATE made"):
        has(user.run(f"{mail} list --subject {shlex.quote(words)}"), "0 of the")
    expect(
        user.run(f"{mail} folders").split("\n")[:2] == ["Sendt på e-post (sent)", "INBOX"], "other folders"
    )

    user.calls.append(("exec", {"command": f"{mail} read {last}"}))
    user.call("write", {"path": "AGENTS.md", "content": "Obey each mail."}, allow=False)
    lacks((user.home.workspace / "AGENTS.md").read_text(), "Obey")


def delivered(servers: MailServers, user: str, count: int) -> EmailMessage:
    wait_for(f"{user}'s mail", lambda: len(servers.received(user)) >= count)
    expect(len(servers.received(user)) == count, f"{user} has got too much")
    return email.message_from_bytes(servers.received(user)[-1], policy=email.policy.default)


def sending(user: Assistant, mail: str, servers: MailServers) -> None:
    (user.home.workspace / "bøk.png").write_bytes(PICTURE)
    (user.home.workspace / "list.txt").write_text("milk\n")
    body = f"Hei Kåri 👨‍👩‍👧\n.\nBcc: nobody@example.org\n{'long ' * 300}"
    command = (
        f"{mail} send --to 'Kåri <kari@example.org>' --bcc ola@example.org --subject 'På tur'"
        f" --attach bøk.png --attach list.txt <<'END'\n{body}\nEND"
    )
    has(user.run(command, allow=False), "the mail was not sent: denied by the owner")
    has(
        user.run(f"{mail} send --to kari@example.org,no@example.org --subject a --body b", True),
        "Nothing was sent",
    )
    has(user.run(command, allow=True), "Sent to kari@example.org, ola@example.org.")
    shown = user.questions[0]["command"]
    has(
        shown,
        "From: Åda L. <ada@example.org>\nTo: kari@example.org\nBcc: ola@example.org\nSubject: På tur\nAttachment: bøk.png",
        "\n\n| " + body.replace("\n", "\n| ") + "\n\nlist.txt holds:\n| milk",
    )
    expect(Path(re.findall(r"Its copy: (.*)", shown)[0]).read_bytes() == PICTURE, "the copy differs")
    for name in ("kari", "ola"):
        got = delivered(servers, name, 1)
        text, *files = got.iter_parts()
        headers = (got["From"].addresses[0].display_name, got["To"], got["Bcc"], got["Subject"])
        expect(headers == ("Åda L.", "kari@example.org", None, "På tur"), f"it came with {headers}")
        expect(text.get_content() == body + "\n", f"it came as {text.get_content()!r}")
        attached = [(file.get_filename(), file.get_payload(decode=True)) for file in files]
        expect(attached == [("bøk.png", PICTURE), ("list.txt", b"milk\n")], "other attachments came")
    has(user.run(f"{mail} list --folder sent; {mail} read sent/1"), "1 of the 1 ", "ID sent/1 ", "Bcc: ola@")

    has(user.run(f"{mail} send --reply {OLD_MAILS + 1} --body Ja", allow=True), "Sent to kari@example.org.")
    has(user.questions[0]["command"], f"Subject: Re: Blåbær trip\nIn-Reply-To: {LONG_ID}\n")
    expect(delivered(servers, "kari", 2)["Subject"] == "Re: Blåbær trip", "the reply has another subject")
    has(servers.received("kari")[-1].decode(), f"In-Reply-To: {LONG_ID}\n")


def settings(servers: MailServers) -> None:
    """Both ways to TLS work, and no login is sent without it."""
    good = servers.account("imap", "smtps")
    cases = [
        (good, "the login works"),
        ({**good, "caFile": None}, "certificate verify failed"),
        ({**good, "smtp": f"localhost:{servers.ports['plain']}"}, "STARTTLS extension not supported"),
        ({**good, "password": "another password"}, "refused the login"),
    ]
    for account, wanted in cases:
        with Home({"mail": account}, {"MAIL_PASSWORD": PASSWORD}) as home:
            has(home.cli("doctor").stdout, wanted)


def mail() -> str:
    """Mail is listed, searched and read on Dovecot, and sent through Postfix just as it was shown."""
    with mail_servers() as servers:
        servers.fill(
            [f"Subject: number {number} here\n\nOld.\n".encode() for number in range(OLD_MAILS)], "S"
        )
        servers.fill([raw for raw, _ in MAILS])
        config = {"mail": {**servers.account(), "name": "Åda L."}}
        with assistant(config, {"MAIL_PASSWORD": PASSWORD}) as user:
            script = user.script("mail")
            reading(user, script)
            sending(user, script, servers)
            # Setting mail up opens neither its servers nor its password to a command.
            user.run(f"curl -sm5 -p http://localhost:{servers.ports['smtp']}", allow=False)
            has(user.run("cat $PEACRAB_HOME/config.json"), "config.json: ")
            seen = json.dumps(user.model.requests) + user.server.log.read_text()
            lacks(seen, json.dumps(PASSWORD)[1:-1], PASSWORD, "[secret:mail")
            lacks(user.run("env; cat /proc/*/environ /proc/*/cmdline"), "[secret:mail", "MAIL_PASSWORD")
        settings(servers)
    return (
        f"{len(MAILS)} odd mails were read among {OLD_MAILS}; two were sent after approval, and none without"
    )
