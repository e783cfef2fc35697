"""Cases that only one service has."""

from __future__ import annotations

import json
import signal
import subprocess

from common.harness import Reply, binary, expect, wait_for

from .bridge import Bridge
from .contract import Case
from .discord import Discord
from .feishu import Feishu
from .service import Service
from .stage import Stage


def a_session_is_resumed_or_else_the_history_is_read(stage: Stage) -> None:
    service = stage.service
    assert isinstance(service, Discord)
    stage.start()
    for word, is_forgotten in (("resumed", False), ("fetched", True)):
        service.go_down()
        service.say("ann", f"word-{word}")
        service.sessions += service.sessions[-1:] * is_forgotten
        service.is_down = False
        stage.await_post("ann", f"re:word-{word}")
    stage.expect_posts("ann", "resumed", "fetched")
    expect((service.resumes, len(service.sessions)) == (1, 3), "the first session was not resumed")


def it_does_without_the_content_intent(stage: Stage) -> None:
    assert isinstance(stage.service, Discord)
    stage.service.has_content_intent = False
    stage.start()
    stage.chat("ann", "one")
    stage.await_log("Message Content intent")


def events_that_were_given_up_come_from_the_history(stage: Stage) -> None:
    service = stage.service
    assert isinstance(service, Feishu)
    stage.start()
    stage.chat("ann", "before")
    stage.server.stop(signal.SIGTERM)
    words = [str(number) for number in range(25)]
    for word in words:
        service.say("ann", f"word-{word}")
    service.unacknowledged.clear()
    stage.start()
    stage.chat("ann", "after")
    stage.expect_posts("ann", "before", *words, "after")


def no_call_is_spent_while_idle_and_an_old_token_is_renewed(stage: Stage) -> None:
    service = stage.service
    assert isinstance(service, Feishu)
    stage.start()
    calls, beats = service.calls, service.beats
    wait_for("some pings", lambda: service.beats > beats + 1)
    expect(service.calls == calls, "an idle bot has made a call")
    service.token = "t-2"
    stage.chat("ann", "one")


def faulty_lines_are_named_and_the_rest_go_on(stage: Stage) -> None:
    service = stage.service
    assert isinstance(service, Bridge)
    stage.start()
    assert service.lines
    service.lines.write(b'Starting up\n\n{"type":"news"}\r\n{"type":"message","id":7,"text":"no peer"}\n')
    service.lines.write(
        b'\xef\xbb\xbf{"type":"message","id":8,"peer":"c-ann","sender":"u-ann","text":"word-a"}\r\n'
    )
    stage.chat("ann", "b")
    stage.expect_posts("ann", "a", "b")
    stage.await_log("A bridge logs to standard error")
    rejected = service.misuses.pop()
    expect("'id': 7" in rejected and "missing field `peer`" in rejected, rejected)


def what_was_begun_in_private_stays_out_of_a_chat_that_becomes_a_group(stage: Stage) -> None:
    service = stage.service
    assert isinstance(service, Bridge)
    stage.configure(owner="session:main")
    stage.start()
    stage.script += [Reply(calls=[("cron", {"action": "add", "every": "1d", "message": "word-pills"})])]
    stage.chat("ann", "a")
    stage.script += [Reply(calls=[("cron", {"action": "list"})])]
    service.write(
        {
            "type": "message",
            "id": "g",
            "peer": "c-ann",
            "sender": "u-ann",
            "text": "word-b",
            "group": True,
            "addressed": True,
        }
    )
    stage.await_post("ann", "re:word-b")
    expect("pills" not in stage.prompt(), stage.prompt())
    job = json.loads((stage.home.path / "jobs.json").read_text())["jobs"][0]["id"]
    subprocess.run([binary(), "jobs", "run", job], env=stage.home.env, capture_output=True, check=True)
    stage.chat("ann", "c")
    expect(not stage.posts("ann", "re:word-pills"), "the group was reminded")
    wait_for(
        "the owner to be",
        lambda: any("re:word-pills" in path.read_text() for path in stage.home.transcripts()),
    )


CASES: dict[type[Service], list[Case]] = {
    Discord: [a_session_is_resumed_or_else_the_history_is_read, it_does_without_the_content_intent],
    Feishu: [
        events_that_were_given_up_come_from_the_history,
        no_call_is_spent_while_idle_and_an_old_token_is_renewed,
    ],
    Bridge: [
        faulty_lines_are_named_and_the_rest_go_on,
        what_was_begun_in_private_stays_out_of_a_chat_that_becomes_a_group,
    ],
}
