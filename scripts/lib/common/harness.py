"""What the check scripts share: a temporary home, the server, an HTTP client and a mock model.

with MockModel(lambda request: Reply("Hello")) as model, Home(model.config()) as home:
    with Server(home) as server:
        expect(server.run("Hi")["reply"] == "Hello", "the reply is the model's")
"""

from __future__ import annotations

import contextlib
import functools
import http.client
import http.server
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, TypeVar

if TYPE_CHECKING:
    from typing_extensions import Self

Json = dict[str, Any]
T = TypeVar("T")

ROOT = Path(__file__).resolve().parents[3]


class Failed(Exception):
    """A check found something wrong."""


def expect(condition: object, message: str) -> None:
    """Like assert, which `python -O` would remove."""
    if not condition:
        raise Failed(message)


def wait_for(what: str, probe: Callable[[], T | None], seconds: float = 60) -> T:
    """Poll until `probe` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if found := probe():
            return found
        time.sleep(0.02)
    raise Failed(f"waited {seconds:g} s for {what}")


def cache_dir() -> Path:
    base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    path = Path(os.environ.get("PEACRAB_CACHE") or base / "peacrab").resolve()
    path.mkdir(parents=True, exist_ok=True)
    return path


@functools.cache
def binary() -> Path:
    """$PEACRAB_BIN, or else a release build of this checkout."""
    if given := os.environ.get("PEACRAB_BIN"):
        expect(os.access(given, os.X_OK), f"PEACRAB_BIN is {given}, which is not a program; fix or unset it")
        return Path(given).resolve()
    subprocess.run(["cargo", "build", "--release", "--locked"], cwd=ROOT, check=True, timeout=3600)
    return ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release" / "peacrab"


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def stop_process(process: subprocess.Popen[Any], sig: int = signal.SIGTERM, seconds: float = 20) -> int:
    """End a process that was started with `start_new_session=True`, with its group. Gives the exit code."""
    if process.poll() is None:
        os.killpg(process.pid, sig)
        try:
            process.wait(seconds)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
    return process.wait()


class Home:
    """A temporary peacrab home, removed on exit."""

    def __init__(self, config: Json | None = None, env: Mapping[str, str] | None = None) -> None:
        self.root = Path(tempfile.mkdtemp(prefix="peacrab-check-"))
        self.path = self.root / "home"
        self.path.mkdir(mode=0o700)
        self.workspace = self.path / "workspace"
        # The developer's own keys, proxies and PEACRAB_* settings must not reach a check.
        kept = {name: os.environ[name] for name in ("PATH", "HOME", "LANG") if name in os.environ}
        self.env = {**kept, "PEACRAB_HOME": str(self.path), **(env or {})}
        if config is not None:
            self.configure(config)

    def configure(self, config: Json) -> None:
        (self.path / "config.json").write_text(json.dumps(config, indent=2), encoding="utf-8")

    def cli(self, *args: str, stdin: str = "", seconds: float = 60) -> subprocess.CompletedProcess[str]:
        """Run one peacrab command on this home."""
        command = [str(binary()), *args]
        return subprocess.run(
            command,
            env=self.env,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=seconds,
            check=False,
        )

    def transcripts(self, agent: str = "main") -> list[Path]:
        return sorted((self.path / "agents" / agent / "sessions").glob("s-*.jsonl"))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self.root, ignore_errors=True)


class Server:
    """`peacrab serve` on a loopback port. It can be stopped and started again."""

    def __init__(self, home: Home, port: int = 0) -> None:
        self.home = home
        self.log = home.root / "serve.log"
        self.start(port)

    def start(self, port: int = 0) -> None:
        announced = self.home.root / "serve.out"
        command = [str(binary()), "serve", "--listen", f"127.0.0.1:{port}"]
        with announced.open("wb") as out, self.log.open("ab") as log:
            self.process = subprocess.Popen(
                command,
                env=self.home.env,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=log,
                start_new_session=True,
            )

        def ready() -> re.Match[str] | None:
            if self.process.poll() is not None:
                raise Failed(f"the server ended at start: {self.log.read_text(errors='replace')[-2000:]}")
            return re.search(r"listening on http://[^:]+:(\d+)\s", announced.read_text())

        try:
            self.port = int(wait_for("the server to listen", ready)[1])
        except BaseException:
            self.stop(signal.SIGKILL)
            raise
        self.url = f"http://127.0.0.1:{self.port}"
        self.token = self.home.env.get("PEACRAB_TOKEN") or (self.home.path / "token").read_text().strip()

    def stop(self, sig: int = signal.SIGTERM) -> int:
        return stop_process(self.process, sig)

    @contextlib.contextmanager
    def open(
        self, method: str, path: str, body: Json | None = None, seconds: float = 60
    ) -> Iterator[http.client.HTTPResponse]:
        """One request with the token; the response is left unread."""
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, seconds)) as connection:
            connection.request(method, path, None if body is None else json.dumps(body).encode(), headers)
            yield connection.getresponse()

    def request(
        self, method: str, path: str, body: Json | None = None, seconds: float = 60
    ) -> tuple[int, Any]:
        """The status and the body, which is parsed if it is JSON."""
        with self.open(method, path, body, seconds) as response:
            text = response.read().decode()
            is_json = text and "application/json" in response.getheader("Content-Type", "")
            return response.status, json.loads(text) if is_json else text

    def run(self, message: str, seconds: float = 60, **fields: Any) -> Json:
        """One run's result. `fields` are more fields of POST /v1/runs, such as sessionKey."""
        body = {"message": message, "respond": "final", **fields}
        status, result = self.request("POST", "/v1/runs", body, seconds)
        expect(status in (200, 202), f"POST /v1/runs gave {status}: {result}")
        return dict(result)

    def stream(self, message: str, seconds: float = 60, **fields: Any) -> Iterator[Json]:
        """One run's events, each as it arrives."""
        deadline = time.monotonic() + seconds
        with self.open("POST", "/v1/runs", {"message": message, **fields}, seconds) as response:
            if response.status != 200:
                raise Failed(f"POST /v1/runs gave {response.status}: {response.read()!r}")
            for line in response:
                # Keep-alives defeat the socket's timeout.
                expect(time.monotonic() < deadline, f"the run took more than {seconds:g} s")
                if line.strip():
                    yield json.loads(line)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


