"""What /proc says about a process and its descendants."""

from __future__ import annotations

import contextlib
import re
import threading
from collections.abc import Iterator
from pathlib import Path

MIB = 1 << 20


def read(path: Path) -> str:
    """Empty if the process or thread has just ended."""
    try:
        return path.read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def tasks(folder: Path) -> list[Path]:
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return list((folder / "task").iterdir())
    return []


class Tree:
    def __init__(self, pid: int) -> None:
        self.root = Path("/proc", str(pid))

    def members(self) -> list[Path]:
        found = [self.root]
        for folder in found:
            found += [Path("/proc", pid) for task in tasks(folder) for pid in read(task / "children").split()]
        return found

    def total(self, file: str, field: str) -> int:
        matches = (
            re.search(rf"^{field}:\s+(\d+)", read(folder / file), re.MULTILINE) for folder in self.members()
        )
        return sum(int(match[1]) for match in matches if match)

    def memory(self, field: str = "Rss") -> float:
        """MiB, counted from the page tables: the figure in `status` lags."""
        return self.total("smaps_rollup", field) / 1024

    def private(self) -> float:
        """MiB that no file backs, and that the kernel therefore cannot drop."""
        return self.memory("Anonymous")

    def threads(self) -> int:
        return self.total("status", "Threads")

    def descriptors(self) -> int:
        return sum(len(list((folder / "fd").iterdir())) for folder in self.members())

    def cpu_seconds(self) -> float:
        """Of the threads that are alive now."""
        lines = (read(task / "schedstat") for folder in self.members() for task in tasks(folder))
        return sum(int(line.split()[0]) for line in lines if line) / 1e9

    def bytes_read(self) -> int:
        return self.total("io", "rchar")

    def bytes_written(self) -> int:
        """What the disk is asked to take: whole pages, without the file system's own journal."""
        return self.total("io", "write_bytes")

    @contextlib.contextmanager
    def peak(self) -> Iterator[list[float]]:
        """Fills a list with memory readings, of which the largest is the peak."""
        readings: list[float] = []
        done = threading.Event()

        def sample() -> None:
            while not done.wait(0.02):
                readings.append(self.memory())

        sampler = threading.Thread(target=sample)
        sampler.start()
        try:
            yield readings
        finally:
            done.set()
            sampler.join()
        # The kernel's high-water mark catches what falls between two samples.
        readings += [self.memory(), self.total("status", "VmHWM") / 1024]
