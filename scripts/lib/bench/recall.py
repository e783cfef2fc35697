"""Measure the search of notes and conversations: its recall beside SQLite's FTS5, and its speed beside grep.

The data is LoCoMo (Maharana et al., 2024; CC BY-NC 4.0): `data/locomo10.json` of github.com/snap-research/locomo.
It is not part of this project. Its questions and their evidence were labelled by that paper's annotators.
"""

from __future__ import annotations

import argparse
import json
import random
import re
import sqlite3
import statistics
import subprocess
import time
import urllib.parse
from collections.abc import Iterable, Iterator
from datetime import date, datetime, timedelta, timezone
from functools import partial
from pathlib import Path
from typing import Callable

from common.harness import Home, Json, MockModel, Reply, Server, expect

HITS = 6
# A rare word, a question, common words, and a day.
QUERIES = (
    "xylophonist",
    "When did the roofer give his quote?",
    "really great family time together",
    "painting last Tuesday",
)
NEEDLE = "The xylophonist says that the roofer's quote is 4,711."
Said = tuple[str, datetime]


def transcript(name: str, turns: Iterable[Said]) -> Iterator[str]:
    """Lines as peacrab stores them, for turns that alternate between user and assistant."""
    cost = dict.fromkeys(("input", "output", "cacheRead", "cacheWrite", "total"), 0)
    usage = {"cacheRead": 0, "cacheWrite": 0, "cost": cost, "input": 900, "output": 40, "totalTokens": 940}
    identity = {"format": 2, "key": f"agent:main:{name}"}
    entries: list[Json] = [
        {"type": "session", "version": 3},
        {"type": "custom", "customType": "peacrab.session", "data": identity},
    ]
    for number, (text, at) in enumerate(turns):
        message: Json = {
            "role": ("user", "assistant")[number % 2],
            "content": [{"type": "text", "text": text}],
        }
        if number % 2:
            message.update(
                api="openai-completions", provider="local", model="m", usage=usage, stopReason="stop"
            )
        else:
            message["content"].append({"type": "text", "text": f"[{at:%a %Y-%m-%d %H:%M} UTC]"})
        message["timestamp"] = int(at.timestamp() * 1000)
        entries.append(
            {
                "type": "message",
                "message": message,
                "id": f"{number:08x}",
                "parentId": None,
                "timestamp": at.isoformat(),
            }
        )
    return (json.dumps(entry, ensure_ascii=False, separators=(",", ":")) + "\n" for entry in entries)


def store(home: Home, name: str, turns: Iterable[Said]) -> int:
    folder = home.path / "agents/main/sessions"
    folder.mkdir(parents=True, exist_ok=True)
    return (folder / f"s-{name}-0.jsonl").write_text("".join(transcript(name, turns)))


def sessions_of(sample: Json) -> Iterator[tuple[datetime, dict[str, str]]]:
    """Each session's time, and its turns by their ids."""
    for name, turns in sample["conversation"].items():
        if isinstance(turns, list):
            at = datetime.strptime(
                f"{sample['conversation'][name + '_date_time']} +0000", "%I:%M %p on %d %B, %Y %z"
            )
            yield (
                at,
                {turn["dia_id"]: " ".join(f"{turn['speaker']}: {turn['text']}".split()) for turn in turns},
            )


def recall_in(sample: Json) -> Iterator[tuple[float, float, float]]:
    """For each question, the share of its evidence that peacrab shows, and FTS5 with and without neighbours."""
    index = sqlite3.connect(":memory:")
    index.execute("create virtual table turns using fts5(id unindexed, text, tokenize='porter unicode61')")
    texts: dict[str, str] = {}
    beside: dict[str, list[str]] = {}
    with Home({"timeZone": "UTC"}) as home:
        for number, (at, turns) in enumerate(sessions_of(sample)):
            store(home, f"c{number}", [(text, at) for text in turns.values()])
            index.executemany("insert into turns values (?, ?)", turns.items())
            texts.update(turns)
            beside.update(
                {own: list(turns)[max(0, place - 1) : place + 2] for place, own in enumerate(turns)}
            )
        with Server(home) as server:
            for item in sample["qa"]:
                evidence = set(re.findall(r"D\d+:\d+", " ".join(item["evidence"]))) & set(texts)
                # The fifth kind of question has no answer.
                if item["category"] == 5 or not evidence:
                    continue
                with server.open("GET", f"/v1/sessions?q={urllib.parse.quote(item['question'])}") as response:
                    shown = "\n".join(hit["text"] for hit in json.load(response)["items"])
                words = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", item["question"]))
                best = index.execute(
                    "select id from turns where turns match ? order by rank limit ?", (words, HITS)
                )
                theirs = {row[0] for row in best}
                found = (
                    {own for own in evidence if texts[own] in shown},
                    {own for hit in theirs for own in beside[hit]},
                    theirs,
                )
                ours, wide, narrow = (len(evidence & ids) / len(evidence) for ids in found)
                yield ours, wide, narrow


