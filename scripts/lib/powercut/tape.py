"""The record that strace makes, as steps on the home's files and as words to the outside.

A moment is an offset in that record. strace notes a call before it begins and its result before the
thread goes on, so whatever caused something stands before it.
"""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from chaos.provider import MARK
from common.harness import expect
from common.programs import system_program

from .disk import is_ignored

WRITES = {"write", "pwrite64", "writev", "pwritev", "sendto", "sendmsg"}
SYNCS = {"fsync", "fdatasync", "syncfs"}
NAMINGS = {"open": "create", "mkdir": "mkdir", "rename": "rename", "link": "link", "unlink": "remove"}
NAMINGS.update({f"{call}at": verb for call, verb in NAMINGS.items()}, renameat2="rename", rmdir="remove")
OTHERS = {"ftruncate", "fallocate", "execve"}
LINE = re.compile(r"(\d+) +(?:(\w+)\(|<\.\.\. \w+ resumed>)(.*)")
# Strings and paths come in hex, so they hold no punctuation.
STRING = re.compile(r'"([^"]*)"')
DESCRIPTOR = re.compile(r"\w+<([^>]*)>(\(deleted\))?")
PATH = re.compile(r'(?:\w+<([^>]*)>, )?"([^"]*)"')
# How strace gives a result that it could not fetch from a dying thread.
UNKNOWN = re.compile(r"\?|-1 (ENOSYS|\(errno)")
HELD = re.compile(r"/proc/self/fd/(\d+)")


def tracer(tape: Path) -> list[str]:
    """Syncs are slowed as on an SD card, so that other threads get far while one waits."""
    # A leading ? marks a call that an architecture may lack.
    calls = ",".join(f"?{call}" for call in sorted({*WRITES, *SYNCS, *NAMINGS, *OTHERS}))
    slow = f"inject={','.join(sorted(SYNCS))}:delay_enter=8ms"
    options = ["-f", "-qq", "-y", "-xx", "-s", "1000000", "-e", f"trace={calls}", "-e", "signal=none"]
    return [system_program("strace"), "--seccomp-bpf", *options, "-e", slow, "-A", "-o", str(tape)]


@dataclass
class Call:
    thread: int
    name: str
    arguments: str
    began: int
    returned: float = math.inf
    # "?" if its process was killed first.
    result: str = "?"


@dataclass(eq=False)
class Step:
    """What one call did under the home."""

    verb: str
    path: str
    call: Call
    # The new name of a rename or a link.
    target: str = ""
    data: bytes = b""
    # Where a write goes, if not to the end; or the new length.
    offset: int | None = None
    # The server that made it was not listening yet.
    is_early: bool = False

    @property
    def is_doubtful(self) -> bool:
        """A call that a kill overtakes has no result, or its own number in place of one."""
        result = self.call.result
        if self.verb == "write":
            return result != str(len(self.data))
        return result != "0" and not DESCRIPTOR.match(result)


def unhex(text: str) -> bytes:
    return bytes.fromhex(text.replace("\\x", ""))


def calls_in(text: str, start: int) -> list[Call]:
    calls: list[Call] = []
    latest: dict[int, Call] = {}
    for line in text.splitlines(keepends=True):
        began, start = start, start + len(line)
        if not (found := LINE.match(line)):
            continue
        thread, name, rest = int(found[1]), found[2], found[3]
        arguments, has_ended, result = rest.rpartition(" = ")
        if name:
            latest[thread] = Call(thread, name, arguments if has_ended else rest, began)
            calls.append(latest[thread])
        if has_ended and (call := latest.pop(thread, None)):
            call.returned = start - 1
            call.result = "?" if UNKNOWN.match(result) else result.removesuffix(" (DELAYED)")
    return calls


