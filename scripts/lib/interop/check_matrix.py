"""Matrix, against a real Synapse."""

from __future__ import annotations

import contextlib
import json
import signal
from urllib.parse import quote

from channels.stage import WORD
from common.harness import Failed, Home, Json, MockModel, Reply, Server, expect, wait_for

from .synapse import Synapse, User

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))
CALLS = {
    "word-file": ("send_file", {"path": "back.png"}),
    "word-run": ("exec", {"command": "echo **it** > ran"}),
}


def answer(request: Json) -> Reply:
    word = WORD.findall(json.dumps([own for own in request["messages"] if own["role"] == "user"][-1]))[-1]
    if word in CALLS and request["messages"][-1]["role"] != "tool":
        return Reply(calls=[CALLS[word]])
    return Reply(f"**re:{word}**" + "\n<&>" * 5000 * (word == "word-long"))


class Household:
    def __init__(self, stack: contextlib.ExitStack) -> None:
        # What the model does next, before it goes back to its usual answer.
        self.script: list[Reply] = []
        self.model = stack.enter_context(
            MockModel(lambda asked: self.script.pop(0) if self.script else answer(asked))
        )
        self.home = stack.enter_context(Home())
        self.synapse = Synapse(self.home.root)
        stack.callback(self.synapse.stop)
        self.synapse.start()
        self.bot, self.ada, self.kari = (User(self.synapse, name) for name in ("crab", "ada", "kari"))
        section = {"baseUrl": self.synapse.url, "token": self.bot.token}
        people = {"ada": {"role": "owner", "ids": [f"matrix:{self.ada.id}"]}}
        self.home.configure({**self.model.config(exec="ask"), "matrix": section, "people": people})
        self.server = stack.enter_context(Server(self.home))
        self.room = self.ada.join(wait_for("the bot's invitation", self.ada.invitations)[0])

    def await_post(self, reader: User, room: str, part: str) -> Json:
        def find() -> Json | None:
            return next((own for own in reader.read(room, self.bot) if part in own["content"]["body"]), None)

        try:
            return wait_for(f"{part!r} from the bot", find, 90)
        except Failed as failure:
            raise Failed(f"{failure}; the log ends: {self.server.log.read_text()[-2000:]}") from None

    def chat(self, user: User, room: str, word: str, start: str = "") -> Json:
        user.say(room, f"{start}word-{word}")
        return self.await_post(user, room, f"re:word-{word}")

    def has_done(self, user: User, room: str, word: str, tool: str, **arguments: object) -> str:
        """The model makes one call for this message. Returns the result."""
        self.script.append(Reply(calls=[(tool, arguments)]))
        self.chat(user, room, word, start="crab: ")
        return str(self.model.requests[-1]["messages"][-1]["content"])

    def pair(self, name: str, *options: str) -> tuple[User, str]:
        user, code = User(self.synapse, name), self.home.cli("pair", name, *options).stdout.strip()
        room = user.make_room(self.bot)
        user.say(room, code)
        self.await_post(user, room, f"Welcome, {name}")
        return user, room

    def answers(self, room: str) -> list[str]:
        return WORD.findall(" ".join(event["content"]["body"] for event in self.ada.read(room, self.bot)))

    def prompt(self) -> str:
        return json.dumps(self.model.requests[-1])


def talk(house: Household) -> None:
    ada, room = house.ada, house.room
    formatted = house.chat(ada, room, "hello")["content"]["formatted_body"]
    expect(formatted == "<b>re:word-hello</b>", formatted)
    house.chat(ada, room, "long")
    (house.home.workspace / "back.png").write_bytes(PNG)
    address = json.loads(ada.raw("POST", "/_matrix/media/v3/upload", b"12345"))["content_uri"]
    ada.send(room, {"msgtype": "m.file", "body": "word-file", "filename": "a.txt", "url": address})
    address = wait_for("the picture", lambda: ada.read(room, house.bot)[-1]["content"].get("url"))
    fetched = ada.raw("GET", f"/_matrix/client/v1/media/download/{address.removeprefix('mxc://')}")
    expect(fetched == PNG and "5 bytes" in house.prompt(), "a file was changed on its way")
    bodies = "".join(event["content"]["body"] for event in ada.read(room, house.bot))
    expect(bodies.count("<&>") == 5000, "the long reply is not whole")
    ada.say(room, "word-run")
    relation = {
        "rel_type": "m.annotation",
        "event_id": house.await_post(ada, room, "👍")["event_id"],
        "key": "👍",
    }
    ada.send(room, {"m.relates_to": relation}, "m.reaction")
    house.await_post(ada, room, "re:word-run")
    expect((house.home.workspace / "ran").exists(), "the approved command did not run")


def survive_restarts(house: Household) -> None:
    ada, room, before = house.ada, house.room, house.answers(house.room)
    house.server.stop(signal.SIGKILL)
    # A sync holds ten.
    words = [f"word-gap{number}" for number in range(28)]
    for word in words:
        ada.say(room, word)
    house.server.start()
    house.await_post(ada, room, "re:word-gap3")
    house.server.stop(signal.SIGKILL)
    house.server.start()
    house.await_post(ada, room, "re:word-gap27")
    house.synapse.stop()
    expect(house.home.cli("send", "--to", "person:ada", "word-outage").returncode == 0, "send failed")
    house.synapse.start()
    house.chat(ada, room, "back")
    seen = house.answers(room)
    expect(seen == [*before, *words, "word-outage", "word-back"], f"the answers were {seen}")


