"""How long a message waits for the first token of a real model on this machine's CPU."""

from __future__ import annotations

import contextlib
import json
import subprocess
import time

from common.harness import Failed, cache_dir, expect

from . import install
from .servers import Subject, call
from .table import Table

WINDOW = 8192
# A model this small can ramble for minutes.
REPLY_TOKENS = 48


def model_server(action: str) -> str:
    command = ["sh", str(install.HERE / "local.sh"), action, str(cache_dir() / "bench-model")]
    return subprocess.check_output(command, text=True, timeout=1800)


def prepare(peers: list[str]) -> None:
    if "nanobot" in peers:
        install.nanobot()
    folder = cache_dir() / "bench-model"
    if not install.is_ready(folder):
        with install.installing(folder):
            model_server("fetch")


def first_token(port: int, body: object) -> float:
    began, first = time.perf_counter(), None
    with call(port, "/v1/chat/completions", json.dumps(body).encode(), seconds=1800) as response:
        expect(response.status == 200, f"the request gave {response.status}")
        for line in response:
            choices = json.loads(line[6:]).get("choices") if line.startswith(b"data: {") else None
            if first is None and choices and choices[0]["delta"].get("content"):
                first = time.perf_counter() - began
    if first is None:
        raise Failed("the reply had no text")
    return first


def first_tokens(name: str, kind: type[Subject], table: Table) -> None:
    # Each server gets a model server of its own, so that none finds its prompt cached.
    try:
        port, model = model_server("start").split()
        load_weights = {"model": model, "stream": True, "max_tokens": 4}
        first_token(int(port), {**load_weights, "messages": [{"role": "user", "content": "Hi"}]})
        with contextlib.closing(kind(f"http://127.0.0.1:{port}/v1", model, WINDOW, REPLY_TOKENS)) as server:
            server.start()
            for place, message in (("first", "Hello!"), ("second", "What is the capital of France?")):
                seconds = first_token(server.port, server.body("local", message))
                table.put(f"Local model: first token of the {place} message, s", name, seconds)
    finally:
        model_server("stop")
