"""Measure the safe defaults, in a network namespace that has only loopback. With no part named, all run."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Callable

from common.harness import binary
from interop.outside import pip

from ..isolation import is_isolated, isolate
from ..table import markdown
from . import attacks, everyday, speed
from .stage import Internet


def dojo_python() -> Path:
    return pip("agentdojo", "agentdojo==0.1.35") / "bin/python"


def dojo() -> list[list[str]]:
    done = subprocess.run(
        [dojo_python(), "-m", "bench.safety.dojo"], check=True, stdout=subprocess.PIPE, timeout=7200
    )
    return list(json.loads(done.stdout))


def main(words: Sequence[str]) -> int:
    names = ["attacks", "dojo", "everyday", "start", "download"]
    parser = argparse.ArgumentParser(prog="scripts/bench safety", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(names))
    chosen = parser.parse_args(words).parts or names
    for unknown in set(chosen) - set(names):
        parser.error(f"there is no part {unknown}")
    if not is_isolated():
        os.environ["PEACRAB_BIN"] = str(binary())
        if "dojo" in chosen:
            dojo_python()
        isolate()
    internet = Internet()
    parts: dict[str, Callable[[], list[list[str]]]] = {
        "attacks": lambda: attacks.run(internet),
        "dojo": dojo,
        "everyday": everyday.run,
        "start": speed.start,
        "download": speed.download,
    }
    print(markdown(["Measure", "peacrab"], [row for name in chosen for row in parts[name]()]))
    return 0
