"""Checks of who gets in, and of phones and keyboards."""

from __future__ import annotations

import json

from common.harness import Failed, Reply, expect, wait_for

from . import screenshots
from .browser import SHIFT, Tab
from .stage import LONG_AGENT, MEMBER_TOKEN, Held, Page, calling, check

# Links within a sentence are as high as its line.
FOCUSED = "document.activeElement.outerHTML.slice(0, 80)"
TOO_SMALL = """[...document.querySelectorAll("button, select, summary, a, input:not([type=checkbox])")]
    .filter(node => node.checkVisibility() && !node.closest("p, .reply:not(figure) li"))
    .filter(node => Math.min(node.offsetWidth, node.offsetHeight) < 44).map(node => node.outerHTML.slice(0, 80))"""
OFF_SCREEN = """[...document.querySelectorAll("#scroll, dialog, html")].filter(node => node.scrollWidth > node.clientWidth)
    .concat([...document.querySelectorAll("header *")].filter(node => node.getBoundingClientRect().right > 360))
    .map(node => node.outerHTML.slice(0, 80))"""


@check
def sign_in_and_out(page: Page) -> None:
    tab, other = page.tab, page.open_tab("")
    expect(page.server.token not in tab.js("location.href"), "the token stayed in the address")
    tab.click("#sign-out")
    for each in (other, tab):
        each.see("#sign-in")
    tab.fill("#token", "wrong")
    tab.press("Enter")
    tab.see("#refusal", "refused")
    link = page.cli("link").strip()
    tab.fill("#token", f" {link} ")
    tab.press("Enter")
    for each in (other, tab):
        each.see("#composer")

    tab.load(f"{page.url}#token={page.server.token[:9]}%")
    tab.see("#refusal", "refused")
    page.proxy.fail_next = "/v1/me"
    tab.load(page.url)
    tab.see("#composer")
    tab.load(link)
    tab.see("#composer")


@check
def a_member_gets_only_their_chats(page: Page) -> None:
    page.ask("The owner's own")
    owners = page.key()
    page.replies.append(calling("exec", command="touch plan"))
    page.server.run("Plan", respond="accepted")
    page.tab.see(".ask")
    page.sign_in(MEMBER_TOKEN)
    page.send("Mine")
    for _ in page.both_ways():
        page.tab.shows(".reply", "Done.")
        page.tab.shows("#sessions span", "Mine")
        page.tab.shows("#screens a, #whose, .ask, select#model, #log a", "Allowed")
        page.tab.shows("#name", "Kari")
    page.tab.js("location.hash = 'view=memory'")
    page.tab.see("#title", "New chat")
    page.tab.js(f"location.hash = 'chat={owners}'")
    page.tab.see("#log .error", "only its own")


@check
def no_model_is_said_first(page: Page) -> None:
    model = page.config["agents"]["main"].pop("model")
    page.reconfigure()
    for _ in page.both_ways():
        page.tab.see(".no-model li", "peacrab init")
    page.config["agents"]["main"]["model"] = model
    page.reconfigure()
    page.tab.see(".welcome")
    page.ask("Hello")


@check
def every_screen_fits_a_phone(page: Page) -> None:
    page.tab.emulate(phone=True)
    for name in screenshots.tour(page):
        for what, script in (("under 44 px", TOO_SMALL), ("off the screen", OFF_SCREEN)):
            expect(not (found := page.tab.js(script)), f"on the screen {name}, these are {what}: {found}")


@check
def writing_on_a_phone(page: Page) -> None:
    tab = page.tab
    tab.emulate(phone=True)
    tab.choose("#agent", LONG_AGENT)
    expect(not tab.js(OFF_SCREEN), "the pickers do not fit")
    page.replies.append(Reply(f"{'x' * 300}\n\n{'|wide' * 30}\n{'|-' * 30}"))
    tab.click("#message")
    tab.write("Two")
    tab.press("Enter")
    tab.write("lines")
    tab.click("#send")
    tab.shows(".user", "Two\nlines")
    tab.see("table")
    expect(not tab.js(OFF_SCREEN), "the page is wider than the phone")
    tab.shows("nav")
    tab.click("#menu")
    tab.click("#new")
    tab.shows("nav, .user")


@check
def can_be_installed(page: Page) -> None:
    manifest = page.tab.call("Page.getAppManifest")
    expect(
        not manifest["errors"] and manifest["manifest"]["startUrl"] == page.url, f"the manifest is {manifest}"
    )
    errors = page.tab.call("Page.getInstallabilityErrors")["installabilityErrors"]
    expect(not errors, f"Chromium would not install it: {errors}")


def tab_to(tab: Tab, selector: str, modifiers: int = 0) -> None:
    for _ in range(60):
        if tab.js(f"document.activeElement.matches({json.dumps(selector)})"):
            return
        tab.press("Tab", modifiers)
    raise Failed(f"the Tab key does not reach {selector}, and stays at {tab.js(FOCUSED)}")


@check
def by_keyboard_alone(page: Page) -> None:
    tab = page.tab
    page.replies.append(calling("exec", command="touch made"))
    tab.write("Make it")
    tab.press("Enter")
    tab.see(".approve:not([aria-disabled])")
    tab_to(tab, ".approve", SHIFT)
    tab.press("Enter")
    wait_for("the command to run", (page.home.workspace / "made").exists)
    page.finish()

    tab_to(tab, "#sessions a")
    page.server.run("Another chat", sessionKey="other")
    page.server.run("More here", sessionKey=page.key())
    tab.shows("#sessions span", "Make it", "Another chat")
    expect(tab.js("document.activeElement.textContent").startswith("Make it"), "the list lost the focus")
    tab_to(tab, "#jobs")
    tab.press("Enter")
    tab.see(".add")
    tab_to(tab, ".add")
    tab.press("Enter")
    tab.write("Water the ferns")
    tab_to(tab, "dialog .primary")
    tab.press("Enter")
    tab.see(".job", "Water the ferns")


@check
def input_method(page: Page) -> None:
    tab = page.tab
    tab.call("Input.imeSetComposition", text="にほん", selectionStart=3, selectionEnd=3)
    tab.call("Input.dispatchKeyEvent", type="rawKeyDown", key="Enter", windowsVirtualKeyCode=13)
    tab.write("日本")
    # Safari's order: the composition ends, then the key comes.
    tab.call("Input.dispatchKeyEvent", type="rawKeyDown", key="Enter", windowsVirtualKeyCode=229)
    tab.press("Enter", SHIFT)
    tab.write("語")
    page.replies.append(Held(page.gate))
    tab.press("Enter")
    tab.see(".reply")
    tab.press("Escape")
    page.finish()
    tab.shows(".user", "日本\n語")
