"""Installing outside programs into the cache, and running them as servers on loopback."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import urllib.error
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Callable

from common.harness import Failed, cache_dir, expect, stop_process, wait_for

Command = Sequence["str | Path"]


def need(*names: str) -> str:
    """The first of these programs that is installed."""
    for name in names:
        if path := shutil.which(name):
            return path
    raise Failed(f"this check needs {' or '.join(names)}. Install it, or name only other checks")


def run(command: Command, env: Mapping[str, str] | None = None, seconds: float = 2400) -> str:
    done = subprocess.run(
        command, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds, check=False
    )
    output = (done.stdout + done.stderr)[-2000:].decode(errors="replace")
    expect(done.returncode == 0, f"{Path(command[0]).name} ended with {done.returncode}:\n{output}")
    return done.stdout.decode()


def cached(name: str, recipe: str, make: Callable[[Path], object]) -> Path:
    """A folder that `make` fills once for each `recipe`. One that was left half made is made again."""
    folder = cache_dir() / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:8]}"
    with folder.with_name(f"{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            print(f"     installing {name} in {folder}", file=sys.stderr, flush=True)
            shutil.rmtree(folder, ignore_errors=True)
            make(folder)
            (folder / ".complete").touch()
    return folder


def conda(name: str, package: str) -> Path:
    """The environment that holds this conda-forge package."""

    def make(folder: Path) -> None:
        create = [need("micromamba", "mamba", "conda"), "create", "--quiet", "--yes"]
        run([*create, "--prefix", folder, "--override-channels", "--channel", "conda-forge", package])

    return cached(name, package, make)


def pip(name: str, *packages: str) -> Path:
    """The virtual environment that holds these packages."""

    def make(folder: Path) -> None:
        run([sys.executable, "-m", "venv", folder])
        run([folder / "bin/pip", "install", "--quiet", "--no-compile", *packages])

    return cached(name, f"{sys.version} {packages}", make)


def npm(name: str, *packages: str) -> Path:
    """The node_modules folder that holds these packages."""

    def make(folder: Path) -> None:
        folder.mkdir()
        run([need("npm"), "install", "--ignore-scripts", "--no-audit", "--prefix", folder, *packages])

    return cached(name, str(packages), make) / "node_modules"


def status_of(url: str) -> int | None:
    """The status of a GET to a loopback address, past any proxy. None if nothing answers."""
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5) as response:
            return int(response.status)
    except urllib.error.HTTPError as error:
        return error.code
    except OSError:
        return None


@contextlib.contextmanager
def running(
    name: str, command: Command, env: Mapping[str, str], log: Path, is_ready: Callable[[], bool], seconds: int
) -> Iterator[None]:
    """Run a server while the block lasts. The block begins once it is ready."""
    with log.open("wb") as output:
        process = subprocess.Popen(
            command, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )

    def ready() -> bool:
        if process.poll() is not None:
            raise Failed(f"{name} ended at start:\n{log.read_text(errors='replace')[-2000:]}")
        return is_ready()

    try:
        wait_for(f"{name} to start", ready, seconds)
        yield
    finally:
        stop_process(process)


@contextlib.contextmanager
def serving(command: Command, ready_url: str, env: Mapping[str, str] | None = None) -> Iterator[None]:
    """Run a server, with an empty HOME and none of the developer's variables, while the block lasts."""

    def is_ready() -> bool:
        return status_of(ready_url) not in (None, 503)

    with tempfile.TemporaryDirectory(prefix="peacrab-outside-") as home:
        own = {"PATH": os.environ["PATH"], "HOME": home, **(env or {})}
        with running(Path(command[0]).name, command, own, Path(home) / "log", is_ready, 120):
            yield
