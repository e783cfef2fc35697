"""A Matrix homeserver. A token is a place in the one list of all events."""

from __future__ import annotations

import html
import json
import re
from urllib.parse import unquote

from common.harness import Json

from .service import GROUP, SECRET, Call, Post, Refusal, Said, Service, read_html

BOT = "@crab:example.org"
TIMELINE = 10


def refusal(status: int, code: str, **more: object) -> Refusal:
    return Refusal(status, {"errcode": code, "error": code, **more})


class Matrix(Service):
    name = "matrix"

    def __init__(self) -> None:
        self.ids = {user: f"@{user}:example.org" for user in ("ann", "bob", "eve")}
        self.events: list[Json] = []
        # Whose chat each room is.
        self.rooms = {"!group": GROUP, "!eve": "eve"}
        self.media: list[bytes] = []
        self.confirmed = 0
        super().__init__()

    def section(self, secret: str) -> Json:
        return {"token": secret, "baseUrl": self.url}

    def add(self, room: str, sender: str, content: Json, kind: str = "m.room.message") -> str:
        event_id = f"${len(self.events)}"
        self.events.append({"room_id": room, "event_id": event_id, "type": kind, "sender": sender})
        self.events[-1]["content"] = content
        self.changed.notify_all()
        return event_id

    def room_of(self, chat: str) -> str:
        return next(room for room, own in self.rooms.items() if own == chat)

    def deliver(self, said: Said) -> None:
        room = self.room_of(GROUP if said.in_group else said.user)
        content: Json = {"msgtype": "m.text", "body": said.text}
        if said.in_group and said.addressed:
            content.update({"body": f"Crab: {said.text}", "m.mentions": {"user_ids": [BOT]}})
        if said.file:
            content.update(
                msgtype="m.file", filename=said.file[0], url=f"mxc://example.org/{len(self.media)}"
            )
            self.media.append(said.file[1])
        if said.quote:
            quoted = self.add("!elsewhere", self.ids["bob"], {"msgtype": "m.text", "body": said.quote})
            content["m.relates_to"] = {"m.in_reply_to": {"event_id": quoted}}
        self.add(room, self.ids[said.user], content)

    def deliver_again(self) -> None:
        self.events.append([event for event in self.events if event["sender"] != BOT][-1])

    def deliver_press(self, user: str, post: Post) -> None:
        relation = {"rel_type": "m.annotation", "event_id": post.approval, "key": "👍️"}
        self.add(self.room_of(post.chat), self.ids[user], {"m.relates_to": relation}, "m.reaction")

    def route(self, call: Call) -> object:
        if call.header("Authorization") != f"Bearer {SECRET}":
            raise refusal(401, "M_UNKNOWN_TOKEN")
        if call.path == "/_matrix/media/v3/upload":
            self.media.append(call.body)
            return {"content_uri": f"mxc://example.org/{len(self.media) - 1}"}
        if call.path.startswith("/_matrix/client/v1/media/download/example.org/"):
            return self.media[int(call.path.rpartition("/")[2])]
        first, *rest = map(unquote, call.path.removeprefix("/_matrix/client/v3/").split("/"))
        if first in ("account", "profile"):
            return {"user_id": BOT, "displayname": "Crab"}
        if first == "sync":
            return self.sync(call.query)
        if first == "createRoom":
            room = f"!room{len(self.rooms)}"
            self.rooms[room] = self.user_with(call.json()["invite"][0])
            return {"room_id": room}
        if first == "rooms" and rest[0] in self.rooms:
            return self.in_room(call, *rest)
        raise self.misuse(call.path, refusal(404, "M_UNRECOGNIZED"))

    def between(self, room: str, start: int, end: int) -> list[tuple[int, Json]]:
        return [(at, self.events[at]) for at in range(start, end) if self.events[at]["room_id"] == room]

    def sync(self, query: dict[str, str]) -> Json:
        since = int(query.get("since", 0))
        for event in self.events[self.confirmed : since]:
            self.watch("confirmed", event["content"].get("body", "") if event["sender"] != BOT else "")
        self.confirmed = max(self.confirmed, since)
        self.beats += "since" in query
        self.changed.wait_for(lambda: len(self.events) > since, min(int(query.get("timeout", 0)), 200) / 1000)
        joined = {}
        for room in self.rooms:
            if events := [event for _, event in self.between(room, since, len(self.events))]:
                joined[room] = {"timeline": {"events": events[-TIMELINE:], "limited": len(events) > TIMELINE}}
        return {"next_batch": str(len(self.events)), "rooms": {"join": joined}}

    def in_room(self, call: Call, room: str, verb: str, *rest: str) -> Json:
        if verb == "members":
            chat = self.rooms[room]
            users = [BOT, *(self.ids.values() if chat == GROUP else [self.ids[chat]])]
            contents = (
                {"membership": "join", "displayname": user[1:].split(":")[0].title()} for user in users
            )
            return {"chunk": [{"state_key": user, "content": own} for user, own in zip(users, contents)]}
        if verb == "messages":
            page = self.between(room, int(call.query["from"]), int(call.query["to"]))[
                : int(call.query["limit"])
            ]
            return {"chunk": [event for _, event in page], **({"end": str(page[-1][0] + 1)} if page else {})}
        if verb == "event":
            return self.events[int(rest[0][1:])]
        if verb == "typing":
            self.typing += call.json()["typing"]
            return {}
        if verb == "send":
            return self.send(room, rest[1], call.json())
        raise self.misuse(call.path, refusal(404, "M_UNRECOGNIZED"))

    def send(self, room: str, transaction: str, content: Json) -> Json:
        if len(json.dumps(content, ensure_ascii=False).encode()) > 65_000:
            raise refusal(413, "M_TOO_LARGE")
        markup = content.get("formatted_body", "").replace("<br>", "\n")
        text = read_html(markup) if markup else content["body"]
        if text is None or "m.mentions" not in content:
            raise self.misuse(f"unsafe HTML, or a possible @room: {content}", refusal(400, "M_BAD_JSON"))
        post = Post(self.rooms[room], text, [html.unescape(b) for b in re.findall("<b>(.*?)</b>", markup)])
        if "url" in content:
            post = Post(post.chat, file=(text, self.media[int(content["url"].rpartition("/")[2])]))
        before = len(self.posts)
        self.accept(post, transaction, refusal(429, "M_LIMIT_EXCEEDED", retry_after_ms=200))
        event_id = self.add(room, BOT, content) if len(self.posts) > before else "$known"
        post.approval = event_id if "👍" in text else None
        return {"event_id": event_id}
