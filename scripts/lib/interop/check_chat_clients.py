"""Other people's clients against the fakes of Discord and Feishu, so that those are not only our own reading."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

from channels.discord import Discord
from channels.feishu import APP, Feishu
from channels.service import GROUP, SECRET, Post
from common.harness import expect, stop_process, wait_for

from . import outside


def converse(service: Discord | Feishu, script: str, *arguments: str) -> None:
    """The client's bot answers `text`, `quote` and `file` of each message, and says who pressed its button."""
    python = outside.pip("chat-clients", "lark-oapi==1.7.5", "discord.py==2.7.1") / "bin/python"
    command = [str(python), "-I", str(Path(__file__).with_name(script)), service.url, SECRET, *arguments]
    process = subprocess.Popen(command, env={"PATH": os.environ["PATH"]}, start_new_session=True)

    def await_post(chat: str, text: str) -> Post:
        def find() -> Post | None:
            expect(process.poll() is None, f"{script} has ended; see its output above")
            return next((post for post in service.posts if (post.chat, post.text) == (chat, text)), None)

        return wait_for(f"{text!r} in the chat of {chat}", find, 60)

    try:
        wait_for("the client to connect", lambda: service.beats or process.poll() is not None, 180)
        service.say("ann", "你好 " * 300 + "!")
        await_post("ann", "text " + "你好 " * 300 + "!")
        service.say("bob", "all", in_group=True, quote="earlier")
        await_post(GROUP, "mentioned, quoting earlier")
        service.say("ann", "", file=("a.txt", b"12345"))
        wait_for("the file", lambda: any(post.file == ("a.txt", b"12345") for post in service.posts))
        service.say("ann", "ask")
        service.approve("ann", await_post("ann", "May I?"))
        await_post("ann", f"approve:1 by {service.ids['ann']}")
        wait_for("the answer to the press", lambda: service.answers_to_presses)
        service.go_down()
        service.say("ann", "missed")
        service.is_down = False
        await_post("ann", "text missed")
        if isinstance(service, Feishu):
            wait_for("the acknowledgements", lambda: not service.unacknowledged)
        texts = [post.text for post in service.posts]
        expect(len(texts) == len(set(texts)) and not service.misuses, f"{texts} {service.misuses}")
    finally:
        stop_process(process)


def discord_py() -> str:
    """discord.py against the fake of Discord."""
    with Discord() as service:
        converse(service, "discord_py_bot.py")
        expect(service.resumes == 1 and service.typing, "a step left no trace")
    return "it signs in, reads, sends, gets a press and resumes"


def lark_oapi() -> str:
    """The official lark-oapi against the fake of Feishu."""
    with Feishu() as service:
        converse(service, "lark_oapi_bot.py", APP)
        expect(service.answers_to_presses[0]["toast"]["content"] == "Done", "the press had no answer")
    return "it connects, joins frames, acknowledges, sends, gets a press and reconnects"
