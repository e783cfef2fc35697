"""Checks of the owner's screens."""

from __future__ import annotations

from common.harness import Json, Reply, expect, wait_for

from .stage import Page, calling, check


@check
def a_job_is_added_edited_paused_run_and_deleted(page: Page) -> None:
    tab = page.tab

    def job() -> Json:
        return dict(page.get("/v1/jobs")["items"][0])

    tab.click("#jobs")
    tab.click(".add")
    tab.write("Water the ferns")
    tab.choose("dialog select", "cron")
    tab.fill("[name=cron]", "not cron")
    tab.click("dialog .primary")
    tab.see("dialog .error", "Cannot schedule")
    tab.fill("[name=cron]", "30 7 * * 1-5")
    tab.click("dialog .primary")
    tab.see(".job", "Monday to Friday at 7:30")
    tab.see(".job .next", "at 7:30")

    tab.click(".job .edit")
    tab.see("dialog")
    tab.choose("dialog select", "every")
    tab.click("dialog .primary")
    tab.see(".job", "Every hour")
    due = job()["nextAt"]
    tab.click(".job .edit")
    tab.see("dialog")
    tab.fill("[name=message]", "Water the palms")
    tab.click("dialog .primary")
    tab.see(".job h4", "palms")
    expect(job()["nextAt"] == due, "a change of words moved the job")
    tab.click(".job .pause")
    tab.see(".job .badge", "Paused")
    expect(job()["paused"], "it is not paused")
    tab.click(".job .resume")

    page.replies.append(Reply("They are watered."))
    tab.click(".job .run")
    tab.see(".mark.unread")
    tab.click(".job summary", ": ok")
    tab.see(".history", "They are watered.")
    tab.click(".history a")
    tab.see(".steps", "They are watered.")
    tab.click("#jobs")
    tab.click(".job .delete")
    tab.click("dialog .primary")
    tab.see(".empty", "Nothing is scheduled")


@check
def a_job_keeps_its_kind_until_another_is_chosen(page: Page) -> None:
    tab = page.tab
    page.server.request("POST", "/v1/jobs", {"text": "Tea", "every": "1d"})

    def work() -> list[str | None]:
        job = page.get("/v1/jobs")["items"][0]
        return [job["message"], job["text"], job["run"]]

    tab.click("#jobs")
    tab.see(".job h4", "Tea")
    tab.click(".job .edit")
    tab.see("dialog")
    tab.fill("[name=message]", "uptime")
    tab.click("dialog .primary")
    tab.see(".job h4", "uptime")
    expect(work() == [None, "uptime", None], "it is no longer a text")
    tab.click(".job .edit")
    tab.see("dialog")
    tab.choose("dialog [aria-label=Kind]", "run")
    tab.click("dialog .primary")
    tab.see(".job .meta", "a command")
    expect(work() == [None, None, "uptime"], "it is no command")


@check
def a_process_is_followed_and_ended(page: Page) -> None:
    tab, script = page.tab, "echo started; until [ -e go ]; do sleep 0.1; done; echo went on; sleep 600"
    page.config["agents"]["main"]["exec"] = "full"
    page.reconfigure()
    page.ask("Back up", calling("exec", command=script, background=True))
    tab.click("#jobs")
    tab.click(".process summary")
    tab.see(".output pre", "started")
    (page.home.workspace / "go").touch()
    tab.see(".output pre", "went on")
    tab.click(".kill")
    tab.click("dialog .primary")
    tab.see_none(".kill")
    expect(page.get("/v1/processes")["items"][0]["status"] == "killed", "it was not killed")


@check
def memory_is_edited_and_a_change_meanwhile_is_shown(page: Page) -> None:
    tab, path = page.tab, page.home.workspace / "MEMORY.md"
    skill = page.home.workspace / "skills/print/SKILL.md"
    skill.parent.mkdir(parents=True)
    needs = 'metadata: {"openclaw": {"requires": {"bins": ["no-such-program"]}}}'
    skill.write_text(f"---\nname: print\ndescription: Prints\n{needs}\n---\nPrint it.")
    tab.click("#memory")
    tab.see(".skill .notice", "no-such-program")
    tab.click(".add")
    tab.write("MEMORY")
    tab.press("Enter")
    tab.see("#saved", "New file")
    tab.fill("#editor", "Likes rice\n")
    tab.click(".save")
    tab.see("#saved", "Saved")
    expect(path.read_text() == "Likes rice\n", "it was not saved")

    tab.fill("#editor", "Likes beans\n")
    path.write_text("Likes rice\nHas a cat\n")
    tab.click(".save")
    for _ in page.both_ways():
        tab.shows(".conflict ins", "+ Has a cat")
        expect(tab.value("#editor") == "Likes beans\n" and "cat" in path.read_text(), "something was lost")
    tab.click(".overwrite")
    tab.see_none(".conflict")
    expect(path.read_text() == "Likes beans\n", "it was not overwritten")
    path.write_text("Likes tea\n")
    wait_for("an untouched text to follow its file", lambda: tab.value("#editor") == "Likes tea\n")


@check
def activity_and_trace(page: Page) -> None:
    tab = page.tab
    page.config["providers"]["mock"]["price"] = {"input": 10_000, "output": 10_000}
    page.reconfigure()
    page.ask("Look", Reply("Busy", status=500), calling("read", path="."), Reply("Three files."))
    tab.click("#activity")
    tab.see(".run", "Three files.")
    page.replies.append(Reply("Wrong key", status=401))
    page.server.run("Fail")
    tab.shows(".run .badge", "Failed", "Done")
    tab.choose("[aria-label='Which runs']", "failed")
    tab.shows(".run .badge", "Failed")
    tab.choose("[aria-label=Measure]", "cost")
    tab.see(".chart small", f"{page.get('/v1/usage')['total']['cost']:.2f} on the busiest day")
    expect(tab.js("document.querySelector('.bar:last-child i').offsetHeight") > 100, "today has no bar")
    tab.choose("[aria-label='Which runs']", "all")
    tab.click(".run", "Look")
    tab.see(".steps .bad", "Busy")
    tab.click(".prompt summary")
    tab.shows(".prompt pre", page.model.requests[0]["messages"][0]["content"].strip())


@check
def health_checks_and_reload(page: Page) -> None:
    tab = page.tab
    page.config["bridges"] = {"relay": {"command": ["./missing"], "allowFrom": ["u"]}}
    page.reconfigure()
    page.ask("Fail", Reply("Wrong key", status=401))
    page.reconfigure()
    tab.click("#health")
    tab.see(".finding.failed .remedy", "providers.mock.apiKey")
    tab.see(".finding.unknown", "mock/other")
    tab.see(".finding.failed", "no program `./missing`")
    tab.see(".finding.ok", "is free")
    tab.click(".check")
    tab.see("#checked .finding", "model mock/model")
    page.home.configure({**page.config, "agnets": {}})
    tab.click(".reload")
    tab.see("#reloaded .error", "agnets")
    del page.config["bridges"]
    page.home.configure(page.config)
    tab.click(".reload")
    tab.see("#reloaded", "relay")
    tab.see_none(".finding.failed:not(#checked *)")
