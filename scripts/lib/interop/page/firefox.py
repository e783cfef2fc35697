"""Headless Firefox, driven by WebDriver BiDi. A check that needs Chromium's DevTools is skipped in it."""

from __future__ import annotations

import base64
import json
import os
import re
import socket
import struct
import subprocess
from pathlib import Path
from typing import Any

from common.harness import Json, expect, wait_for
from common.programs import system_program

from .browser import SHIFT, Browser, Tab

ZONE = "America/New_York"
PREFERENCES = {
    "network.dns.disablePrefetch": True,
    "network.proxy.type": 1,
    "network.proxy.http": "127.0.0.1",
    "network.proxy.ssl": "127.0.0.1",
    "network.proxy.failover_direct": False,
    "network.proxy.allow_bypass": False,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
    "focusmanager.testmode": True,
    "ui.primaryPointerCapabilities": 6,  # a mouse, which a headless one does not assume
}
KEYS = {"Enter": "\ue006", "Escape": "\ue00c", "Tab": "\ue004", "Shift": "\ue008"}


class Skipped(Exception):
    """The check needs something that this browser lacks."""


def plain(remote: Json) -> Any:
    if remote["type"] == "array":
        return [plain(item) for item in remote.get("value", [])]
    if remote["type"] == "object":
        return {name: plain(value) for name, value in remote.get("value", [])}
    return remote.get("value")


class Firefox(Browser):
    def __init__(self, folder: Path) -> None:
        self.downloads, self.events, self.calls = folder / "downloads", [], 0
        self.log = folder / "firefox.log"
        # All but loopback goes to this proxy, which refuses every connection.
        self.dead_end = socket.socket()
        self.dead_end.bind(("127.0.0.1", 0))
        ports = {f"network.proxy.{kind}_port": self.dead_end.getsockname()[1] for kind in ("http", "ssl")}
        preferences = {**PREFERENCES, **ports, "browser.download.dir": str(self.downloads)}
        lines = (
            f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items()
        )
        (folder / "user.js").write_text("".join(lines))
        options = ["--headless", "--no-remote", "--remote-debugging-port=0", "--profile", str(folder)]
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                [system_program("firefox-esr", "firefox"), *options],
                env={**os.environ, "TZ": ZONE, "HOME": str(folder)},
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def connect(self) -> None:
        port = wait_for("Firefox", lambda: re.search(r"ws://127.0.0.1:(\d+)\s", self.log.read_text()), 120)[1]
        self.link = socket.create_connection(("127.0.0.1", int(port)), 120).makefile("rwb")
        self.link.write(
            f"GET /session HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            f"Sec-WebSocket-Key: {base64.b64encode(os.urandom(16)).decode()}\r\nSec-WebSocket-Version: 13\r\n\r\n".encode()
        )
        self.link.flush()
        status = self.link.readline()
        expect(b" 101 " in status, f"Firefox answered {status!r}")
        while self.link.readline().strip():
            pass
        self.ask("session.new", capabilities={"alwaysMatch": {"unhandledPromptBehavior": "accept"}})
        self.ask("session.subscribe", events=["log.entryAdded"])

    def read_frame(self) -> Json:
        head = self.link.read(2)
        expect(len(head) == 2, "Firefox has closed the connection")
        length = head[1]
        if length > 125:
            length = int.from_bytes(self.link.read(2 if length == 126 else 8), "big")
        return dict(json.loads(self.link.read(length)))

    def ask(self, method: str, **params: Any) -> Json:
        self.calls += 1
        body = json.dumps({"id": self.calls, "method": method, "params": params}).encode().ljust(126)
        # One text frame, of a length that takes two bytes, masked as a client's must be.
        self.link.write(
            struct.pack("!BBHI", 0x81, 0xFE, len(body), 0x01010101) + bytes(byte ^ 1 for byte in body)
        )
        self.link.flush()
        while (message := self.read_frame()).get("id") != self.calls:
            self.events.append(message)
        expect("error" not in message, f"{method}, in this context: {message.get('message')}")
        return dict(message["result"])

    def open_tab(self) -> Tab:
        return FirefoxTab(self)


class FirefoxTab(Tab):
    browser: Firefox

    def attach(self) -> None:
        self.context = self.browser.ask("browsingContext.create", type="window")["context"]

    def ask(self, method: str, **params: Any) -> Json:
        return self.browser.ask(method, context=self.context, **params)

    def close(self) -> None:
        self.ask("browsingContext.close")

    def call(self, method: str, **params: Any) -> Json:
        raise Skipped(f"it needs {method}")

    def complaints(self) -> list[str]:
        logged = [event["params"] for event in self.browser.events if event.get("method") == "log.entryAdded"]
        own = [entry for entry in logged if entry["source"].get("context") == self.context]
        return [entry["text"] for entry in own if entry["type"] == "javascript" and entry["level"] == "error"]

    def evaluate(self, expression: str) -> Json:
        answer = self.browser.ask(
            "script.evaluate", expression=expression, target={"context": self.context}, awaitPromise=True
        )
        expect(answer["type"] == "success", f"{expression}: {answer.get('exceptionDetails', {}).get('text')}")
        return dict(answer["result"])

    def js(self, expression: str) -> Any:
        return plain(self.evaluate(expression))

    def load(self, url: str | None = None) -> None:
        if not url:
            self.ask("browsingContext.reload", wait="complete")
        for address in ("about:blank", url) if url else ():
            self.ask("browsingContext.navigate", url=address, wait="complete")

    def act(self, kind: str, *actions: Json) -> None:
        self.ask("input.performActions", actions=[{"type": kind, "id": kind, "actions": actions}])

    def click_at(self, place: tuple[float, float], count: int = 1) -> None:
        if count > 1:
            raise Skipped("it cannot send the second half of a double click alone")
        press = ({"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0})
        self.act("pointer", {"type": "pointerMove", "x": round(place[0]), "y": round(place[1])}, *press)

    def write(self, text: str) -> None:
        self.act("key", *({"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")))

    def press(self, key: str, modifiers: int = 0) -> None:
        keys = [KEYS["Shift"], KEYS[key]] if modifiers == SHIFT else [KEYS[key]]
        self.act("key", *({"type": kind, "value": own} for kind in ("keyDown", "keyUp") for own in keys))
        # Tab can move on to the browser's own controls, and then no key presses a button of the page.
        if key == "Tab" and not self.js("document.hasFocus()"):
            raise Skipped("the Tab key has left the page for the browser's controls")

    def choose_files(self, selector: str, *paths: Path) -> None:
        node = self.evaluate(f"document.querySelector({json.dumps(selector)})")
        self.ask("input.setFiles", element={"sharedId": node["sharedId"]}, files=list(map(str, paths)))

    def set_zone(self, name: str) -> None:
        if name != ZONE:
            raise Skipped(f"its zone is {ZONE}")

    def emulate(self, phone: bool = False, scheme: str = "light") -> None:
        if phone or scheme != "light":
            raise Skipped("it cannot stand in for a phone")
        self.ask("browsingContext.setViewport", viewport={"width": 1100, "height": 740})

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.ask("browsingContext.captureScreenshot")["data"]))
