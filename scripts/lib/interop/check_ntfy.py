"""The example bridge against a real ntfy server."""

from __future__ import annotations

import contextlib
import json
import signal
import urllib.request

from channels.stage import WORD
from common.harness import ROOT, Home, Json, MockModel, Reply, Server, expect, free_port, wait_for

from . import outside

LONG = "".join(f"{number}蟹" for number in range(1200))


def answer(request: Json) -> Reply:
    last = request["messages"][-1]
    if last["role"] == "tool":
        return Reply("Here.")
    word = WORD.findall(json.dumps(last))[-1]
    if word == "word-file":
        return Reply(calls=[("send_file", {"path": "back.bin"})])
    return Reply(LONG if word == "word-long" else f"re:{word}")


def bridge() -> str:
    """scripts/ntfy-bridge with a real ntfy: files, a long reply, and a restart of either side."""
    program, url = outside.conda("ntfy", "ntfy=2.21.0") / "bin/ntfy", f"http://127.0.0.1:{free_port()}"

    def call(path: str, body: bytes | None = None) -> bytes:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url + path, body, 10) as reply:
            return bytes(reply.read())

    def replies() -> list[Json]:
        """As an app shows them: one for each sequence id."""
        events = map(json.loads, call("/out/json?poll=1&since=all").splitlines())
        return list({event["sequence_id"]: event for event in events}.values())

    def await_reply(text: str) -> None:
        wait_for(f"the reply {text}", lambda: any(text in event["message"] for event in replies()), 60)

    with contextlib.ExitStack() as stack, MockModel(answer) as model, Home() as home:
        command = [
            *(str(program), "serve", "--listen-http", url.removeprefix("http://"), "--base-url", url),
            *("--cache-file", f"{home.root}/ntfy.db", "--attachment-cache-dir", f"{home.root}/attached"),
            *("--visitor-request-limit-exempt-hosts", "127.0.0.1"),
        ]
        env = {"NTFY_URL": url, "NTFY_IN": "in", "NTFY_OUT": "out"}
        section = {"command": [str(ROOT / "scripts/ntfy-bridge")], "env": env, "allowFrom": ["me"]}
        home.configure({**model.config(), "bridges": {"ntfy": section}})
        home.workspace.mkdir()
        (home.workspace / "back.bin").write_bytes(bytes(range(256)))
        stack.enter_context(outside.serving(command, f"{url}/v1/health"))
        with Server(home) as server:
            wait_for("the bridge to connect", lambda: "ntfy: connected" in server.log.read_text())
            call("/in", b"word-one")
            await_reply("re:word-one")
            call("/in?filename=a.txt&message=word-file", b"12345")
            wait_for("the file", lambda: "attachment" in replies()[-1])
            expect("5 bytes" in json.dumps(model.requests[-1]), "the model was not given the file")
            back = call(replies()[-1]["attachment"]["url"].removeprefix(url))
            expect(back == bytes(range(256)), "the file was changed on its way")
            server.stop(signal.SIGKILL)
            call("/in", b"word-long")
            call("/in", b"word-away")
            server.start()
            await_reply("re:word-away")
            stack.close()
            expect(home.cli("send", "--to", "ntfy:me", "during the outage").returncode == 0, "send failed")
            with outside.serving(command, f"{url}/v1/health"):
                await_reply("during the outage")
                call("/in", b"word-last")
                await_reply("re:word-last")
                shown = "".join(event["message"] for event in replies())
        expect(LONG in shown and shown.count("re:word-") == 3, f"the replies were {shown}")
        expect(len(model.requests) == 6, f"the model was asked {len(model.requests)} times, not 6")
    return "each message was answered once, through a kill of peacrab and a restart of ntfy"
