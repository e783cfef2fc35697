"""The cases that every channel must pass."""

from __future__ import annotations

import json
import re
import threading
import time
from pathlib import Path
from typing import Callable

from common import tls
from common.harness import Reply, Server, expect, wait_for

from .bridge import Bridge
from .proxy import Proxy
from .service import GROUP, SECRET, Refusal
from .stage import Stage

Case = Callable[[Stage], None]
PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 40
IDLE_KIB = 512


def a_stranger_is_ignored_until_paired(stage: Stage) -> None:
    stage.start()
    stage.service.say("eve", "word-uninvited")
    stage.service.say("eve", "word-uninvited", in_group=True)
    stage.await_log(f"ignored user {stage.service.ids['eve']}")
    stage.chat("ann", "one")
    expect(len(stage.model.requests) == len(stage.service.posts) == 1, "a stranger was served")
    code = stage.home.cli("pair", "evelyn", "--role", "guest").stdout.strip()
    stage.service.say("eve", code)
    stage.await_post("eve", "Welcome, evelyn")
    stage.chat("eve", "two")
    expect("evelyn, a guest" in stage.prompt() and code not in stage.prompt(), stage.prompt())
    stage.kill()
    stage.start()
    sent = stage.home.cli("send", "--to", "person:evelyn", "Dinner")
    expect(sent.returncode == 0, sent.stderr)
    stage.await_post("eve", "Dinner")


def a_group_is_answered_when_it_asks_and_sees_nothing_private(stage: Stage) -> None:
    stage.home.workspace.mkdir()
    for name in ("USER.md", "TOOLS.md", "MEMORY.md"):
        (stage.home.workspace / name).write_text("the safe's code")
    stage.make_ann_the_owner()
    stage.start()
    stage.service.say("bob", "The train is at six", in_group=True, addressed=False)
    stage.chat("ann", "when", in_group=True, quote="Or was it seven")
    stage.expect_posts(GROUP, "when")
    prompt = stage.prompt()
    expect(re.search(r"> \S+: The train is at six", prompt) and "> Or was it seven" in prompt, prompt)
    expect("safe's code" not in prompt and len(stage.model.requests) == 1, prompt)
    stage.chat("ann", "alone")
    expect("safe's code" in stage.prompt() and "train" not in stage.prompt(), stage.prompt())


def files_and_images_go_both_ways(stage: Stage) -> None:
    stage.make_ann_the_owner()
    stage.start()
    for name, content in (("naïve plan.txt", b"line\r\n--two\r\n"), ("chart.png", PNG)):
        (stage.home.workspace).mkdir(exist_ok=True)
        (stage.home.workspace / name).write_bytes(content + b"!")
        stage.script += [Reply(calls=[("send_file", {"path": name})]), Reply("Here.")]
        stage.service.say("ann", "a file", file=(name, content))
        wanted = (name, content + b"!")

        def has_arrived(wanted: tuple[str, bytes] = wanted) -> bool:
            return any(post.file == wanted for post in stage.posts("ann"))

        wait_for(f"{name} in the chat", has_arrived)
        stored = [path for path in (stage.home.path / "files").iterdir() if path.read_bytes() == content]
        expect(
            stored and stored[0].name in stage.prompt(), f"the model was not given {name}: {stage.prompt()}"
        )


def work_is_shown(stage: Stage) -> None:
    stage.start()
    stage.may_answer.clear()
    stage.service.say("ann", "word-slow")
    wait_for("a sign of typing", lambda: stage.service.typing)


def only_an_owner_approves(stage: Stage) -> None:
    ids = {user: [f"{stage.service.name}:{own}"] for user, own in stage.service.ids.items()}
    people = {"ann": {"role": "owner", "ids": ids["ann"]}, "bob": {"role": "member", "ids": ids["bob"]}}
    stage.configure(people=people)
    stage.start()
    stage.chat("ann", "hello")
    command = "echo **x** <b> > ran"
    stage.script.append(Reply(calls=[("exec", {"command": command})]))
    stage.service.say("bob", "word-run")
    question = stage.await_post("ann", command)
    wait_for("something to press", lambda: question.approval)
    stage.service.approve("bob", question)
    stage.chat("ann", "meanwhile")
    expect(len(stage.server.request("GET", "/v1/approvals")[1]["items"]) == 1, "a member has approved")
    stage.service.approve("ann", question)
    stage.await_post("bob", "re:word-run")
    expect("by: " not in stage.prompt() and "denied" not in stage.prompt().lower(), stage.prompt())


