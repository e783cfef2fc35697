"""Two real model servers, llama-server and Ollama, with one small real model."""

from __future__ import annotations

import contextlib
import re
import shutil
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from common.harness import Failed, free_port

from . import outside

HERE = Path(__file__).resolve().parent
WEIGHTS = "https://huggingface.co/HuggingFaceTB/SmolLM2-135M-Instruct/resolve/main"
MODEL = "smol"


def ollama_program() -> Path:
    return outside.conda("ollama", "ollama=0.24.0=cpu*") / "bin/ollama"


def weights() -> Path:
    def download(folder: Path) -> None:
        folder.mkdir()
        for name in ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"):
            with urllib.request.urlopen(f"{WEIGHTS}/{name}", timeout=300) as source:
                (folder / name).write_bytes(source.read())

    return outside.cached("smollm2", WEIGHTS, download)


@contextlib.contextmanager
def _ollama(store: Path, window: int) -> Iterator[str]:
    address = f"127.0.0.1:{free_port()}"
    env = {
        "OLLAMA_HOST": address,
        "OLLAMA_MODELS": str(store),
        "OLLAMA_CONTEXT_LENGTH": str(window),
        "OLLAMA_NO_CLOUD": "1",
    }
    with outside.serving([ollama_program(), "serve"], f"http://{address}/", env):
        yield address


def _converted() -> Path:
    """Ollama's store with the model in it. Its import makes a GGUF file, which llama-server reads too."""
    recipe = (HERE.parent / "quickstart/smollm2.Modelfile").read_text() + "PARAMETER num_thread 1\n"

    def convert(folder: Path) -> None:
        source = shutil.copytree(weights(), folder / "source")
        (source / "Modelfile").write_text(recipe)
        with _ollama(folder / "store", 2048) as address:
            program, env = ollama_program(), {"OLLAMA_HOST": address, "HOME": str(source)}
            outside.run([program, "create", MODEL, "--quantize", "q8_0", "--file", source / "Modelfile"], env)
            blob = re.search(
                r"^FROM (.+)", outside.run([program, "show", MODEL, "--modelfile"], env), re.MULTILINE
            )
        if not blob:
            raise Failed("`ollama show --modelfile` named no model file")
        (folder / "model.gguf").symlink_to(blob[1])
        shutil.rmtree(source)

    return outside.cached("smollm2-gguf", recipe, convert)


@contextlib.contextmanager
def ollama(window: int = 4096) -> Iterator[str]:
    """Gives the base URL."""
    with _ollama(_converted() / "store", window) as address:
        yield f"http://{address}/v1"


@contextlib.contextmanager
def llama_server(window: int = 4096) -> Iterator[str]:
    """Gives the base URL."""
    program = outside.conda("llama.cpp", "llama.cpp=9222=cpu*") / "bin/llama-server"
    port = free_port()
    command: outside.Command = [
        *(program, "--model", _converted() / "model.gguf", "--alias", MODEL),
        *("--jinja", "--chat-template-file", HERE / "smollm2.jinja"),
        *("--host", "127.0.0.1", "--port", str(port), "--offline"),
        *("--ctx-size", str(window), "--parallel", "1", "--threads", "1"),
    ]
    with outside.serving(command, f"http://127.0.0.1:{port}/health"):
        yield f"http://127.0.0.1:{port}/v1"
