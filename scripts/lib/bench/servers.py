"""The mock, and each server under test behind one interface."""

from __future__ import annotations

import contextlib
import http.client
import json
import subprocess
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from common.harness import Failed, Home, Json, binary, expect, free_port, stop_process

from . import install
from .process import Tree

TOKEN = "bench-0123456789abcdef0123456789abcdef"
MESSAGE = "What is on my list for today?"
WINDOW = 200_000


@dataclass
class Timings:
    """Seconds."""

    firsts: list[float]
    totals: list[float]
    wall: float


def load(
    port: int, body: Json, folder: Path, runs: int, clients: int, sessions: int, syncs: int = 0
) -> Timings:
    command = [str(part) for part in (install.tools() / "load", port, TOKEN, runs, clients, sessions, syncs)]
    done = subprocess.run(
        command, input=json.dumps(body), cwd=folder, capture_output=True, text=True, timeout=900, check=False
    )
    expect(done.returncode == 0, f"the load client stopped: {done.stderr}")
    *lines, wall = (line.split() for line in done.stdout.splitlines())
    return Timings([float(first) for first, _ in lines], [float(total) for _, total in lines], float(wall[0]))


@contextlib.contextmanager
def call(
    port: int, path: str, body: bytes | None = None, seconds: float = 120
) -> Iterator[http.client.HTTPResponse]:
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, seconds)) as connection:
        connection.request("GET" if body is None else "POST", path, body, headers)
        yield connection.getresponse()


class Mock(contextlib.AbstractContextManager["Mock"]):
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [install.tools() / "mock"], stdout=subprocess.PIPE, start_new_session=True
        )
        self.port = int(self.process.stdout.readline() if self.process.stdout else 0)
        self.url = f"http://127.0.0.1:{self.port}/v1"

    def control(self, path: str) -> Json:
        """See mock.rs for the paths."""
        with call(self.port, path) as response:
            return dict(json.load(response))

    def __exit__(self, *_: object) -> None:
        stop_process(self.process)


class Subject:
    """A server with default settings in a throw-away home."""

    health = ""

    def __init__(
        self, model_url: str, model: str = "m", window: int = WINDOW, reply_tokens: int = 8192
    ) -> None:
        self.home = Home()
        self.home.env["HOME"] = str(self.home.root)
        self.port = free_port()
        self.process: subprocess.Popen[bytes] | None = None
        self.batches = 0
        self.model = model
        self.command = self.configure(model_url, window, reply_tokens)

    def configure(self, model_url: str, window: int, reply_tokens: int) -> Sequence[str | Path]:
        """Write the config, and give the command that serves."""
        raise NotImplementedError

    def address(self, session: str) -> Json:
        """The fields of a request that pick the agent and the session."""
        raise NotImplementedError

    def write_config(self, name: str, config: Json) -> None:
        path = self.home.root / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(config))

    def body(self, session: str, message: str = MESSAGE) -> Json:
        return {**self.address(session), "stream": True, "messages": [{"role": "user", "content": message}]}

    def start(self, wrapper: Sequence[str] = ()) -> float:
        """Seconds from starting the process until it answers its health route."""
        log = self.home.root / "serve.log"
        with log.open("ab") as out:
            began = time.perf_counter()
            self.process = subprocess.Popen(
                [*wrapper, *self.command],
                env=self.home.env,
                cwd=self.home.root,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=out,
                start_new_session=True,
            )
        self.tree = Tree(self.process.pid)
        while (waited := time.perf_counter() - began) < 180 and self.process.poll() is None:
            if self.is_healthy():
                return time.perf_counter() - began
            # Ever more rarely, so that asking takes no CPU from a slow starter.
            time.sleep(waited / 100)
        raise Failed(f"{type(self).__name__} did not start: {log.read_text(errors='replace')[-2000:]}")

    def is_healthy(self) -> bool:
        with contextlib.suppress(OSError), call(self.port, self.health) as response:
            return response.status == 200
        return False

    def stop(self) -> None:
        if self.process:
            stop_process(self.process)

    def load(
        self, runs: int, clients: int = 1, sessions: int = 1, name: str = "", message: str = MESSAGE
    ) -> Timings:
        """Runs in new sessions, or in those that an earlier call with this `name` made."""
        self.batches += 1
        body = self.body(f"{name or self.batches}-#N#", message)
        return load(self.port, body, self.home.root, runs, clients, sessions)

    def close(self) -> None:
        self.stop()
        self.home.__exit__()


class Peacrab(Subject):
    health = "/healthz"

    def configure(self, model_url: str, window: int, reply_tokens: int) -> Sequence[str | Path]:
        self.home.env["PEACRAB_TOKEN"] = TOKEN
        sizes = {"contextWindow": window, "maxOutputTokens": reply_tokens}
        self.config: Json = {
            "providers": {"mock": {"baseUrl": model_url, "vision": True, **sizes}},
            "agents": {"main": {"model": f"mock/{self.model}"}},
        }
        self.home.configure(self.config)
        return [binary(), "serve", "--listen", f"127.0.0.1:{self.port}"]

    def address(self, session: str) -> Json:
        return {"model": "peacrab", "user": session}


class Nanobot(Subject):
    health = "/health"

    def configure(self, model_url: str, window: int, reply_tokens: int) -> Sequence[str | Path]:
        self.home.env["TIKTOKEN_CACHE_DIR"] = str(install.nanobot() / "tiktoken")
        # A model on a CPU can read nanobot's prompt for longer than nanobot would wait.
        self.home.env.update(NANOBOT_STREAM_IDLE_TIMEOUT_S="1800", NANOBOT_OPENAI_COMPAT_TIMEOUT_S="1800")
        config = {
            "agents": {"defaults": {"model": self.model, "provider": "custom", "maxTokens": reply_tokens}},
            "providers": {"custom": {"apiBase": model_url, "apiKey": "x"}},
            "api": {"host": "127.0.0.1", "port": self.port, "timeout": 1800},
        }
        self.write_config(".nanobot/config.json", config)
        return [install.nanobot() / "bin/nanobot", "serve"]

    def address(self, session: str) -> Json:
        return {"session_id": session}


class OpenClaw(Subject):
    health = "/readyz"

    def configure(self, model_url: str, window: int, reply_tokens: int) -> Sequence[str | Path]:
        self.home.env["PATH"] = f"{install.node()}:{self.home.env['PATH']}"
        self.home.env.update(OPENCLAW_DISABLE_BONJOUR="1", OPENCLAW_NO_AUTO_UPDATE="1")
        model = {
            "id": self.model,
            "name": "M",
            "input": ["text"],
            "contextWindow": window,
            "maxTokens": reply_tokens,
        }
        provider = {"baseUrl": model_url, "apiKey": "x", "api": "openai-completions", "models": [model]}
        config = {
            "update": {"checkOnStart": False},
            "telemetry": {"enabled": False},
            "discovery": {"mdns": {"mode": "off"}},
            "agents": {"defaults": {"model": {"primary": f"mock/{self.model}"}}},
            "gateway": {
                "mode": "local",
                "port": self.port,
                "bind": "loopback",
                "auth": {"mode": "token", "token": TOKEN},
                "http": {"endpoints": {"chatCompletions": {"enabled": True}}},
            },
            "models": {"catalogRefresh": {"enabled": False}, "providers": {"mock": provider}},
        }
        self.write_config(".openclaw/openclaw.json", config)
        return [install.openclaw() / "node_modules/.bin/openclaw", "gateway", "run"]

    def address(self, session: str) -> Json:
        return {"model": "openclaw", "user": session}
