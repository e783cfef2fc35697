#!/usr/bin/env python3
"""Use the web page in headless Chromium, against the real server and a scripted model.

The browser reaches the server through a proxy that adds a path prefix and can cut connections.
"""

from __future__ import annotations

import argparse
import contextlib
import http.client
import http.server
import json
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Callable

from common.harness import Failed, Home, Json, MockModel, Reply, Server, expect, wait_for

from .browser import SHIFT, Browser

PREFIX = "/behind/proxy"
FIRST_HALF, SECOND_HALF = "One two three, ", "four five six."
HOSTILE = """<script>window.owned = 1</script> <img src="{trap}/tag.png" onerror="window.owned = 1">
<iframe src="{trap}/frame"></iframe> <style>body {{ display: none }}</style> <svg onload="window.owned = 1">

![leak]({trap}/markdown.png) [run](javascript:window.owned=1) [data](data:text/html,x) [home](/v1/status)
[quote](https://example.org/"onmouseover="window.owned=1)

| <b>head</b> |
|---|
| <img src=x onerror="window.owned = 1"> |

```html"><script>window.owned = 1</script>
</pre><script>window.owned = 1</script>
```"""
MARKDOWN = {
    "**b** *i* `c` ~~d~~": "<p><strong>b</strong> <em>i</em> <code>c</code> <del>d</del></p>",
    "a_b_c, 2 * 3 * 4, \\*x\\*": "<p>a_b_c, 2 * 3 * 4, *x*</p>",
    "*a **b** c*": "<p><em>a <strong>b</strong> c</em></p>",
    "``a`b`` `**c**`": "<p><code>a`b</code> <code>**c**</code></p>",
    "See https://a.example/b_(c).": "<p>See <a>https://a.example/b_(c)</a>.</p>",
    "1. a\n   - b\n\n2. c\n\nd": "<ol><li><p>a</p><ul><li><p>b</p></li></ul></li><li><p>c</p></li></ol>"
    "<p>d</p>",
    "# a\n> b\n---": "<h3>a</h3><blockquote><p>b</p></blockquote><hr>",
    "a | b\n--|--\n`c\\|d` | e": "<table><tr><th>a</th><th>b</th></tr>"
    "<tr><td><code>c|d</code></td><td>e</td></tr></table>",
    "```sh\n# a\n\n- b": "<figure><figcaption>sh<button>Copy</button></figcaption>"
    "<pre># a\n\n- b</pre></figure>",
}
BACKUP_LOG = "Mon photos ok 412\nTue photos ok 418\nWed photos failed: no space left on /mnt/backup\n"
BACKUP_REPLY = """Wednesday's backup **failed**: `/mnt/backup` is full.

| Night | Result | Size |
|---|---|--:|
| Monday | ok | 412 MB |
| Tuesday | ok | 418 MB |
| Wednesday | no space left | |

This lists the snapshots that are over 90 days old:

```sh
find /mnt/backup -maxdepth 1 -name 'photos-*' -mtime +90
```"""
BACKUP_QUESTION = "Did this week's backups work?"


class Proxy(http.server.ThreadingHTTPServer):
    """Serves the server under PREFIX. Any other path is a trap that nothing should ask for."""

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", 0), ProxyHandler)
        self.upstream = port
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.trapped: list[str] = []
        self.clients: set[socket.socket] = set()
        self.down = False
        self.lose_next_acknowledgement = False
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def cut(self) -> None:
        self.down = True
        for client in list(self.clients):
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)


class ProxyHandler(http.server.BaseHTTPRequestHandler):
    server: Proxy

    def forward(self) -> None:
        if not self.path.startswith(f"{PREFIX}/"):
            self.server.trapped.append(self.path)
        elif not self.server.down:
            self.server.clients.add(self.connection)
            with contextlib.suppress(OSError, http.client.HTTPException):
                self.relay()
            self.server.clients.discard(self.connection)

    do_GET = do_POST = do_DELETE = forward

    def relay(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.server.upstream, 60)) as link:
            link.request(self.command, self.path.removeprefix(PREFIX), body or None, dict(self.headers))
            response = link.getresponse()
            if self.server.lose_next_acknowledgement and self.path.endswith("/v1/runs"):
                self.server.lose_next_acknowledgement = False
                return
            self.send_response_only(response.status)
            for name, value in response.getheaders():
                if name.lower() not in ("transfer-encoding", "connection"):
                    self.send_header(name, value)
            self.end_headers()
            while chunk := response.read1():
                self.wfile.write(chunk)

    def log_message(self, format: str, *args: Any) -> None:
        pass


