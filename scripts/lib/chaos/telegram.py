"""A strict fake of Telegram's Bot API on loopback, with users who keep writing to the bot."""

from __future__ import annotations

import contextlib
import html
import http.server
import json
import random
import re
import threading
import time
from dataclasses import dataclass, field
from typing import Any

from common.harness import Json

from .provider import ANSWERED, tag_of

BOT = {"id": 4242, "is_bot": True, "first_name": "Chaos", "username": "chaos_bot"}
BOT_TOKEN = "4242:not-a-real-bot-token-0123456789"
TAGS = {"b", "strong", "i", "em", "u", "ins", "s", "strike", "del", "a", "code", "pre", "blockquote"}
MARKUP = re.compile(r'<(/?)([a-z]+)(?: [a-z]+(?:="[^"<>]*")?)*>|&(?:lt|gt|amp|quot|#\d+);|([<>&])')
HARMLESS = {"sendChatAction", "setMyCommands", "deleteWebhook", "answerCallbackQuery"}
WINDOW = 3


class Refusal(Exception):
    def __init__(self, code: int, description: str, **more: Any) -> None:
        self.body = {"ok": False, "error_code": code, "description": description, **more}


def visible_text(call: Json, shortest: int = 1) -> str:
    text = str(call.get("text", ""))
    if call.get("parse_mode") == "HTML":
        unclosed: list[str] = []
        for closing, name, stray in MARKUP.findall(text):
            if stray or (name and name not in TAGS) or (closing and unclosed[-1:] != [name]):
                raise Refusal(400, "Bad Request: can't parse entities")
            if name:
                unclosed = unclosed[:-1] if closing else [*unclosed, name]
        if unclosed:
            raise Refusal(400, "Bad Request: can't parse entities")
        text = html.unescape(re.sub(r"<[^>]*>", "", text))
    if len(text.strip()) < shortest:
        raise Refusal(400, "Bad Request: message text is empty")
    if len(text.encode("utf-16-le")) > 2 * 4096:
        raise Refusal(400, "Bad Request: message is too long")
    return text


@dataclass
class Chat:
    id: int
    tags: list[str] = field(default_factory=list)
    # What the user sees from the bot. A message's id is its position, from 1.
    received: list[str] = field(default_factory=list)
    # How many of `tags` the bot has answered or gone past, and how many other things it has said since.
    answered: int = 0
    reports: int = 0

    def note(self, text: str) -> None:
        numbers = [int(tag[-6:]) + 1 for tag in ANSWERED.findall(text)]
        self.answered = max([self.answered, *numbers])
        self.reports = 0 if numbers else self.reports + 1


class FakeTelegram(http.server.ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, seed: int, chats: int) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.random = random.Random(f"{seed} telegram")
        self.chats = {1001 + number: Chat(1001 + number) for number in range(chats)}
        self.changed = threading.Condition()
        self.unconfirmed: list[Json] = []
        self.tag_of_update: dict[int, str] = {}
        self.polls = 0
        self.faulty = True
        self.throttled = 0
        self.misuses: list[str] = []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def config(self) -> Json:
        url = f"http://127.0.0.1:{self.server_port}"
        return {"token": BOT_TOKEN, "allowFrom": list(self.chats), "baseUrl": url}

    def write(self, chat: Chat) -> None:
        """The user sends one more message."""
        with self.changed:
            update_id = 700_000 + len(self.tag_of_update)
            chat.tags.append(tag_of(f"t{chat.id}", len(chat.tags)))
            self.tag_of_update[update_id] = chat.tags[-1]
            message = {
                "message_id": update_id,
                "date": int(time.time()),
                "from": {"id": chat.id, "is_bot": False, "first_name": "User"},
                "chat": {"id": chat.id, "type": "private"},
                "text": f"Please handle {chat.tags[-1]}",
            }
            self.unconfirmed.append({"update_id": update_id, "message": message})
            self.changed.notify_all()

    def keep_busy(self) -> None:
        for chat in self.chats.values():
            if len(chat.tags) - chat.answered - chat.reports < WINDOW:
                self.write(chat)

    def call(self, method: str, call: Json) -> object:
        with self.changed:
            if method == "getMe":
                return BOT
            if method == "getUpdates":
                return self.get_updates(call)
            if method in HARMLESS:
                return True
            if method not in ("sendMessage", "sendMessageDraft", "editMessageText"):
                raise Refusal(404, "Not Found")
            if not (chat := self.chats.get(call.get("chat_id", 0))):
                raise Refusal(400, "Bad Request: chat not found")
            if method == "sendMessageDraft":
                visible_text(call, shortest=0)
                return True
            return self.put_message(chat, call)

    def get_updates(self, call: Json) -> list[Json]:
        offset = call.get("offset", 0)
        if offset < 0:
            del self.unconfirmed[:offset]
        self.unconfirmed = [update for update in self.unconfirmed if update["update_id"] >= offset]
        poll = self.polls = self.polls + 1
        self.changed.notify_all()
        self.changed.wait_for(lambda: self.unconfirmed or self.polls != poll, min(call.get("timeout", 0), 50))
        if self.polls != poll:
            raise Refusal(409, "Conflict: terminated by other getUpdates request")
        return self.unconfirmed[: call.get("limit", 100)]

    def put_message(self, chat: Chat, call: Json) -> Json:
        text = visible_text(call)
        if self.faulty and self.random.random() < 0.03:
            self.throttled += 1
            raise Refusal(429, "Too Many Requests: retry after 1", parameters={"retry_after": 1})
        if "message_id" not in call:
            chat.received.append("")
        number = call.get("message_id", len(chat.received))
        if not 0 < number <= len(chat.received):
            raise Refusal(400, "Bad Request: message to edit not found")
        chat.received[number - 1] = text
        chat.note(text)
        return {"message_id": number, "chat": {"id": chat.id, "type": "private"}, "text": text}

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class Handler(http.server.BaseHTTPRequestHandler):
    server: FakeTelegram
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        with contextlib.suppress(ConnectionError):
            length = int(self.headers.get("Content-Length", 0))
            body = self.rfile.read(length)
            # A kill can cut a request anywhere, even before its length.
            if body and len(body) == length:
                self.answer(self.outcome(json.loads(body)))

    def outcome(self, call: Json) -> Json:
        bot, _, method = self.path.rpartition("/")
        try:
            if bot != f"/bot{BOT_TOKEN}":
                raise Refusal(401, "Unauthorized")
            return {"ok": True, "result": self.server.call(method, call)}
        except Refusal as refusal:
            if refusal.body["error_code"] not in (409, 429):
                self.server.misuses.append(f"{method} {call}: {refusal.body['description']}")
            return refusal.body

    def answer(self, outcome: Json) -> None:
        body = json.dumps(outcome).encode()
        self.send_response(outcome.get("error_code", 200))
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass
