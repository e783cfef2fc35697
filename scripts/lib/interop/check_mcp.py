"""Our MCP client against the official servers. A mock model makes the calls and sees the results."""

from __future__ import annotations

import contextlib
import json
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from common.harness import Home, Json, MockModel, Reply, Server, expect, free_port, wait_for

from . import outside

HERE = Path(__file__).resolve().parent
STATELESS = "2026-07-28"
ONLY_STATELESS = {"STATELESS_ONLY": "1"}
TEXT = "blåbær 蟹 🦀"


def node_server(name: str) -> str:
    scope = "@modelcontextprotocol"
    packages = (f"{scope}/server-everything@2026.8.31", f"{scope}/server-filesystem@2026.8.31")
    return str(outside.npm("mcp-node", *packages) / scope / f"server-{name}/dist/index.js")


def python_bin() -> Path:
    return outside.pip("mcp-python", "mcp==2.4.1", "mcp-server-time==2026.10.19") / "bin"


def call_as_told(request: Json) -> Reply:
    """A message that ends in `CALL [name, arguments]` makes that call."""
    last = request["messages"][-1]
    if last["role"] == "user" and "CALL " in last["content"]:
        name, arguments = json.JSONDecoder().raw_decode(last["content"].split("CALL ")[1])[0]
        return Reply(calls=[(name, arguments)])
    return Reply("Done.")


@dataclass
class Agent:
    server: Server
    model: MockModel
    # The tools that the owner has been asked about.
    asked: list[str]

    def offers(self, tool: str) -> bool:
        self.server.run("Hello")
        return any(found["function"]["name"] == tool for found in self.model.requests[-1]["tools"])

    def call(self, tool: str, arguments: Json, gives: str, status: str = "ok") -> str:
        """Have the model call a tool, and check what it is sent back."""
        # A server starts in the background, so its tools may miss the first runs.
        wait_for(f"{tool} to be offered", lambda: self.offers(tool), 60)
        for event in self.server.stream(f"CALL {json.dumps([tool, arguments])}"):
            if approval := event.get("approval"):
                self.asked.append(tool)
                self.server.request("POST", f"/v1/approvals/{approval['id']}", {"allow": True})
            result = event.get("result", {})
        seen = self.model.requests[-1]["messages"][-1]
        expect([used["status"] for used in result["tools"]] == [status], f"{tool}: not {status}: {result}")
        expect(seen["role"] == "tool" and gives in seen["content"], f"{tool}: no {gives!r} in {seen}")
        return str(seen["content"])


@contextlib.contextmanager
def agent_with(**servers: Json) -> Iterator[Agent]:
    with (
        MockModel(call_as_told) as model,
        Home({**model.config(), "mcpServers": servers}, {"PEACRAB_LOG": "info"}) as home,
        Server(home) as server,
    ):
        yield Agent(server, model, [])


def use_everything(agent: Agent) -> None:
    agent.call("all__echo", {"message": TEXT}, TEXT)
    agent.call("all__get-sum", {"a": 1200, "b": 34}, "1234")
    agent.call("all__get-sum", {"a": "many"}, "`a` must be given as a number", status="error")
    agent.call("all__get-structured-content", {"location": "Chicago"}, "temperature")
    agent.call("all__get-resource-links", {"count": 2}, "demo://resource")
    agent.call("all__trigger-long-running-operation", {"duration": 1, "steps": 2}, "completed")
    image = agent.call("all__get-tiny-image", {}, "image")
    expect("iVBORw0KGgo" not in image, "the model was sent an image's base64 as text")


def stdio_legacy() -> str:
    """The "everything" and "filesystem" reference servers over stdio."""
    node = outside.need("node")
    with tempfile.TemporaryDirectory(prefix="peacrab-mcp-") as folder:
        note = Path(folder).resolve() / "note.txt"
        everything = {"command": node, "args": [node_server("everything"), "stdio"]}
        files = {"command": node, "args": [node_server("filesystem"), folder]}
        with agent_with(all=everything, files=files) as agent:
            use_everything(agent)
            environment = agent.call("all__get-env", {}, "PATH")
            expect("PEACRAB_LOG" not in environment, "an MCP server was given peacrab's own variables")
            agent.call("files__write_file", {"path": str(note), "content": TEXT}, note.name)
            expect(note.read_text(encoding="utf-8") == TEXT, "the file server wrote something else")
            agent.call("files__read_text_file", {"path": str(note)}, TEXT)
            expect(agent.asked == ["files__write_file"], f"the owner was asked about {agent.asked}")
    return "text, structured content, links, an image, a slow call, an error, a file written and read"


