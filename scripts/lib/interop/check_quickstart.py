"""scripts/quickstart as a new user meets it, with the smallest model."""

from __future__ import annotations

import json
import os
import shutil
import subprocess

from common.harness import ROOT, Home, binary, expect

from . import model_servers, outside


def quickstart() -> str:
    """scripts/quickstart on an empty home, again with its model server down, and --stop."""
    env = {
        "PATH": f"{model_servers.ollama_program().parent}{os.pathsep}{os.environ['PATH']}",
        "PEACRAB_BIN": str(binary()),
        "PEACRAB_LOCAL_SIZE": "135m",
    }
    with Home(env=env) as home:
        # Where the script downloads to, which spares each run of this check 270 MB.
        shutil.copytree(model_servers.weights(), home.path / "local-model/SmolLM2-135M-Instruct")

        def run(*args: str) -> subprocess.CompletedProcess[str]:
            command = [str(ROOT / "scripts/quickstart"), *args]
            done = subprocess.run(
                command, env=home.env, capture_output=True, text=True, timeout=1200, check=False
            )
            expect(done.returncode == 0, f"quickstart {args} ended with {done.returncode}:\n{done.stderr}")
            return done

        for start in ("first", "second"):
            try:
                done = run("What is the capital of France?")
                expect(done.stdout.strip(), f"the {start} run printed no reply:\n{done.stderr}")
                for words in ("too small to use tools", "--stop"):
                    expect(words in done.stderr, f"the {start} run did not say {words!r}:\n{done.stderr}")
                port = (home.path / "local-model/choice").read_text().split()[1]
                expect(
                    outside.status_of(f"http://127.0.0.1:{port}/") == 200, "no model server was left running"
                )
            finally:
                run("--stop")
            expect(outside.status_of(f"http://127.0.0.1:{port}/") is None, "--stop left the server running")
    return f"two runs; the last reply began {json.dumps(done.stdout.strip()[:60])}"
