"""As much of Telegram's Bot API as a measure needs, over TLS."""

from __future__ import annotations

import contextlib
import http.server
import json
import threading
from typing import Any

from common import tls
from common.harness import Home, Json


class Bot(http.server.ThreadingHTTPServer):
    def __init__(self, home: Home) -> None:
        super().__init__(("127.0.0.1", 0), BotHandler)
        self.updates: list[Json] = []
        self.sent: list[str] = []
        self.news, self.polled = threading.Condition(), threading.Event()
        self.section = {
            "token": "1:bench",
            "allowFrom": [1],
            "baseUrl": f"https://127.0.0.1:{self.server_port}",
        }
        home.env["SSL_CERT_FILE"] = str(tls.issue(home.root))
        tls.secure(self, home.root)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def say(self, text: str) -> None:
        with self.news:
            number = len(self.updates) + 1
            message = {
                "message_id": number,
                "from": {"id": 1, "first_name": "Ann"},
                "chat": {"id": 1, "type": "private"},
                "text": text,
            }
            self.updates.append({"update_id": number, "message": message})
            self.news.notify_all()

    def answer(self, method: str, request: Json) -> object:
        if method == "sendMessage":
            self.sent.append(request["text"])
        if method != "getUpdates":
            return {"id": 1, "is_bot": True, "username": "bench_bot", "message_id": 1}
        self.polled.set()
        confirmed = max(0, (request.get("offset") or 0) - 1)
        with self.news:
            self.news.wait_for(lambda: len(self.updates) > confirmed, 25)
            return self.updates[confirmed:]

    def handle_error(self, request: object, client_address: object) -> None:
        """A measure ends its server in the middle of a poll."""

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class BotHandler(http.server.BaseHTTPRequestHandler):
    server: Bot
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        body = json.dumps(
            {"ok": True, "result": self.server.answer(self.path.rpartition("/")[2], request)}
        ).encode()
        with contextlib.suppress(OSError):
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass
