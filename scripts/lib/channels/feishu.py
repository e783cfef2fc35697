"""Feishu's open platform and long connection. `scripts/interop` points lark-oapi at it too."""

from __future__ import annotations

import base64
import json
import time
from urllib.parse import quote

from common.harness import Json

from .feishu_frame import CONTROL, DATA, Frame
from .service import GROUP, SECRET, Call, Post, Refusal, Said, Service, markdown_post
from .sockets import BINARY, WebSocket

APP, BOT, SERVICE = "cli_a1b2c3", "ou_crab", 7
SETTINGS = {"PingInterval": 1, "ReconnectInterval": 1, "ReconnectNonce": 0, "ReconnectCount": -1}
# A longer event comes in several frames.
PIECE = 400


def refusal(status: int, code: int, message: str) -> Refusal:
    return Refusal(status, {"code": code, "msg": message})


class Feishu(Service):
    name = "feishu"

    def __init__(self) -> None:
        self.ids = {user: f"ou_{user}" for user in ("ann", "bob", "eve")}
        self.history: list[Json] = []
        self.events: list[Json] = []
        # By their place in `events`, each with its text.
        self.unacknowledged: dict[int, str] = {}
        self.link: WebSocket | None = None
        self.files: list[tuple[str, bytes]] = []
        self.token = "t-1"
        self.calls = 0
        self.answers_to_presses: list[Json] = []
        super().__init__()

    def section(self, secret: str) -> Json:
        return {"appId": APP, "appSecret": secret, "baseUrl": self.url}

    def record(self, chat: str, user: str, kind: str, content: Json, **more: object) -> Json:
        """A message as the history has it."""
        latest = int(self.history[-1]["create_time"]) if self.history else 0
        item = {
            "message_id": f"om_{len(self.history)}",
            "chat_id": chat,
            "msg_type": kind,
            "create_time": str(max(int(time.time() * 1000), latest + 1)),
            "sender": {"id": self.ids[user], "id_type": "open_id", "sender_type": "user"},
            "body": {"content": json.dumps(content)},
            **more,
        }
        self.history.append(item)
        return item

    def deliver(self, said: Said) -> None:
        chat, more = "oc_group" if said.in_group else f"oc_{said.user}", {}
        kind, content, mentions = "text", {"text": said.text}, []
        if said.in_group and said.addressed:
            content["text"], mentions = f"@_user_1 {said.text}", [{"key": "@_user_1", "name": "Crab"}]
        if said.file:
            kind, content = "file", {"file_key": f"file_{len(self.files)}", "file_name": said.file[0]}
            self.files.append(said.file)
        if said.quote:
            more["parent_id"] = self.record("oc_elsewhere", "bob", "text", {"text": said.quote})["message_id"]
        item = self.record(
            chat, said.user, kind, content, mentions=[{**m, "id": BOT} for m in mentions], **more
        )
        message = {
            **{key: item[key] for key in ("message_id", "chat_id", "create_time", *more)},
            "chat_type": "group" if said.in_group else "p2p",
            "message_type": kind,
            "content": item["body"]["content"],
            "mentions": [{**mention, "id": {"open_id": BOT}} for mention in mentions],
        }
        sender = {"sender_id": {"open_id": self.ids[said.user]}, "sender_type": "user"}
        self.push("im.message.receive_v1", {"sender": sender, "message": message}, said.text)

    def deliver_again(self) -> None:
        self.push("im.message.receive_v1", self.events[-1]["event"])

    def deliver_press(self, user: str, post: Post) -> None:
        event = {"operator": {"open_id": self.ids[user]}, "action": {"tag": "button", "value": post.approval}}
        self.push("card.action.trigger", {**event, "context": {"open_chat_id": f"oc_{post.chat}"}})

    def push(self, kind: str, event: Json, text: str = "") -> None:
        header = {"event_id": str(len(self.events)), "event_type": kind, "app_id": APP}
        self.unacknowledged[len(self.events)] = text
        self.events.append({"schema": "2.0", "header": header, "event": event})
        self.transmit(len(self.events) - 1)

    def transmit(self, place: int) -> None:
        payload = json.dumps(self.events[place]).encode()
        pieces = [payload[at : at + PIECE] for at in range(0, len(payload), PIECE)]
        for seq, piece in enumerate(pieces):
            headers = {"type": "event", "message_id": str(place), "trace_id": "t"}
            frame = Frame(SERVICE, DATA, {**headers, "sum": str(len(pieces)), "seq": str(seq)}, piece)
            if self.link:
                self.link.send(BINARY, frame.encode())

    def serve_connection(self, socket: WebSocket) -> None:
        self.link = socket
        for place in self.unacknowledged:
            self.transmit(place)
        for frame in map(Frame.decode, socket):
            if not frame or frame.service != SERVICE:
                self.misuses.append(f"feishu: the frame {frame}")
            elif frame.method == CONTROL and frame.headers == {"type": "ping"}:
                self.beats += 1
                pong = Frame(SERVICE, CONTROL, {"type": "pong"}, json.dumps(SETTINGS).encode())
                socket.send(BINARY, pong.encode())
            elif (answer := json.loads(frame.payload))["code"] == 200 and not self.is_deaf:
                self.watch("confirmed", self.unacknowledged.pop(int(frame.headers["message_id"]), ""))
                if answer.get("data"):
                    self.answers_to_presses.append(json.loads(base64.b64decode(answer["data"])))

    def route(self, call: Call) -> object:
        if call.path == "/ws":
            self.serve_connection(WebSocket(call))
            return None
        if call.path == "/callback/ws/endpoint":
            if call.json() != {"AppID": APP, "AppSecret": SECRET}:
                raise refusal(200, 514, "auth failed")
            url = f"{self.url.replace('http', 'ws', 1)}/ws?device_id=1&service_id={SERVICE}"
            return {"code": 0, "data": {"URL": url, "ClientConfig": SETTINGS}}
        self.calls += 1
        path = call.path.removeprefix("/open-apis/")
        if path == "auth/v3/tenant_access_token/internal":
            if call.json() != {"app_id": APP, "app_secret": SECRET}:
                raise refusal(200, 10014, "app secret invalid")
            return {"code": 0, "tenant_access_token": self.token, "expire": 7200}
        if call.header("Authorization") != f"Bearer {self.token}":
            raise refusal(400, 99991663, "Invalid access token for authorization")
        if path == "bot/v3/info":
            return {"code": 0, "bot": {"open_id": BOT, "app_name": "Crab"}}
        if "/resources/" in path:
            name, content = self.files[int(path.rpartition("_")[2])]
            call.answer_headers["Content-Disposition"] = f"attachment; filename={quote(name)}"
            return content
        return {"code": 0, "msg": "success", "data": self.data(call, *path.removeprefix("im/v1/").split("/"))}

    def data(self, call: Call, kind: str, *rest: str) -> Json:
        if kind in ("files", "images"):
            form = call.form()
            name, content = form[kind[:-1]]
            self.files.append((form["file_name"][1].decode() if kind == "files" else name, content))
            return {f"{kind[:-1]}_key": f"file_{len(self.files) - 1}"}
        if kind != "messages":
            raise self.misuse(call.path, refusal(404, 404, "page not found"))
        if "reactions" in rest:
            self.typing += call.method == "POST"
            return {"reaction_id": "r1"}
        if rest:
            return {"items": [item for item in self.history if item["message_id"] == rest[0]]}
        if call.method == "POST":
            return self.send(call.query["receive_id_type"], call.json())
        start, skipped = int(call.query["start_time"]) * 1000, int(call.query.get("page_token", 0))
        own = [item for item in self.history if item["chat_id"] == call.query["container_id"]]
        items, end = [item for item in own if int(item["create_time"]) >= start], skipped + 20
        return {"items": items[skipped:end], "has_more": len(items) > end, "page_token": str(end)}

    def send(self, id_type: str, fields: Json) -> Json:
        kind, content, chat = fields["msg_type"], json.loads(fields["content"]), fields["receive_id"]
        is_too_long = len(json.dumps(fields, ensure_ascii=False).encode()) > (
            150_000 if kind == "text" else 30_000
        )
        if is_too_long or len(fields["uuid"]) > 50 or (id_type == "open_id") != chat.startswith("ou_"):
            raise self.misuse(str(fields), refusal(400, 230001, "invalid request parameter"))
        post = Post(self.user_with(chat))
        if post.chat == GROUP and chat != "oc_group":
            raise self.misuse(chat, refusal(400, 230002, "the bot is not in the chat"))
        if kind in ("text", "post"):
            text = content["text"] if kind == "text" else content["zh_cn"]["content"][0][0]["text"]
            post = markdown_post(post.chat, text)
            if "<at " in text.lower():
                self.misuses.append("feishu: a message could alert everyone")
        elif kind == "interactive":
            post.text = content["elements"][0]["text"]["content"]
            for row in content["elements"][1:]:
                post.approval = row["actions"][0]["value"]
        else:
            post.file = self.files[int(content[f"{kind}_key"].rpartition("_")[2])]
        place = self.accept(post, fields["uuid"], refusal(400, 230020, "frequency limit"))
        return {"message_id": f"om_sent_{place}"}
