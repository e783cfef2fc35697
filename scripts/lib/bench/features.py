"""What each cargo feature adds to the kernel, in lines of source and in bytes. It makes a release build for each."""

from __future__ import annotations

import json
import re
import subprocess
import sys
from pathlib import Path

from common.harness import ROOT, cache_dir

from .table import markdown

NOT_BY_THEMSELVES = ("default", "full", "websocket")


def measure(features: str) -> tuple[int, int]:
    """The lines of the files that were compiled in, and the binary's size."""
    print(f"building {features or 'the kernel'}", file=sys.stderr, flush=True)
    target = cache_dir() / "features-target"
    build = ["cargo", "build", "--quiet", "--release", "--locked", "--no-default-features"]
    subprocess.run(
        [*build, "--features", features, "--target-dir", target], cwd=ROOT, check=True, timeout=3600
    )
    used = (target / "release/peacrab.d").read_text().partition(": ")[2]
    paths = {ROOT / name.replace("\\ ", " ") for name in re.findall(r"(?:\\ |\S)+", used)}
    lines = sum(
        path.read_bytes().count(b"\n") for path in paths if path.suffix in (".rs", ".js", ".css", ".html")
    )
    return lines, Path(target / "release/peacrab").stat().st_size


def main() -> int:
    described = subprocess.check_output(
        ["cargo", "metadata", "--no-deps", "--format-version", "1"], cwd=ROOT, timeout=60
    )
    names = [
        name for name in json.loads(described)["packages"][0]["features"] if name not in NOT_BY_THEMSELVES
    ]
    kernel = measure("")
    rows = [["The kernel", f"{kernel[0]:,}", f"{kernel[1] // 1024:,}"]]
    for name in names:
        lines, size = measure(name)
        rows.append([f"`{name}`", f"+{lines - kernel[0]:,}", f"+{(size - kernel[1]) // 1024:,}"])
    for name in ("default", "full"):
        lines, size = measure(name)
        rows.append([f"The {name} build", f"{lines:,}", f"{size // 1024:,}"])
    print(markdown(["Build", "Lines", "KiB"], rows))
    return 0
