"""Checks that a click or a send does what was meant, and does it once."""

from __future__ import annotations

import json

from common.harness import Reply, expect, wait_for

from .stage import FIRST_HALF, LONG_AGENT, SECOND_HALF, Held, Page, calling, check


@check
def a_double_click_approves_one_command(page: Page) -> None:
    tab = page.tab
    page.send("Both", Reply(calls=[("exec", {"command": f"touch {name}"}) for name in ("one", "two")]))
    place = tab.aim(".approve")
    # Pressed in the very moment in which it appears, as by a second tap, which counts as a first click.
    tab.js(
        """new MutationObserver(() => document.querySelector(".approve")?.dispatchEvent(
            new MouseEvent("click", {detail: 1, clientX: 1, clientY: 1})
        )).observe(document.getElementById("asked"), {childList: true})"""
    )
    tab.click_at(place)
    tab.shows(".ask pre", "touch two")
    tab.click_at(tab.aim(".approve"), count=2)
    tab.click(".deny")
    page.finish()
    made = [(page.home.workspace / name).exists() for name in ("one", "two")]
    expect(made == [True, False], f"of the two commands, these ran: {made}")


@check
def a_double_click_stops_one_run(page: Page) -> None:
    tab = page.tab
    page.send("First", Held(page.gate))
    tab.see(".reply")
    page.send("Second", Held(page.gate))
    place = tab.aim("#stop")
    tab.click_at(place)
    tab.shows(".reply", FIRST_HALF.strip(), FIRST_HALF.strip())
    tab.click_at(place, count=2)
    page.gate.set()
    tab.shows(".reply", FIRST_HALF.strip(), FIRST_HALF + SECOND_HALF)


@check
def approve_and_deny(page: Page) -> None:
    tab = page.tab
    for name, answer, status in (("yes", ".approve", "ok"), ("no", ".deny", "error")):
        page.send(f"Make {name}", calling("exec", command=f"touch {name} # \u202eabc"))
        for _ in page.both_ways():
            tab.shows(".ask pre", f"touch {name} # \\u{{202e}}abc")
            tab.see(".ask", "outside the sandbox")
            tab.see(".ask", "unless you answer")
        expect(not (page.home.workspace / name).exists(), "the command ran before it was approved")
        tab.click(answer)
        page.finish()
        tab.shows(f".step.{status} b", "exec")
        tab.shows(".ask")
        expect((page.home.workspace / name).exists() == (name == "yes"), f"the answer {name} was not obeyed")


@check
def files_that_are_still_being_read_go_along(page: Page) -> None:
    photo = page.home.root / "photo.png"
    page.tab.screenshot(photo)
    # Padding makes them too large to send as they are, like a phone's photos.
    large = [page.home.root / f"large-{number}.png" for number in range(3)]
    for path in large:
        path.write_bytes(photo.read_bytes() + bytes(9 << 20))
    page.tab.js(
        """{ const read = createImageBitmap, gate = new Promise(resolve => (window.letRead = resolve));
            window.createImageBitmap = file => gate.then(() => read(file)); }"""
    )
    page.tab.write("What are these?")
    page.tab.choose_files("#file", photo, *large)
    page.tab.press("Enter")
    page.tab.see(".unsent", "Sending")
    page.tab.js("letRead()")
    page.tab.see(".reply")
    expect("data:image/jpeg;" in json.dumps(page.model.requests[-1]), "the model got no photo")
    widths = "[...document.querySelectorAll('.user img')].map(image => image.naturalWidth)"
    for _ in page.both_ways():
        wait_for("the four images", lambda: page.tab.js(widths) == [1100] * 4)


@check
def a_draft_stays_in_its_chat(page: Page) -> None:
    tab = page.tab
    page.ask("First chat")
    tab.write("Half a thought")
    tab.click("#new")
    tab.see("#title", "New chat")
    expect(tab.value("#message") == "", "the draft followed")
    tab.load()
    tab.click("#sessions a")
    wait_for("the draft to be back", lambda: tab.value("#message") == "Half a thought")


@check
def another_agent_after_a_failed_send(page: Page) -> None:
    page.proxy.fail_next = "/v1/runs"
    page.tab.write("Hello")
    page.tab.press("Enter")
    page.tab.see("#problem", "502")
    page.tab.choose("#agent", LONG_AGENT)
    page.tab.click("#send")
    expect(page.key().startswith(f"agent:{LONG_AGENT}:"), f"it went to {page.key()}")


@check
def a_lost_acknowledgement_runs_nothing_twice(page: Page) -> None:
    tab = page.tab
    for count, reloads in enumerate((True, False, True), 1):
        page.proxy.lose_next_acknowledgement = True
        tab.click("#message")
        tab.write(f"Once {count}")
        tab.press("Enter")
        tab.see("#outbox", "may not have arrived")
        if reloads:
            tab.load()
        tab.click("#send")
        tab.see_none("#outbox > *")
        page.finish()
        tab.shows(".user", *(f"Once {number + 1}" for number in range(count)))
        expect(len(page.model.requests) == count, "a message ran twice")


@check
def what_the_box_held_at_enter_is_sent(page: Page) -> None:
    tab = page.tab
    page.proxy.passes_runs.clear()
    for text in ("One", "", "Two"):
        tab.write(text)
        tab.press("Enter")
    tab.write("Half a sen")
    tab.shows(".unsent > span", "One", "Two")
    page.proxy.passes_runs.set()
    tab.see_none(".unsent")
    page.finish()
    tab.shows(".user", "One", "Two")
    expect(tab.value("#message") == "Half a sen", f"the box holds {tab.value('#message')!r}")

    page.proxy.passes_runs.clear()
    page.proxy.lose_next_acknowledgement = True
    tab.press("Enter")
    tab.write("Next")
    page.proxy.passes_runs.set()
    tab.click(".unsent .again")
    tab.see_none(".unsent")
    tab.shows(".user", "One", "Two", "Half a sen")
    expect(tab.value("#message") == "Next", "the message that came back was joined to the next")


@check
def a_new_chat_is_new(page: Page) -> None:
    tab = page.tab
    page.proxy.lose_next_acknowledgement = True
    tab.write("First")
    tab.press("Enter")
    tab.see("#outbox", "may not have arrived")
    tab.click("#new")
    tab.fill("#message", "Second")
    # A duplicate starts with a copy of the tab's storage.
    copy, kept = page.open_tab(""), tab.js("JSON.stringify(sessionStorage)")
    copy.js(f"Object.entries({kept}).forEach(pair => sessionStorage.setItem(...pair))")
    copy.load()
    for each in (tab, copy):
        each.click("#send")
        each.shows(".user", "Second")
    tab.shows("#sessions span", "Second", "Second", "First")