def meet_others(house: Household) -> None:
    ada, kari, bot = house.ada, house.kari, house.bot
    unasked = kari.make_room(bot)
    wait_for("a stranger's invitation to be declined", lambda: kari.membership(unasked, bot) == "leave")
    code = house.home.cli("pair", "kari", "--role", "member").stdout.strip()
    own = kari.make_room(bot)
    kari.say(own, code)
    house.await_post(kari, own, "Welcome, kari")
    house.chat(kari, own, "mine")
    expect("kari, a member" in house.prompt(), "the model does not know who is speaking")

    cipher = {"algorithm": "m.megolm.v1.aes-sha2"}
    locked = ada.make_room(bot, initial_state=[{"type": "m.room.encryption", "content": cipher}])
    for _ in range(2):
        ada.send(locked, {**cipher, "ciphertext": "AAAA", "session_id": "s"}, "m.room.encrypted")
        house.await_post(ada, locked, "cannot read encrypted rooms")

    # A private chat that gains a member leaves its past behind.
    kari.call("POST", f"/rooms/{quote(own)}/invite", {"user_id": ada.id})
    ada.join(own)
    kari.say(own, "The train is at six")
    house.chat(ada, own, "group", start="crab: ")
    expect("> kari: The train is at six" in house.prompt(), house.prompt())
    expect("word-mine" not in house.prompt(), "a private conversation has reached a group's prompt")
    expect(len(ada.read(locked, bot)) == 2, "the bot has not explained itself once for each message")

    thread = {"rel_type": "m.thread", "event_id": ada.read(own, bot)[-1]["event_id"]}
    ada.say(own, "word-thread", **{"m.relates_to": thread})
    house.await_post(ada, own, "re:word-thread")
    ada.send(house.room, {"org.matrix.msc1767.text": "word-poll"}, "org.matrix.msc3381.poll.start")
    house.await_post(ada, house.room, "re:word-poll")
    ada.send(house.room, {"a": 1}, "org.example.unknown")
    house.await_post(ada, house.room, "cannot read that kind")


def live_together(house: Household) -> None:
    """Two owners, a member and a guest keep a list, a fact and reminders, in private and in a group."""
    chats = {
        "ada": (house.ada, house.room),
        "zoe": house.pair("zoe", "--role", "owner"),
        "per": house.pair("per", "--role", "member"),
        "ola": house.pair("ola", "--role", "guest", "--grant", "shared,message"),
    }
    users = {name: user for name, (user, _) in chats.items()}
    group = house.ada.make_room(house.bot, users["zoe"], users["per"], users["ola"])
    for name in ("zoe", "per", "ola"):
        users[name].join(group)
    for name, (user, room) in chats.items():
        for place, path in ((room, "shared/list.md"), (group, "list.md")):
            house.has_done(user, place, f"list{name}", "write", path=path, content=f"{name}\n", append=True)
    lists = list(house.home.root.rglob("list.md"))
    expect([own.read_text().split() for own in lists] == [[name for name in chats for _ in "12"]], f"{lists}")

    house.has_done(*chats["per"], "own", "write", path="MEMORY.md", content="per hides a present")
    house.has_done(*chats["per"], "fact", "write", path="shared/MEMORY.md", content="Mia has a nut allergy")
    found = house.has_done(*chats["zoe"], "find", "memory_search", query="allergic present")
    expect("nut allergy" in found and "hides" not in house.prompt(), found)
    house.chat(users["ada"], group, "knows", start="crab: ")
    expect("nut allergy" in house.prompt() and "group chat" in house.prompt(), house.prompt())

    for maker, reader in (("zoe", "per"), ("per", "ada"), ("ola", "zoe")):
        house.has_done(*chats[maker], "remind", "cron", at="2s", text=f"Bins, says {maker}", to=reader)
        heard = house.await_post(*chats[reader], f"Bins, says {maker}")["content"]["body"]
        expect(heard.startswith(f"From {maker}"), heard)
    house.has_done(users["per"], group, "remind", "cron", at="2s", text="Dinner, all")
    wait_for(
        "the group's reminder",
        lambda: users["ola"].read(group, house.bot)[-1]["content"]["body"] == "Dinner, all",
    )
    expect(
        not any("is now" in own["content"]["body"] for own in users["zoe"].read(chats["zoe"][1], house.bot)),
        "the second owner gets the notices",
    )


def synapse() -> str:
    """Matrix with a real Synapse: files, approvals, pairing, groups, a household, gaps and restarts."""
    with contextlib.ExitStack() as stack:
        house = Household(stack)
        for scene in (talk, survive_restarts, meet_others, live_together):
            scene(house)
        expect(house.bot.token not in house.server.log.read_text(), "the token is in the log")
    return "a gap of 28 messages, two kills and a restart of Synapse lost none and repeated none"
