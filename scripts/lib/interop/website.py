"""A web server on loopback, with the pages that a check gives it."""

from __future__ import annotations

import http.server
import threading
from typing import Any


class Site(http.server.ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        # By path: the status, the headers and the body.
        self.pages: dict[str, tuple[int, dict[str, str], bytes]] = {}
        # Each request's method, path, login and body.
        self.seen: list[tuple[str, str, str, bytes]] = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def put(self, path: str, body: str | bytes, kind: str = "text/xml") -> str:
        self.pages[path] = (200, {"Content-Type": kind}, body.encode() if isinstance(body, str) else body)
        return self.url + path

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(http.server.BaseHTTPRequestHandler):
    server: Site

    def do_GET(self) -> None:
        sent = self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.server.seen.append((self.command, self.path, self.headers["Authorization"], sent))
        status, headers, body = self.server.pages.get(self.path, (404, {}, b""))
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        pass
