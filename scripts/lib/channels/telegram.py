"""Telegram's Bot API."""

from __future__ import annotations

import html
import re
import time

from common.harness import Json

from .service import GROUP, SECRET, Call, Post, Refusal, Said, Service, read_html

BOT = {"id": 4242, "is_bot": True, "first_name": "Crab", "username": "crab_bot"}
GROUP_ID = -5
HARMLESS = {"sendMessageDraft", "answerCallbackQuery", "editMessageReplyMarkup"}


def refusal(code: int, description: str, **more: object) -> Refusal:
    return Refusal(code, {"ok": False, "error_code": code, "description": description, **more})


class Telegram(Service):
    name = "telegram"
    has_idempotent_sends = False

    def __init__(self) -> None:
        self.ids = {"ann": "1001", "bob": "1002", "eve": "1003"}
        self.updates: dict[int, Json] = {}
        self.unconfirmed: list[Json] = []
        self.files: list[bytes] = []
        super().__init__()

    def section(self, secret: str) -> Json:
        return {"token": f"4242:{secret}", "baseUrl": self.url}

    def sender(self, user: str) -> Json:
        return {"id": int(self.ids[user]), "is_bot": False, "first_name": user.title()}

    def push(self, update: Json) -> None:
        number = 700_000 + len(self.updates)
        self.updates[number] = {"update_id": number, **update}
        self.unconfirmed.append(self.updates[number])

    def deliver(self, said: Said) -> None:
        chat = {"id": int(self.ids[said.user]), "type": "private"}
        message: Json = {
            "message_id": len(self.updates),
            "date": int(time.time()),
            "from": self.sender(said.user),
            "chat": {"id": GROUP_ID, "type": "supergroup"} if said.in_group else chat,
            "caption" if said.file else "text": "@crab_bot " * (said.in_group and said.addressed) + said.text,
        }
        if said.file:
            message["document"] = {"file_id": str(len(self.files)), "file_name": said.file[0]}
            self.files.append(said.file[1])
        if said.quote:
            message["reply_to_message"] = {"from": self.sender("bob"), "text": said.quote}
        self.push({"message": message})

    def deliver_again(self) -> None:
        self.unconfirmed.append({**self.updates[max(self.updates)], "again": True})

    def deliver_press(self, user: str, post: Post) -> None:
        message = {"message_id": 1, "chat": {"id": int(self.ids[post.chat]), "type": "private"}}
        press = {"id": "1", "from": self.sender(user), "message": message, "data": post.approval}
        self.push({"callback_query": press})

    def route(self, call: Call) -> object:
        start, _, method = call.path.rpartition("/")
        if start == f"/file/bot4242:{SECRET}":
            return self.files[int(method)]
        if start != f"/bot4242:{SECRET}":
            raise refusal(401, "Unauthorized")
        return {"ok": True, "result": self.result(method, call)}

    def result(self, method: str, call: Call) -> object:
        if method == "sendDocument":
            form = call.form()
            return self.show(Post(self.user_with(form["chat_id"][1].decode()), file=form["document"]))
        fields = call.json()
        if method == "getMe":
            return BOT
        if method == "getUpdates":
            return self.poll(fields)
        if method == "getFile":
            return {"file_path": fields["file_id"]}
        if method == "sendMessage":
            return self.show(self.post_of(fields))
        self.typing += method == "sendChatAction"
        if method != "sendChatAction" and method not in HARMLESS:
            raise self.misuse(method, refusal(404, "Not Found"))
        return True

    def poll(self, fields: Json) -> list[Json]:
        offset = fields.get("offset", 0)
        for update in [update for update in self.unconfirmed if update["update_id"] < offset]:
            if not self.is_deaf and "again" not in update:
                self.unconfirmed.remove(update)
                self.watch("confirmed", update.get("message", {}).get("text", ""))

        def waiting() -> list[Json]:
            return [
                update for update in self.unconfirmed if update["update_id"] >= offset or "again" in update
            ]

        self.beats += 1
        self.changed.wait_for(waiting, min(fields.get("timeout", 0), 0.2))
        updates = waiting()[: fields.get("limit", 100)]
        self.unconfirmed = [old for old in self.unconfirmed if not ("again" in old and old in updates)]
        return updates

    def post_of(self, fields: Json) -> Post:
        is_html, written = fields.get("parse_mode") == "HTML", fields["text"]
        text = read_html(written) if is_html else written
        if text is None or not text.strip() or len(text.encode("utf-16-le")) > 2 * 4096:
            raise self.misuse(written, refusal(400, "Bad Request: can't parse entities, or a wrong length"))
        chat = self.user_with(fields["chat_id"])
        if chat == GROUP and fields["chat_id"] != GROUP_ID:
            raise self.misuse(f"chat {fields['chat_id']}", refusal(400, "Bad Request: chat not found"))
        buttons = fields.get("reply_markup", {}).get("inline_keyboard", [[{}]])
        bold = [html.unescape(part) for part in re.findall("<b>(.*?)</b>", written) if is_html]
        return Post(chat, text, bold, approval=buttons[0][0].get("callback_data"))

    def show(self, post: Post) -> Json:
        too_fast = refusal(429, "Too Many Requests: retry after 1", parameters={"retry_after": 1})
        return {"message_id": self.accept(post, None, too_fast)}
