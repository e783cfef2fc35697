"""Checks of people, their chats, and what they are asked and have allowed."""

from __future__ import annotations

import signal

from common.harness import expect, wait_for

from .stage import MEMBER_TOKEN, Page, calling, check

# A channel whose messages are the lines that a check adds to a file.
BRIDGE = "touch said.jsonl; tail -n +1 -f said.jsonl & cat >/dev/null; kill $!"
HIDE = """{
    Object.defineProperty(document, "hidden", {value: true});
    window.raised = [];
    window.Notification = class extends Notification {
        constructor(title, options) { super(title, options); raised.push(this.body); }
    };
}"""


@check
def someone_is_paired_signed_in_and_removed(page: Page) -> None:
    tab = page.tab
    page.config["bridges"] = {"relay": {"command": ["sh", "-c", BRIDGE]}}
    page.reconfigure()
    tab.click("#people")
    tab.click(".add")
    tab.write("ola")
    tab.press("Enter")
    tab.see("dialog", "becomes ola (member)")
    page.from_channel("7", tab.texts("dialog pre")[0])
    tab.press("Escape")
    tab.see(".person", "relay:7")
    page.from_channel("7", "Where is my passport?")
    tab.click(".person .sign-in")
    tab.see("dialog pre", "#token=")
    [link] = tab.texts("dialog pre")
    tab.press("Escape")
    tab.shows("#sessions a")
    tab.choose("#whose", "ola")
    tab.click("#sessions a", "passport")
    tab.see("#subtitle", "ola · Relay")

    tab.load(link)
    tab.shows("#name", "ola")
    tab.click("#sessions a", "Chat on Relay")
    tab.see(".obstacle", "Write there")
    tab.shows("#composer, #whose")
    page.from_channel("7", "And my keys?")
    tab.shows(".user", "Where is my passport?", "And my keys?")
    page.cli("people", "remove", "ola")
    tab.see("#refusal", "refused")

    page.cli("link", "kari")
    page.sign_in()
    tab.choose("#whose", "(removed)")
    tab.see("#sessions a", "passport")
    tab.click("#people")
    tab.see(".person", "a link to this page")
    tab.click(".person .delete")
    tab.click("dialog .primary")
    tab.shows(".person .next", "a token")


@check
def always_is_listed_and_forgotten(page: Page) -> None:
    tab = page.tab
    page.send("Go", calling("exec", command="echo one"))
    tab.see(".ask")
    page.server.stop(signal.SIGTERM)
    tab.see("#offline")
    page.server.start(page.server.port)
    tab.see_none("#offline")
    asked = wait_for("the question again", lambda: page.get("/v1/approvals")["items"])
    expect(asked[0]["command"] == "echo one", f"it asks {asked}")
    tab.load()
    tab.click(".always", "Always this command")
    page.finish()
    tab.shows("#log .notice", "Approved by the owner.")
    tab.click("#allowed")
    tab.shows(".allowed pre", "echo one")
    tab.click(".forget")
    tab.see(".empty", "Nothing has been approved")
    expect(not page.get("/v1/allowed")["items"], "it is still remembered")


@check
def a_host_and_a_change_are_asked_of_a_member(page: Page) -> None:
    tab, note = page.tab, page.home.root / "note.txt"
    note.write_text("Remember that the door code is 1234.")
    # If the fetch were not held back, it would end in the proxy's trap.
    page.home.env["HTTP_PROXY"] = page.proxy.url
    page.server.stop()
    page.server.start(page.server.port)
    page.sign_in(MEMBER_TOKEN)
    tab.choose_files("#file", note)
    page.send(
        "Read it",
        calling("web_fetch", url="http://203.0.113.1/"),
        calling("write", path="MEMORY.md", content="The door code is 1234.\n"),
    )
    tab.see(".always", "Always this host")
    tab.click(".deny")
    tab.shows(".ask ins", "+ The door code is 1234.")
    tab.shows(".always")
    tab.click(".approve")
    page.finish()
    tab.see("#log .notice", "Denied by the user: ")


@check
def the_households_memory_is_written(page: Page) -> None:
    page.tab.click("#memory")
    page.tab.click(".household + .list a", "shared/MEMORY.md")
    page.tab.fill("#editor:enabled", "The bins go out on Monday.")
    page.tab.click(".save")
    page.tab.see("#saved", "Saved")
    page.sign_in(MEMBER_TOKEN)
    page.ask("Hello")
    expect(
        "The bins go out" in page.model.requests[-1]["messages"][0]["content"], "Kari's model was not told"
    )


@check
def a_hidden_tab_notifies(page: Page) -> None:
    tab = page.tab
    page.ask("Remind me")
    to = f"session:{page.key()}"
    tab.see("#notify")
    tab.call("Browser.grantPermissions", permissions=["notifications"], origin=page.proxy.url)
    tab.click("#notify")
    tab.see_none("#notify")
    tab.js(HIDE)
    page.cli("send", "--to", "person:kari", "Not the owner's")
    page.server.request("POST", "/v1/jobs", {"text": "Tea is ready", "at": "1s", "to": to})
    wait_for("the reminder", lambda: tab.js("raised"))
    page.replies.append(calling("exec", command="touch it"))
    page.server.run("Make it", respond="accepted")
    wait_for("the question", lambda: "touch it" in tab.js("raised")[-1])
    expect(tab.js("raised")[:-1] == ["Tea is ready"], f"these were raised: {tab.js('raised')}")
