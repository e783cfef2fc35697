"""A bridge. Its program only relays lines, so that its state outlives a kill."""

from __future__ import annotations

import base64
import json
import sys
from pathlib import Path

from common.harness import Json

from .service import GROUP, SECRET, Call, Post, Refusal, Said, Service, markdown_post
from .sockets import Lines


class Bridge(Service):
    name = "relay"

    def __init__(self) -> None:
        self.ids = {user: f"u-{user}" for user in ("ann", "bob", "eve")}
        self.messages: list[Json] = []
        self.unacknowledged: dict[str, Json] = {}
        self.lines: Lines | None = None
        # The program's HTTPS_PROXY.
        self.proxy = ""
        super().__init__()

    def config(self, secret: str = SECRET) -> Json:
        return {"bridges": super().config(secret)}

    def section(self, secret: str) -> Json:
        command = [sys.executable, "-IS", str(Path(__file__).with_name("relay.py")), str(self.server_port)]
        return {"command": command, "env": {"RELAY_SECRET": secret}}

    def write(self, line: Json) -> None:
        if self.lines:
            self.lines.write(json.dumps(line).encode() + b"\n")

    def deliver(self, said: Said) -> None:
        message: Json = {
            "type": "message",
            "id": f"m{len(self.messages)}",
            "peer": "c-group" if said.in_group else f"c-{said.user}",
            "sender": self.ids[said.user],
            "senderName": said.user.title(),
            "text": said.text,
            "group": said.in_group,
            "addressed": said.addressed,
            "somethingNew": True,
        }
        if said.file:
            message["files"] = [{"name": said.file[0], "data": base64.b64encode(said.file[1]).decode()}]
        if said.quote:
            message["quote"] = {"text": said.quote, "senderName": "Bob"}
        self.messages.append(message)
        self.unacknowledged[message["id"]] = message
        self.write(message)

    def deliver_again(self) -> None:
        self.write(self.messages[-1])

    def deliver_press(self, user: str, post: Post) -> None:
        self.deliver(Said(user, f"/approve {post.approval}"))

    def route(self, call: Call) -> object:
        lines = Lines(call)
        if call.header("Secret") != SECRET:
            lines.write(b"refused\n")
            return None
        self.lines, self.proxy, self.beats = lines, call.header("Proxy"), self.beats + 1
        for message in self.unacknowledged.values():
            self.write(message)
        for line in map(json.loads, lines):
            self.typing += line["type"] == "typing"
            if line["type"] == "ack" and not self.is_deaf:
                self.watch("confirmed", self.unacknowledged.pop(line["id"], {}).get("text", ""))
            elif line["type"] == "rejected":
                self.misuses.append(f"relay: {line}")
            elif line["type"] == "send":
                self.send(line)
        return None

    def send(self, line: Json) -> None:
        user = line["peer"].removeprefix("c-")
        post = markdown_post(user if user in self.ids else GROUP, line["text"])
        post.approval = line.get("approvalId")
        for file in line.get("files", []):
            post = Post(post.chat, file=(file["name"], base64.b64decode(file["data"])))
        too_fast = Refusal(429, {"type": "failed", "message": "too fast", "retrySeconds": 0.2})
        try:
            self.accept(post, line["id"], too_fast)
            self.write({"type": "sent", "id": line["id"]})
        except Refusal as refusal:
            if not isinstance(refusal.body, dict):
                raise
            self.write({**refusal.body, "id": line["id"]})
