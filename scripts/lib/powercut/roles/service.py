"""The server as a whole: it takes new work, and whatever reads its files answers."""

from __future__ import annotations

from collections.abc import Iterator

from ..trial import Breach, Trial


def goes_on(trial: Trial) -> Iterator[Breach]:
    if trial.token not in trial.possible("token", "", trial.token):
        yield Breach("the token lasts", "it has changed")
    # The session that was last written to is the likeliest to have been torn.
    session = ["plain", *(message.value["sessionKey"] for message in trial.deeds("message"))][-1]
    result = trial.run(session, "Answer msg-afterwards-000001")
    if "re:msg-afterwards-000001" not in result["reply"]:
        yield Breach("a session goes on", f"{session}: {result}")
    trace = trial.ask(f"GET /v1/runs/{result['runId']}/trace")
    if not (trace["steps"] and trace["prompts"] and all(trace["prompts"].values())):
        yield Breach("a new run has a trace", f"{len(trace['steps'])} steps, with {trace['prompts']!r:.100}")
    runs = [run["runId"] for run in trial.ask("GET /v1/runs?limit=4")["items"]]
    if result["runId"] not in runs:
        yield Breach("a new run is listed", f"{result['runId']} is not in {runs}")
    # That of a job or of a deleted session may be gone, but must not be an error.
    trial.ask(f"GET /v1/runs/{runs[-1]}/trace", may_miss=True)
    if not trial.ask("GET /v1/usage")["total"]["calls"]:
        yield Breach("tokens are counted", "there are no calls")
    if not any(f":{item['key']}".endswith(f":{session}") for item in trial.ask("GET /v1/sessions")["items"]):
        yield Breach("a session stays listed", f"{session} is not")
