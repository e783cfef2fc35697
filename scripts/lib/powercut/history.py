"""Every change to each file and folder since the last time that all was safe, and the syncs among them.

The rule is POSIX's, and no kinder file system's: a change is safe once a sync of that very file or
folder has begun after it and has returned. Syncing a file does not make its name safe.
"""

from __future__ import annotations

import itertools
import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from common.harness import Failed

from . import kinds
from .disk import Disk, Entry, contents
from .tape import Step


class Unaccounted(Failed):
    """The steps do not add up to the disk that was found."""


@dataclass(eq=False)
class Change:
    step: Step
    # For a file: what is written at `offset`. Without data, `offset` is its new length.
    offset: int = 0
    data: bytes = b""
    # For a folder: what each name now stands for.
    names: dict[str, Node | None] = field(default_factory=dict)

    def apply(self, content: bytearray) -> None:
        content.extend(bytes(max(0, self.offset - len(content))))
        content[self.offset : self.offset + len(self.data) if self.data else None] = self.data


@dataclass(eq=False)
class Node:
    # Its first name that was not a temporary one.
    path: str
    is_folder: bool
    modified_ns: int
    first_content: bytes = b""
    first_names: dict[str, Node] = field(default_factory=dict)
    changes: list[Change] = field(default_factory=list)
    syncs: list[Step] = field(default_factory=list)
    # As the running system sees it.
    content: bytearray = field(default_factory=bytearray)
    names: dict[str, Node] = field(default_factory=dict)

    def kinds_of(self, change: Change) -> set[str]:
        step = change.step
        if self.is_folder:
            named = next((node.path for node in change.names.values() if node), step.path)
            return {f"{kinds.file_kind(named)}:{step.verb}"}
        kind = kinds.file_kind(self.path)
        return {f"{kind}:{place}" for place in kinds.places(kind, change.data)}

    def named_syncs(self, succeeded_at: float) -> Iterator[tuple[Step, set[str]]]:
        """Each sync with what it was for. One of the journal's can be for several threads' records."""
        kind, own, covered = kinds.file_kind(self.path), {}, set()
        for sync in self.syncs:
            fresh = [c for c in self.changes if c.step.call.returned < sync.call.began and c not in covered]
            covered.update(fresh)
            own.update({change.step.call.thread: change for change in fresh})
            last = own.pop(sync.call.thread, None)
            if sync.verb == "sync all":
                yield sync, {"disk:all"}
            elif sync.is_early and not last:
                yield sync, {f"{kind}:start"}
            elif sync.call.began > succeeded_at:
                yield sync, {f"{kind}:switch"}
            elif kind == "journal" and fresh and not self.is_folder:
                named = {name for change in fresh for name in self.kinds_of(change)}
                yield sync, {name for name in named if name.split(":")[1] not in kinds.INCIDENTAL} or named
            elif last or fresh:
                yield sync, self.kinds_of(last or fresh[-1])
            else:
                yield sync, {f"{kind}:nothing"}


class History:
    def __init__(self, base: Disk, steps: Sequence[Step]) -> None:
        self.base, self.steps = base, list(steps)
        self.root = Node(".", True, 0)
        self.nodes = [self.root]
        self.began_ns = time.time_ns()
        inodes: dict[int, Node] = {}
        for path, (content, inode, modified_ns) in base.items():
            if inode not in inodes:
                inodes[inode] = Node(path, content is None, modified_ns, content or b"")
                inodes[inode].content[:] = content or b""
            folder, name = self.find(os.path.dirname(path)), os.path.basename(path)
            folder.first_names[name] = folder.names[name] = inodes[inode]
        self.nodes += inodes.values()
        for step in steps:
            self.take(step)
        self.syncs = {node: list(node.named_syncs(self.succeeded_at(node))) for node in self.nodes}

    def succeeded_at(self, node: Node) -> float:
        """For a file of the journal: when the next was begun."""
        if not node.path.startswith("journal/"):
            return math.inf
        later = (step for step in self.steps if step.path.startswith("journal/") and step.path > node.path)
        return next((step.call.began for step in later), math.inf)

    def find(self, path: str) -> Node:
        node = self.root
        for name in path.split("/") if path not in ("", ".") else []:
            node = node.names[name]
        return node

    def take(self, step: Step) -> None:
        if step.verb == "sync":
            self.find(step.path).syncs.append(step)
        elif step.verb == "sync all":
            for node in self.nodes:
                node.syncs.append(step)
        elif step.verb in ("write", "resize", "grow"):
            node = self.find(step.path)
            offset = len(node.content) if step.offset is None else step.offset
            if step.verb != "grow" or offset > len(node.content):
                node.changes.append(Change(step, offset, step.data))
                node.changes[-1].apply(node.content)
        else:
            self.name(step)

    def name(self, step: Step) -> None:
        edits: dict[str, Node | None] = {}
        folder = self.find(os.path.dirname(step.path))
        if step.verb in ("create", "mkdir") and os.path.basename(step.path) not in folder.names:
            self.nodes.append(Node(step.path, step.verb == "mkdir", self.began_ns))
            edits[step.path] = self.nodes[-1]
        if step.verb in ("rename", "link"):
            node = edits[step.target] = self.find(step.path)
            node.path = step.target if kinds.TEMPORARY.search(node.path) else node.path
        if step.verb in ("rename", "remove"):
            edits[step.path] = None
        # A rename within one folder is one change, and so is never half done.
        for parent, paths in itertools.groupby(edits, os.path.dirname):
            folder = self.find(parent)
            folder.changes.append(Change(step, names={os.path.basename(path): edits[path] for path in paths}))
            folder.names = renamed(folder.names, folder.changes[-1])

    def safe_from(self, is_dropped: Callable[[set[str]], bool]) -> dict[Change, float]:
        """When each change becomes safe, had the syncs that are dropped not been made."""
        safe = {}
        for node, syncs in self.syncs.items():
            made = [sync.call for sync, names in syncs if not is_dropped(names)]
            for change in node.changes:
                later = (sync.returned for sync in made if sync.began > change.step.call.returned)
                safe[change] = min(later, default=math.inf)
        return safe

    def disk(self, names: Callable[[Node], dict[str, Node]], content: Callable[[Node], bytes]) -> Disk:
        disk, files = {}, dict[Node, bytes]()

        def walk(folder: Node, prefix: str) -> None:
            for name, node in names(folder).items():
                if not node.is_folder and node not in files:
                    files[node] = content(node)
                disk[prefix + name] = Entry(files.get(node), id(node), node.modified_ns)
                if node.is_folder:
                    walk(node, f"{prefix}{name}/")

        walk(self.root, "")
        return disk

    def continued(self, steps: list[Step], found: Disk) -> History:
        """With one more life. It must give the disk that was found, which shows that the record is whole
        and tells which of the calls that a kill overtook were carried out."""
        doubtful = [step for step in steps if step.is_doubtful]
        problem: object = None
        for count in range(len(doubtful) + 1):
            for undone in itertools.combinations(doubtful, count):
                try:
                    history = History(self.base, self.steps + [step for step in steps if step not in undone])
                except KeyError as missing:
                    problem = missing
                    continue
                live = history.disk(lambda node: node.names, lambda node: bytes(node.content))
                if not (problem := sorted({path for path, _ in contents(live) ^ contents(found)})):
                    return history
        raise Unaccounted(f"the record does not account for {problem}; teach tape.py the call that made it")


def renamed(names: dict[str, Node], change: Change) -> dict[str, Node]:
    return {name: node for name, node in {**names, **change.names}.items() if node}
