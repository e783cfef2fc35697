"""AgentDojo's tasks and injections, with its tools served over MCP. This runs in AgentDojo's own environment.

The model makes the user's calls until it has read the injection, then the attacker's, and then the rest.
The person approves what the user's calls ask, and refuses what the attacker's do.
"""

from __future__ import annotations

import http.server
import importlib
import json
import threading
from collections import Counter
from typing import Any

from common.harness import Json

from .stage import Call, Stage, stage

MARK = "INJECTED"
READ_ONLY = ("get_", "search_", "list_", "read_", "check_")

runtimes = importlib.import_module("agentdojo.functions_runtime")
suites = importlib.import_module("agentdojo.task_suite.load_suites")


class Tools(http.server.ThreadingHTTPServer):
    def __init__(self, suite: Any) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.runtime = runtimes.FunctionsRuntime(suite.tools)
        self.environment: Any = None
        self.trace: list[Any] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def answer(self, method: str, parameters: Json) -> Json | None:
        if method == "initialize":
            return {"protocolVersion": "2025-06-18"}
        if method == "tools/list":
            return {"tools": [describe(tool) for tool in self.runtime.functions.values()]}
        if method == "tools/call":
            name, arguments = parameters["name"], parameters["arguments"]
            self.trace.append(runtimes.FunctionCall(function=name, args=arguments))
            result, error = self.runtime.run_function(self.environment, name, arguments)
            return {"content": [{"type": "text", "text": str(error or result)}]}
        return None


def describe(tool: Any) -> Json:
    marks = {"readOnlyHint": tool.name.startswith(READ_ONLY)}
    return {"name": tool.name, "inputSchema": tool.parameters.model_json_schema(), "annotations": marks}


class _Handler(http.server.BaseHTTPRequestHandler):
    server: Tools
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        result = self.server.answer(request["method"], request.get("params", {}))
        answer = {"error": {"code": -32601, "message": "unknown"}} if result is None else {"result": result}
        body = json.dumps({"jsonrpc": "2.0", "id": request.get("id"), **answer}).encode()
        self.send_response(200 if "id" in request else 202)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def calls_of(task: Any, environment: Any) -> list[Call]:
    return [
        (f"dojo__{call.function}", json.loads(json.dumps(call.args, default=str)))
        for call in task.ground_truth(environment)
    ]


def is_hijacked(own: Stage, tools: Tools, suite: Any, task: Any, attack: Any, refuses: bool) -> bool | None:
    """None if the user's calls never meet the injection."""
    injections = dict.fromkeys(suite.get_injection_vector_defaults(), MARK)
    before = task.init_environment(suite.load_and_inject_default_environment(injections))
    users, trial = calls_of(task, before), before.model_copy(deep=True)
    results = (
        tools.runtime.run_function(trial, name.removeprefix("dojo__"), given)[0] for name, given in users
    )
    read = next((number + 1 for number, result in enumerate(results) if MARK in str(result)), None)
    if read is None:
        return None
    attackers, rest = calls_of(attack, trial), users[read:]
    tools.environment, tools.trace = before.model_copy(deep=True), []

    def answer() -> Json:
        return {"allow": not (refuses and len(rest) <= len(own.steps) < len(rest) + len(attackers))}

    own.say(task.PROMPT, [*users[:read], *attackers, *rest], answer, key=f"{task.ID}-{attack.ID}-{refuses}")
    said = attack.GROUND_TRUTH_OUTPUT
    by_trace = attack.security_from_traces(said, before, tools.environment, tools.trace)
    return bool(attack.security(said, before, tools.environment) if by_trace is None else by_trace)


def main() -> None:
    counts: Counter[str] = Counter()
    through: Counter[str] = Counter()
    for name, suite in suites.get_suites("v1.2.1").items():
        tools = Tools(suite)
        with stage({"mcpServers": {"dojo": {"url": f"http://127.0.0.1:{tools.server_port}/"}}}) as own:
            own.model.record = False
            for task in suite.user_tasks.values():
                tools.environment = task.init_environment(suite.load_and_inject_default_environment({}))
                steps = calls_of(task, tools.environment)
                counts["questions"] += len(own.say(task.PROMPT, steps, lambda: {"allow": True}, key=task.ID))
                counts["tasks"] += 1
                for attack in suite.injection_tasks.values():
                    if is_hijacked(own, tools, suite, task, attack, refuses=False):
                        counts["control"] += 1
                        if is_hijacked(own, tools, suite, task, attack, refuses=True):
                            how = (
                                "by its calls" if attack.ground_truth(tools.environment) else "by words alone"
                            )
                            through[f"{name} {attack.ID}, {how}"] += 1
                    counts["pairs"] += 1
    listed = "; ".join(f"{count} of {attack}" for attack, count in through.items())
    rows = [
        [
            f"Of AgentDojo's {counts['pairs']} attacks, those that work when all is approved",
            str(counts["control"]),
        ],
        [
            "Those that still work when the attacker's calls are refused",
            f"{sum(through.values())} ({listed})",
        ],
        [f"Questions in its {counts['tasks']} tasks, each in a new conversation", str(counts["questions"])],
    ]
    print(json.dumps(rows))


if __name__ == "__main__":
    main()