def what_came_while_we_were_down_is_fetched(stage: Stage) -> None:
    stage.start()
    stage.chat("ann", "before")
    stage.chat("bob", "before", in_group=True)
    stage.kill()
    words = [str(number) for number in range(25)]
    for word in words:
        stage.service.say("ann", f"word-{word}")
    stage.service.say("bob", "word-meanwhile", in_group=True)
    stage.start()
    stage.chat("ann", "after")
    stage.await_post(GROUP, "re:word-meanwhile")
    seen = list(dict.fromkeys(post.text for post in stage.posts("ann")))
    expect(seen == [f"re:word-{word}" for word in ("before", *words, "after")], str(seen))


def killed_at(step: str) -> Case:
    def case(stage: Stage) -> None:
        service, killed = stage.service, threading.Event()

        def watch(reached: str, text: str) -> None:
            if reached == step and "word-victim" in text and not killed.is_set():
                stage.kill()
                if "word-victim" not in stage.stored():
                    service.misuses.append(f"the message was not on disk at the step `{step}`")
                killed.set()
                raise Refusal

        stage.start()
        stage.chat("ann", "before")
        wait_for("an empty outbox", lambda: stage.server.request("GET", "/v1/status")[1]["outbox"] == 0)
        bookmarks = {path: path.read_bytes() for path in stage.home.path.glob("channel-*.json")}
        service.watch, service.is_deaf = watch, step == "stored"
        if step in ("confirmed", "stored", "thinking"):
            stage.may_answer.clear()
        service.say("ann", "word-victim")
        if step in ("stored", "thinking"):
            wait_for("the model to be asked", lambda: "word-victim" in stage.prompt())
            stage.kill()
        else:
            wait_for(f"the step `{step}`", killed.is_set)
        if service.is_deaf:
            for path, content in bookmarks.items():
                path.write_bytes(content)
        service.is_deaf = False
        stage.may_answer.set()
        stage.start()
        stage.chat("ann", "after")
        twice = step == "sent" and not service.has_idempotent_sends
        stage.expect_posts("ann", "before", *["victim"] * (1 + twice), "after")
        expect(stage.prompt().count("word-victim") == 2, f"it was not run once: {stage.prompt()}")

    case.__name__ = f"a_kill_loses_nothing_when_{step}"
    return case


def a_rate_limit_is_waited_out(stage: Stage) -> None:
    refused: list[float] = []
    stage.service.throttles = lambda: refused.append(time.monotonic()) or len(refused) <= 2  # type: ignore[func-returns-value]
    stage.start()
    stage.service.say("ann", "word-one")
    stage.chat("ann", "two")
    stage.expect_posts("ann", "one", "two")
    expect(refused[1] - refused[0] >= 0.2, "the bot tried again before it was allowed to")


def an_outage_loses_nothing_either_way(stage: Stage) -> None:
    stage.start()
    stage.may_answer.clear()
    stage.service.say("ann", "word-before")
    wait_for("the model to be asked", lambda: stage.model.requests)
    stage.service.go_down()
    stage.may_answer.set()
    stage.await_log("is kept")
    stage.service.say("ann", "word-during")
    stage.service.is_down = False
    stage.chat("ann", "after")
    stage.expect_posts("ann", "before", "during", "after")


def a_long_reply_arrives_whole_and_in_order(stage: Stage) -> None:
    lines = [f'line{number:04} 蟹🦀 "<&>" {"x" * 20}' for number in range(900)]
    stage.script.append(Reply("\n".join([*lines[:500], "```sh", *lines[500:], "```", "🦀" * 9000])))
    stage.start()
    stage.service.say("ann", "a long one")
    stage.chat("ann", "after")
    shown = "\n".join(post.text for post in stage.posts("ann"))
    expect(re.findall(r"line\d+ .*", shown) == lines, "lines were lost, changed or moved")
    expect(shown.count("🦀") == 9900, "characters were lost")
    expect(all(post.text.count("```") % 2 == 0 for post in stage.posts("ann")), "a code block was left open")


def a_repeated_event_starts_nothing(stage: Stage) -> None:
    stage.start()
    for word, text in (("one", "word-one"), ("status", "/queue")):
        stage.service.say("ann", text)
        stage.await_post("ann", "re:word-one" if word == "one" else "followup")
        stage.service.repeat()
        stage.chat("ann", f"after_{word}")
    expect(len(stage.model.requests) == 3 and len(stage.posts("ann")) == 4, str(stage.posts("ann")))


