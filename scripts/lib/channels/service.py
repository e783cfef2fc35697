"""What all fakes share: users who write, a record of what they were sent, and faults on demand."""

from __future__ import annotations

import contextlib
import email.parser
import email.policy
import html
import http.server
import json
import re
import socket
import ssl
import threading
import urllib.parse
from dataclasses import dataclass, field
from typing import Any, Callable

from common.harness import Json

SECRET = "a-secret-that-only-this-fake-knows"
GROUP = "the group"
# The name of a user in the cases. Each fake has its own id for it.
USERS = ("ann", "bob", "eve")
TAGS = {"b", "i", "s", "a", "code", "pre", "blockquote"}
MARKUP = re.compile(r'<(/?)([a-z]+)(?: (?:href|class)="[^"<>]*")*>|&(?:lt|gt|amp|quot|#\d+);|([<>&])')


class Refusal(Exception):
    """An answer other than success. Without a status, the connection is dropped."""

    def __init__(self, status: int = 0, body: object = None) -> None:
        self.status, self.body = status, body


@dataclass
class Said:
    """A user's message."""

    user: str
    text: str
    in_group: bool = False
    addressed: bool = True
    file: tuple[str, bytes] | None = None
    quote: str = ""  # what bob said, to which this is a reply


@dataclass
class Post:
    """A message of the bot's, as its reader sees it."""

    chat: str  # a user, or GROUP
    text: str = ""
    bold: list[str] = field(default_factory=list)
    file: tuple[str, bytes] | None = None
    # What a press on "Approve" needs, if there is such a thing to press.
    approval: Any = None


@dataclass
class Call:
    method: str
    path: str
    query: dict[str, str]
    body: bytes
    handler: Handler
    answer_headers: dict[str, str] = field(default_factory=dict)

    def header(self, name: str) -> str:
        return self.handler.headers.get(name, "")

    def json(self) -> Json:
        return dict(json.loads(self.body or b"{}"))

    def is_form(self) -> bool:
        return self.header("Content-Type").startswith("multipart/")

    def form(self) -> dict[str, tuple[str, bytes]]:
        """Each field's file name and content."""
        head = f"Content-Type: {self.header('Content-Type')}\r\n\r\n".encode()
        parts: Any = email.parser.BytesParser(policy=email.policy.HTTP).parsebytes(head + self.body)
        return {
            part.get_param("name", header="content-disposition"): (
                part.get_filename(""),
                part.get_payload(decode=True),
            )
            for part in parts.iter_parts()
        }


def read_html(markup: str) -> str | None:
    """The visible text, unless there is a tag that chats do not have, or one is not closed."""
    unclosed: list[str] = []
    for closing, name, stray in MARKUP.findall(markup):
        if stray or (name and name not in TAGS) or (closing and unclosed[-1:] != [name]):
            return None
        if name:
            unclosed = unclosed[:-1] if closing else [*unclosed, name]
    if unclosed or re.search(r'<a href="(?!https?://|mailto:)', markup):
        return None
    return html.unescape(re.sub(r"<[^>]*>", "", markup))


def markdown_post(chat: str, text: str) -> Post:
    """For a service that reads Markdown itself."""
    return Post(chat, text, re.findall(r"\*\*(.+?)\*\*", text))


class Service(http.server.ThreadingHTTPServer):
    """A chat service on loopback. All its state is under `changed`."""

    request_queue_size = 128
    name: str
    ids: dict[str, str]
    has_idempotent_sends = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.changed = threading.Condition()
        self.posts: list[Post] = []
        self.keys: dict[str, int] = {}
        # What the bot did that the real service would refuse, or that would alert everyone.
        self.misuses: list[str] = []
        self.typing = 0
        # Polls and heartbeats. From the first on, a message reaches the bot.
        self.beats = 0
        self.is_down = False
        # Confirmations are lost, as if the bot had died before it made them.
        self.is_deaf = False
        self.throttled = 0
        self.throttles: Callable[[], bool] = lambda: False
        # Called at "confirmed", "sending" and "sent", with the message's text. It may raise a Refusal.
        self.watch: Callable[[str, str], None] = lambda step, text: None
        self.connections: set[socket.socket] = set()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def config(self, secret: str = SECRET) -> Json:
        """The config's top-level key for this channel, which serves ann and bob."""
        return {self.name: {**self.section(secret), "allowFrom": [self.ids["ann"], self.ids["bob"]]}}

    def section(self, secret: str) -> Json:
        raise NotImplementedError

    def route(self, call: Call) -> object:
        """The answer, as JSON or as bytes. None if the connection was taken over."""
        raise NotImplementedError

    def deliver(self, said: Said) -> None:
        raise NotImplementedError

    def deliver_again(self) -> None:
        """The last message comes once more, with the same id."""
        raise NotImplementedError

    def deliver_press(self, user: str, post: Post) -> None:
        raise NotImplementedError

    def say(self, user: str, text: str, **more: Any) -> None:
        with self.changed:
            self.deliver(Said(user, text, **more))
            self.changed.notify_all()

    def repeat(self) -> None:
        with self.changed:
            self.deliver_again()
            self.changed.notify_all()

    def approve(self, user: str, post: Post) -> None:
        with self.changed:
            self.deliver_press(user, post)
            self.changed.notify_all()

    def go_down(self) -> None:
        with self.changed:
            self.is_down = True
            for connection in list(self.connections):
                with contextlib.suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
            self.changed.notify_all()

    def user_with(self, identity: object) -> str:
        return next((user for user, own in self.ids.items() if own == str(identity)), GROUP)

    def accept(self, post: Post, key: str | None, too_fast: Refusal) -> int:
        """Shows a post, unless one with this key has been shown. Gives its place."""
        self.watch("sending", post.text)
        if self.throttles():
            self.throttled += 1
            raise too_fast
        if key is None or key not in self.keys:
            self.posts.append(post)
        place = self.keys.setdefault(key, len(self.posts) - 1) if key else len(self.posts) - 1
        self.watch("sent", post.text)
        return place

    def misuse(self, what: str, refusal: Refusal) -> Refusal:
        self.misuses.append(f"{self.name}: {what[:300]}")
        return refusal

    def __exit__(self, *_: object) -> None:
        self.go_down()
        self.shutdown()
        self.server_close()


class Handler(http.server.BaseHTTPRequestHandler):
    server: Service
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        # A kill can cut a request anywhere.
        with contextlib.suppress(ConnectionError, ssl.SSLError):
            super().handle()
        self.server.connections.discard(self.connection)

    def do_GET(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        address, body = urllib.parse.urlsplit(self.path), self.rfile.read(length)
        call = Call(self.command, address.path, dict(urllib.parse.parse_qsl(address.query)), body, self)
        status, answer = 0, None
        is_whole = len(body) == length and (
            self.command in ("GET", "DELETE") or "Content-Length" in self.headers
        )
        if is_whole and not self.server.is_down:
            try:
                with self.server.changed:
                    status, answer = 200, self.server.route(call)
            except Refusal as refusal:
                status, answer = refusal.status, refusal.body
        if answer is None:
            self.close_connection = True
            return
        content = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        kind = "application/octet-stream" if isinstance(answer, bytes) else "application/json"
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(content)))
        for name, value in call.answer_headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_PUT = do_DELETE = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        pass
