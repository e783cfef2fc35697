"""Checks of what can be done in a conversation."""

from __future__ import annotations

import json
import shutil

from common.harness import Reply, expect, wait_for

from .stage import Held, Page, calling, check


@check
def a_failed_run_is_tried_again(page: Page) -> None:
    tab = page.tab
    page.send("Fail", Held(page.gate))
    tab.see(".reply")
    tab.fill("#message", "Queued")
    page.replies.append(Reply("No such luck", status=401))
    tab.click("#send")
    tab.see(".queued")
    tab.press("Escape")
    for _ in page.both_ways():
        tab.see(".notice.error", "No such luck")
        tab.shows("button.retry", "Try again", "Try again")
    for left in (["Try again"], []):
        tab.click("button.retry")
        tab.shows("button.retry", *left)
        page.finish()
    asked = [message["content"] for message in page.model.requests[-1]["messages"][1:]]
    expect([str(asked).count(word) for word in ("Fail", "Queued")] == [1, 1], f"the model got {asked}")


@check
def any_file_by_picker_paste_and_drop(page: Page) -> None:
    tab = page.tab
    notes, photo, huge = (page.home.root / name for name in ("shopping list.txt", "photo.png", "film.mkv"))
    notes.write_text("rice")
    tab.screenshot(photo)
    huge.write_bytes(bytes(9 << 20))
    tab.choose_files("#file", notes, huge, photo)
    carrying = "new DataTransfer(); data.items.add(new File(['{0}'], '{0}.csv'))"
    tab.js(
        f"""{{ const data = {carrying.format("pasted")};
        document.getElementById("message").dispatchEvent(Object.assign(new Event("paste"), {{clipboardData: data}})); }}
        {{ const data = {carrying.format("dropped")};
        document.getElementById("log").dispatchEvent(new DragEvent("drop", {{dataTransfer: data, bubbles: true}})); }}"""
    )
    tab.click("#send")
    tab.see("#problem", "Remove film.mkv (over")
    tab.click(".chip.error")
    tab.click("#send")
    for _ in page.both_ways():
        tab.shows(".user .download", "shopping list.txt", "pasted.csv", "dropped.csv")
        tab.see(".user img")
    sent = json.dumps(page.model.requests[-1])
    expect("data:image/png;" in sent and "shopping list.txt" in sent, "the model did not get them")

    tab.choose_files("#file", notes)
    tab.see(".chip")
    tab.load()
    tab.see(".chip.error", "attach it again")


@check
def download_a_file(page: Page) -> None:
    content = "<script>window.owned = 1</script>"
    page.ask(
        "Send it",
        calling("write", path="report.html", content=content),
        calling("send_file", path="report.html"),
    )
    saved = page.browser.downloads / "report.html"
    for _ in page.both_ways():
        page.tab.shows(".download", "report.html")
        page.tab.click(".download")
        wait_for("the download", lambda: saved.exists() and saved.read_text() == content)
        saved.unlink()


@check
def a_change_is_shown_and_undone(page: Page) -> None:
    tab, path = page.tab, page.home.workspace / "list.txt"
    path.write_text("rice\nbeans\ntea\n")
    edit = calling(
        "edit", path="list.txt", edits=[{"oldText": "rice\nbeans\ntea", "newText": "rice\nlentils\ntea"}]
    )
    page.send(
        "Swap them",
        edit,
        calling("write", path="b.sh", content="echo hi"),
        calling("exec", command="sh b.sh"),
    )
    tab.see(".ask")
    tab.click(".step summary", "edit")
    tab.click(".step summary", "write")
    tab.shows(".diff del", "- beans")
    tab.shows(".diff ins", "+ lentils", "+ echo hi")
    tab.click(".deny")
    tab.click(".undo")
    tab.see(".answer", "Restored list.txt")
    expect(path.read_text() == "rice\nbeans\ntea\n", "the file was not restored")
    tab.shows(".undo")

    page.config["agents"]["main"]["exec"] = "full"
    page.reconfigure()
    page.ask("Look", calling("exec", command="cat list.txt"))
    page.ask("Tidy up", calling("exec", command="rm list.txt"))
    tab.shows(".undo", "Undo")
    tab.click(".undo")
    wait_for("the file to be back", path.exists)


@check
def the_model_is_named_and_chosen(page: Page) -> None:
    tab = page.tab
    tab.choose("#model", "mock/other")
    page.ask("Hello")
    tab.see(".meta", "mock/other")
    tab.choose("#model", "other")
    tab.fill("dialog input", "mock/third")
    tab.press("Enter")
    for _ in page.both_ways():
        wait_for("the picker to follow", lambda: tab.value("#model") == "mock/third")
    page.ask("Again")
    asked = [request["model"] for request in page.model.requests]
    expect(asked == ["other", "third"], f"these were asked: {asked}")


@check
def long_history_search_and_rename(page: Page) -> None:
    tab, messages = page.tab, ["The roofer wants 4200", *(f"Message {number}" for number in range(60))]
    for message in messages:
        page.server.run(message, sessionKey="long")
    tab.click("#sessions a")
    tab.see(".user", messages[-1])
    expect(len(tab.texts(".user")) < len(messages), "all was loaded at once")
    tab.click("#earlier")
    tab.shows(".user", *messages)
    tab.click("#tools .rename")
    tab.write("House repairs")
    tab.press("Enter")
    tab.shows("#title, #sessions span", "House repairs", "House repairs")

    tab.load(page.url)
    tab.fill("#search", "repairs")
    tab.see("#sessions a", "House repairs")
    tab.fill("#search", "roofers")
    tab.click("#sessions q", "4200")
    tab.see(".found", "The roofer")
    expect("&at=" not in tab.js("location.hash"), "a reload would go back to the hit")

    for number in range(21):
        page.server.run(f"One more message {number}", sessionKey=str(number))
    tab.fill("#search", "messages")
    tab.see("#sessions a:nth-child(20):last-child q")
    tab.click("#more")
    tab.see("#sessions a:nth-child(22):last-child q")


@check
def over_a_thousand_chats(page: Page) -> None:
    page.server.run("Chat number NUMBER", sessionKey="NUMBER")
    [model] = page.home.transcripts()
    for number in range(1049):
        copy = model.with_name(f"s-copy-{number}.jsonl")
        copy.write_text(model.read_text().replace("NUMBER", str(number)))
        shutil.copystat(model, copy)
    page.tab.load()
    for shown in range(50, 1051, 200):
        page.tab.see(f"#sessions a:nth-child({shown}):last-child")
        if shown < 1050:
            page.tab.click("#more")
    page.tab.shows("#more")
