"""The disks that a power cut could leave."""

from __future__ import annotations

import bisect
import fnmatch
import itertools
import random
from collections.abc import Sequence
from dataclasses import dataclass

from .disk import Disk, contents
from .history import Change, History, Node, renamed

SECTOR = 512
# What becomes of all that is not safe, and how often that is tried. `names` keeps the changes to folders
# and loses those to files, and `data` is the reverse. From `torn` on, each file and name has its own luck.
FATES = {"lost": 3, "kept": 1, "names": 1, "data": 1, "torn": 3, "zeroed": 2, "reordered": 4}


@dataclass
class Cut:
    moment: float
    fate: str
    disk: Disk


def content_after(content: bytearray, pending: list[Change], fate: str, dice: random.Random) -> bytes:
    """`content` is what is safe."""
    versions = [bytes(content)]
    for change in pending:
        change.apply(content)
        versions.append(bytes(content))
    if fate in ("torn", "zeroed", "reordered") and dice.random() < 0.2:
        fate = dice.choice(("lost", "kept"))
    if fate in ("lost", "names"):
        return versions[0]
    if fate in ("kept", "data"):
        return versions[-1]
    if fate == "reordered":
        # The length, and each sector, is that of some moment since the last sync.
        length = len(versions[-1] if dice.random() < 0.7 else dice.choice(versions))
        # Shortening a file changes only its length.
        stored = list(itertools.accumulate(versions, lambda old, new: new + old[len(new) :]))
        starts = range(0, length, SECTOR)
        choices = (stored[-1] if dice.random() < 0.6 else dice.choice(stored) for _ in starts)
        sectors = (version[at : at + SECTOR].ljust(SECTOR, b"\0") for at, version in zip(starts, choices))
        return b"".join(sectors)[:length]
    at = dice.randrange(len(pending))
    torn, last = bytearray(versions[at]), pending[at]
    if part := last.data[: dice.choice((0, len(last.data) - 1, dice.randint(0, len(last.data))))]:
        Change(last.step, last.offset, part).apply(torn)
    # The new length can reach the disk before the data does.
    return bytes(torn).ljust(len(versions[-1]) if fate == "zeroed" else 0, b"\0")


class Cutter:
    def __init__(self, history: History, dropped: Sequence[str] = ()) -> None:
        def is_dropped(names: set[str]) -> bool:
            return all(any(fnmatch.fnmatch(name, pattern) for pattern in dropped) for name in names)

        self.history, self.dropped = history, dropped
        self.safe = history.safe_from(is_dropped)

    def at(self, moment: float, fate: str, dice: random.Random) -> Cut:
        """The power fails before anything that begins or returns at `moment`."""

        def made(node: Node) -> list[Change]:
            return [change for change in node.changes if change.step.call.began < moment]

        def names(folder: Node) -> dict[str, Node]:
            chance = {"lost": 0, "data": 0, "kept": 1, "names": 1}.get(fate, 0.6)
            found, stuck = folder.first_names, set[str]()
            for change in made(folder):
                # Changes to one name stay in their order.
                if self.safe[change] < moment or (dice.random() < chance and stuck.isdisjoint(change.names)):
                    found = renamed(found, change)
                else:
                    stuck.update(change.names)
            return found

        def content(file: Node) -> bytes:
            safe, pending = bytearray(file.first_content), []
            for change in made(file):
                written_at[id(file)] = self.history.began_ns + change.step.call.began
                if self.safe[change] < moment:
                    change.apply(safe)
                else:
                    pending.append(change)
            return content_after(safe, pending, fate, dice) if pending else bytes(safe)

        written_at: dict[int, int] = {}
        disk = self.history.disk(names, content)
        for path, entry in disk.items():
            disk[path] = entry._replace(modified_ns=written_at.get(entry.inode, entry.modified_ns))
        return Cut(moment, fate, disk)

    def sample(self, count: int, told: list[float], end: int, dice: random.Random) -> list[Cut]:
        """Up to `count` different disks, each with the latest moment at which it was drawn, since by
        then the most has been promised. `told` has the moments of the promises."""
        steps = self.history.steps
        # Just before a sync returns, the most is at stake.
        brinks = sorted(step.call.returned for step in steps if step.verb == "sync")
        promises = [moment + 1 for moment in told if steps[0].call.began < moment < end]
        moments = sorted({*brinks, *promises, *(step.call.began + 1 for step in steps), end})
        windows = self.windows(moments)
        if self.dropped and not windows:
            return []

        def moment() -> float:
            if not windows:
                return dice.choice(dice.choice((brinks, brinks, promises or brinks, moments)))
            window = dice.choice(windows)
            soon = window[min(int(dice.expovariate(1 / 40)), len(window) - 1)]
            return dice.choice((soon, soon, window[-1], dice.choice(window)))

        cuts: dict[object, Cut] = {}
        cut = self.at(max(window[-1] for window in windows) if windows else end, "lost", dice)
        for _ in range(5 * count):
            known = cuts.setdefault(contents(cut.disk), cut)
            known.moment = max(known.moment, cut.moment)
            if len(cuts) == count:
                break
            cut = self.at(moment(), dice.choices(list(FATES), list(FATES.values()))[0], dice)
        return list(cuts.values())

    def windows(self, moments: list[float]) -> list[list[float]]:
        """For each change that a dropped sync would have made safe, the moments at which it is not."""
        spans = {(due, self.safe[change]) for change, due in self.history.safe_from(lambda _: False).items()}
        found = (
            moments[bisect.bisect(moments, due) : bisect.bisect(moments, safe)] for due, safe in sorted(spans)
        )
        return [window for window in found if window]
