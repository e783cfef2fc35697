"""A model that cuts, stalls and throttles, and whose tool calls and answers can be traced.

Every message holds a unique tag. An answer repeats the tags that it was asked about, and every tool
call appends a unique mark to a file, so a call that runs twice leaves its mark twice.
"""

from __future__ import annotations

import json
import random
import re
import threading
import time
from collections import Counter

from common.harness import Json, Reply

TAG = re.compile(r"msg-[a-z0-9]+-\d{6}")
ANSWERED = re.compile(rf"re:({TAG.pattern})")
MARK = re.compile(r"mark-\d{8}")
EFFECTS = "effects.log"
STALL_SECONDS = 0.4
FAULTS = {"cut": 6, "stall": 2, "throttle": 4, "error": 2, "none": 86}


def tag_of(session: str, number: int) -> str:
    return f"msg-{session}-{number:06}"


class Provider:
    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.random = random.Random(f"{seed} provider")
        self.lock = threading.Lock()
        self.faulty = True
        self.faults: Counter[str] = Counter()
        self.marks = 0

    def __call__(self, request: Json) -> Reply:
        with self.lock:
            fault = self.random.choices(list(FAULTS), list(FAULTS.values()))[0] if self.faulty else "none"
            self.faults[fault] += 1
            reply = self.reply_to(request)
        if fault == "throttle":
            return Reply("Slow down", status=429, headers={"retry-after-ms": "30"})
        if fault == "error":
            return Reply("Overloaded", status=503)
        if fault == "stall":
            time.sleep(2 * STALL_SECONDS)
        reply.cut = fault == "cut"
        return reply

    def reply_to(self, request: Json) -> Reply:
        if not request.get("tools"):
            return Reply("Summary: the user sent numbered messages, and each was dealt with.")
        tags: list[str] = []
        rounds = 0
        for message in request["messages"]:
            if message["role"] == "user":
                tags += TAG.findall(json.dumps(message["content"]))
                rounds = 0
            elif message.get("tool_calls"):
                rounds += 1
            elif ANSWERED.search(json.dumps(message.get("content"))):
                tags = []
        # The plan depends on the message alone, so that a resumed run goes on where it was.
        plan = random.Random(f"{self.seed} {tags[-1:]}")
        if rounds < plan.choice((0, 0, 1, 1, 2)):
            return Reply(calls=[self.tool_call() for _ in range(plan.choice((1, 1, 2)))], pause=0.004)
        return Reply(["Answer", *(f" re:{tag}" for tag in dict.fromkeys(tags)), " done."], pause=0.004)

    def tool_call(self) -> tuple[str, Json]:
        self.marks += 1
        # The sleep keeps the call open after its effect: a kill there is what tempts a second run.
        return "exec", {"command": f"echo mark-{self.marks:08} >> {EFFECTS}; sleep 0.02"}
