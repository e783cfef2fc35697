"""The official `openai` Python package against our endpoint, with a mock model behind the agent."""

from __future__ import annotations

import importlib
import json
import site
from typing import Any, Callable

from common.harness import Failed, Home, Json, MockModel, Reply, Server, expect

from . import outside

PIECES = ["Blå", "bær ", "蟹 ", "🦀"]
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def script(request: Json) -> Reply:
    last = request["messages"][-1]
    if last["role"] == "tool":
        return Reply(f"It says: {last['content']}")
    if "Read the note" in str(last["content"]):
        return Reply(calls=[("read", {"path": "note.txt"})])
    if "Count the hives" in str(last["content"]):
        return Reply('```json\n{"hives": 9, "keeper": null}\n```')
    if "Fail now" in str(last["content"]):
        return Reply("The mock refuses this.", status=400)
    return Reply(PIECES, pause=0.05)


def user(content: object) -> Json:
    return {"role": "user", "content": content}


class Trial:
    def __init__(self, openai: Any, server: Server, model: MockModel) -> None:
        self.openai, self.server, self.model = openai, server, model
        self.client = openai.OpenAI(
            base_url=f"{server.url}/v1",
            api_key=server.token,
            max_retries=0,
            timeout=60,
            http_client=openai.DefaultHttpxClient(trust_env=False),
            # Without this the package accepts a reply that lacks required fields.
            _strict_response_validation=True,
        )

    def ask(self, *messages: Json, **options: Any) -> Any:
        return self.client.chat.completions.create(**{"model": "peacrab", "messages": messages, **options})

    def sent(self) -> str:
        return json.dumps(self.model.requests[-1]["messages"])

    def raises(self, kind: str, action: Callable[[], object], saying: str = "") -> None:
        try:
            action()
        except getattr(self.openai, kind) as error:
            expect(saying in error.body["message"], f"the {kind} does not mention {saying!r}: {error.body}")
        else:
            raise Failed(f"expected the package to raise {kind}")

    def models(self) -> None:
        ids = [model.id for model in self.client.models.list()]
        expect("peacrab" in ids, f"the models are {ids}")
        expect([self.client.models.retrieve(name).id for name in ids] == ids, "a model cannot be retrieved")

    def formats(self) -> None:
        fields = {"hives": (int, ...), "keeper": (str | None, ...)}
        shape = importlib.import_module("pydantic").create_model("Apiary", **fields)
        reply = self.client.chat.completions.parse(
            model="peacrab", messages=[user("Count the hives.")], response_format=shape, temperature=0
        )
        expect(reply.choices[0].message.parsed.hives == 9, f"got {reply}")

    def buffered(self) -> None:
        reply = self.ask({"role": "system", "content": "Be a crab."}, user("Hi"))
        choice, usage = reply.choices[0], reply.usage
        expect((choice.message.content, choice.finish_reason) == ("".join(PIECES), "stop"), f"got {choice}")
        expect(usage.total_tokens == usage.prompt_tokens + usage.completion_tokens > 0, f"got {usage}")
        expect("Be a crab." in self.sent(), "the client's system message did not reach the model")

    def streamed(self) -> None:
        chunks = list(self.ask(user("Hi"), stream=True, stream_options={"include_usage": True}))
        pieces = [text for chunk in chunks for choice in chunk.choices if (text := choice.delta.content)]
        expect(len(pieces) > 1 and "".join(pieces) == "".join(PIECES), f"the stream gave {pieces}")
        expect(chunks[-1].usage.total_tokens > 0, "the last chunk has no usage")
        with self.client.chat.completions.stream(model="peacrab/main", messages=[user("Hi")]) as stream:
            choice = stream.get_final_completion().choices[0]
        expect((choice.message.content, choice.finish_reason) == ("".join(PIECES), "stop"), f"got {choice}")

    def images(self) -> None:
        image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}"}}
        self.ask(user([{"type": "text", "text": "What is this?"}, image]))
        expect("What is this?" in self.sent() and PIXEL in self.sent(), "a part did not reach the model")

    def history(self) -> None:
        self.ask(user("I keep bees."), {"role": "assistant", "content": "How many?"}, user("Nine hives."))
        expect("I keep bees." in self.sent() and "How many?" in self.sent(), "the history was not sent on")
        expect(not self.server.home.transcripts(), "requests without `user` left session files")

    def sessions(self) -> None:
        self.ask(user("I keep goats."), user="ada")
        self.ask(user("An old message."), user("What do I keep?"), user="ada")
        expect("I keep goats." in self.sent(), "the session named by `user` did not last")
        expect("An old message." not in self.sent(), "with `user`, more than the newest message was taken")

    def tools(self) -> None:
        (self.server.home.workspace / "note.txt").write_text("buy rice")
        message = self.ask(user("Read the note.")).choices[0].message
        expect("buy rice" in message.content and not message.tool_calls, f"got {message}")

    def errors(self) -> None:
        forced = {"tools": [{"type": "function", "function": {"name": "ring"}}], "tool_choice": "required"}
        self.raises("BadRequestError", lambda: self.ask(user("Hi"), **forced), "tool")
        self.raises("NotFoundError", lambda: self.ask(user("Hi"), model="peacrab/nobody"), "nobody")
        self.raises("AuthenticationError", self.client.with_options(api_key="wrong").models.list)
        self.raises("APIStatusError", lambda: self.ask(user("Fail now")), "The mock refuses this.")
        self.raises("APIError", lambda: list(self.ask(user("Fail now"), stream=True)), "The mock refuses")


def package() -> str:
    """The official openai Python package against /v1/chat/completions."""
    site.addsitedir(str(next(outside.pip("openai", "openai==3.76.1").glob("lib/*/site-packages"))))
    openai = importlib.import_module("openai")
    with MockModel(script) as model:
        config = model.config()
        config["providers"]["mock"]["vision"] = True
        with Home(config) as home, Server(home) as server:
            trial = Trial(openai, server, model)
            steps = [trial.models, trial.buffered, trial.streamed, trial.images]
            steps += [trial.history, trial.sessions, trial.tools, trial.formats, trial.errors]
            for step in steps:
                step()
    return f"openai {openai.__version__}: {', '.join(step.__name__ for step in steps)}"
