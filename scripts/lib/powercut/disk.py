"""A home as a value: reading it from a folder, and laying it out in one."""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple

LINK = re.compile(r"people/[^/]+/[^/]+/shared|workspace/shared/shared")


class Entry(NamedTuple):
    # None for a folder.
    content: bytes | None
    # Equal for two names of one file.
    inode: int
    modified_ns: int


# By path, each folder before what it holds.
Disk = dict[str, Entry]


def is_ignored(path: str) -> bool:
    """Room that is only set aside, a socket's folder, links that each run makes, and what the check writes."""
    return path in ("reserve", "run", "config.json") or path.startswith("run/") or bool(LINK.fullmatch(path))


def contents(disk: Disk) -> frozenset[tuple[str, bytes | None]]:
    return frozenset((path, entry.content) for path, entry in disk.items())


def read(home: Path) -> Disk:
    disk = {}
    for path in sorted(home.rglob("*")):
        if not is_ignored(name := str(path.relative_to(home))):
            stats = path.stat()
            disk[name] = Entry(None if path.is_dir() else path.read_bytes(), stats.st_ino, stats.st_mtime_ns)
    return disk


def lay_out(disk: Disk, home: Path) -> None:
    shutil.rmtree(home, ignore_errors=True)
    home.mkdir(mode=0o700)
    written: dict[int, str] = {}
    for name, (content, inode, modified_ns) in disk.items():
        path = f"{home}/{name}"
        if content is None:
            os.mkdir(path, 0o700)
        elif inode in written:
            os.link(written[inode], path)
        else:
            with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb", buffering=0) as file:
                file.write(content)
            os.utime(path, ns=(modified_ns, modified_ns))
            written[inode] = path
