"""Speaks IMAP and SMTP for peacrab, outside the sandbox. It alone has the password.

It reads one task as JSON, and prints a status of three digits and then the answer. Folders are
opened read-only. Nothing that a model wrote reaches a server but as a quoted string, a literal or a number.
"""

from __future__ import annotations

import base64
import datetime
import email.policy
import email.utils
import imaplib
import json
import mimetypes
import re
import signal
import smtplib
import ssl
import sys
import time
import urllib.parse
from email.headerregistry import Address
from email.message import EmailMessage
from typing import Any

Json = dict[str, Any]

SILENCE_SECONDS = 45
# Both are below a command's usual 120.
SEARCH_SECONDS = 50
TASK_SECONDS = 110
MESSAGE_BYTES = 50 << 20
MOST_LISTED = 100
# A search goes back by so many messages at a time, so that the newest are found quickly in any mailbox.
WINDOW = 2000


class Problem(Exception):
    """Its text is for the user."""


def trust(account: Json) -> ssl.SSLContext:
    return ssl.create_default_context(cafile=account["caFile"])


def plain_login(account: Json) -> bytes:
    return f"\0{account['user']}\0{account['password']}".encode()


def open_imap(account: Json) -> imaplib.IMAP4:
    place = urllib.parse.urlsplit(account["imap"])
    host, port = str(place.hostname), int(place.port or 0)
    imap: imaplib.IMAP4
    try:
        if place.scheme == "imaps":
            imap = imaplib.IMAP4_SSL(host, port, ssl_context=trust(account), timeout=SILENCE_SECONDS)
        else:
            imap = imaplib.IMAP4(host, port, SILENCE_SECONDS)
            imap.starttls(trust(account))
    except (OSError, imaplib.IMAP4.error) as cause:
        raise Problem(
            f"No TLS connection to {account['imap']}: {cause}. Check mail.imap and mail.caFile."
        ) from None
    try:
        if "AUTH=PLAIN" in imap.capabilities:
            imap.authenticate("PLAIN", lambda _: plain_login(account))
        else:
            imap.login(account["user"], account["password"])
    except imaplib.IMAP4.error as cause:
        raise Problem(refused_login(account["imap"], cause)) from None
    return imap


def open_smtp(account: Json) -> smtplib.SMTP:
    place = urllib.parse.urlsplit(account["smtp"])
    # In place of the box's name, which every recipient would see.
    server = (str(place.hostname), int(place.port or 0), "[127.0.0.1]")
    smtp: smtplib.SMTP
    try:
        if place.scheme == "smtps":
            smtp = smtplib.SMTP_SSL(*server, timeout=SILENCE_SECONDS, context=trust(account))
        else:
            smtp = smtplib.SMTP(*server, timeout=SILENCE_SECONDS)
            smtp.starttls(context=trust(account))
        smtp.ehlo()
    except OSError as cause:
        raise Problem(
            f"No TLS connection to {account['smtp']}: {cause}. Check mail.smtp and mail.caFile."
        ) from None
    try:
        # smtplib's own login takes only ASCII.
        if "PLAIN" in smtp.esmtp_features.get("auth", "").upper().split():
            code, said = smtp.docmd("AUTH", "PLAIN " + base64.b64encode(plain_login(account)).decode())
            if code != 235:
                raise smtplib.SMTPAuthenticationError(code, said)
        else:
            smtp.login(account["user"], account["password"])
    except smtplib.SMTPException as cause:
        raise Problem(refused_login(account["smtp"], cause)) from None
    return smtp


def refused_login(server: str, cause: Exception) -> str:
    return (
        f"{server} refused the login: {cause}. Check mail.user and mail.password."
        " Many providers want a password that is made for one app."
    )


def checked(answer: tuple[str, Any]) -> list[Any]:
    status, data = answer
    if status != "OK":
        raise Problem(f"The mail server answered: {data[0].decode(errors='replace')}")
    return [part for part in data if part is not None]


