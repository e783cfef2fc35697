"""Discord's HTTP API and gateway. `scripts/interop` points discord.py at it too."""

from __future__ import annotations

import json
import time
from dataclasses import dataclass, field

from common.harness import Json

from .service import GROUP, SECRET, Call, Post, Refusal, Said, Service, markdown_post
from .sockets import TEXT, WebSocket

BOT_ID, GUILD, GROUP_ID = "900", "800", "801"
CONTENT_INTENT = 1 << 15
LONG_AGO = "2020-01-01T00:00:00+00:00"


def refusal(status: int, code: int, message: str, **more: object) -> Refusal:
    return Refusal(status, {"code": code, "message": message, **more})


def user_of(identity: str, name: str) -> Json:
    user = {"id": identity, "username": name, "global_name": name.title(), "discriminator": "0"}
    return {**user, "avatar": None, "bot": identity == BOT_ID}


BOT = user_of(BOT_ID, "crab")


@dataclass
class Session:
    socket: WebSocket
    events: list[Json] = field(default_factory=list)
    confirmed: int = 0

    def dispatch(self, kind: str, data: Json) -> None:
        self.events.append({"op": 0, "t": kind, "d": data, "s": len(self.events) + 1})
        self.socket.send(TEXT, json.dumps(self.events[-1]).encode())


