"""Serves a GGUF file on loopback, with llama-server or Ollama."""

from __future__ import annotations

import contextlib
import os
import re
import subprocess
import tempfile
import urllib.request
from collections.abc import Iterator, Mapping
from pathlib import Path

from common.harness import ROOT, expect, free_port, stop_process, wait_for

from .driver import Endpoint

MODEL = "small"
MODELFILE = ROOT / "scripts/lib/quickstart/smollm2.Modelfile"


@contextlib.contextmanager
def serving(command: list[str], health: str, env: Mapping[str, str], log: Path) -> Iterator[None]:
    with log.open("wb") as out:
        process = subprocess.Popen(command, env=env, stdout=out, stderr=out, start_new_session=True)

    def is_up() -> bool:
        expect(process.poll() is None, f"{command[0]} ended at start; see {log}")
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(health, timeout=5):
                return True
        except OSError:
            return False

    try:
        wait_for("the model server", is_up, 300)
        yield
    finally:
        stop_process(process)


@contextlib.contextmanager
def llama_server(
    program: Path, gguf: Path, template: Path | None, threads: int, window: int, log: Path
) -> Iterator[Endpoint]:
    port = free_port()
    command = [
        *(str(program), "--model", str(gguf), "--alias", MODEL, "--offline"),
        *(("--chat-template-file", str(template)) if template else ()),
        *("--jinja", "--host", "127.0.0.1", "--port", str(port)),
        *("--ctx-size", str(window), "--parallel", "1", "--threads", str(threads), "--poll", "0"),
        # On a CPU, flash attention takes most of the time of a short request.
        *("--temp", "0", "--flash-attn", "off"),
    ]
    # Where the server is built with OpenMP, --poll does not stop its threads from spinning.
    # And a mapped model can be paged out. A server that lacks either setting ignores it.
    env = {"OMP_WAIT_POLICY": "passive", "LLAMA_ARG_LOAD_MODE": "none", **os.environ}
    with serving(command, f"http://127.0.0.1:{port}/health", env, log):
        yield Endpoint("llamacpp", f"http://127.0.0.1:{port}/v1", MODEL)


@contextlib.contextmanager
def ollama(program: Path, gguf: Path, threads: int, window: int, log: Path) -> Iterator[Endpoint]:
    address = f"127.0.0.1:{free_port()}"
    with tempfile.TemporaryDirectory(prefix="peacrab-ollama-") as folder:
        env = {
            "PATH": os.environ["PATH"],
            "HOME": folder,
            "OLLAMA_HOST": address,
            "OLLAMA_CONTEXT_LENGTH": str(window),
            "OLLAMA_NO_CLOUD": "1",
        }
        recipe = MODELFILE.read_text().replace("FROM .", f"FROM {gguf.resolve()}")
        recipe += f"PARAMETER num_thread {threads}\n"
        Path(folder, "Modelfile").write_text(re.sub(r"temperature \S+", "temperature 0", recipe))
        with serving([str(program), "serve"], f"http://{address}/", env, log):
            create = [str(program), "create", MODEL, "--file", f"{folder}/Modelfile"]
            subprocess.run(create, env=env, capture_output=True, check=True, timeout=600)
            yield Endpoint("ollama", f"http://{address}/v1", MODEL)
