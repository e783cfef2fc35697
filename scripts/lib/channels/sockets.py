"""Connections that stay open: a WebSocket, or plain lines."""

from __future__ import annotations

import base64
import contextlib
import hashlib
import itertools
import struct
from collections.abc import Iterator

from .service import Call

TEXT, BINARY, CLOSE, PING, PONG = 1, 2, 8, 9, 10


class Lines:
    def __init__(self, call: Call) -> None:
        self.handler = call.handler

    def write(self, data: bytes) -> None:
        with contextlib.suppress(OSError, ValueError):
            self.handler.wfile.write(data)

    def read(self) -> bytes:
        """Empty at the end."""
        line = self.handler.rfile.readline()
        return line if line.endswith(b"\n") else b""

    def __iter__(self) -> Iterator[bytes]:
        """Each message. The service's lock is let go while one is waited for."""
        lock = self.handler.server.changed
        while True:
            lock.release()
            try:
                message = self.read()
            except (OSError, struct.error):
                message = b""
            finally:
                lock.acquire()
            if not message:
                return
            yield message


class WebSocket(Lines):
    def __init__(self, call: Call) -> None:
        super().__init__(call)
        proof = call.header("Sec-WebSocket-Key") + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        accept = base64.b64encode(hashlib.sha1(proof.encode()).digest()).decode()
        head = "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
        self.write(f"{head}Sec-WebSocket-Accept: {accept}\r\n\r\n".encode())

    def send(self, kind: int, payload: bytes) -> None:
        size = len(payload)
        if size < 126:
            length = bytes([size])
        else:
            length = struct.pack("!BH", 126, size) if size < 1 << 16 else struct.pack("!BQ", 127, size)
        self.write(bytes([0x80 | kind]) + length + payload)

    def close(self, code: int) -> None:
        self.send(CLOSE, struct.pack("!H", code))

    def read(self) -> bytes:
        take = self.handler.rfile.read
        while True:
            first, second = struct.unpack("BB", take(2))
            size = second & 127
            if size >= 126:
                (size,) = struct.unpack("!H", take(2)) if size == 126 else struct.unpack("!Q", take(8))
            mask, masked = take(4), take(size)
            payload = bytes(byte ^ key for byte, key in zip(masked, itertools.cycle(mask)))
            if first & 15 == CLOSE or len(payload) < size:
                return b""
            if first & 15 == PING:
                self.send(PONG, payload)
            elif first & 15 != PONG:
                return payload
