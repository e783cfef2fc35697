"""How long the first message after a start waits for its first word, with and without the warm-up."""

from __future__ import annotations

import time

from common.harness import Failed, Home, Server, wait_for

from .driver import TASK_SECONDS, Endpoint


def seconds(endpoint: Endpoint, warm_up: bool) -> float:
    """The model's server must have read no prompt yet."""
    config = {
        "providers": {endpoint.provider: {"baseUrl": endpoint.url, "warmUp": warm_up}},
        "agents": {"main": {"model": f"{endpoint.provider}/{endpoint.model}"}},
    }
    with Home(config, {"PEACRAB_LOG": "debug"}) as home, Server(home) as server:
        if warm_up:
            wait_for(
                "the warm-up", lambda: "has read the prompt's start" in server.log.read_text(), TASK_SECONDS
            )
        began = time.monotonic()
        for event in server.stream("Hello!", TASK_SECONDS, sessionKey="w", channel={"name": "web"}):
            if event["stream"] == "text":
                return time.monotonic() - began
    raise Failed("the reply had no text")
