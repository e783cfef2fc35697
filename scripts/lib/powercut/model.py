"""The model. A message's verb says what it does, and no two of its answers or commands are alike, so
that work which is done again cannot pass for the same."""

from __future__ import annotations

import itertools
import re
import threading
from collections import defaultdict
from pathlib import Path

from chaos.provider import ANSWERED, TAG
from common.harness import Json, Reply

VERBS = "run|hold|lecture|create|erase|edit|append|launch|delegate|allow|deny|stop|study|recall"
ORDER = re.compile(rf"\b({VERBS}) ({TAG.pattern})")
FACT = re.compile(TAG.pattern.replace("msg", "fact"))
SUMMARY = re.compile(rf"Summary \d+:( {FACT.pattern})*( And so on\.)* That is all\.")
FILE_NAME = re.compile(rf"{TAG.pattern}\.txt")
LECTURE_PARTS = 3
# Each is of several sectors, so that a cut can keep some and not others.
OLD_TEXT = "old\n" + "the user's own words\n" * 60
NEW_TEXT = "the model's words\n" * 60


def file_for(verb: str, tag: str) -> str:
    return f"made/{tag}.txt" if verb == "create" else f"{tag}.txt"


def fact_of(tag: str) -> str:
    """How a summary names a message. With its tag, it would be answered again."""
    return tag.replace("msg", "fact", 1)


def facts_in(request: Json) -> str:
    """Of what the user said, so that an answer cannot stand in for a message that is lost."""
    said = [str(message["content"]) for message in request["messages"] if message["role"] == "user"]
    text = ANSWERED.sub("", " ".join(said))
    facts = [*FACT.findall(text), *map(fact_of, TAG.findall(text))]
    return "".join(f" {fact}" for fact in dict.fromkeys(facts))


class Model:
    def __init__(self, effects: Path) -> None:
        self.effects = effects
        self.numbers = itertools.count()
        # Only while recording does anything need to last.
        self.is_recording = True
        self.gates: dict[str, threading.Event] = defaultdict(threading.Event)

    def __call__(self, request: Json) -> Reply:
        if str(request["messages"][0]["content"]).startswith("You summarise"):
            return self.summary(request)
        if "List the lasting facts" in str(request["messages"][-1]["content"]):
            return Reply(f"-{facts_in(request)}")
        tags: list[str] = []
        said, rounds = "", 0
        for message in request["messages"]:
            if message["role"] == "user":
                said, rounds = str(message["content"]), 0
                if "Background work has ended" not in said:
                    tags += TAG.findall(FILE_NAME.sub("", said))
            elif message.get("tool_calls"):
                rounds += 1
            elif message["role"] == "tool":
                # An edit that has been made already only fails.
                rounds -= "outcome unknown" in message["content"] and "edit msg-" in said
            elif message["role"] == "assistant" and ANSWERED.search(str(message["content"])):
                tags = []
        verb, tag = (ORDER.findall(said) or [("", "")])[-1]
        if verb == "hold" and self.is_recording:
            self.gates[tag].wait(300)
        if calls := self.calls(verb, tag, rounds):
            return Reply(calls=calls)
        number = next(self.numbers)
        text = f"Answer{''.join(f' re:{tag}' for tag in dict.fromkeys(tags))} number {number}."
        if verb == "lecture":
            text += "".join(f"\n\n{tag}/{part} {f'{number:05} ' * 500}." for part in range(LECTURE_PARTS))
        if verb == "recall":
            text += f" I know{facts_in(request)}."
        return Reply(text + " So it is." * (number % 4 * 30))

    def summary(self, request: Json) -> Reply:
        # It is refused if it is longer than what it stands for.
        filler = " And so on." * min(30, len(request["messages"][-1]["content"]) // 50)
        return Reply(f"Summary {next(self.numbers)}:{facts_in(request)}{filler} That is all.")

    def command(self, rest: str) -> tuple[str, Json]:
        return "exec", {"command": f"echo mark-{next(self.numbers):08} >> {self.effects}{rest}"}

    def calls(self, verb: str, tag: str, rounds: int) -> list[tuple[str, Json]]:
        if verb == "run" and rounds < 2:
            return [self.command("; printf 'x%0700d' 0") for _ in range(2 - rounds)]
        if verb == "study" and not rounds:
            return [self.command("; printf 'x%03000d' 0")]
        # The comment tells the owner what to answer.
        if verb in ("allow", "deny", "stop") and not rounds:
            return [self.command(f" # {verb}")]
        path, pause = file_for(verb, tag), "sleep 0.05; " * self.is_recording
        calls: dict[str, tuple[str, Json]] = {
            "create": ("write", {"path": path, "content": NEW_TEXT}),
            "append": ("write", {"path": path, "content": NEW_TEXT, "append": True}),
            "edit": ("edit", {"path": path, "edits": [{"oldText": "old\n", "newText": NEW_TEXT}]}),
            "erase": ("exec", {"command": f"rm -f {path}"}),
            "launch": ("exec", {"command": f"{pause}echo {tag}-output", "background": True}),
            "delegate": ("sessions_spawn", {"task": f"Think about {tag}"}),
        }
        return [calls[verb]] if verb in calls and not rounds else []