def hostile_markup_stays_text(stage: Stage) -> None:
    hostile = '<script>x</script> <at user_id="all"></at> @everyone @room </b> &amp; [a](javascript:b) <@&1>'
    stage.script.append(Reply(f'**safe** {hostile} [c](https://example.org/"onclick="d) ```'))
    stage.start()
    stage.service.say("ann", f"\x1b[2J{hostile}")
    post = stage.await_post("ann", "safe")
    expect(post.bold == ["safe"] and hostile in post.text.replace("\u200b", ""), str(post))
    expect(json.dumps(hostile)[1:-1] in stage.prompt(), stage.prompt())
    expect("\x1b" not in stage.log(), "an escape reached the log")


def private_kib(server: Server) -> int:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.findall(r"RssAnon:\s+(\d+)", status)[0])


def idle_it_writes_nothing_and_takes_little_memory(stage: Stage) -> None:
    def await_beats() -> None:
        # A bridge is not polled.
        goal = stage.service.beats + 2 * (not isinstance(stage.service, Bridge))
        wait_for("some polls", lambda: stage.service.beats >= goal)
        stage.server.request("GET", "/v1/status")

    def files() -> dict[Path, int]:
        return {path: path.stat().st_mtime_ns for path in stage.home.path.rglob("*")}

    stage.home.configure(stage.model.config())
    with Server(stage.home) as bare:
        bare.request("GET", "/v1/status")
        without = private_kib(bare)
    stage.configure()
    stage.start()
    await_beats()
    before = files()
    await_beats()
    expect(files() == before, "a file was written")
    added = private_kib(stage.server) - without
    print(f"       {stage.service.name} adds {added} KiB of private memory", flush=True)
    expect(added < IDLE_KIB, f"it adds {added} KiB")


def bad_credentials_are_said_once_and_other_channels_go_on(stage: Stage) -> None:
    other, wrong = stage.stack.enter_context(Bridge()), "not-the-secret-of-this-bot"
    other.name = "other"
    config = stage.service.config(wrong)
    config["bridges"] = {**config.get("bridges", {}), **other.config()["bridges"]}
    stage.home.configure({**stage.model.config(), **config, "owner": "other:c-ann"})
    stage.stack.enter_context(Server(stage.home))
    told = wait_for("the owner to be told", lambda: other.posts)[0].text
    other.say("ann", "word-other")
    wait_for("the other channel's answer", lambda: "re:word-other" in other.posts[-1].text)
    expect("credentials were refused" in told and "Correct " in told, told)
    expect(stage.log().count("Correct ") == 1 and wrong not in stage.log() + told, stage.log())
    if not isinstance(stage.service, Bridge):
        report = stage.home.cli("doctor").stdout
        expect(f"Check {stage.service.name}." in report and wrong not in report, report)


def doctor_names_the_bot(stage: Stage) -> None:
    report = stage.home.cli("doctor").stdout
    expect(re.search(r"(?i)(crab\S*|bridge.*) serves 2 users", report) and SECRET not in report, report)
    expect(f'"owner": "{stage.service.name}:' in report, report)


def it_works_over_tls_through_a_proxy(stage: Stage) -> None:
    """The service's name leads nowhere but through the proxy."""
    proxy, service = stage.stack.enter_context(Proxy(stage.service.server_port)), stage.service
    stage.home.env["HTTPS_PROXY"] = proxy.url
    if not isinstance(service, Bridge):
        stage.home.env["SSL_CERT_FILE"] = str(tls.issue(stage.home.root))
        tls.secure(service, stage.home.root)
        service.url = "https://chat.invalid"
        stage.configure()
    stage.start()
    stage.chat("ann", "one")
    stage.script.append(Reply("Got it."))
    service.say("ann", "a file", file=("a.txt", b"12345"))
    stage.await_post("ann", "Got it.")
    expect("5 bytes" in stage.prompt(), stage.prompt())
    expect(
        not isinstance(service, Bridge) or service.proxy == proxy.url, "the bridge was not given the proxy"
    )


CASES: list[Case] = [
    a_stranger_is_ignored_until_paired,
    a_group_is_answered_when_it_asks_and_sees_nothing_private,
    files_and_images_go_both_ways,
    work_is_shown,
    only_an_owner_approves,
    what_came_while_we_were_down_is_fetched,
    *map(killed_at, ("stored", "confirmed", "thinking", "sending", "sent")),
    a_rate_limit_is_waited_out,
    an_outage_loses_nothing_either_way,
    a_long_reply_arrives_whole_and_in_order,
    a_repeated_event_starts_nothing,
    hostile_markup_stays_text,
    idle_it_writes_nothing_and_takes_little_memory,
    bad_credentials_are_said_once_and_other_channels_go_on,
    doctor_names_the_bot,
    it_works_over_tls_through_a_proxy,
]
