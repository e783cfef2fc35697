"""List, read and send mail, through peacrab's service. It runs in the sandbox, and has no password."""

from __future__ import annotations

import argparse
import base64
import datetime
import email.utils
import json
import re
import sys
import urllib.error
import urllib.parse
import urllib.request
from email.message import Message
from pathlib import Path

import reading

# In base64, they must fit in the 8 MiB that a request to a service may have.
ATTACHMENT_BYTES = 5_900 << 10


def call(path: str, query: dict[str, object], body: bytes | None = None) -> bytes:
    given = urllib.parse.urlencode({key: value for key, value in query.items() if value is not None})
    try:
        with urllib.request.urlopen(f"http://mail.internal/{path}?{given}", body) as response:
            return bytes(response.read())
    except urllib.error.HTTPError as error:
        sys.exit(error.read().decode(errors="replace").strip())
    except urllib.error.URLError:
        sys.exit("The mail can be reached only from peacrab's sandbox. Do not use `elevated`.")


def day(text: str) -> datetime.date:
    back = {"today": 0, "yesterday": 1}.get(text.lower())
    if back is None:
        return datetime.date.fromisoformat(text)
    return datetime.datetime.now().astimezone().date() - datetime.timedelta(back)


def show_folders(_: argparse.Namespace) -> None:
    for folder in json.loads(call("folders", {})):
        print(folder["name"], *(f"({use})" for use in folder["uses"]))


def show_list(given: argparse.Namespace) -> None:
    found = json.loads(call("list", {key: value for key, value in vars(given).items() if key != "run"}))
    prefix = f"{given.folder}/" if given.folder else ""
    print(
        f"{len(found['messages'])} of the {found['total']} messages in {given.folder or 'the inbox'}, newest first:"
    )
    for message in found["messages"]:
        mail = reading.parse(message["header"].encode("latin-1"))
        arrived = datetime.datetime.strptime(message["arrived"].strip(), "%d-%b-%Y %H:%M:%S %z").astimezone()
        people = f"from {reading.words(mail['From'])[:100]}"
        if given.folder or given.to:
            people += f" to {reading.words(mail['To'])[:100]}"
        subject = reading.words(mail["Subject"])[:200] or "(no subject)"
        unread = ", unread" if message["unread"] else ""
        print(f"ID {prefix}{message['id']} ({arrived:%a %Y-%m-%d %H:%M}{unread}) {people}: {subject}")
    if found["older"]:
        print(f"There may be more. For those, add --older {found['older']}")


def fetch(reference: str) -> Message:
    folder, _, number = reference.rpartition("/")
    if not number.isdecimal():
        sys.exit(f"{reference} is no ID. Give it as `list` printed it, such as 12 or Sent/12.")
    return reading.parse(call("message", {"folder": folder or None, "id": number}))


def file_name(name: str) -> str:
    """A sender chooses the name, so it may lead to no other folder, and mean nothing to a shell."""
    return re.sub(r"[^\w.-]+", "_", name).encode()[-150:].decode(errors="ignore").lstrip(".-") or "unnamed"


def save(folder: Path, name: str, data: bytes) -> Path:
    """It replaces no other file."""
    folder.mkdir(parents=True, exist_ok=True)
    path, number = folder / file_name(name), 1
    while path.exists() and path.read_bytes() != data:
        number += 1
        path = folder / f"{number}-{file_name(name)}"
    path.write_bytes(data)
    return path


def show_message(given: argparse.Namespace) -> None:
    mail = fetch(given.id)
    content = reading.content(mail, given.links)
    print(reading.head(mail))
    for name, data in content.attachments:
        saved = f", saved as {save(Path('mail', file_name(given.id)), name, data)}" if given.save else ""
        print(f"Attachment: {name}, {len(data):,} bytes{saved}")
    print("\n" + ("\n\n".join(content.texts) or "(It has no text.)"))


def addresses(given: list[str]) -> list[str]:
    """Without their names. What cannot be read stays as it is, for the service to refuse."""
    found = []
    for text in given:
        parsed = [address for _, address in email.utils.getaddresses([text.strip(" ,")])]
        found += parsed if parsed and all(parsed) else [text]
    return found


def send(given: argparse.Namespace) -> None:
    to, subject, answered = given.to, given.subject, ""
    if given.reply:
        earlier = fetch(given.reply)
        to = to or [" ".join((earlier["Reply-To"] or earlier["From"] or "").split())]
        subject = subject or "Re: " + re.sub(r"(?i)^re: *", "", reading.words(earlier["Subject"]))
        answered = "".join(re.findall(r"<[!-;?-~=]+>", earlier["Message-ID"] or "")[:1])
    body = sys.stdin.buffer.read().decode() if given.body is None else given.body
    if not subject or not (body.strip() or given.attach):
        sys.exit("Nothing was sent. Give --subject, and the text on standard input or with --body.")
    if sum(path.stat().st_size for path in given.attach) > ATTACHMENT_BYTES:
        sys.exit(f"Nothing was sent. The attachments may have {ATTACHMENT_BYTES >> 10:,} KiB together.")
    message = {
        "to": addresses(to),
        "cc": addresses(given.cc),
        "bcc": addresses(given.bcc),
        "subject": subject,
        "inReplyTo": answered,
        "body": body.replace("\r\n", "\n"),
        "attachments": [
            {"name": path.name, "data": base64.b64encode(path.read_bytes()).decode()} for path in given.attach
        ],
    }
    print(call("send", {}, json.dumps(message).encode()).decode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="list|read|send|folders")
    commands.add_parser("folders").set_defaults(run=show_folders)

    listing = commands.add_parser("list", aliases=["search"])
    listing.set_defaults(run=show_list)
    for option in ("--folder", "--from", "--to", "--subject", "--text"):
        listing.add_argument(option)
    for option in ("--since", "--before"):
        listing.add_argument(option, type=day, metavar="today|yesterday|YYYY-MM-DD")
    for option in ("--limit", "--older"):
        listing.add_argument(option, type=int)
    listing.add_argument("--unread", action="store_const", const=1)

    one = commands.add_parser("read")
    one.set_defaults(run=show_message)
    one.add_argument("id")
    one.add_argument("--save", action="store_true", help="save the attachments in mail/")
    one.add_argument("--links", action="store_true", help="show long links whole")

    sending = commands.add_parser("send")
    sending.set_defaults(run=send)
    for option in ("--to", "--cc", "--bcc"):
        sending.add_argument(option, action="append", default=[])
    sending.add_argument("--attach", action="append", default=[], type=Path)
    for option in ("--subject", "--body", "--reply"):
        sending.add_argument(option)

    given = parser.parse_args()
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    try:
        given.run(given)
    except (OSError, UnicodeError) as cause:
        sys.exit(str(cause))


if __name__ == "__main__":
    main()