class Discord(Service):
    name = "discord"

    def __init__(self) -> None:
        self.ids = {"ann": "101", "bob": "102", "eve": "103"}
        # Whose chat each channel is.
        self.chats = {GROUP_ID: GROUP, "201": "ann", "202": "bob", "203": "eve"}
        self.history: list[Json] = []
        self.sessions: list[Session] = []
        self.files: list[bytes] = []
        self.has_content_intent = True
        self.resumes = 0
        self.answers_to_presses: list[Json] = []
        super().__init__()

    def section(self, secret: str) -> Json:
        return {"token": secret, "baseUrl": self.url}

    def channel_of(self, chat: str) -> str:
        return next(channel for channel, own in self.chats.items() if own == chat)

    def message(self, channel: str, author: Json, content: str) -> Json:
        by_time = (int(time.time() * 1000) + 1 - 1_420_070_400_000) << 22
        return {
            "id": str(by_time + len(self.history)),
            "channel_id": channel,
            "type": 0,
            "author": author,
            "content": content,
            "timestamp": LONG_AGO,
            "edited_timestamp": None,
            "mentions": [BOT] if f"<@{BOT_ID}>" in content else [],
            "attachments": [],
            "embeds": [],
        }

    def dispatch(self, kind: str, data: Json) -> None:
        # The history's messages lack it.
        guild = {"guild_id": GUILD} if data["channel_id"] == GROUP_ID else {}
        for session in self.sessions[-1:]:
            session.dispatch(kind, {**data, **guild})

    def deliver(self, said: Said) -> None:
        channel = self.channel_of(GROUP if said.in_group else said.user)
        text = f"<@{BOT_ID}> " * (said.in_group and said.addressed) + said.text
        message = self.message(channel, user_of(self.ids[said.user], said.user), text)
        if said.file:
            url = f"{self.url}/attachments/{len(self.files)}"
            about = {"id": "1", "filename": said.file[0], "size": len(said.file[1])}
            message["attachments"] = [{**about, "url": url, "proxy_url": url}]
            self.files.append(said.file[1])
        if said.quote:
            quoted = self.message(channel, user_of(self.ids["bob"], "bob"), said.quote)
            reference = {"channel_id": channel, "message_id": quoted["id"]}
            message.update(type=19, referenced_message=quoted, message_reference=reference)
        self.history.append(message)
        self.dispatch("MESSAGE_CREATE", message)

    def deliver_again(self) -> None:
        self.dispatch("MESSAGE_CREATE", [old for old in self.history if old["author"] != BOT][-1])

    def deliver_press(self, user: str, post: Post) -> None:
        channel = self.channel_of(post.chat)
        press = {"id": "5", "type": 3, "token": "t", "version": 1, "application_id": BOT_ID}
        more = {
            "channel_id": channel,
            "user": user_of(self.ids[user], user),
            "attachment_size_limit": 1 << 20,
        }
        data = {"custom_id": post.approval, "component_type": 2}
        self.dispatch(
            "INTERACTION_CREATE", {**press, **more, "data": data, "authorizing_integration_owners": {}}
        )

    def describe(self, channel: str) -> Json:
        ids = [message["id"] for message in self.history if message["channel_id"] == channel]
        about = {"id": channel, "last_message_id": ids[-1] if ids else None}
        if (chat := self.chats[channel]) == GROUP:
            return {**about, "type": 0, "name": "general", "position": 0}
        return {**about, "type": 1, "recipients": [user_of(self.ids[chat], chat)]}

    def gateway_url(self) -> str:
        return self.url.replace("http", "ws", 1)

    def route(self, call: Call) -> object:
        if call.path == "/":
            self.serve_gateway(WebSocket(call))
            return None
        if call.path.startswith("/attachments/"):
            return self.files[int(call.path.rpartition("/")[2])]
        path = call.path.removeprefix("/api/v10/")
        if path.startswith("interactions/"):
            self.answers_to_presses.append(call.json())
            return {"interaction": {"id": "5", "type": 3}}
        if call.header("Authorization") != f"Bot {SECRET}":
            raise refusal(401, 0, "401: Unauthorized")
        if not call.header("User-Agent").startswith("DiscordBot ("):
            raise self.misuse("the User-Agent", refusal(403, 40333, "internal network error"))
        if path == "users/@me":
            return BOT
        if path == "oauth2/applications/@me":
            about = {"id": BOT_ID, "name": "crab", "description": "", "icon": None, "verify_key": ""}
            return {**about, "bot_public": False, "bot_require_code_grant": False, "owner": BOT}
        if path == "gateway/bot":
            limit = {"total": 1000, "remaining": 1000 - len(self.sessions), "reset_after": 1000}
            return {"url": self.gateway_url(), "shards": 1, "session_start_limit": limit}
        if path == "users/@me/channels":
            return self.describe(self.channel_of(self.user_with(call.json()["recipient_id"])))
        if path.startswith("channels/"):
            return self.in_channel(call, *path.split("/")[1:])
        raise self.misuse(call.path, refusal(404, 0, "404: Not Found"))

    def in_channel(self, call: Call, channel: str, verb: str) -> object:
        if channel not in self.chats:
            raise refusal(404, 10003, "Unknown Channel")
        if verb == "typing":
            self.typing += 1
            return {}
        if call.method == "GET":
            after, own = int(call.query["after"]), [m for m in self.history if m["channel_id"] == channel]
            return [message for message in own if int(message["id"]) > after][: int(call.query["limit"])][
                ::-1
            ]
        form = call.form() if call.is_form() else {}
        fields = json.loads(form["payload_json"][1]) if form else call.json()
        post = markdown_post(self.chats[channel], fields.get("content") or "")
        post.file = form.get("files[0]")
        if len(post.text) > 2000 or not (post.text.strip() or post.file) or len(fields.get("nonce", "")) > 25:
            raise self.misuse(str(fields), refusal(400, 50035, "Invalid Form Body"))
        if fields.get("allowed_mentions", {}).get("parse") != []:
            self.misuses.append("discord: a message could alert everyone")
        for row in fields.get("components", [])[:1]:
            post.approval = row["components"][0]["custom_id"]
        too_fast = refusal(429, 0, "You are being rate limited.", retry_after=0.2, **{"global": False})
        before, message = len(self.posts), self.message(channel, BOT, post.text)
        self.accept(post, fields["nonce"] if fields.get("enforce_nonce") else None, too_fast)
        if len(self.posts) > before:
            self.history.append(message)
            self.dispatch("MESSAGE_CREATE", message)
        return message

    def serve_gateway(self, socket: WebSocket) -> None:
        def send(op: int, data: object = None) -> None:
            socket.send(TEXT, json.dumps({"op": op, "d": data}).encode())

        send(10, {"heartbeat_interval": 1000})
        session = None
        for frame in map(json.loads, socket):
            op, data = frame["op"], frame["d"]
            if op == 1:
                send(11)
                if session:
                    self.note_beat(session, data or 0)
            elif data["token"] != SECRET:
                return socket.close(4004)
            elif op == 2 and data["intents"] & CONTENT_INTENT and not self.has_content_intent:
                return socket.close(4014)
            elif op == 2:
                session = self.begin(socket)
            elif op == 6 and data["session_id"] == str(len(self.sessions)):
                session, self.resumes = self.sessions[-1], self.resumes + 1
                session.socket = socket
                for event in session.events[data["seq"] :]:
                    socket.send(TEXT, json.dumps(event).encode())
                session.dispatch("RESUMED", {})
            else:
                send(9, False)
        return None

    def note_beat(self, session: Session, seq: int) -> None:
        self.beats += 1
        for event in session.events[session.confirmed : seq]:
            if event["t"] == "MESSAGE_CREATE" and event["d"]["author"] != BOT:
                self.watch("confirmed", event["d"]["content"])
        session.confirmed = seq

    def begin(self, socket: WebSocket) -> Session:
        session = Session(socket)
        self.sessions.append(session)
        ready = {"v": 10, "user": BOT, "guilds": [{"id": GUILD, "unavailable": True}]}
        resuming = {"session_id": str(len(self.sessions)), "resume_gateway_url": self.gateway_url()}
        session.dispatch("READY", {**ready, **resuming})
        guild = {"id": GUILD, "name": "home", "joined_at": LONG_AGO, "unavailable": False}
        session.dispatch("GUILD_CREATE", {**guild, "roles": [], "channels": [self.describe(GROUP_ID)]})
        return session
