"""How many tokens the model's server reads for a first message, and for a chat's message after a job."""

from __future__ import annotations

from common.harness import Home, Server, expect, wait_for

from .driver import TASK_SECONDS, Endpoint


def tokens(endpoint: Endpoint, warm_up: bool) -> tuple[int, int]:
    """The whole first prompt, and what is not cached of the one after the job. Only llama-server reports that."""
    config = {
        "providers": {endpoint.provider: {"baseUrl": endpoint.url, "warmUp": warm_up}},
        "agents": {"main": {"model": f"{endpoint.provider}/{endpoint.model}"}},
    }
    with Home(config, {"PEACRAB_LOG": "debug"}) as home, Server(home) as server:

        def say(message: str) -> tuple[int, int]:
            result = server.run(message, TASK_SECONDS, sessionKey="w", channel={"name": "web"})
            usage = result["usage"]
            return usage["input"], usage["input"] - usage["cacheRead"]

        def warm_ups() -> int:
            return server.log.read_text().count("has read the prompt's start")

        cold, _ = say("Hello!")
        for message in ("Why is the sky blue?", "Name three rivers.", "Write a verse about the sea."):
            say(message)
        before = warm_ups()
        _, job = server.request("POST", "/v1/jobs", {"message": "Wish me a good morning.", "every": "1d"})
        server.request("POST", f"/v1/jobs/{job['id']}/run", {})
        last = wait_for(
            "the job", lambda: server.request("GET", f"/v1/jobs/{job['id']}")[1].get("last"), TASK_SECONDS
        )
        expect("fail" not in str(last), f"the job failed: {last}")
        if warm_up:
            wait_for("the warm-up", lambda: warm_ups() > before, TASK_SECONDS)
        return cold, say("Thanks!")[1]
