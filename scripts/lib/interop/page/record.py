"""Checks that the screen is the record: live, reloaded, and after a break."""

from __future__ import annotations

import signal

from common.harness import Reply, expect, wait_for

from .stage import FIRST_HALF, LONG_AGENT, Held, Page, calling, check


@check
def streaming_and_history(page: Page) -> None:
    tab = page.tab
    page.hold()
    tab.click(".step summary")
    tab.shows(".step dt", "path", "result")
    page.release()
    tab.shows(".step dt", "path", "result")
    page.ask("Think", Reply("Thought.", reasoning="Pondering"))
    for _ in page.both_ways():
        tab.see("#used", "% of context")
        tab.click(".reasoning summary")
        tab.shows(".reasoning p", "Pondering")
    tab.click("#new")
    tab.shows(".reply")
    tab.click("#sessions a")
    tab.shows(".user", "Count", "Think")


@check
def what_was_seen_outlasts_a_reload(page: Page) -> None:
    tab = page.tab
    page.hold()
    for text in ("Second", "Third", "/help"):
        page.send(text)
    tab.see(".answer", "/stop")
    tab.click(".queued button")
    tab.see(".notice", "Cancelled.")
    tab.click("#stop")
    page.finish()
    page.ask("/skill box-health now")
    page.ask("Try", Reply("A false start", cut=True), Reply("The real reply."))
    for _ in page.both_ways():
        tab.shows(".user", "Count", "Second", "/help", "Third", "/skill box-health now", "Try")
        tab.shows(".reply", "Looking.", FIRST_HALF.strip(), "Done.", "Done.", "The real reply.")
        tab.shows(".outcome .notice", "Stopped.", "Cancelled.")
        tab.see(".notice.retry")


@check
def new_and_delete_from_elsewhere(page: Page) -> None:
    tab = page.tab
    page.ask("The roofer wants 4200")
    key = page.key()
    page.cli("agent", "--session-key", key, "-m", "/new")
    for _ in page.both_ways():
        tab.shows(".set-aside .user", "The roofer wants 4200")
        tab.see(".break", "no longer sees")
    page.cli("sessions", "delete", key)
    tab.shows(".user, #sessions a")


@check
def a_deleted_chat_takes_its_reminders_along(page: Page) -> None:
    page.ask("Remind me", calling("cron", action="add", message="Tea", at="1h"))
    key = page.key()
    page.tab.click("#tools .delete")
    page.tab.shows("dialog li", "Tea")
    page.tab.click("dialog .primary")
    page.tab.see("#title", "New chat")
    expect(page.get("/v1/jobs")["items"] == [], "the reminder is still there")
    expect(page.server.request("GET", f"/v1/sessions/{key}")[0] == 404, "the chat is still there")


@check
def reload_in_mid_run(page: Page) -> None:
    page.hold()
    page.tab.load()
    page.tab.shows(".reply", "Looking.", FIRST_HALF.strip())
    page.release()


@check
def lost_connection(page: Page) -> None:
    tab = page.tab
    page.server.run("Stored before", sessionKey="other")
    page.hold()
    page.proxy.cut()
    tab.see("#offline")
    page.proxy.down = False
    tab.see_none("#offline")
    tab.shows(".reply", "Looking.", FIRST_HALF.strip())
    # This time the run ends while the page is away.
    page.proxy.cut()
    tab.see("#offline")
    page.gate.set()
    page.proxy.down = False
    page.release()

    page.proxy.cut()
    tab.click("#sessions a", "Stored before")
    tab.see("#log .error", "could not be loaded")
    page.proxy.down = False
    tab.shows(".user", "Stored before")
    tab.see_none("#offline, .error")


@check
def server_killed_in_mid_run(page: Page) -> None:
    page.hold()
    page.server.stop(signal.SIGKILL)
    page.tab.see("#offline")
    page.replies.append(Held(page.gate))
    page.server.start(page.server.port)
    page.tab.see_none("#offline")
    page.tab.shows(".reply", "Looking.", FIRST_HALF.strip())
    page.release()


@check
def failover_and_compaction(page: Page) -> None:
    page.tab.choose("#agent", LONG_AGENT)
    page.ask("Hello", Reply("No such model", status=404))
    for number in range(8):
        page.replies.append(Reply("word " * 2000))
        page.server.run(f"Go on {number}", sessionKey=page.key())
    for _ in page.both_ways():
        page.tab.see(".notice.failover")
        page.tab.see(".notice.compaction")
        page.tab.see("details.summary")


@check
def many_tabs_block_nothing(page: Page) -> None:
    tabs = [page.tab, *(page.open_tab("") for _ in range(7))]
    for number, tab in enumerate(tabs):
        page.send(f"Tab {number}", Held(page.gate), tab=tab)
        tab.see(".reply")
    for tab in tabs:
        tab.click("#stop")
        tab.see(".notice", "Stopped.")


@check
def without_a_shared_worker(page: Page) -> None:
    page.tab.call("Page.addScriptToEvaluateOnNewDocument", source="delete window.SharedWorker")
    page.tab.load()
    expect(not page.tab.js("'SharedWorker' in window"), "the check did not take effect")
    page.hold()
    page.release()


@check
def what_waits_is_marked(page: Page) -> None:
    tab = page.tab
    page.ask("Remind me")
    key = page.key()
    tab.click("#new")
    page.cli("send", "--to", f"session:{key}", "Tea is ready")
    tab.see(".mark.unread")
    page.replies.append(calling("exec", command="touch elsewhere"))
    page.server.run("Make it", sessionKey="another", respond="accepted")
    for _ in page.both_ways():
        tab.see(".mark.asking")
        tab.see(".ask a", "Make it")
        wait_for("the title to count both", lambda: tab.js("document.title").startswith("(2) Approval"))
    tab.click(".approve")
    wait_for("the command to run", (page.home.workspace / "elsewhere").exists)
    tab.click("#sessions a", "Remind me")
    tab.see(".unasked .meta", "Delivered")
    tab.shows(".unasked .reply", "Tea is ready")
    wait_for("the title to be plain", lambda: tab.js("document.title") == "peacrab")
