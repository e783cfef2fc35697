"""One case's server, with its service and a model that answers `re:` and the words of the message."""

from __future__ import annotations

import contextlib
import json
import re
import signal
import threading
from typing import Any

from common.harness import Home, Json, MockModel, Reply, Server, expect, wait_for

from .service import GROUP, Post, Service

WORD = re.compile(r"word-\w+")


class Stage:
    def __init__(self, stack: contextlib.ExitStack, service: Service) -> None:
        self.stack, self.service = stack, service
        # What the model does next, before it goes back to its usual answer.
        self.script: list[Reply] = []
        self.may_answer = threading.Event()
        self.may_answer.set()
        self.model = stack.enter_context(MockModel(self.answer))
        self.home = stack.enter_context(Home())
        stack.callback(self.may_answer.set)
        self.configure()

    def configure(self, **more: Any) -> None:
        self.home.configure({**self.model.config(exec="ask"), **self.service.config(), **more})

    def make_ann_the_owner(self) -> None:
        self.configure(owner=f"{self.service.name}:{self.service.ids['ann']}")

    def answer(self, request: Json) -> Reply:
        self.may_answer.wait(60)
        if self.script:
            return self.script.pop(0)
        asked = [message for message in request["messages"] if message["role"] == "user"][-1]
        return Reply(f"re:{''.join(WORD.findall(json.dumps(asked))[-1:])}")

    def start(self) -> None:
        """Returns once the bot listens to the service."""
        beats = self.service.beats
        self.server = self.stack.enter_context(Server(self.home))
        wait_for("the bot to listen", lambda: self.service.beats > beats, 30)

    def kill(self) -> None:
        self.server.stop(signal.SIGKILL)

    def log(self) -> str:
        return (self.home.root / "serve.log").read_text()

    def await_log(self, part: str) -> None:
        wait_for(f"{part!r} in the log", lambda: part in self.log(), 30)

    def posts(self, chat: str, part: str = "") -> list[Post]:
        return [post for post in self.service.posts if post.chat == chat and part in post.text]

    def await_post(self, chat: str, part: str) -> Post:
        return wait_for(f"{part!r} in the chat of {chat}", lambda: self.posts(chat, part), 30)[0]

    def chat(self, user: str, word: str, **more: Any) -> Post:
        """Says `word-<word>` and waits for its answer. A chat is served in order, so all before it is done."""
        self.service.say(user, f"word-{word}", **more)
        return self.await_post(GROUP if more.get("in_group") else user, f"re:word-{word}")

    def prompt(self) -> str:
        """All the text of the model's last request."""
        return json.dumps(self.model.requests[-1]["messages"], ensure_ascii=False)

    def expect_posts(self, chat: str, *words: str) -> None:
        seen = [post.text for post in self.posts(chat)]
        expect(
            seen == [f"re:word-{word}" for word in words],
            f"{chat} was sent {seen}, not the answers to {words}",
        )

    def stored(self) -> str:
        return "".join(path.read_text() for path in (self.home.path / "journal").iterdir())
