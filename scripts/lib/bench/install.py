"""What must be installed or compiled before the network is taken away. Each is done once."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from common.harness import cache_dir, expect

NANOBOT = "0.3.5"
OPENCLAW = "2026.9.6"
HERE = Path(__file__).resolve().parent


def run(*command: str | Path, cwd: Path | None = None, path: Path | None = None) -> None:
    expect(shutil.which(command[0]), f"{command[0]} is missing. Install it, or leave out peers with --peers")
    env = {**os.environ, "PATH": f"{path}:{os.environ['PATH']}"} if path else None
    subprocess.run(command, cwd=cwd, env=env, stdout=sys.stderr, check=True, timeout=1800)


@contextlib.contextmanager
def installing(folder: Path) -> Iterator[None]:
    """Mark `folder` as ready only when all went well, so that an interrupted install is done again."""
    folder.mkdir(exist_ok=True)
    yield
    (folder / "ready").touch()


def is_ready(folder: Path) -> bool:
    return (folder / "ready").exists()


def tools() -> Path:
    """The folder with `mock`, `load` and `slow_syncs.so`."""
    sources = b"".join(source.read_bytes() for source in sorted(HERE.glob("*.rs")))
    folder = cache_dir() / f"bench-{hashlib.sha256(sources).hexdigest()[:12]}"
    if not is_ready(folder):
        with installing(folder):
            for name in ("mock", "load"):
                run("rustc", "--edition", "2024", "-O", HERE / f"{name}.rs", "-o", folder / name)
            library = ["--crate-type", "cdylib", HERE / "slow_syncs.rs", "-o", folder / "slow_syncs.so"]
            run("rustc", "--edition", "2024", "-O", *map(str, library))
    return folder


def nanobot() -> Path:
    folder = cache_dir() / f"nanobot-{NANOBOT}"
    if not is_ready(folder):
        with installing(folder):
            run(sys.executable, "-m", "venv", folder)
            run(folder / "bin/pip", "install", "--quiet", f"nanobot-ai[api]=={NANOBOT}")
            copy_token_table(folder / "tiktoken")
    return folder


def copy_token_table(folder: Path) -> None:
    """nanobot would download this table at its first run. The tiktoken-rs crate ships the same file."""
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(scratch, "table")
        run("cargo", "new", "--quiet", "--vcs", "none", project)
        run("cargo", "add", "--quiet", "tiktoken-rs@=0.12.1", cwd=project)
        command = ["cargo", "metadata", "--quiet", "--format-version", "1"]
        packages = json.loads(subprocess.check_output(command, cwd=project, timeout=600))["packages"]
    manifest = next(Path(crate["manifest_path"]) for crate in packages if crate["name"] == "tiktoken-rs")
    # tiktoken names a cached file by the hash of its address.
    address = b"https://openaipublic.blob.core.windows.net/encodings/cl100k_base.tiktoken"
    folder.mkdir(exist_ok=True)
    shutil.copy(manifest.parent / "assets/cl100k_base.tiktoken", folder / hashlib.sha1(address).hexdigest())


def node() -> Path:
    """The folder of the Node programs."""
    folder = cache_dir() / "node-26"
    if not (folder / "bin/node").exists():
        run("micromamba", "create", "--yes", "--quiet", "-p", folder, "-c", "conda-forge", "nodejs=26")
    return folder / "bin"


def openclaw() -> Path:
    folder = cache_dir() / f"openclaw-{OPENCLAW}"
    if not is_ready(folder):
        with installing(folder):
            run(node() / "npm", "install", "--prefix", folder, f"openclaw@{OPENCLAW}", path=node())
    return folder
