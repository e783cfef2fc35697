"""The API against its own description, with schemathesis."""

from __future__ import annotations

import json
import os
import re
import subprocess

from common.harness import Home, Json, MockModel, Reply, Server, expect

from . import outside

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
    "ignored_auth",
]
# It never ends.
LEFT_OUT = "GET /v1/events"


def without_commands(server: Server) -> Json:
    """The description, with no way for a made-up job to have a command, which the server would run."""
    description: Json = server.request("GET", "/v1/openapi.json")[1]
    for field in ("run", "check"):
        del description["components"]["schemas"]["JobFields"]["properties"][field]
    return description


def schemathesis() -> str:
    """schemathesis sends made-up requests to the routes, and holds each answer to /v1/openapi.json."""
    program = outside.pip("schemathesis", "schemathesis==4.32.5") / "bin/schemathesis"
    with MockModel(lambda _: Reply("Hello.")) as model, Home() as home:
        people = {"kari": {"role": "member", "token": "the-token-of-kari"}}
        home.configure({**model.config(exec="off"), "people": people})
        with Server(home) as server:
            run = server.run("Hello", sessionKey="main")["runId"]
            job = server.request("POST", "/v1/jobs", {"text": "Tea", "every": "1d"})[1]["id"]
            # With these, the routes that read one thing find one.
            known = {"/v1/runs/": ("id", run), "/v1/jobs/": ("id", job), "/v1/agents/": ("id", "main")}
            known["/v1/sessions/"] = ("key", "main")
            settings = "".join(
                f'[[operations]]\ninclude-path-regex = "^{start}"\nexclude-method = "DELETE"\n'
                f"parameters = {{ {name} = {json.dumps(value)} }}\n"
                for start, (name, value) in known.items()
            )
            (home.root / "schemathesis.toml").write_text(settings)
            command = [str(program), "run", "openapi.json", "--url", server.url, "--checks", ",".join(CHECKS)]
            command += [
                "--header",
                f"Authorization: Bearer {server.token}",
                "--phases",
                "fuzzing",
                "--mode",
                "positive",
            ]
            command += [
                "--max-examples",
                os.environ.get("PEACRAB_EXAMPLES", "8"),
                "--seed",
                "1",
                "--no-color",
            ]
            command += ["--exclude-name", LEFT_OUT]
            (home.root / "openapi.json").write_text(json.dumps(without_commands(server)))
            result = subprocess.run(
                command,
                cwd=home.root,
                capture_output=True,
                text=True,
                timeout=900,
                env={"NO_PROXY": "*"},
                check=False,
            )
            expect(result.returncode == 0, result.stdout[-12000:] + result.stderr[-2000:])
    return ", ".join(re.findall(r"Tested: \d+|\d+ generated", result.stdout))
