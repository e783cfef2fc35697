"""A bot on lark-oapi, for check_chat_clients.py. Arguments: the service's address, the secret, and the app's id."""

from __future__ import annotations

import importlib
import io
import json
import sys
import uuid
from typing import Any

# They are installed only in this program's own environment.
lark: Any = importlib.import_module("lark_oapi")
im: Any = importlib.import_module("lark_oapi.api.im.v1")
cards: Any = importlib.import_module("lark_oapi.event.callback.model.p2_card_action_trigger")

url, secret, app = sys.argv[1:]
api = lark.Client.builder().app_id(app).app_secret(secret).domain(url).build().im.v1


def build(kind: Any, **fields: object) -> Any:
    builder = kind.builder()
    for name, value in fields.items():
        getattr(builder, name)(value)
    return builder.build()


def send(peer: str, kind: str, content: object) -> None:
    """Twice, with one uuid."""
    fields = {"receive_id": peer, "msg_type": kind, "content": json.dumps(content), "uuid": uuid.uuid4().hex}
    id_type = "open_id" if peer.startswith("ou_") else "chat_id"
    body = build(im.CreateMessageRequestBody, **fields)
    for _ in range(2):
        api.message.create(build(im.CreateMessageRequest, receive_id_type=id_type, request_body=body))


def on_message(envelope: Any) -> None:
    message, sender = envelope.event.message, envelope.event.sender.sender_id.open_id
    content, since = json.loads(message.content), str(int(message.create_time) // 1000)
    listing = build(
        im.ListMessageRequest, container_id_type="chat", container_id=message.chat_id, start_time=since
    )
    listed = api.message.list(listing).data.items[-1]
    if (listed.message_id, listed.sender.id, listed.body.content) != (
        message.message_id,
        sender,
        message.content,
    ):
        send(sender, "text", {"text": "the history is wrong"})
    elif message.chat_type == "group" and message.mentions[0].id.open_id == listed.mentions[0].id:
        quoted = api.message.get(build(im.GetMessageRequest, message_id=message.parent_id)).data.items[0]
        send(
            message.chat_id, "text", {"text": f"mentioned, quoting {json.loads(quoted.body.content)['text']}"}
        )
    elif message.message_type == "file":
        wanted = {"message_id": message.message_id, "file_key": content["file_key"], "type": "file"}
        file = io.BytesIO(api.message_resource.get(build(im.GetMessageResourceRequest, **wanted)).file.read())
        file.name = content["file_name"]
        body = build(im.CreateFileRequestBody, file_type="stream", file_name=file.name, file=file)
        stored = api.file.create(build(im.CreateFileRequest, request_body=body))
        send(sender, "file", {"file_key": stored.data.file_key})
    elif content["text"] == "ask":
        button = {"tag": "button", "value": {"press": "approve:1"}}
        question = {"tag": "div", "text": {"tag": "plain_text", "content": "May I?"}}
        send(sender, "interactive", {"elements": [question, {"tag": "action", "actions": [button]}]})
    else:
        send(sender, "text", {"text": f"text {content['text']}"})


def on_press(envelope: Any) -> Any:
    presser = envelope.event.operator.open_id
    send(presser, "text", {"text": f"{envelope.event.action.value['press']} by {presser}"})
    return cards.P2CardActionTriggerResponse({"toast": {"type": "info", "content": "Done"}})


events = lark.EventDispatcherHandler.builder("", "").register_p2_im_message_receive_v1(on_message)
handler = events.register_p2_card_action_trigger(on_press).build()
lark.ws.Client(app, secret, lark.LogLevel.CRITICAL, handler, domain=url).start()
