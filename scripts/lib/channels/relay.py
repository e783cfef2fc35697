"""The program of the fake bridge: its input and output are joined to that fake's port."""

from __future__ import annotations

import contextlib
import os
import socket
import sys
import threading


def pass_input(link: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := os.read(0, 1 << 16):
            link.sendall(data)
    os._exit(0)


def main() -> int:
    link = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
    headers = f"Secret: {os.environ['RELAY_SECRET']}\r\nProxy: {os.environ.get('HTTPS_PROXY', '')}"
    link.sendall(f"GET / HTTP/1.1\r\n{headers}\r\n\r\n".encode())
    threading.Thread(target=pass_input, args=(link,), daemon=True).start()
    with contextlib.suppress(OSError):
        for line in link.makefile("rb"):
            if line == b"refused\n":
                print(f"the credentials were refused: {os.environ['RELAY_SECRET']}", file=sys.stderr)
                return 78
            sys.stdout.buffer.write(line)
            sys.stdout.buffer.flush()
    return 1


if __name__ == "__main__":
    sys.exit(main())
