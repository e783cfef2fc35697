"""Has a real OpenClaw make a home, by its own commands, in a network namespace with only loopback."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import socket
import struct
import sys
import urllib.request
from pathlib import Path

from channels.service import SECRET
from common.harness import Json, MockModel, Reply

from . import outside

HERE = Path(__file__).resolve()
CURRENT, OLDER = "2026.9.6", "2026.3.13"
PAIRING_MODULE = {CURRENT: "plugin-sdk/conversation-runtime.js", OLDER: "reply-Bm8VrLQh.js"}
GATEWAY = "http://127.0.0.1:18789"
SIOCSIFFLAGS, IFF_UP = 0x8914, 1

KEY = "sk-the-custom-providers-key"
# The bot and the user ann, as the fake of Telegram knows them.
BOT_TOKEN, PAIRED = f"4242:{SECRET}", "1001"
# The current version stores an entry of this size compressed.
LONG_REPLY = " ".join(f"word{number}" for number in range(900))


def node() -> Path:
    return outside.conda("node", "nodejs=26") / "bin"


def install(version: str) -> Path:
    """The folder of this version's package."""
    # The older one takes a library for WhatsApp from git, which npm's registry has too.
    package = json.dumps({"dependencies": {"openclaw": version}, "overrides": {"libsignal": "6.0.0"}})

    def make(folder: Path) -> None:
        folder.mkdir()
        (folder / "package.json").write_text(package)
        env = {**os.environ, "PATH": f"{node()}:{os.environ['PATH']}"}
        outside.run([node() / "npm", "install", "--ignore-scripts", "--no-audit", "--prefix", folder], env)

    return outside.cached("openclaw", package, make) / "node_modules/openclaw"


def made_by(version: str) -> Path:
    """The folder of a user who has used this version. It is made again whenever this file changes."""

    def make(user: Path) -> None:
        unshare = [outside.need("unshare"), "--net", *(["--map-root-user"] if os.geteuid() else [])]
        arguments: outside.Command = [version, node(), install(version), user]
        outside.run([*unshare, sys.executable, "-m", "interop.openclaw_home", *arguments])

    return outside.cached("openclaw-home", version + HERE.read_text(), make)


class OpenClaw:
    """One installed version, with `user` as its HOME."""

    def __init__(self, programs: Path, package: Path, user: Path) -> None:
        self.node, self.package, self.user = programs / "node", package, user
        self.config = user / ".openclaw/openclaw.json"
        self.env = {
            "PATH": f"{programs}:{os.environ['PATH']}",
            "HOME": str(user),
            "OPENCLAW_DISABLE_BONJOUR": "1",
            "OPENCLAW_NO_AUTO_UPDATE": "1",
            "OPENCLAW_SKIP_CHANNELS": "1",
        }

    def cli(self, *args: str) -> str:
        return outside.run([self.node, self.package / "openclaw.mjs", *args], self.env, seconds=300)

    def set_up(self, model_url: str) -> None:
        self.cli(
            *("onboard", "--non-interactive", "--accept-risk", "--mode", "local"),
            *("--auth-choice", "custom-api-key", "--custom-base-url", model_url),
            *("--custom-model-id", "model", "--custom-api-key", KEY),
            *("--skip-health", "--skip-skills", "--skip-channels", "--skip-ui"),
        )
        config = json.loads(self.config.read_text())
        config["update"] = {"checkOnStart": False}
        config["discovery"] = {"mdns": {"mode": "off"}}
        config["logging"] = {"file": str(self.user / "openclaw.log")}
        config["gateway"]["http"] = {"endpoints": {"chatCompletions": {"enabled": True}}}
        config["channels"] = {"telegram": {"enabled": True, "botToken": BOT_TOKEN}}
        for provider in config["models"]["providers"].values():
            provider["models"][0]["contextWindow"] = 128_000
        self.config.write_text(json.dumps(config, indent=2))
        self.cli("agents", "add", "work", "--workspace", str(self.user / "work"), "--non-interactive")

    def pair(self, module: str) -> None:
        ask: outside.Command = [
            self.node,
            HERE.with_name("openclaw-pairing.mjs"),
            self.package / "dist" / module,
            PAIRED,
        ]
        self.cli("pairing", "approve", "telegram", outside.run(ask, self.env, seconds=300).split()[-1])

    def say(self, session: str, text: str) -> None:
        token = json.loads(self.config.read_text())["gateway"]["auth"]["token"]
        body = {"model": f"openclaw:{session.split(':')[1]}", "messages": [{"role": "user", "content": text}]}
        headers = {
            "Authorization": f"Bearer {token}",
            "Content-Type": "application/json",
            "x-openclaw-session-key": session,
        }
        request = urllib.request.Request(f"{GATEWAY}/v1/chat/completions", json.dumps(body).encode(), headers)
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=300).close()

    def gateway(self, ready_path: str) -> contextlib.AbstractContextManager[None]:
        def is_ready() -> bool:
            return outside.status_of(GATEWAY + ready_path) == 200

        command: list[str | Path] = [self.node, self.package / "openclaw.mjs", "gateway", "run"]
        return outside.running("OpenClaw", command, self.env, self.user / "gateway.log", is_ready, 300)


def model(request: Json) -> Reply:
    said = json.dumps([message for message in request["messages"] if message["role"] == "user"])
    has_read = any(message["role"] == "tool" for message in request["messages"])
    if "Read my note" in said and not has_read:
        return Reply("Looking.", [("read", {"path": "note.txt"})])
    return Reply(LONG_REPLY if "Say a lot" in said else "Noted.")


def live_in(openclaw: OpenClaw, version: str) -> None:
    with MockModel(model) as mock:
        openclaw.set_up(mock.url)
        openclaw.pair(PAIRING_MODULE[version])
        (openclaw.user / ".openclaw/workspace/note.txt").write_text("Buy rice.")
        # The older one is not "ready" while its channels are skipped.
        with openclaw.gateway("/readyz" if version == CURRENT else "/healthz"):
            for text in ("My cat is called Miso.", "Read my note.", "Say a lot."):
                openclaw.say("agent:main:main", text)
            openclaw.say(f"agent:main:telegram:direct:{PAIRED}", "My bike is green.")
            openclaw.say("agent:work:main", "The deadline is in May.")
            openclaw.cli(
                *("cron", "add", "--name", "briefing", "--agent", "main", "--session", "isolated"),
                *("--cron", "30 7 * * *", "--tz", "Asia/Tokyo", "--message", "Brief me.", "--announce"),
            )


if __name__ == "__main__":
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    programs, package, user = map(Path, sys.argv[2:])
    user.mkdir()
    live_in(OpenClaw(programs, package, user), sys.argv[1])
