"""What the jail and the proxy cost."""

from __future__ import annotations

import os
import re
import socket
import subprocess
import tempfile
import threading
import time
from pathlib import Path

from common.harness import expect

from .stage import NEWS, Stage, sh, stage

SIZE = 100_000_000
PIECE = 2_000_000
GIGABIT = 125_000_000
DOWNLOAD = f"curl -sf -o /dev/null -w '%{{speed_download}}' http://{NEWS}:81/"


def status(own: Stage, field: str) -> int:
    found = re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{own.server.process.pid}/status").read_text())
    return int(found[1]) if found else 0


def fastest_call(own: Stage, call: tuple[str, dict[str, object]]) -> float:
    """From the start of the call to its result, in ms, at best of 100."""
    times = []
    for number in range(100):
        own.steps[:] = [call]
        events = own.server.stream("go", sessionKey=f"{call[0]}-{number}")
        start, end = (time.perf_counter() for event in events if event["stream"] == "tool")
        times.append(end - start)
    return min(times) * 1000


def start() -> list[list[str]]:
    plain = []
    for _ in range(100):
        began = time.perf_counter()
        os.waitpid(os.posix_spawn("/bin/sh", ["sh", "-c", "true"], {}), 0)
        plain.append((time.perf_counter() - began) * 1000)
    with stage({}) as own:
        confined = fastest_call(own, sh("true"))
    with stage({}, exec="full") as own:
        unconfined = fastest_call(own, sh("true"))
    figures = f"{min(plain):.1f}; {unconfined:.1f}; {confined:.1f}"
    return [["`sh -c true` at best of 100, ms: plain; a whole `exec` call unconfined; confined", figures]]


def serve_file(listener: socket.socket, path: str) -> None:
    while True:
        connection, _ = listener.accept()
        with connection, open(path, "rb") as file:
            is_paced = b"/paced" in connection.recv(4096)
            connection.sendall(f"HTTP/1.1 200 OK\r\nContent-Length: {SIZE}\r\n\r\n".encode())
            began = time.perf_counter()
            for sent in range(0, SIZE, PIECE):
                connection.sendfile(file, sent, PIECE)
                time.sleep(max(0, began + sent / GIGABIT - time.perf_counter()) if is_paced else 0)


def download() -> list[list[str]]:
    with tempfile.NamedTemporaryFile() as file, stage({}, allowHosts=[NEWS]) as own:
        file.write(os.urandom(SIZE))
        file.flush()
        threading.Thread(
            target=serve_file, args=(socket.create_server((NEWS, 81)), file.name), daemon=True
        ).start()
        own.say("go", [sh("true")], dict)
        before = status(own, "VmHWM")
        rows = [
            ["100 MB at 1 Gbit/s, MB/s: direct; through the proxy", speeds(own, DOWNLOAD + "paced", 3)],
            ["The same as fast as loopback goes, at best of 10", speeds(own, DOWNLOAD, 10)],
        ]
        return [
            *rows,
            ["Growth of the server's peak memory by those, KiB", str(status(own, "VmHWM") - before)],
        ]


def speeds(own: Stage, command: str, times: int) -> str:
    direct, proxied = [], []
    for _ in range(times):
        direct.append(
            float(subprocess.run(command, shell=True, check=True, capture_output=True, timeout=60).stdout)
        )
        expect(not own.say("go", [sh(command)], dict), "the download asked")
        proxied.append(float(own.model.requests[-1]["messages"][-1]["content"]))
    return f"{max(direct) / 1e6:,.0f}; {max(proxied) / 1e6:,.0f} ({max(proxied) / max(direct):.0%})"
