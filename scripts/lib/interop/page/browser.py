"""Headless Chromium, driven through its DevTools pipe, so that no browser library is needed."""

from __future__ import annotations

import base64
import contextlib
import json
import math
import os
import select
import subprocess
import time
from pathlib import Path
from typing import Any

from common.harness import Failed, Json, expect, stop_process, wait_for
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
    """One Chromium. `events` holds what it has reported about its tabs."""

    def __init__(self, folder: Path) -> None:
        self.downloads = folder / "downloads"
        self.events: list[Json] = []
        self.unread = b""
        self.calls = 0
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
            self.connect()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        stop_process(self.process)

    def connect(self) -> None:
        self.call("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(self.downloads))

    def open_tab(self) -> Tab:
        return Tab(self)

    def receive(self, deadline: float) -> Json:
        assert self.process.stdout
        while b"\0" not in self.unread:
            ready, _, _ = select.select([self.process.stdout], [], [], max(0, deadline - time.monotonic()))
            chunk = os.read(self.process.stdout.fileno(), 1 << 20) if ready else b""
            expect(chunk, "Chromium ended or stopped answering")
            self.unread += chunk
        message, _, self.unread = self.unread.partition(b"\0")
        return dict(json.loads(message))

    def send(self, method: str, session: Json | None, params: Json) -> int:
        assert self.process.stdin
        self.calls += 1
        request = {"id": self.calls, "method": method, "params": params, **(session or {})}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        return self.calls

    def call(self, method: str, session: Json | None = None, **params: Any) -> Json:
        sent, deadline = self.send(method, session, params), time.monotonic() + 90
        while (message := self.receive(deadline)).get("id") != sent:
            self.events.append(message)
            # The warning before a page is left.
            if message.get("method") == "Page.javascriptDialogOpening":
                self.send(
                    "Page.handleJavaScriptDialog", {"sessionId": message["sessionId"]}, {"accept": True}
                )
        expect("error" not in message, f"{method}: {message.get('error')}")
        return dict(message["result"])


class Tab:
    """A tab in a window of its own, so that it counts as visible."""

    def __init__(self, browser: Browser) -> None:
        self.browser = browser
        self.last_click = ((0.0, 0.0), 0.0)
        self.attach()
        self.emulate()

    def attach(self) -> None:
        self.target = self.browser.call("Target.createTarget", url="about:blank", newWindow=True)
        self.session = self.browser.call("Target.attachToTarget", flatten=True, **self.target)
        for domain in ("Page", "Runtime", "Log"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def close(self) -> None:
        self.browser.call("Target.closeTarget", **self.target)

    def call(self, method: str, **params: Any) -> Json:
        return self.browser.call(method, self.session, **params)

    def reported(self, method: str) -> list[Json]:
        own = [event for event in self.browser.events if event.get("sessionId") == self.session["sessionId"]]
        return [event["params"] for event in own if event.get("method") == method]

    def complaints(self) -> list[str]:
        """Uncaught errors, and anything that the content security policy had to stop."""
        self.browser.call("Browser.getVersion")
        thrown = [str(event["exceptionDetails"]) for event in self.reported("Runtime.exceptionThrown")]
        logged = [event["entry"] for event in self.reported("Log.entryAdded")]
        return [*thrown, *(entry["text"] for entry in logged if entry["source"] == "security")]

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
            self.browser.call("Browser.getVersion")
            return len(self.reported("Page.loadEventFired")) > loads

        wait_for("the page to load", loaded, 60)

    def texts(self, selector: str) -> list[str]:
        """The text of each visible match. None while the document is being replaced."""
        matches = f"[...document.querySelectorAll({json.dumps(selector)})]"
        try:
            return list(self.js(f"{matches}.filter(n => n.checkVisibility()).map(n => n.textContent)"))
        except Failed as failure:
            expect("navigated" in str(failure) or "context" in str(failure), str(failure))
            return []

    def see(self, selector: str, text: str = "") -> None:
        wait_for(f"{text!r} in {selector}", lambda: any(text in seen for seen in self.texts(selector)), 30)

    def see_none(self, selector: str) -> None:
        wait_for(f"{selector} to go", lambda: not self.texts(selector), 30)

    def shows(self, selector: str, *texts: str) -> None:
        """Waits until the matches are exactly these, so that anything doubled or left over fails."""
        try:
            wait_for(selector, lambda: [text.strip() for text in self.texts(selector)] == list(texts), 30)
        except Failed:
            raise Failed(f"{selector} shows {self.texts(selector)}, not {list(texts)}") from None

    def value(self, selector: str) -> str:
        return str(self.js(f"document.querySelector({json.dumps(selector)})?.value"))

    def aim(self, selector: str, text: str = "") -> tuple[float, float]:
        """The middle of the last match with this text, once that can be pressed and is at rest."""
        script = f"""(async () => {{
            const find = () => [...document.querySelectorAll({json.dumps(selector)})].findLast(
                n => n.checkVisibility() && n.textContent.includes({json.dumps(text)}) && !n.ariaDisabled);
            const place = () => {{
                find()?.scrollIntoView({{block: "nearest"}});
                const box = find()?.getBoundingClientRect();
                return box && [box.x + box.width / 2, box.y + box.height / 2];
            }};
            const before = place();
            await new Promise(resolve => setTimeout(resolve, 80));
            if (!before || String(place()) !== String(before)) return null;
            window.clickMissed = true;
            // It may be drawn anew before the click comes.
            const aimed = find();
            const note = ({{target}}) => (window.clickMissed = ![aimed, find()].some(n => n?.contains(target)));
            addEventListener("click", note, {{capture: true, once: true}});
            return before;
        }})()"""
        x, y = wait_for(f"{selector} {text!r} to be ready", lambda: self.js(script), 30)
        return x, y

    def click_at(self, place: tuple[float, float], count: int = 1) -> None:
        for kind in ("mousePressed", "mouseReleased"):
            self.call(
                "Input.dispatchMouseEvent", type=kind, x=place[0], y=place[1], button="left", clickCount=count
            )

    def click(self, selector: str, text: str = "") -> None:
        """A real click, which misses an element that is covered or off the screen."""
        for _ in range(4):
            place = self.aim(selector, text)
            # The page takes a second click in the same spot for half of a double click.
            if math.dist(place, self.last_click[0]) < 30:
                time.sleep(max(0, self.last_click[1] + 0.7 - time.monotonic()))
            self.click_at(place)
            self.last_click = (place, time.monotonic())
            with contextlib.suppress(Failed):  # The click may have replaced the document.
                if self.js("window.clickMissed"):
                    continue
            return
        expect(False, f"four clicks missed {selector}")

    def choose(self, selector: str, value: str) -> None:
        self.see(selector)
        node = f"document.querySelector({json.dumps(selector)})"
        self.js(f"Object.assign({node}, {{value: {json.dumps(value)}}}).dispatchEvent(new Event('change'))")

    def fill(self, selector: str, text: str) -> None:
        self.click(selector)
        self.js("document.activeElement.select()")
        self.write(text)

    def write(self, text: str) -> None:
        self.call("Input.insertText", text=text)

    def press(self, key: str, modifiers: int = 0) -> None:
        pressed = {"key": key, "windowsVirtualKeyCode": KEY_CODES[key], "modifiers": modifiers}
        self.call("Input.dispatchKeyEvent", type="keyDown", text="\r" if key == "Enter" else "", **pressed)
        self.call("Input.dispatchKeyEvent", type="keyUp", **pressed)

    def choose_files(self, selector: str, *paths: Path) -> None:
        node = self.call("Runtime.evaluate", expression=f"document.querySelector({json.dumps(selector)})")
        self.call("DOM.setFileInputFiles", files=list(map(str, paths)), objectId=node["result"]["objectId"])

    def set_zone(self, name: str) -> None:
        self.call("Emulation.setTimezoneOverride", timezoneId=name)

    def emulate(self, phone: bool = False, scheme: str = "light") -> None:
        size = {"width": 360, "height": 740} if phone else {"width": 1100, "height": 740}
        self.call("Emulation.setDeviceMetricsOverride", deviceScaleFactor=1, mobile=phone, **size)
        self.call("Emulation.setTouchEmulationEnabled", enabled=phone)
        # Without a GPU, drawing an animation in several tabs takes a whole core.
        media = {"prefers-color-scheme": scheme, "prefers-reduced-motion": "reduce"}
        self.call(
            "Emulation.setEmulatedMedia",
            features=[{"name": name, "value": value} for name, value in media.items()],
        )

    def screenshot(self, path: Path) -> None:
        self.js("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