class HeldReply(Reply):
    """Stops half way until the check lets it go on, so that "in mid-run" never depends on timing."""

    go_on = threading.Event()

    def deltas(self) -> Iterator[Json]:
        yield {"content": FIRST_HALF}
        self.go_on.wait(60)
        yield {"content": SECOND_HALF}


class Script:
    """The model: it does what the check last told it to, and otherwise says "Done."."""

    def __init__(self) -> None:
        self.replies: list[Reply] = []

    def __call__(self, request: Json) -> Reply:
        return self.replies.pop(0) if self.replies else Reply("Done.")


class Page:
    """Everything that a check can touch."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        self.script = Script()
        self.model = stack.enter_context(MockModel(self.script))
        config = self.model.config(exec="ask")
        config["providers"]["mock"].update(vision=True, contextWindow=16_384)
        config["agents"]["second"] = {"model": "mock/other", "fallbacks": ["mock/model"]}
        self.home = stack.enter_context(Home({**config, "limits": {"retrySeconds": 0.05}}))
        self.server = stack.enter_context(Server(self.home))
        self.proxy = Proxy(self.server.port)
        self.url = f"{self.proxy.url}{PREFIX}/"
        self.tab = stack.enter_context(Browser(self.home.root))

    def new_chat(self) -> None:
        HeldReply.go_on.set()
        HeldReply.go_on = threading.Event()
        self.script.replies.clear()
        self.proxy.down = False
        self.tab.emulate()
        self.tab.load(f"{self.url}#token={self.server.token}")
        self.tab.see("#title", "New chat")

    def send(self, text: str, *replies: Reply) -> None:
        self.script.replies.extend(replies)
        self.tab.click("#message")
        self.tab.write(text)
        self.tab.press("Enter")
        self.tab.see(".user", text)

    def finish(self) -> None:
        self.tab.see_none(".working, #stop")

    def ask(self, text: str, *replies: Reply) -> None:
        self.send(text, *replies)
        self.finish()

    def shows(self, selector: str, *texts: str) -> None:
        """Waits until the matches are exactly these, so that anything doubled or left over fails."""
        try:
            wait_for(selector, lambda: [text.strip() for text in self.tab.texts(selector)] == list(texts))
        except Failed:
            raise Failed(f"{selector} shows {self.tab.texts(selector)}, not {list(texts)}") from None

    def key(self) -> str:
        return str(self.tab.js("new URLSearchParams(location.hash.slice(1)).get('chat')"))

    def hold(self) -> None:
        """Starts a run that takes a step, and leaves it in the middle of its reply."""
        self.send("Count", Reply("Looking.", calls=[("read", {"path": "."})]), HeldReply())
        self.tab.see(".reply", FIRST_HALF.strip())

    def release(self) -> None:
        HeldReply.go_on.set()
        self.finish()
        self.shows(".reply", "Looking.", FIRST_HALF + SECOND_HALF)
        self.shows(".user", "Count")
        self.shows(".step.ok b", "read")


CHECKS: list[Callable[[Page], None]] = []
check = CHECKS.append


@check
def sign_in(page: Page) -> None:
    tab = page.tab
    expect(page.server.token not in tab.js("location.href"), "the token stayed in the address")
    tab.click("#sign-out")
    wait_for("the sign-in form", lambda: signed_out(tab))
    tab.write("wrong")
    tab.press("Enter")
    tab.see("#refusal", "refused")
    tab.js("document.getElementById('token').select()")
    tab.write(page.server.token)
    tab.press("Enter")
    tab.see("#composer")
    tab.load()
    tab.see("#composer")
    link = page.home.cli("link").stdout.strip()
    expect(link.startswith(f"{page.server.url}/#token="), "`peacrab link` does not name this server")
    tab.load(link)
    tab.see("#composer")


def signed_out(tab: Browser) -> bool:
    with contextlib.suppress(Failed):  # Signing out replaces the document, which ends any evaluation.
        return bool(tab.texts("#sign-in"))
    return False


@check
def streaming_and_history(page: Page) -> None:
    page.hold()
    page.release()
    page.tab.see("#used", "% of context")
    page.ask("Think", Reply("Thought.", reasoning="Pondering"))
    for _ in ("live", "stored"):
        page.shows(".reply", "Looking.", FIRST_HALF + SECOND_HALF, "Thought.")
        page.shows("details > :not(summary)")
        page.tab.click(".reasoning summary")
        page.shows(".reasoning p", "Pondering")
        page.tab.click(".step summary")
        page.tab.see(".step pre", '{"path":"."}')
        page.tab.load()
    page.tab.see("#used", "% of context")
    page.tab.click("#new")
    page.shows(".reply")
    page.tab.click("#sessions a")
    page.shows(".user", "Count", "Think")


@check
def stop_and_queue(page: Page) -> None:
    page.hold()
    page.send("Second")
    page.send("Third")
    page.send("/help")
    page.tab.see(".reply", "/stop")
    page.tab.click(".run:nth-child(2) .working button")
    page.tab.see(".run:nth-child(2) .notice", "Stopped")
    page.tab.click("#stop")
    page.tab.see(".run:nth-child(1) .notice", "Stopped")
    page.tab.see(".run:nth-child(3) .reply", "Done.")
    page.finish()
    page.ask("Fourth")
    page.shows("#log > :not(.run)")


@check
def approve_and_deny(page: Page) -> None:
    for name, answer, status in (("yes", ".primary", "ok"), ("no", "button:last-child", "error")):
        page.send(f"Make {name}", Reply(calls=[("exec", {"command": f"touch {name} # \u202eabc"})]))
        page.tab.see(".ask")
        page.tab.load()
        page.shows(".ask pre", f"touch {name} # \\u{{202e}}abc")
        expect(not (page.home.workspace / name).exists(), "the command ran before it was approved")
        page.tab.click(f".ask {answer}")
        page.finish()
        page.shows(f".step.{status} b", "exec")
        page.shows(".ask")
        expect((page.home.workspace / name).exists() == (name == "yes"), f"the answer {name} was not obeyed")


@check
def approval_of_another_session(page: Page) -> None:
    page.script.replies.append(Reply(calls=[("exec", {"command": "touch elsewhere"})]))
    page.server.run("Make it", sessionKey="another", respond="accepted")
    page.tab.see("#asked .ask", "agent:main:another")
    page.shows("#asked pre", "touch elsewhere")
    page.tab.click("#asked .primary")
    wait_for("the command to run", (page.home.workspace / "elsewhere").exists)
    page.tab.see_none("#asked .ask")
    wait_for("the run to end", lambda: not page.server.request("GET", "/v1/status")[1]["queues"])


@check
def reload_in_mid_run(page: Page) -> None:
    page.hold()
    page.tab.load()
    page.shows(".reply", "Looking.", FIRST_HALF.strip())
    page.release()


@check
def lost_connection(page: Page) -> None:
    page.hold()
    page.proxy.cut()
    page.tab.see("#offline")
    page.proxy.down = False
    page.tab.see_none("#offline")
    time.sleep(0.5)  # Long enough for anything that was sent twice to be drawn.
    page.shows(".reply", "Looking.", FIRST_HALF.strip())
    # This time the run ends while the page is away.
    page.proxy.cut()
    page.tab.see("#offline")
    HeldReply.go_on.set()
    page.proxy.down = False
    page.release()
    page.tab.see_none("#offline")


@check
def server_killed_in_mid_run(page: Page) -> None:
    page.hold()
    page.server.stop(signal.SIGKILL)
    page.tab.see("#offline")
    page.script.replies.append(HeldReply())
    page.server.start(page.server.port)
    page.release()


@check
def lost_acknowledgement(page: Page) -> None:
    asked = len(page.model.requests)
    page.proxy.lose_next_acknowledgement = True
    page.tab.write("Only once")
    page.tab.press("Enter")
    page.tab.see("#problem", "cannot be reached")
    page.tab.press("Enter")
    wait_for("the box to empty", lambda: not page.tab.js("document.getElementById('message').value"))
    page.finish()
    page.shows(".user", "Only once")
    expect(len(page.model.requests) == asked + 1, "the message ran twice")


@check
def retry_and_failure(page: Page) -> None:
    page.ask("Try", Reply("A false start", cut=True), Reply("The real reply."))
    page.shows(".reply", "The real reply.")
    page.tab.see(".notice.retry")
    page.ask("Fail", *[Reply("No such luck", status=400)] * 9)
    page.tab.see(".notice.error", "No such luck")


@check
def silent_reply(page: Page) -> None:
    page.ask("Anything?", Reply("<silent>private</silent>NO_REPLY"))
    page.ask("And now?", Reply("<silent>private</silent>Yes."))
    page.shows(".reply", "Yes.")
    page.tab.load()
    page.shows(".reply", "Yes.")


@check
def failover_and_compaction(page: Page) -> None:
    page.tab.js("document.getElementById('agent').value = 'second'")
    page.ask("Hello", Reply("No such model", status=404))
    page.tab.see(".notice.failover")
    expect(page.key().startswith("agent:second:"), "the chosen agent was not used")
    for number in range(8):
        page.ask(f"Go on {number}", Reply("word " * 2000))
    page.tab.see(".notice.compaction")


@check
def markup_stays_text(page: Page) -> None:
    hostile = HOSTILE.format(trap=page.proxy.url)
    tag = hostile.splitlines()[0]
    page.ask(tag, Reply(calls=[("read", {"path": tag})], reasoning=hostile), Reply(hostile))
    for _ in ("live", "stored"):
        page.tab.see(".reply", tag)
        live = "#app :is(script, img, iframe, style, svg, [onerror], [onmouseover], .reply b)"
        expect(not page.tab.js(f"document.querySelectorAll('{live}').length"), "markup became elements")
        links = page.tab.js("[...document.querySelectorAll('#log a')].map(a => a.getAttribute('href'))")
        expect(links and all(link.startswith("http") for link in links), f"unsafe links: {links}")
        expect(not page.tab.js("window.owned"), "a script in the reply ran")
        page.tab.load()
    # The policy is the second line of defence: it must stop what the page itself never does.
    page.tab.js(f"document.body.insertAdjacentHTML('beforeend', {json.dumps(tag)})")
    wait_for("the policy to refuse the image and its handler", lambda: len(complaints(page.tab)) >= 2)
    expect(not page.tab.js("window.owned"), "the policy let a handler run")
    page.tab.events.clear()


@check
def markdown(page: Page) -> None:
    page.tab.js(
        """import("./markdown.js").then(({render}) => window.html = text => {
            const parent = document.createElement("div");
            render(parent, text);
            return parent.innerHTML.replace(/<(\\w+) [^>]*>/g, "<$1>");
        })"""
    )
    for source, wanted in MARKDOWN.items():
        found = page.tab.js(f"html({json.dumps(source)})")
        expect(found == wanted, f"{source!r} became {found}")
    for unit in ("*a ", "**a *", "[a](", "`", "> ", "- ", "_a ", "|-\n", " ", "http://(", "1. a\n "):
        timed = f"html({json.dumps(unit)}.repeat(10000) + 'x') && performance.now() - start"
        took = page.tab.js(f"(start => {timed})(performance.now())")
        expect(took < 5000, f"10,000 times {unit!r} froze the page for {took:.0f} ms")


@check
def attach_an_image(page: Page) -> None:
    photo = page.home.root / "photo.png"
    photo.write_text("not an image")
    page.tab.choose_file("#file", photo)
    page.tab.see("#problem", "not an image")
    page.tab.screenshot(photo)
    # Padding makes it too large to send as it is, like a phone's photo.
    large = page.home.root / "large.png"
    large.write_bytes(photo.read_bytes() + bytes(9 << 20))
    for count, path in enumerate((photo, large), 1):
        page.tab.choose_file("#file", path)
        page.shows("#images img", *[""] * count)
    page.ask("What is this?")
    sent = json.dumps(page.model.requests[-1])
    expect("data:image/png;" in sent and "data:image/jpeg;" in sent, "the model did not get both images")
    page.tab.load()
    widths = "[...document.querySelectorAll('.user img')].map(image => image.naturalWidth)"
    wait_for("the stored images", lambda: page.tab.js(widths) == [1000, 1000])


@check
def download_a_file(page: Page) -> None:
    content = "<script>window.owned = 1</script>"
    write = ("write", {"path": "report.html", "content": content})
    page.ask("Send it", Reply(calls=[write]), Reply(calls=[("send_file", {"path": "report.html"})]))
    saved = page.tab.downloads / "report.html"
    for _ in ("live", "stored"):
        page.shows(".download", "↓ report.html")
        page.tab.click(".download")
        wait_for("the download", lambda: saved.exists() and saved.read_text() == content)
        saved.unlink()
        page.tab.load()


@check
def keyboard_and_input_method(page: Page) -> None:
    tab = page.tab
    tab.call("Input.imeSetComposition", text="にほん", selectionStart=3, selectionEnd=3)
    tab.call("Input.dispatchKeyEvent", type="rawKeyDown", key="Enter", windowsVirtualKeyCode=13)
    tab.write("日本")
    # Safari's order: the composition ends, then the key comes.
    tab.call("Input.dispatchKeyEvent", type="rawKeyDown", key="Enter", windowsVirtualKeyCode=229)
    tab.press("Enter", SHIFT)
    tab.write("語")
    page.script.replies.append(HeldReply())
    tab.press("Enter")
    tab.see(".reply")
    tab.press("Escape")
    page.finish()
    page.shows(".user", "日本\n語")


@check
def delivery_to_an_idle_chat(page: Page) -> None:
    page.ask("Remind me")
    sent = page.home.cli("send", "--to", f"session:{page.key()}", "Tea is ready")
    expect(sent.returncode == 0, f"`peacrab send` failed: {sent.stderr}")
    page.shows(".reply", "Done.", "Tea is ready")


@check
def long_history_and_delete(page: Page) -> None:
    messages = [f"Message {number}" for number in range(30)]
    for message in messages:
        page.server.run(message, sessionKey="agent:second:long")
    page.tab.load(f"{page.url}#chat=agent:second:long")
    page.shows(".user", *messages[10:])
    page.tab.click("#earlier")
    page.shows(".user", *messages)
    page.tab.js("window.confirm = () => true")
    page.tab.click("#delete")
    page.tab.see("#title", "New chat")
    expect(page.server.request("GET", "/v1/sessions/agent:second:long")[0] == 404, "the chat is still there")


@check
def on_a_phone(page: Page) -> None:
    page.tab.emulate(phone=True)
    page.script.replies.append(Reply(f"{BACKUP_REPLY}\n{'x' * 300}\n\n{'|wide' * 30}\n{'|-' * 30}"))
    page.tab.click("#message")
    page.tab.write("Two")
    page.tab.press("Enter")
    page.tab.write("lines")
    page.tab.click("#send")
    page.shows(".user", "Two\nlines")
    page.finish()
    widest = "Math.max(...['html', '#scroll'].map(name => document.querySelector(name).scrollWidth))"
    expect(page.tab.js(widest) <= 375, "the page is wider than the phone")
    page.shows("nav")
    page.tab.click("#menu")
    page.tab.click("#new")
    page.shows("nav, .user")


def complaints(tab: Browser) -> list[str]:
    """Uncaught errors, and anything that the content security policy had to stop."""
    tab.js("0")
    thrown = [event["exceptionDetails"] for event in tab.reported("Runtime.exceptionThrown")]
    logged = [event["entry"] for event in tab.reported("Log.entryAdded")]
    return [*map(str, thrown), *(entry["text"] for entry in logged if entry["source"] == "security")]


def run_check(page: Page, one: Callable[[Page], None]) -> bool:
    name = one.__name__.replace("_", " ")
    try:
        page.tab.events.clear()
        page.new_chat()
        one(page)
        expect(not complaints(page.tab), f"the browser reported {complaints(page.tab)}")
        expect(not page.proxy.trapped, f"the page asked for {page.proxy.trapped}")
    except Failed as failure:
        shown = page.tab.js("document.querySelector('main')?.innerText")
        print(f"FAILED page: {name}: {failure}\n  the page says: {shown!r:.2000}")
        return False
    print(f"ok     page: {name}", flush=True)
    return True


def take_screenshots(page: Page, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for earlier in ("What is on the shopping list?", "Remind me to water the ferns"):
        page.server.run(earlier, channel={"name": "web", "peer": earlier})
    page.new_chat()
    page.home.workspace.mkdir(exist_ok=True)
    (page.home.workspace / "backup.log").write_text(BACKUP_LOG)
    page.ask(BACKUP_QUESTION, Reply(calls=[("read", {"path": "backup.log"})]), Reply(BACKUP_REPLY))
    page.tab.see("#title", BACKUP_QUESTION)
    page.tab.screenshot(folder / "reply.png")
    page.send("Run it", Reply(calls=[("exec", {"command": BACKUP_REPLY.splitlines()[-2]})]))
    page.tab.see(".ask")
    for device in ("desktop", "phone"):
        for scheme in ("light", "dark"):
            page.tab.emulate(device == "phone", scheme)
            page.tab.screenshot(folder / f"{device}-{scheme}.png")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="run only the checks with this in their name")
    parser.add_argument("--screenshots", type=Path, metavar="DIR", help="take screenshots instead")
    arguments = parser.parse_args()
    chosen = [one for one in CHECKS if arguments.only in one.__name__]
    if not chosen:
        parser.error(f"no such check; there are {', '.join(one.__name__ for one in CHECKS)}")
    # Unwinding is what stops the server and the browser, which have process groups of their own.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.ExitStack() as stack:
        page = Page(stack)
        if arguments.screenshots:
            take_screenshots(page, arguments.screenshots)
            return 0
        failed = [one for one in chosen if not run_check(page, one)]
    print(f"page: {len(chosen) - len(failed)} of {len(chosen)} checks passed")
    return 1 if failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Failed as failure:
        sys.exit(f"FAILED page: {failure}")