def stdio_stateless() -> str:
    """The "time" reference server and the official Python SDK over stdio."""
    time = {"command": str(python_bin() / "mcp-server-time")}
    sdk = {"command": str(python_bin() / "python"), "args": [str(HERE / "mcp_sdk_server.py")]}
    with agent_with(time=time, both=sdk, sdk={**sdk, "env": ONLY_STATELESS}) as agent:
        noon = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
        agent.call("time__convert_time", noon, "21:00")
        agent.call("time__get_current_time", {"timezone": "Mars/Olympus"}, "Mars/Olympus", status="error")
        agent.call("sdk__greet", {"name": TEXT}, f"Hello {TEXT}, in {STATELESS}")
        agent.call("both__greet", {"name": TEXT}, f"Hello {TEXT}, in 2025-11-25")
    return f"a result and an error; the SDK saw version {STATELESS}"


def http_legacy() -> str:
    """The "everything" reference server over Streamable HTTP, also after it restarts."""
    port = free_port()
    url = f"http://127.0.0.1:{port}/mcp"
    command = [outside.need("node"), "--require", str(HERE / "loopback-only.cjs"), node_server("everything")]
    command.append("streamableHttp")
    with contextlib.ExitStack() as first:
        first.enter_context(outside.serving(command, url, {"PORT": str(port)}))
        with agent_with(all={"url": url}) as agent:
            use_everything(agent)
            first.close()
            with outside.serving(command, url, {"PORT": str(port)}):
                # A call is never repeated for the model, so one may fail as the old session is found gone.
                echo = f"CALL {json.dumps(['all__echo', {'message': 'again'}])}"
                wait_for("a new session", lambda: agent.server.run(echo)["tools"][0]["status"] == "ok", 30)
    return "text, structured content, links, an image, a slow call, an error, a restart"


def http_stateless() -> str:
    """The official Python SDK over Streamable HTTP."""
    port = free_port()
    command = [str(python_bin() / "python"), str(HERE / "mcp_sdk_server.py"), str(port)]
    with (
        outside.serving(command, f"http://127.0.0.1:{port}/", ONLY_STATELESS),
        agent_with(sdk={"url": f"http://127.0.0.1:{port}/mcp"}) as agent,
    ):
        for name in ("Ada", TEXT):
            agent.call("sdk__greet", {"name": name}, f"Hello {name}, in {STATELESS}")
        agent.call("sdk__greet", {}, "name", status="error")
    return f"the SDK saw version {STATELESS}, and accepted a plain and an encoded argument header"


def old_sdk(version: str, *pins: str) -> list[str]:
    """The command for a server on an early SDK, with the libraries of its day."""
    folder = outside.pip(f"mcp-python-{version}", f"mcp=={version}", "pydantic==2.11.7", *pins)
    return [str(folder / "bin/python"), str(HERE / "mcp_old_sdk_server.py")]


def stdio_old_sdk() -> str:
    """Python SDK 1.6.0, which exits at a method that it does not know, over stdio."""
    program, *arguments = old_sdk("1.6.0")
    with agent_with(old={"command": program, "args": arguments, "timeoutSeconds": 3}) as agent:
        agent.call("old__repeat", {"text": TEXT, "times": 2}, TEXT * 2)
        agent.call("old__hang", {}, "did not answer in time", status="error")
        agent.call("old__repeat", {"text": "again", "times": 1}, "again")
    return "a result, a tool that blocks the server, and a result after it"


def http_old_sdk() -> str:
    """Python SDK 1.10.1, which redirects /mcp, over Streamable HTTP with and without sessions."""
    for mode in ("sessions", "sessionless"):
        port = free_port()
        command = [*old_sdk("1.10.1", "starlette==0.47.1"), str(port), mode]
        url = f"http://127.0.0.1:{port}/mcp"
        with outside.serving(command, f"http://127.0.0.1:{port}/"), agent_with(old={"url": url}) as agent:
            seen = agent.call("old__repeat", {"text": TEXT, "times": 1}, TEXT)
            expect(seen == TEXT, f"structured content that repeats the text was kept: {seen}")
            agent.call("old__repeat", {"text": "a few words ", "times": 270_000}, "[Cut: 3164 KiB in all")
    return "a redirect, a result shown once, and an event of 6 MiB"
