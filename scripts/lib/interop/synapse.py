"""A real Matrix homeserver on loopback, and its users."""

from __future__ import annotations

import contextlib
import json
import urllib.request
import uuid
from pathlib import Path
from typing import Any
from urllib.parse import quote

from common.harness import Json, free_port, wait_for

from . import outside

CLIENT = "/_matrix/client/v3"


class Synapse:
    """It can be stopped, and started again on the same data."""

    def __init__(self, folder: Path) -> None:
        python, port = outside.pip("synapse", "matrix-synapse==1.163.2") / "bin/python", free_port()
        self.url, self.running = f"http://127.0.0.1:{port}", contextlib.ExitStack()
        listener = {"port": port, "bind_addresses": ["127.0.0.1"], "type": "http"}
        unlimited = {"per_second": 1000, "burst_count": 1000}
        config = {
            "server_name": "localhost",
            "report_stats": False,
            "signing_key_path": f"{folder}/signing.key",
            "media_store_path": f"{folder}/media",
            "pid_file": f"{folder}/synapse.pid",
            "database": {"name": "sqlite3", "args": {"database": f"{folder}/synapse.db"}},
            "federation_domain_whitelist": [],
            "trusted_key_servers": [],
            "listeners": [{**listener, "resources": [{"names": ["client"]}]}],
            "macaroon_secret_key": "only for this check",
            "enable_registration": True,
            "enable_registration_without_verification": True,
            "bcrypt_rounds": 4,
            "rc_registration": unlimited,
            # Low enough that the bot meets it.
            "rc_message": {"per_second": 8, "burst_count": 20},
        }
        (folder / "synapse.yaml").write_text(json.dumps(config))
        self.command = [str(python), "-m", "synapse.app.homeserver", "-c", f"{folder}/synapse.yaml"]
        outside.run([*self.command, "--generate-keys"])

    def start(self) -> None:
        self.running.enter_context(outside.serving(self.command, f"{self.url}/health"))

    def stop(self) -> None:
        self.running.close()


class User:
    def __init__(self, synapse: Synapse, name: str) -> None:
        self.url, self.token = synapse.url, ""
        wanted = {"username": name, "password": uuid.uuid4().hex, "auth": {"type": "m.login.dummy"}}
        account = self.call("POST", "/register", wanted)
        self.id, self.token = account["user_id"], account["access_token"]

    def raw(self, method: str, path: str, body: bytes | None = None) -> bytes:
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        request = urllib.request.Request(self.url + path, body, headers, method=method)

        def attempt() -> bytes | None:
            try:
                with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                    request, None, 30
                ) as reply:
                    return bytes(reply.read())
            except urllib.error.HTTPError as error:
                if error.code != 429:
                    raise
                return None

        return wait_for("the rate limit to pass", attempt)

    def call(self, method: str, path: str, body: Json | None = None) -> Json:
        return dict(
            json.loads(self.raw(method, CLIENT + path, None if body is None else json.dumps(body).encode()))
        )

    def send(self, room: str, content: Json, kind: str = "m.room.message") -> str:
        return str(
            self.call("PUT", f"/rooms/{quote(room)}/send/{kind}/{uuid.uuid4().hex}", content)["event_id"]
        )

    def say(self, room: str, text: str, **more: Any) -> str:
        return self.send(room, {"msgtype": "m.text", "body": text, **more})

    def make_room(self, *guests: User, **more: Any) -> str:
        wanted = {"preset": "private_chat", "invite": [guest.id for guest in guests], **more}
        return str(self.call("POST", "/createRoom", wanted)["room_id"])

    def join(self, room: str) -> str:
        return str(self.call("POST", f"/join/{quote(room)}", {})["room_id"])

    def invitations(self) -> list[str]:
        # Synapse answers the same request from a cache.
        fresh = quote(json.dumps({"room": {"not_rooms": [f"!{uuid.uuid4().hex}:localhost"]}}))
        return list(self.call("GET", f"/sync?filter={fresh}").get("rooms", {}).get("invite", {}))

    def membership(self, room: str, other: User) -> str:
        return str(self.call("GET", f"/rooms/{quote(room)}/state/m.room.member/{other.id}")["membership"])

    def read(self, room: str, author: User) -> list[Json]:
        events = self.call("GET", f"/rooms/{quote(room)}/messages?dir=f&limit=1000")["chunk"]
        return [
            event for event in events if event["sender"] == author.id and event["type"] == "m.room.message"
        ]