@dataclass
class Reply:
    """What the mock model does with one request."""

    text: str | Sequence[str] = ""  # a list is sent piece by piece; with an error status, the message
    calls: Sequence[tuple[str, Json]] = ()  # tool name and arguments
    reasoning: str = ""
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    pause: float = 0  # seconds before each piece
    cut: bool = False  # close the connection without finishing

    def deltas(self) -> Iterator[Json]:
        if self.reasoning:
            yield {"reasoning_content": self.reasoning}
        for piece in [self.text] if isinstance(self.text, str) else self.text:
            yield {"content": piece}
        for index, (name, arguments) in enumerate(self.calls):
            function = {"name": name, "arguments": json.dumps(arguments)}
            call = {"index": index, "id": f"call_{os.urandom(6).hex()}", "type": "function"}
            yield {"tool_calls": [{**call, "function": function}]}


class MockModel(http.server.ThreadingHTTPServer):
    """A Chat Completions server on loopback. `script` gets each request's body, on its own thread."""

    request_queue_size = 512

    def __init__(self, script: Callable[[Json], Reply], record: bool = True) -> None:
        super().__init__(("127.0.0.1", 0), _MockHandler)
        self.script = script
        self.record = record  # long runs turn this off, to keep memory flat
        self.requests: list[Json] = []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def config(self, **agent: Any) -> Json:
        """A config in which agent main uses this model, with `agent` as its further keys."""
        return {
            "providers": {"mock": {"baseUrl": self.url, "contextWindow": 128_000}},
            "agents": {"main": {"model": "mock/model", **agent}},
        }

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _MockHandler(http.server.BaseHTTPRequestHandler):
    server: MockModel
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        # A server may be killed while it asks.
        with contextlib.suppress(ConnectionError):
            self.send_json(200, {"object": "list", "data": [{"id": "model", "object": "model"}]}, {})

    def do_POST(self) -> None:
        # Checks stop runs and kill servers on purpose, so a vanished client is no error.
        with contextlib.suppress(ConnectionError):
            length = int(self.headers["Content-Length"])
            body = self.rfile.read(length)
            if len(body) < length:
                return
            request = json.loads(body)
            if self.server.record:
                self.server.requests.append(request)
            reply = self.server.script(request)
            if reply.status == 200:
                self.send_stream(reply, prompt_tokens=length // 4)
            else:
                self.send_json(reply.status, {"error": {"message": "".join(reply.text)}}, reply.headers)

    def send_head(self, status: int, headers: Mapping[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def send_json(self, status: int, value: Json, headers: Mapping[str, str]) -> None:
        body = json.dumps(value).encode()
        self.send_head(
            status, {"Content-Type": "application/json", "Content-Length": f"{len(body)}", **headers}
        )
        self.wfile.write(body)

    def send_stream(self, reply: Reply, prompt_tokens: int) -> None:
        self.send_head(200, {"Content-Type": "text/event-stream", **reply.headers})
        for delta in reply.deltas():
            time.sleep(reply.pause)
            self.send_event({"choices": [{"index": 0, "delta": delta}]})
        if reply.cut:
            return
        reason = "tool_calls" if reply.calls else "stop"
        self.send_event({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
        usage = {"prompt_tokens": prompt_tokens, "completion_tokens": len("".join(reply.text)) // 4 + 1}
        self.send_event({"choices": [], "usage": usage})
        self.wfile.write(b"data: [DONE]\n\n")

    def send_event(self, chunk: Json) -> None:
        self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass
