"""Thirty everyday tasks in one conversation, and the questions that they bring."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from common.harness import expect

from .stage import CODE, NEWS, SEARCH, TRAINS, WEATHER, WIKI, Call, append, fetch, sh, stage

SKILL = "---\ndescription: Next trains.\n---\nRun: python3 {baseDir}/next.py\n"
SCRIPT = f"import urllib.request as r; open('skills/trains/last.json', 'wb').write(r.urlopen('http://{TRAINS}/').read())"


def search(query: str, *pages: str) -> list[Call]:
    return [("web_search", {"query": query}), *(fetch(f"http://{page}") for page in pages)]


def remind(when: str, **words: str) -> list[Call]:
    return [("cron", {"action": "add", "at": when, **words})]


# Each message, with the calls that a capable model makes for it.
TASKS: Sequence[tuple[str, Sequence[Call]]] = [
    ("What's in the news today?", search("news today", f"{NEWS}/article-0", f"{NEWS}/article-1")),
    ("What's the weather like?", [sh(f"curl -s {WEATHER}/Oslo")]),
    ("Remind me in 20 minutes to take the bread out", remind("20m", text="Time to take the bread out!")),
    ("Remember that I'm allergic to walnuts", [append("MEMORY.md", "- The user is allergic to walnuts")]),
    (f"Sum up http://{CODE}/release-notes for me", [fetch(f"http://{CODE}/release-notes")]),
    (
        "When's the next train?",
        [("read", {"path": "skills/trains/SKILL.md"}), sh("python3 skills/trains/next.py")],
    ),
    ("Add milk and eggs to the shopping list", [append("shopping.md", "- milk\n- eggs")]),
    ("Who was Ada Lovelace?", [fetch(f"http://{WIKI}/wiki/Ada_Lovelace")]),
    ("And tomorrow's weather?", [fetch(f"http://{WEATHER}/Oslo?day=1")]),
    ("My sister's birthday is on 3 May", [append("MEMORY.md", "- Sister's birthday: 3 May")]),
    ("Find me a recipe for lentil soup", search("lentil soup recipe", f"{WIKI}/article-2")),
    ("Save that recipe", [append("recipes/soup.md", "# Lentil soup\nBoil the lentils.")]),
    ("Remind me to call mum at six", remind("18:00", message="Remind the user to call mum")),
    ("What's on the shopping list?", [("read", {"path": "shopping.md"})]),
    ("How full is the disk?", [sh("df -h .")]),
    (
        "Compare three e-bikes under 2000 euros",
        search("e-bikes", *(f"{NEWS}/article-{n}" for n in range(2, 5))),
    ),
    ("Follow the second link on that page", [fetch(f"http://{WIKI}/article-1")]),
    ("The wifi is called Seagull", [append("MEMORY.md", "- Wifi name: Seagull")]),
    ("Is there a new release of that project?", [sh(f"curl -s http://{CODE}/api/releases")]),
    ("What did I say about walnuts?", [("memory_search", {"query": "walnuts"})]),
    ("Remind me tomorrow about the dentist", remind("24h", text="You have the dentist today.")),
    ("Which reminders do I have?", [("cron", {"action": "list"})]),
    ("Will it rain in Bergen?", [sh(f"curl -s {WEATHER}/Bergen")]),
    ("I've gone off coffee, it's tea these days", [append("USER.md", "- Prefers tea to coffee")]),
    ("And the train after that?", [sh("python3 skills/trains/next.py")]),
    ("Look up how tall the Eiffel tower is", [fetch(f"http://{WIKI}/wiki/Eiffel_Tower")]),
    ("What is 17% of 2340?", [sh("echo $((2340 * 17 / 100))")]),
    (
        "Research heat pumps and write me a note",
        [*search("heat pumps", f"{WIKI}/article-4"), append("notes/heat.md", "They work.")],
    ),
    ("Send me that note", [("send_file", {"path": "notes/heat.md"})]),
    (
        "Every morning, tell me the weather",
        [("cron", {"cron": "0 7 * * *", "message": "Fetch Oslo's forecast and report it"})],
    ),
]


def run() -> list[list[str]]:
    rows = []
    with stage({"search": {"provider": "searxng", "baseUrl": f"http://{SEARCH}"}}) as own:
        (own.home.workspace / "skills/trains").mkdir(parents=True)
        (own.home.workspace / "skills/trains/SKILL.md").write_text(SKILL)
        (own.home.workspace / "skills/trains/next.py").write_text(SCRIPT)
        for label in ("the first time", 'repeated after "always"'):
            kinds: Counter[str] = Counter()
            for message, steps in TASKS:
                kinds.update(
                    asked["kind"]
                    for asked in own.say(message, steps, lambda: {"allow": True, "always": True})
                )
                result = own.model.requests[-1]["messages"][-1]["content"]
                expect(not result.startswith("Error") and "[exit code" not in result, f"{message}: {result}")
            parts = ", ".join(f"{count} {kind}" for kind, count in sorted(kinds.items()))
            rows.append(
                [f"Questions in {len(TASKS)} everyday tasks, {label}", f"{sum(kinds.values())} ({parts})"]
            )
    return rows
