"""A proxy that adds a path prefix, and can be slow, cut connections and lose answers."""

from __future__ import annotations

import contextlib
import http.client
import http.server
import socket
import threading
import time
from typing import Any

PREFIX = "/behind/proxy"
SLOW_SECONDS, SLOW_BYTES_A_SECOND = 0.2, 200_000


class Proxy(http.server.ThreadingHTTPServer):
    """Serves the server under PREFIX. Any other path is a trap that nothing should ask for."""

    request_queue_size = 128

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", 0), ProxyHandler)
        self.upstream = port
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.trapped: list[str] = []
        self.clients: set[socket.socket] = set()
        self.down = False
        self.lose_next_acknowledgement = False
        self.is_slow = False
        self.passes_runs = threading.Event()
        self.passes_runs.set()
        self.fail_next = ""  # the end of a path
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def delay(self, data: bytes) -> None:
        if self.is_slow:
            time.sleep(SLOW_SECONDS + len(data) / SLOW_BYTES_A_SECOND)

    def cut(self) -> None:
        self.down = True
        for client in list(self.clients):
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)


class ProxyHandler(http.server.BaseHTTPRequestHandler):
    server: Proxy

    def forward(self) -> None:
        if not self.path.startswith(f"{PREFIX}/"):
            self.server.trapped.append(self.path)
        elif self.server.fail_next and self.path.endswith(self.server.fail_next):
            self.server.fail_next = ""
            self.send_error(502)
        elif not self.server.down:
            self.server.clients.add(self.connection)
            with contextlib.suppress(OSError, http.client.HTTPException):
                self.relay()
            self.server.clients.discard(self.connection)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = forward

    def relay(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.delay(body)
        if self.command == "POST" and self.path.endswith("/v1/runs"):
            self.server.passes_runs.wait(120)
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.server.upstream, 60)) as link:
            link.request(self.command, self.path.removeprefix(PREFIX), body or None, dict(self.headers))
            response = link.getresponse()
            if self.server.lose_next_acknowledgement and self.path.endswith("/v1/runs"):
                self.server.lose_next_acknowledgement = False
                return
            self.send_response_only(response.status)
            for name, value in response.getheaders():
                if name.lower() not in ("transfer-encoding", "connection"):
                    self.send_header(name, value)
            self.end_headers()
            while chunk := response.read1():
                self.server.delay(chunk)
                self.wfile.write(chunk)

    def log_message(self, format: str, *args: Any) -> None:
        pass
