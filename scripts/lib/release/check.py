"""Put one release binary through its main job under an emulator: check.py core|full BINARY QEMU [OPTION...]"""

from __future__ import annotations

import errno
import functools
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import tls
from common.harness import Failed, Home, Json, MockModel, Reply, Server, expect
from common.programs import needs_loader

# Above 32 bits, which is where a careless size would wrap.
LARGE_FILE_BYTES = 5 << 30
Calls = list[tuple[str, Json]]
FILE_CALLS: Calls = [
    ("write", {"path": "note.txt", "content": "buy rice"}),
    ("read", {"path": "note.txt"}),
    ("read", {"path": "large.log", "limit": 1}),
]
COMMAND_CALLS: Calls = [
    ("exec", {"command": "tr a-z A-Z <note.txt >loud.txt"}),
    ("read", {"path": "loud.txt"}),
]


def next_reply(calls: Calls, request: Json) -> Reply:
    """Make each call in turn, then repeat the results."""
    results = [message["content"] for message in request["messages"] if message["role"] == "tool"]
    return Reply(calls=[calls[len(results)]]) if len(results) < len(calls) else Reply(results)


def starts_by_itself(built: Path) -> bool:
    """Each command starts by executing the binary again, which Linux does without our emulator."""
    try:
        subprocess.run([built.resolve(), "--version"], capture_output=True, check=True, timeout=60)
    except OSError as cause:
        if cause.errno != errno.ENOEXEC:
            raise
        return False
    return True


def check_run(home: Home, model: MockModel, calls: Calls) -> None:
    authority = tls.issue(home.root)
    tls.secure(model, home.root)
    provider = {"baseUrl": f"https://localhost:{model.server_port}/v1", "contextWindow": 128_000}
    # Emulators lack Landlock, so a sandboxed command would wait for approval.
    agents = {"main": {"model": "mock/model", "exec": "full"}}

    home.configure({"providers": {"mock": provider}, "agents": agents, "limits": {"retrySeconds": 0.01}})
    refused = home.cli("agent", "-m", "Hello", "--session-key", "untrusted")
    expect(refused.returncode == 1 and "certificate" in refused.stderr, f"an unknown authority: {refused}")

    home.configure({"providers": {"mock": {**provider, "caFile": str(authority)}}, "agents": agents})
    home.workspace.mkdir(exist_ok=True)
    with (home.workspace / "large.log").open("wb") as large:
        large.write(b"a line of a large log\n" * 10_000)
        large.truncate(LARGE_FILE_BYTES)
    with Server(home) as server:
        result = server.run("Hello")
        expect([tool["status"] for tool in result["tools"]] == ["ok"] * len(calls), f"the tools: {result}")
        wanted = ["buy rice", "large log", *(["BUY RICE"] if "exec" in dict(calls) else [])]
        expect(all(part in result["reply"] for part in wanted), f"the reply: {result}")
        expect(server.stop() == 0, "SIGTERM did not give a clean exit")


def check_times(home: Home) -> None:
    entries = [json.loads(line) for path in home.transcripts() for line in path.read_text().splitlines()]
    stored = max(entry["message"]["timestamp"] for entry in entries if entry["type"] == "message")
    expect(abs(stored / 1000 - time.time()) < 300, f"a message was stored with the time {stored}")


def check_late_job(home: Home) -> None:
    added = home.cli("jobs", "add", "--at", "2040-06-15T12:00:00Z", "-m", "Later")
    listed = home.cli("jobs", "list")
    expect("2040-06-15" in listed.stdout, f"a job after 2038: {added} {listed}")


def main(build: str, built: Path, emulator: list[str]) -> None:
    expect(not needs_loader(built.read_bytes()), "it is not static")
    runs_commands = starts_by_itself(built)
    calls = FILE_CALLS + (COMMAND_CALLS if runs_commands else [])
    script = functools.partial(next_reply, calls)
    with tempfile.TemporaryDirectory() as folder, MockModel(script) as model, Home() as home:
        shutil.copy(built, Path(folder, "peacrab"))
        launcher = home.root / "launcher"
        launcher.write_text(
            f'#!/bin/sh\ncd {shlex.quote(folder)} && exec {shlex.join(emulator)} ./peacrab "$@"\n'
        )
        launcher.chmod(0o755)
        os.environ["PEACRAB_BIN"] = str(launcher)
        home.env["HOME"] = folder
        check_run(home, model, calls)
        check_times(home)
        worked = "HTTPS, files, a 5 GiB file, SIGTERM" + (", commands" if runs_commands else "")
        # The kernel alone has no jobs.
        if build == "full":
            check_late_job(home)
            worked += ", a date in 2040"
    print(f"{shlex.join(emulator)}: static; these work: {worked}")
    if not runs_commands:
        print("NOT CHECKED: commands. They need binfmt_misc for this board (Debian: qemu-user-binfmt).")


if __name__ == "__main__":
    try:
        main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])
    except Failed as failure:
        sys.exit(f"release: {sys.argv[2]} failed its check: {failure}")