@dataclass
class Tape:
    path: Path
    home: str
    # Each write to a socket, and when each tool call's command was started.
    words: list[tuple[int, bytes]] = field(default_factory=list)
    marks: dict[str, int] = field(default_factory=dict)
    read_up_to: int = 0
    # What each thread last opened as each descriptor, for paths through /proc/self/fd.
    held: dict[tuple[int, str], str] = field(default_factory=dict)

    def now(self) -> int:
        return self.path.stat().st_size

    def read_life(self) -> list[Step]:
        """The steps of the server that has just ended."""
        with self.path.open(encoding="ascii") as file:
            file.seek(self.read_up_to)
            text = file.read()
        calls, steps, is_early = calls_in(text, self.read_up_to), [], True
        self.read_up_to += len(text)
        for call in calls:
            if call.result != "?" and not call.result[0].isdigit():
                continue
            for step in self.steps_of(call):
                is_early = is_early and not step.data.startswith(b"listening on")
                step.is_early = is_early
                step.path, step.target = self.within(step.path), self.within(step.target)
                if step.path and not is_ignored(step.path):
                    steps.append(step)
        return steps

    def within(self, path: str) -> str:
        return os.path.relpath(path, self.home) if f"{path}/".startswith(f"{self.home}/") else ""

    def steps_of(self, call: Call) -> Iterator[Step]:
        if call.name == "execve":
            for mark in MARK.findall(str([unhex(text) for text in STRING.findall(call.arguments)])):
                self.marks.setdefault(mark, call.began)
        elif call.name in NAMINGS:
            yield from self.namings(call)
        elif (found := DESCRIPTOR.match(call.arguments)) and not found[2]:
            yield from self.changes(call, unhex(found[1]).decode())

    def changes(self, call: Call, file: str) -> Iterator[Step]:
        numbers = [int(number) for number in re.findall(r", (\d+)", call.arguments[-60:])]
        if call.name in SYNCS:
            # Only a sync that was seen to succeed counts.
            if call.result == "0":
                yield Step("sync all" if call.name == "syncfs" else "sync", file, call)
        elif call.name == "ftruncate":
            yield Step("resize", file, call, offset=numbers[-1])
        elif call.name == "fallocate":
            if "KEEP_SIZE" not in call.arguments:
                yield Step("grow", file, call, offset=sum(numbers[-2:]))
        else:
            data = unhex("".join(STRING.findall(call.arguments)))
            if file.startswith("socket:"):
                self.words.append((call.began, data))
            elif data:
                yield Step(
                    "write", file, call, data=data, offset=numbers[-1] if call.name[0] == "p" else None
                )

    def namings(self, call: Call) -> Iterator[Step]:
        verb, paths = NAMINGS[call.name], []
        for folder, name in PATH.findall(call.arguments):
            path = os.path.join(os.fsdecode(unhex(folder)), os.fsdecode(unhex(name)))
            paths.append(os.path.normpath(HELD.sub(lambda m: self.held.get((call.thread, m[1]), m[0]), path)))
        # Of a thread that died at the call's door, strace could not read the paths.
        if len(paths) < (2 if verb in ("rename", "link") else 1):
            return
        if verb != "create":
            yield Step(verb, paths[0], call, target="".join(paths[1:]))
            return
        if opened := DESCRIPTOR.match(call.result):
            paths[0] = self.held[call.thread, call.result.split("<")[0]] = os.fsdecode(unhex(opened[1]))
        expect(
            not re.search("O_D?SYNC", call.arguments), f"{paths[0]} syncs each write, which is not modelled"
        )
        if "O_CREAT" in call.arguments:
            yield Step("create", paths[0], call)
        if "O_TRUNC" in call.arguments:
            yield Step("resize", paths[0], call, offset=0)

    def said_at(self, words: bytes, after: float, before: float) -> int | None:
        """When the server wrote what a client then read. Of several, the last can wrong nobody."""
        for moment, data in reversed(self.words):
            if after <= moment < before and words in data:
                return moment
        return None
