"""Headless Chromium, driven through its DevTools pipe, so that no browser library is needed."""

from __future__ import annotations

import base64
import json
import os
import select
import subprocess
import time
from pathlib import Path
from typing import Any

from common.harness import Json, expect, stop_process, wait_for
from common.programs import system_program

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
KEY_CODES = {"Enter": 13, "Escape": 27, "Tab": 9}
SHIFT = 8


class Browser:
    """One tab. `events` holds what Chromium has reported about it."""

    def __init__(self, folder: Path) -> None:
        self.downloads = folder / "downloads"
        self.events: list[Json] = []
        self.unread = b""
        self.calls = 0
        self.session: Json = {}
        program = system_program("chromium", "chromium-browser", "google-chrome")
        command = [program, *FLAGS, f"--user-data-dir={folder / 'profile'}"]
        if os.geteuid() == 0:
            command.append("--no-sandbox")
        # Chromium wants its pipes as descriptors 3 and 4.
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )

    def __enter__(self) -> Browser:  # noqa: PYI034 (typing.Self needs Python 3.11)
        try:
            self.call("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(self.downloads))
            tab = self.call("Target.createTarget", url="about:blank")
            self.session = self.call("Target.attachToTarget", flatten=True, **tab)
            for domain in ("Page", "Runtime", "Network", "Log"):
                self.call(f"{domain}.enable")
            self.call("Emulation.setFocusEmulationEnabled", enabled=True)
            self.emulate()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        stop_process(self.process)

    def receive(self, deadline: float) -> Json:
        assert self.process.stdout
        while b"\0" not in self.unread:
            ready, _, _ = select.select([self.process.stdout], [], [], max(0, deadline - time.monotonic()))
            chunk = os.read(self.process.stdout.fileno(), 1 << 20) if ready else b""
            expect(chunk, "Chromium ended or stopped answering")
            self.unread += chunk
        message, _, self.unread = self.unread.partition(b"\0")
        return dict(json.loads(message))

    def call(self, method: str, **params: Any) -> Json:
        assert self.process.stdin
        self.calls += 1
        request = {"id": self.calls, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        deadline = time.monotonic() + 90
        while (message := self.receive(deadline)).get("id") != request["id"]:
            self.events.append(message)
        expect("error" not in message, f"{method}: {message.get('error')}")
        return dict(message["result"])

    def reported(self, method: str) -> list[Json]:
        return [event["params"] for event in self.events if event.get("method") == method]

    def js(self, expression: str) -> Any:
        answer = self.call("Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True)
        expect("exceptionDetails" not in answer, f"{expression}: {answer['result'].get('description')}")
        return answer["result"].get("value")

    def load(self, url: str | None = None) -> None:
        """Open `url` in a fresh document; with none, reload."""
        if url:
            self.navigate("Page.navigate", url="about:blank")
            self.navigate("Page.navigate", url=url)
        else:
            self.navigate("Page.reload")

    def navigate(self, method: str, **params: Any) -> None:
        loads = len(self.reported("Page.loadEventFired"))
        self.call(method, **params)

        def loaded() -> bool:
            self.call("Browser.getVersion")
            return len(self.reported("Page.loadEventFired")) > loads

        wait_for("the page to load", loaded, 60)

    def texts(self, selector: str) -> list[str]:
        """The text of each visible match."""
        matches = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return list(self.js(f"{matches}.filter(n => n.checkVisibility()).map(n => n.textContent)"))

    def see(self, selector: str, text: str = "") -> None:
        wait_for(f"{text!r} in {selector}", lambda: any(text in seen for seen in self.texts(selector)), 30)

    def see_none(self, selector: str) -> None:
        wait_for(f"{selector} to go", lambda: not self.texts(selector), 30)

    def click(self, selector: str) -> None:
        """A real click, which misses an element that is covered or off the screen."""
        self.see(selector)
        # The page scrolls as text arrives, so aim only at an element at rest, and again if it still got away.
        for _ in range(3):
            x, y = self.js(
                f"""(async () => {{
                    let node, place, before, tries = 0;
                    do {{
                        await new Promise(resolve => setTimeout(resolve, 60));
                        node = document.querySelector({json.dumps(selector)});
                        node.scrollIntoView({{block: "nearest"}});
                        const box = node.getBoundingClientRect();
                        [before, place] = [place, [box.x + box.width / 2, box.y + box.height / 2]];
                    }} while (String(place) !== String(before) && ++tries < 50);
                    window.clickMissed = true;
                    const landed = () => (window.clickMissed = false);
                    node.addEventListener("click", landed, {{capture: true, once: true}});
                    return place;
                }})()"""
            )
            for kind in ("mousePressed", "mouseReleased"):
                self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)
            if not self.js("window.clickMissed"):
                return
        expect(False, f"three clicks missed {selector}")

    def write(self, text: str) -> None:
        self.call("Input.insertText", text=text)

    def press(self, key: str, modifiers: int = 0) -> None:
        pressed = {"key": key, "windowsVirtualKeyCode": KEY_CODES[key], "modifiers": modifiers}
        self.call("Input.dispatchKeyEvent", type="keyDown", text="\r" if key == "Enter" else "", **pressed)
        self.call("Input.dispatchKeyEvent", type="keyUp", **pressed)

    def choose_file(self, selector: str, path: Path) -> None:
        node = self.call("Runtime.evaluate", expression=f"document.querySelector({json.dumps(selector)})")
        self.call("DOM.setFileInputFiles", files=[str(path)], objectId=node["result"]["objectId"])

    def emulate(self, phone: bool = False, scheme: str = "light") -> None:
        size = {"width": 375, "height": 700} if phone else {"width": 1000, "height": 700}
        self.call("Emulation.setDeviceMetricsOverride", deviceScaleFactor=1, mobile=phone, **size)
        self.call("Emulation.setTouchEmulationEnabled", enabled=phone)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])

    def screenshot(self, path: Path) -> None:
        self.js("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