def fill(home: Home, lines: list[str], years: int) -> None:
    """100 MB of transcripts and 3,650 notes for each year, made of the benchmark's turns."""
    dice, written, number = random.Random(1), 0, 0
    while written < years * 100_000_000:
        at = datetime.now(timezone.utc) - timedelta(days=number % (365 * years))
        turns = [(" ".join(dice.choices(lines, k=(1, 5)[turn % 2])), at) for turn in range(200)]
        written += store(home, f"c{number}", turns + [(NEEDLE, at)] * (number == 100))
        number += 1
    (home.workspace / "memory").mkdir(parents=True)
    for number in range(3650 * years):
        day = date.fromordinal(datetime.now(timezone.utc).toordinal() - number // 10)
        (home.workspace / f"memory/{day}-{number % 10}.md").write_text(
            "".join(f"- {line}\n" for line in dice.choices(lines, k=10))
        )


def peak_kib(server: Server) -> int:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0])


def speed(lines: list[str], years: int) -> None:
    def answer(request: Json) -> Reply:
        last = request["messages"][-1]
        if last["role"] == "tool":
            return Reply("Found." if NEEDLE in last["content"] else "Not that.")
        query = last["content"].split("\n")[0]
        return Reply("Hello.") if query == "Hi" else Reply(calls=[("memory_search", {"query": query})])

    def median_ms(action: Callable[[], object]) -> float:
        times = []
        for _ in range(7):
            began = time.perf_counter()
            action()
            times.append(1000 * (time.perf_counter() - began))
        return statistics.median(times)

    with MockModel(answer, record=False) as model, Home(model.config()) as home:
        fill(home, lines, years)
        folders = [str(home.path / "agents"), str(home.workspace / "memory")]
        with Server(home) as server:
            server.run("Hi")
            before = peak_kib(server)
            expect(server.run(QUERIES[0])["reply"] == "Found.", "the one match was not found")
            for query in QUERIES:
                words = [f"-e{word}" for word in re.findall(r"\w{5,}", query)]
                grep = median_ms(
                    partial(
                        subprocess.run, ["grep", "-rc", *words, *folders], capture_output=True, check=False
                    )
                )
                ours = median_ms(partial(server.run, query, 600))
                print(
                    f"| {years} | {query} | {ours:.0f} | {grep:.0f} | {ours / grep:.1f} | {(peak_kib(server) - before) / 1024:.1f} |",
                    flush=True,
                )


def main(words: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench recall", description=__doc__)
    parser.add_argument("locomo", type=Path, help="the path of locomo10.json")
    parser.add_argument("--years", type=int, nargs="*", default=[1, 10], help="for the speed; default 1 10")
    options = parser.parse_args(words)
    samples = json.loads(options.locomo.read_text())
    print("| Conversations | Questions | peacrab | FTS5, with neighbours | FTS5 |\n|---|---|---|---|---|")
    for name, half in (("First five", samples[:5]), ("Last five", samples[5:])):
        scores = [score for sample in half for score in recall_in(sample)]
        means = " | ".join(f"{statistics.mean(column):.1%}" for column in zip(*scores))
        print(f"| {name} | {len(scores)} | {means} |", flush=True)
    lines = [text for sample in samples for _, turns in sessions_of(sample) for text in turns.values()]
    print(
        "\n| Years | Query | Run, ms | grep, ms | Ratio | Peak memory added, MiB |\n|---|---|---|---|---|---|"
    )
    for years in options.years:
        speed(lines, years)
    return 0
