"""Cases that only one service has."""

from __future__ import annotations

import contextlib
import json
import signal
import subprocess
from collections.abc import Iterator

from common.harness import Json, Reply, binary, expect, wait_for

from .bridge import Bridge
from .contract import Case
from .discord import BOT, GROUP_ID, Discord, user_of
from .feishu import Feishu
from .matrix import Matrix
from .service import GROUP, Refusal, Service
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


@contextlib.contextmanager
def answered_with(stage: Stage, answer: str) -> Iterator[None]:
    """What ann does inside gets this as the next post. With no answer, the next one shows that none came."""
    with stage.service.changed:
        before = len(stage.posts("ann"))
        yield
    if answer:
        post = wait_for(f"the answer {answer!r}", lambda: stage.posts("ann")[before:])[0]
        expect(answer in post.text, f"{post.text!r} came in place of {answer!r}")


def matrix_reads_each_kind_or_says_that_it_cannot(stage: Stage) -> None:
    service = stage.service
    assert isinstance(service, Matrix)
    stage.start()
    stage.chat("ann", "before")
    service.media.append(b"12345")
    song = {"msgtype": "m.audio", "body": "word-song", "filename": "a.mp3", "url": "mxc://example.org/0"}
    vote = {"m.relates_to": {"rel_type": "m.reference", "event_id": "$0"}}
    events: list[tuple[str, Json, str]] = [
        ("m.room.message", song, "re:word-song"),
        ("m.room.message", {**song, "org.matrix.msc3245.voice": {}}, "cannot listen"),
        ("org.matrix.msc3381.poll.start", {"org.matrix.msc1767.text": "word-poll"}, "re:word-poll"),
        ("org.matrix.msc3381.poll.response", vote, ""),
        ("m.room.redaction", {"redacts": "$0"}, ""),
        ("m.room.message", {}, ""),
        ("m.call.invite", {"call_id": "1"}, "cannot read that kind"),
        ("org.example.of_next_year", {"a": 1}, "cannot read that kind"),
        *[("m.room.encrypted", {"ciphertext": "AAAA"}, "cannot read encrypted")] * 2,
    ]
    for kind, content, answer in events:
        with answered_with(stage, answer):
            service.add(service.room_of("ann"), service.ids["ann"], content, kind)
    expect(len(stage.posts("ann")) == 1 + sum(bool(answer) for _, _, answer in events), str(service.posts))


def a_thread_or_reply_under_the_bots_message_is_answered(stage: Stage) -> None:
    service = stage.service
    assert isinstance(service, Matrix)
    stage.start()
    stage.chat("ann", "before", in_group=True)
    with service.changed:
        hers, ours = (event["event_id"] for event in service.events[-2:])
        relations = {
            "aside": {"rel_type": "m.thread", "event_id": hers},
            "thread": {"rel_type": "m.thread", "event_id": ours},
            "within": {"rel_type": "m.thread", "event_id": ours, "m.in_reply_to": {"event_id": hers}},
            "reply": {"m.in_reply_to": {"event_id": ours}},
        }
        stage.script += [Reply(f"re:word-{word}") for word in ("thread", "within", "reply")]
        for word, relation in relations.items():
            content = {"msgtype": "m.text", "body": word, "m.relates_to": relation}
            service.add("!group", service.ids["bob"], content)
    stage.chat("ann", "after", in_group=True)
    stage.expect_posts(GROUP, "before", "thread", "within", "reply", "after")
    expect("> Bob: aside" in stage.prompt(), stage.prompt())


def discord_reads_each_kind_or_says_that_it_cannot(stage: Stage) -> None:
    service = stage.service
    assert isinstance(service, Discord)
    stage.start()
    stage.chat("ann", "before")
    card = {"embeds": [{"title": "Alert", "fields": [{"name": "Disk", "value": "word-full"}]}]}
    messages: list[tuple[Json, str]] = [
        ({"type": 6}, ""),
        ({"message_snapshots": [{"message": card}]}, "re:word-full"),
        ({"type": 99, "content": "word-new"}, "re:word-new"),
        ({"type": 99}, "cannot read that kind"),
        ({"type": 19, "activity": {}, "referenced_message": service.history[0]}, "cannot read that kind"),
    ]
    for fields, answer in messages:
        with answered_with(stage, answer):
            message = service.message("201", user_of("101", "ann"), "") | fields
            service.history.append(message)
            service.dispatch("MESSAGE_CREATE", message)


def a_thread_under_the_bots_message_needs_no_mention(stage: Stage) -> None:
    service = stage.service
    assert isinstance(service, Discord)
    stage.start()
    stage.chat("ann", "before")
    with service.changed:
        starter = service.message(GROUP_ID, user_of("101", "ann"), "")
        service.dispatch("MESSAGE_CREATE", starter | {"type": 21, "referenced_message": {"author": BOT}})
    stage.chat("ann", "one", in_group=True, addressed=False)
    stage.kill()
    stage.start()
    stage.chat("bob", "two", in_group=True, addressed=False)


def feishu_reads_each_kind_or_says_that_it_cannot(stage: Stage) -> None:
    service = stage.service
    assert isinstance(service, Feishu)
    stage.start()
    stage.chat("ann", "before")
    before = service.events[-1]["event"]

    def send(kind: str, content: Json) -> None:
        fields = {"message_type": kind, "content": json.dumps(content), "parent_id": "om_0"}
        with service.changed:
            message = before["message"] | fields | {"message_id": f"om_{kind}"}
            service.push("im.message.receive_v1", before | {"message": message})

    for kind in ("sticker", "folder", "share_chat", "share_user", "todo", "vote", "hongbao", "of_next_year"):
        with answered_with(stage, "cannot read that kind"):
            send(kind, {"key": "1"})
    pieces = [{"tag": "text", "text": "Look"}, {"tag": "emotion", "emoji_type": "SMILE"}, {"tag": "new"}]
    send("post", {"content": [pieces]})
    stage.await_post("ann", "Part of that message")
    wait_for("the model to read the rest", lambda: "Look[SMILE]" in stage.prompt())


def the_other_code_of_a_rate_limit_is_waited_out(stage: Stage) -> None:
    refusals = [Refusal(400, {"code": 11232, "msg": "frequency limited"})]

    def watch(step: str, _: str) -> None:
        if step == "sending" and refusals:
            raise refusals.pop()

    stage.service.watch = watch
    stage.start()
    stage.chat("ann", "one")
    stage.await_log("is kept")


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
    Matrix: [
        matrix_reads_each_kind_or_says_that_it_cannot,
        a_thread_or_reply_under_the_bots_message_is_answered,
    ],
    Discord: [
        a_session_is_resumed_or_else_the_history_is_read,
        it_does_without_the_content_intent,
        discord_reads_each_kind_or_says_that_it_cannot,
        a_thread_under_the_bots_message_needs_no_mention,
    ],
    Feishu: [
        feishu_reads_each_kind_or_says_that_it_cannot,
        the_other_code_of_a_rate_limit_is_waited_out,
        events_that_were_given_up_come_from_the_history,
        no_call_is_spent_while_idle_and_an_old_token_is_renewed,
    ],
    Bridge: [
        faulty_lines_are_named_and_the_rest_go_on,
        what_was_begun_in_private_stays_out_of_a_chat_that_becomes_a_group,
    ],
}