def quoted(text: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'


def readable(folder: str) -> str:
    """A folder's name, from IMAP's own kind of UTF-7."""

    def decoded(run: re.Match[str]) -> str:
        return f"+{run[1].replace(',', '/')}-".encode().decode("utf-7", "replace") if run[1] else "&"

    return re.sub(r"&([^-]*)-", decoded, folder)


def folders(imap: imaplib.IMAP4) -> list[Json]:
    found = []
    for entry in checked(imap.list()):
        line = entry[0] if isinstance(entry, tuple) else entry
        fields = re.match(r'\((.*?)\) (?:NIL|"\\?.") (.*)', line.decode(errors="replace"))
        if not fields or "\\noselect" in fields[1].lower():
            continue
        name = re.sub(r"\\(.)", r"\1", fields[2][1:-1]) if fields[2].startswith('"') else fields[2]
        name = entry[1].decode(errors="replace") if isinstance(entry, tuple) else name
        uses = re.findall(r"\\(sent|drafts|junk|trash|archive|all)\b", fields[1].lower())
        found.append({"name": readable(name), "stored": name, "uses": uses})
    return found


def find_folder(imap: imaplib.IMAP4, wanted: str) -> str:
    """The server's own spelling, quoted. `sent` and the like are found in any language."""
    if wanted.lower() == "inbox":
        return "INBOX"
    known = folders(imap)
    fitting = (
        [own for own in known if own["name"] == wanted]
        or [own for own in known if wanted.lower() in own["uses"]]
        or [own for own in known if own["name"].lower() in (wanted.lower(), f"inbox.{wanted.lower()}")]
    )
    if not fitting:
        raise Problem(f"There is no folder {wanted}. `folders` lists them.")
    return quoted(fitting[0]["stored"])


def search(imap: imaplib.IMAP4, window: str, query: dict[str, str]) -> list[int]:
    criteria = [window, "UNDELETED", *(["UNSEEN"] if "unread" in query else [])]
    if "older" in query:
        criteria += ["NOT", "UID", f"{int(query['older'])}:4294967295"]
    for key in ("since", "before"):
        if key in query:
            criteria += [key, datetime.date.fromisoformat(query[key]).strftime("%d-%b-%Y")]
    literals = []
    for key in ("from", "to", "subject", "text"):
        if key in query and re.fullmatch(r"[ -~]*", query[key]):
            criteria += [key, quoted(query[key])]
        elif key in query:
            literals.append(key)
    found = set(b" ".join(checked(imap.uid("SEARCH", *criteria))).split())
    # imaplib sends one literal with a command.
    for key in literals:
        imap.literal = query[key].encode()  # type: ignore[assignment]
        found &= set(b" ".join(checked(imap.uid("SEARCH", "CHARSET", "UTF-8", window, key))).split())
    return sorted(map(int, found), reverse=True)


def summaries(imap: imaplib.IMAP4, ids: list[int]) -> list[Json]:
    items = "(UID FLAGS INTERNALDATE BODY.PEEK[HEADER.FIELDS (FROM TO SUBJECT CONTENT-TYPE)]<0.8192>)"
    parts = checked(imap.uid("FETCH", ",".join(map(str, ids)), items)) if ids else []
    found = []
    # The fields may stand before the header or after it.
    for part, after in zip(parts, [*parts[1:], b""]):
        if isinstance(part, tuple):
            fields = (part[0] + (after if isinstance(after, bytes) else b"")).decode(errors="replace")
            number, arrived = re.search(r"UID (\d+)", fields), re.search(r'INTERNALDATE "(.*?)"', fields)
            found.append(
                {
                    "id": int(number[1]) if number else 0,
                    "arrived": arrived[1] if arrived else "",
                    "unread": "\\seen" not in fields.lower(),
                    "header": part[1].decode("latin-1"),
                }
            )
    return sorted(found, key=lambda message: -message["id"])


def listing(imap: imaplib.IMAP4, query: dict[str, str]) -> Json:
    """`older` in the answer is where a further call can go on."""
    limit, deadline = int(query.get("limit", 20)), time.monotonic() + SEARCH_SECONDS
    if not 1 <= limit <= MOST_LISTED:
        raise Problem(f"The limit must be from 1 to {MOST_LISTED}.")
    total = left = int(
        checked(imap.select(find_folder(imap, query.get("folder", "inbox")), readonly=True))[-1]
    )
    ids: list[int] = []
    while left and len(ids) <= limit and time.monotonic() < deadline:
        last, left = left, max(left - WINDOW, 0)
        ids += search(imap, f"{left + 1}:{last}", query)
    older = None
    if len(ids) > limit:
        older = ids[limit - 1]
    elif left:
        older = int(checked(imap.uid("SEARCH", str(left + 1)))[0])
    return {"total": total, "messages": summaries(imap, ids[:limit]), "older": older}


def message(imap: imaplib.IMAP4, query: dict[str, str]) -> bytes:
    checked(imap.select(find_folder(imap, query.get("folder", "inbox")), readonly=True))
    number = str(abs(int(query["id"])))
    size = re.search(rb"RFC822.SIZE (\d+)", b" ".join(checked(imap.uid("FETCH", number, "(RFC822.SIZE)"))))
    if not size:
        raise Problem(f"That folder has no message {number}.")
    if int(size[1]) > MESSAGE_BYTES:
        raise Problem(
            f"That message is over {MESSAGE_BYTES >> 20} MiB. It can be read only in a mail program."
        )
    parts = checked(imap.uid("FETCH", number, "(BODY.PEEK[])"))
    return b"".join(part[1] for part in parts if isinstance(part, tuple))


def compose(account: Json, fields: Json) -> EmailMessage:
    """All that goes into it was shown to a person, but for the time and a random id."""
    mail = EmailMessage(email.policy.SMTP.clone(refold_source="none"))
    user, domain = account["address"].split("@")
    mail["From"] = Address(account["name"], user, domain)
    for header in ("To", "Cc"):
        if fields[header.lower()]:
            mail[header] = ", ".join(fields[header.lower()])
    mail["Subject"] = fields["subject"]
    mail["Date"] = email.utils.formatdate(localtime=True)
    mail.set_raw("Message-ID", email.utils.make_msgid(domain=domain))
    if fields["inReplyTo"]:
        # Folding would break a long id.
        mail.set_raw("In-Reply-To", fields["inReplyTo"])
        mail.set_raw("References", fields["inReplyTo"])
    mail.set_content(fields["body"].rstrip("\n"), cte="quoted-printable")
    for file in fields["attachments"]:
        kind, packing = mimetypes.guess_type(file["name"])
        if not kind or packing or kind.startswith(("message/", "multipart/")):
            kind = "application/octet-stream"
        major, minor = kind.split("/")
        mail.add_attachment(base64.b64decode(file["data"]), major, minor, filename=file["name"])
    return mail


def send(account: Json, fields: Json) -> str:
    """To all of its recipients, or to none."""
    mail, recipients = compose(account, fields), fields["to"] + fields["cc"] + fields["bcc"]
    content, smtp = mail.as_bytes(), open_smtp(account)

    def accepted(what: str, answer: tuple[int, bytes]) -> None:
        if answer[0] not in (250, 251):
            said = answer[1].decode(errors="replace")
            raise Problem(f"Nothing was sent. The server refused {what}: {answer[0]} {said}")

    accepted(account["address"], smtp.mail(account["address"]))
    for recipient in recipients:
        accepted(recipient, smtp.rcpt(recipient))
    try:
        accepted("the message", smtp.data(content))
    except OSError as cause:
        raise Problem(
            f"It is not known whether the mail was sent ({cause}). Do not send it again unasked."
        ) from None
    sent = f"Sent to {', '.join(recipients)}."
    try:
        if fields["bcc"]:
            mail["Bcc"] = ", ".join(fields["bcc"])
        keep_copy(account, mail)
    except Exception as cause:  # noqa: BLE001 (no failure here may pass for a mail that was not sent)
        return f"{sent} No copy was kept among the sent mail: {cause}"
    return sent


def keep_copy(account: Json, mail: EmailMessage) -> None:
    imap = open_imap(account)
    folder = find_folder(imap, "sent")
    checked(imap.select(folder, readonly=True))
    # Some providers keep one themselves.
    if not b"".join(checked(imap.uid("SEARCH", "HEADER", "Message-ID", quoted(str(mail["Message-ID"]))))):
        # imaplib does not let a folder that is open read-only be added to.
        checked(imap.select("INBOX", readonly=True))
        checked(imap.append(folder, "\\Seen", imaplib.Time2Internaldate(time.time()), mail.as_bytes()))


def perform(task: Json) -> bytes:
    account, action = task["account"], task["action"]
    if action == "send":
        return send(account, task["message"]).encode()
    imap, query = open_imap(account), dict(urllib.parse.parse_qsl(task.get("query", "")))
    if action == "check":
        if account["smtp"]:
            open_smtp(account).quit()
        return f"the login works at {' and '.join(filter(None, [account['imap'], account['smtp']]))}".encode()
    if action == "message":
        return message(imap, query)
    return json.dumps(folders(imap) if action == "folders" else listing(imap, query)).encode()


def give_up(*_: object) -> None:
    # Should this exception be caught, or the answer not be read, the next alarm ends the process.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(5)
    raise TimeoutError(f"it took over {TASK_SECONDS} seconds")


def main() -> None:
    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(TASK_SECONDS)
    try:
        status, answer = b"200", perform(json.load(sys.stdin.buffer))
    except Problem as problem:
        status, answer = b"502", str(problem).encode(errors="replace")
    except Exception as cause:  # noqa: BLE001 (nobody reads its standard error)
        status, answer = b"502", f"It failed with {type(cause).__name__}: {cause}".encode(errors="replace")
    sys.stdout.buffer.write(status)
    sys.stdout.buffer.write(answer)


if __name__ == "__main__":
    main()
