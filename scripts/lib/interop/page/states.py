"""Checks that what the page says is so, and follows when that changes."""

from __future__ import annotations

from common.harness import Reply, expect, wait_for

from .stage import LONG_AGENT, Held, Page, calling, check

TOMORROW = """{
    const now = Date.now;
    window.Date = class extends Date {
        static now = () => now() + 86_400_000;
        constructor(...given) { super(...(given.length ? given : [Date.now()])); }
    };
}"""


@check
def a_deleted_chat_and_a_removed_agent_are_named(page: Page) -> None:
    tab = page.tab
    tab.choose("#agent", LONG_AGENT)
    page.ask("Hello")
    key = page.key()
    tab.see("#subtitle", LONG_AGENT)
    del page.config["agents"][LONG_AGENT]
    page.reconfigure()
    tab.see(".obstacle", "has been removed")
    page.cli("sessions", "delete", key)
    for _ in page.both_ways():
        tab.see(".obstacle", "has been deleted")
    tab.fill("#message", "A follow-up")
    tab.press("Enter")
    tab.see("#problem", "has been deleted")
    expect(tab.value("#message") == "A follow-up", "the text was lost")
    page.config["agents"][LONG_AGENT] = {"model": "mock/other"}
    page.reconfigure()
    tab.click("#new")
    tab.choose("#agent", LONG_AGENT)
    del page.config["agents"][LONG_AGENT]
    page.reconfigure()
    tab.see("#problem", "This chat will be with main")
    page.ask("Anew")


@check
def a_complaint_and_the_day_follow(page: Page) -> None:
    tab = page.tab
    page.ask("Hello")
    page.proxy.lose_next_acknowledgement = True
    tab.fill("#message", "Again")
    tab.press("Enter")
    tab.see("#outbox", "may not have arrived")
    tab.see_none("#problem")
    tab.js(TOMORROW)
    for selector in ("#sessions small", ".sent .meta"):
        tab.see(selector, "yesterday")


@check
def activity_shows_what_runs_and_every_failure(page: Page) -> None:
    tab = page.tab
    page.replies.append(Reply("Wrong key", status=401))
    for number in range(52):
        page.server.run(f"Run {number}")
    job = page.server.request("POST", "/v1/jobs", {"message": "Water the ferns", "every": "1d"})[1]["id"]
    tab.click("#activity")
    tab.see(".run", "Run 51")
    page.replies.append(Held(page.gate))
    page.server.request("POST", f"/v1/jobs/{job}/run")
    tab.see(".run .badge", "Running")
    page.gate.set()
    page.finish()
    tab.choose("[aria-label='Which runs']", "failed")
    tab.shows(".run .heading > :first-child", "Run 0")
    page.server.request("DELETE", f"/v1/jobs/{job}")
    tab.choose("[aria-label='Divided by']", "job")
    tab.see(".legend", "Water the ferns (deleted)")


@check
def a_jobs_command_names_its_job_and_is_readable(page: Page) -> None:
    tab = page.tab
    page.config["agents"]["main"]["exec"] = "full"
    page.reconfigure()
    page.replies.append(calling("exec", command=r"printf '10%%\r\033[1m20%%\r'; sleep 600", background=True))
    page.server.request("POST", "/v1/jobs", {"message": "Copy the photos", "at": "1s"})
    tab.click("#jobs")
    tab.shows(".process a", "the job “Copy the photos”")
    tab.click(".process summary")
    tab.shows(".output pre", "10%\n20%")
    tab.click(".kill")
    tab.click("dialog .primary")
    tab.see_none(".kill")


@check
def unsaved_memory_is_not_left_without_a_warning(page: Page) -> None:
    tab = page.tab
    tab.call("Page.enable")
    tab.load(f"{page.url}#view=file&path=MEMORY.md")
    tab.fill("#editor:enabled", "Likes rice")
    tab.click("#jobs")
    tab.click("#sign-out")
    tab.see("dialog", "not saved")
    expect(not tab.reported("Page.javascriptDialogOpening"), "it warned before there was a reason")
    tab.load()
    wait_for("the warning", lambda: tab.reported("Page.javascriptDialogOpening"))


@check
def unsaved_memory_outlasts_a_sign_out_in_another_tab(page: Page) -> None:
    tab = page.tab
    tab.load(f"{page.url}#view=file&path=MEMORY.md")
    tab.fill("#editor:enabled", "Likes rice")
    page.open_tab("").click("#sign-out")
    tab.see("#unsaved", "signed out in another tab")
    expect(tab.value("#unsaved textarea") == "Likes rice", "the text is gone")
    tab.click("#unsaved button")
    tab.see("#sign-in")
